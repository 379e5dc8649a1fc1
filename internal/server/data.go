package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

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
)

// Address is how commands on this machine find the server that uses a data folder.
type Address struct {
	URLs Doors `json:"urls"`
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
	address := Address{URLs: s.URLs}
	if s.config.TLSCert != "" {
		address.Certificate, err = filepath.Abs(s.config.TLSCert)
	}
	return cmp.Or(err, private.Replace(filepath.Join(s.config.Data, addressFile), canon.Encode(address)))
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
