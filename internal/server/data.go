package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"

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

// OpenStore opens the PostgreSQL database at a URL or, with none, the SQLite one in the data folder.
func OpenStore(ctx context.Context, data, database string) (*store.Store, error) {
	if database != "" && !store.IsURL(database) {
		return nil, errors.New("--database takes a postgres:// URL; leave it out for SQLite in the data folder")
	}
	if err := osfile.MkdirAll(data); err != nil {
		return nil, err
	}
	if database == "" {
		// The folder may be one that others can read, and SQLite would make the file so too.
		database = filepath.Join(data, DatabaseFile)
		if f, err := os.OpenFile(database, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = f.Close()
		}
	}
	return store.Open(ctx, database)
}
