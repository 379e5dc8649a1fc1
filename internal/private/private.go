// Package private writes files that only their owner can read, whole or not at all, and durably.
package private

import (
	"cmp"
	"os"
	"path/filepath"
)

// Replace writes a file in place of any that is there.
func Replace(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil { // a link stays a link
		path = target
	}
	return write(path, content, os.Rename)
}

// Create fails with [fs.ErrExist] if the file is there.
func Create(path string, content []byte) error { return write(path, content, os.Link) }

func write(path string, content []byte, place func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(content)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
