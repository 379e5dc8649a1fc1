package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/private"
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

// claimWithin gives a server that has just been killed the time to end.
const claimWithin = time.Second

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

// claim makes this the only server of a SQLite database. Replicas need PostgreSQL.
func (s *Server) claim(ctx context.Context) (err error) {
	if s.config.Database != "" {
		return nil
	}
	if err := os.MkdirAll(s.config.Data, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimWithin)
	defer cancel()
	if s.unlock, err = Lock(ctx, filepath.Join(s.config.Data, lockFile)); errors.Is(err, ErrInUse) {
		return fmt.Errorf("%w %s; stop it (with doorsill stop, if wrap started it), or name another folder with --data", err, s.config.Data)
	}
	return err
}

// Address is how commands on this machine find the server that uses a data folder.
type Address struct {
	URLs Doors `json:"urls"`
	// Console is where the console was when the server started.
	Console string `json:"console,omitempty"`
	// Certificate is the path of the server's certificate, if it has one.
	Certificate string `json:"certificate,omitempty"`
}

// Find reads the address in a data folder.
func Find(data string) (address Address, err error) {
	text, err := os.ReadFile(filepath.Join(data, addressFile))
	if err == nil {
		err = canon.Decode(text, &address)
	}
	return address, err
}

// withdraw keeps commands from sending the admin token to whatever takes the port next.
func (s *Server) withdraw() {
	if address, err := Find(s.config.Data); err == nil && address.URLs == s.URLs {
		_ = os.Remove(filepath.Join(s.config.Data, addressFile))
	}
}

func (s *Server) announce() (err error) {
	address := Address{URLs: s.URLs, Console: s.ConsoleURL()}
	if s.config.TLSCert != "" {
		address.Certificate, err = filepath.Abs(s.config.TLSCert)
	}
	return cmp.Or(err, private.Replace(filepath.Join(s.config.Data, addressFile), canon.Encode(address)))
}

// hasRecord reports whether a server may have used the database before.
func (s *Server) hasRecord(ctx context.Context) bool {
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
	if err := os.MkdirAll(data, 0o700); err != nil {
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
