package osfile

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Version 0.1.0 locked its data folder with the lockedfile package.
func TestLockExcludesOtherHoldersIncludingOldVersions(t *testing.T) {
	for name, take := range map[string]func(path string) (func(), error){
		"current": func(path string) (func(), error) { return Lock(t.Context(), path) },
		"0.1.0":   func(path string) (func(), error) { return lockedfile.MutexAt(path).Lock() },
	} {
		path := filepath.Join(t.TempDir(), "server.lock")
		unlock, err := take(path)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err = Lock(ctx, path)
		cancel()
		if !errors.Is(err, ErrLocked) {
			t.Errorf("%s holds the lock, and Lock returned %v", name, err)
		}
		unlock()
		unlock, err = Lock(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		unlock()
	}
}
