// Package osfile has the file operations that must be safe against crashes and other users: atomic, durable writes that
// only the owner can read ([Replace], [Create]), file locks ([Lock]) and file identity ([Identify]).
package osfile

import (
	"cmp"
	"os"
	"path/filepath"
)

// Replace writes a file atomically, replacing any that exists. If path is a symbolic link, it replaces the link's
// target.
func Replace(path string, content []byte) error { return ReplaceWith(path, staticContent(content)) }

// ReplaceWith is [Replace] for content that depends on the new file, such as its [ID]. It calls content with the file's
// temporary path.
func ReplaceWith(path string, content func(path string) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return writeAtomic(path, content, os.Rename)
}

// Create writes a new file atomically. It fails with [os.ErrExist] if the file exists.
func Create(path string, content []byte) error {
	return writeAtomic(path, staticContent(content), os.Link)
}

func staticContent(content []byte) func(string) ([]byte, error) {
	return func(string) ([]byte, error) { return content, nil }
}

// writeAtomic writes and syncs a temporary file beside path, and then calls install to give it that path.
func writeAtomic(path string, content func(string) ([]byte, error), install func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	text, err := content(f.Name())
	if err == nil {
		_, err = f.Write(text)
	}
	if err == nil {
		err = f.Sync()
	}
	closeErr := f.Close()
	if err = cmp.Or(err, closeErr); err != nil {
		return err
	}
	if err := install(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
