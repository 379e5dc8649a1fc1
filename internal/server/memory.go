package server

import (
	"os"
	"runtime/debug"
)

// SoftMemoryLimit is where Go's collector begins to work harder. The limits on requests and answers
// bound what is in use; without this, garbage could take as much again.
const SoftMemoryLimit = 340 << 20

func setSoftMemoryLimit() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(SoftMemoryLimit)
	}
}
