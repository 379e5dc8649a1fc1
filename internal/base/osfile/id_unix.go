//go:build unix && !linux

package osfile

import "golang.org/x/sys/unix"

// Identify gives the ID of the file at a path.
func Identify(path string) (ID, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return ID{Number: stat.Ino}, err
}
