package osfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// SyncDir flushes a directory's entries to disk, so that a file which was created or renamed there survives a power
// failure.
func SyncDir(path string) error {
	// Windows cannot flush a directory that os.Open has opened, and NTFS journals its entries anyway.
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) { // the directory is writable but not readable
		return nil
	}
	if err != nil {
		return err
	}
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // as on some network file systems
		err = nil
	}
	return errors.Join(err, dir.Close())
}

// MkdirAll creates a directory and its parents, accessible only to the owner, and flushes each new one to disk.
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
