// Package lessgc makes a test binary that imports it collect garbage less often. A test's heap is small, and loading a
// release or starting a server allocates a lot, so at Go's default setting collection takes about a fifth of the time.
package lessgc

import "runtime/debug"

func init() { debug.SetGCPercent(400) }
