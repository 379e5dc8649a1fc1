package osfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// SyncDir puts a directory's entries on disk, so that a file which was created or renamed there survives a power failure.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // which refuses to flush a directory that os.Open has opened; NTFS journals its entries
		return nil
	}
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) { // a drop folder, which may be written and not read
		return nil
	} else if err != nil {
		return err
	}
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // as on some network file systems
		err = nil
	}
	return errors.Join(err, dir.Close())
}

// MkdirAll makes a directory and its parents, closed to other users, and puts each new one on disk.
func MkdirAll(path string) error {
	var missing []string
	for dir := filepath.Clean(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for _, dir := range missing {
		if err := SyncDir(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return nil
}
