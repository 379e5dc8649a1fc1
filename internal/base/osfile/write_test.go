package osfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestCreateAndReplaceInNewDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "key")
	if err := errors.Join(MkdirAll(dir), MkdirAll(dir), Create(path, []byte("one")), Replace(path, []byte("two"))); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("three")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again: %v", err)
	}
	text, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if string(text) != "two" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", text, entries)
	}
	if MkdirAll(filepath.Join(path, "under-a-file")) == nil {
		t.Error("a folder was made under a file")
	}
}

func TestSyncDirReportsFailure(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows syncs no directory")
	}
	if err := SyncDir(filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
