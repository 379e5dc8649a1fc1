package server

import (
	"os"
	"runtime/debug"
)

// softMemoryLimit makes the garbage collector run more often as the heap approaches it. The limits on requests and
// answers bound live memory, but without this limit garbage could double that.
const softMemoryLimit = 340 << 20

// SetSoftMemoryLimit sets Go's memory limit, unless GOMEMLIMIT is set. Call it only in a process that runs nothing but
// one server.
func SetSoftMemoryLimit() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
}
