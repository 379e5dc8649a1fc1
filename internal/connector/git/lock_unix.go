//go:build unix

package git

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock locks a file until it is closed or this process ends.
func lock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// abandoned reports whether a file exists and no process has it locked.
func abandoned(path string) bool {
	f, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	return lock(f) == nil
}
