package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// lockTimeout gives a server that has just been killed the time to end.
const lockTimeout = time.Second

// ErrInUse is that another process holds a lock.
var ErrInUse = errors.New("another server is using the data folder")

// Lock waits for a file's lock until ctx ends. The system releases it with its process, even one that is killed.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	type lock struct {
		file *lockedfile.File
		err  error
	}
	locked := make(chan lock)
	go func() {
		file, err := lockedfile.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		select {
		case locked <- lock{file, err}:
		case <-ctx.Done():
			if err == nil {
				_ = file.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, ErrInUse
	case l := <-locked:
		if l.err != nil {
			return nil, l.err
		}
		return func() { _ = l.file.Close() }, nil
	}
}

// lockDataDir makes this the only server of a SQLite database. Replicas need PostgreSQL.
func (s *Server) lockDataDir(ctx context.Context) (err error) {
	if s.config.Database != "" {
		return nil
	}
	if err := osfile.MkdirAll(s.config.Data); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	s.unlock, err = Lock(ctx, filepath.Join(s.config.Data, lockFile))
	if errors.Is(err, ErrInUse) {
		return fmt.Errorf("%w %s; stop it (with doorsill stop, if wrap started it), or name another folder with --data", err, s.config.Data)
	}
	return err
}
