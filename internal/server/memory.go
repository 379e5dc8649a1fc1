package server

import (
	"os"
	"runtime/debug"
)

// SoftMemoryLimit is where Go's collector begins to work harder. The limits on requests and answers
// bound what is in use; without this, garbage could take as much again.
const SoftMemoryLimit = 340 << 20

// SetSoftMemoryLimit is for a process whose only work is one server.
func SetSoftMemoryLimit() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(SoftMemoryLimit)
	}
}
