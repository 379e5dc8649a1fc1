package osfile

import (
	"time"

	"golang.org/x/sys/unix"
)

// Identify returns the ID of the file at path.
func Identify(path string) (ID, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat)
	id := ID{Number: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 {
		id.Born = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
	}
	return id, err
}
