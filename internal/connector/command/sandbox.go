package command

import (
	"fmt"
	"os"
)

// sandbox describes everything that a program has access to, and its limits.
type sandbox struct {
	mounts                     []string
	network                    bool
	env                        map[string]string
	memory, scratch, maxOutput int64
	processes                  int
}

var defaultSandbox = sandbox{
	env:    map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/sandbox/home", "LANG": "C.UTF-8"},
	memory: 2 << 30, scratch: 1 << 30, maxOutput: 1 << 20, processes: 256,
}

// runResult is the result of running a program. None of its processes is still running.
type runResult struct {
	// started is false only if the program is known not to have started.
	started        bool
	code           int
	stdout, stderr string
	// copy is the folder that the program ran in, which exists until it is closed. It is nil after an error.
	copy *os.Root
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("there is no sandbox, so nothing was run: "+format, args...)
}
