// Package parallel lets a package whose tests mostly wait run more of them at once than there are cores.
package parallel

import (
	"flag"
	"runtime"
	"strconv"
)

// AtLeast raises the default of go test's -parallel flag to n. Call it from TestMain, before the flags are parsed, so
// that the command line can still override it.
func AtLeast(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(n, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
