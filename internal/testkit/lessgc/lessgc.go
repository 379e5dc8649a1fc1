// Package lessgc makes a test binary that imports it collect garbage less often, unless GOGC is set. A test's heap is
// small, and loading a release or starting a server allocates a lot, so by default collection takes a fifth of the time.
package lessgc

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
