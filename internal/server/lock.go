package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// lockTimeout gives a server that has just been killed time to exit.
const lockTimeout = time.Second

// ErrInUse is returned by [Start] if another server holds the lock on the data folder.
var ErrInUse = errors.New("another server is using the data folder")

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
	s.unlock, err = osfile.Lock(ctx, filepath.Join(s.config.Data, lockFile))
	if errors.Is(err, osfile.ErrLocked) {
		return fmt.Errorf("%w %s; stop it (with doorsill stop, if wrap started it), or name another folder with --data", ErrInUse, s.config.Data)
	}
	return err
}
