//go:build unix && !linux

package osfile

import "golang.org/x/sys/unix"

// Identify returns the ID of the file at path.
func Identify(path string) (ID, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return ID{Number: stat.Ino}, err
}
