package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/store"
)

// The files of the data folder.
const (
	DatabaseFile   = "doorsill.db"
	AdminTokenFile = "admin.token"
	SigningKeyFile = "signing.key"
	addressFile    = "server.json"
	lockFile       = "server.lock"
)

// databaseExists reports whether a server may have used the database before.
func (s *Server) databaseExists(ctx context.Context) bool {
	if !store.IsURL(s.config.Database) {
		_, err := os.Stat(filepath.Join(s.config.Data, DatabaseFile))
		return err == nil
	}
	exists, err := store.Exists(ctx, s.config.Database)
	return exists || err != nil
}

// OpenStore opens the PostgreSQL database at a URL, or the data folder's SQLite database if the URL is empty.
func OpenStore(ctx context.Context, data, database string) (*store.Store, error) {
	if database != "" && !store.IsURL(database) {
		return nil, errors.New("--database takes a postgres:// URL; omit it to use SQLite in the data folder")
	}
	if err := osfile.MkdirAll(data); err != nil {
		return nil, err
	}
	if database == "" {
		// Create the file with private permissions. The folder may be readable by others, and SQLite would use the
		// umask.
		database = filepath.Join(data, DatabaseFile)
		if f, err := os.OpenFile(database, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = f.Close()
		}
	}
	return store.Open(ctx, database)
}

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
		return fmt.Errorf("%w %s; stop it (with doorsill stop, if wrap started it), or choose another folder with --data",
			ErrInUse, s.config.Data)
	}
	return err
}
