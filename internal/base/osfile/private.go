// Package osfile writes files that only their owner can read, whole or not at all, and durably.
package osfile

import (
	"cmp"
	"os"
	"path/filepath"
)

// Replace writes a file in place of any that is there.
func Replace(path string, content []byte) error { return ReplaceWith(path, staticContent(content)) }

// ReplaceWith is [Replace] for content that depends on the new file, which is still at another path.
func ReplaceWith(path string, content func(path string) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil { // a link stays a link
		path = target
	}
	return writeAtomic(path, content, os.Rename)
}

// Create fails with [fs.ErrExist] if the file is there.
func Create(path string, content []byte) error {
	return writeAtomic(path, staticContent(content), os.Link)
}

func staticContent(content []byte) func(string) ([]byte, error) {
	return func(string) ([]byte, error) { return content, nil }
}

func writeAtomic(path string, content func(string) ([]byte, error), place func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	text, err := content(f.Name())
	if err == nil {
		_, err = f.Write(text)
	}
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
