package command

import (
	"fmt"
	"os"
)

// sandbox is all that a program is given.
type sandbox struct {
	mounts                     []string
	network                    bool
	env                        map[string]string
	memory, scratch, maxOutput int64
	processes                  int
}

var standard = sandbox{
	env:    map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/sandbox/home", "LANG": "C.UTF-8"},
	memory: 2 << 30, scratch: 1 << 30, maxOutput: 1 << 20, processes: 256,
}

// ending is what came of a run. No process of it is left.
type ending struct {
	// began is false only if the program is known not to have started.
	began          bool
	code           int
	stdout, stderr string
	// copy is the folder that it ran in, which lasts until it is closed. It is nil after an error.
	copy *os.Root
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("there is no sandbox, so nothing was run: "+format, args...)
}
