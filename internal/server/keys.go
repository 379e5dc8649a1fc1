package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/store"
)

// KeyFile returns the path of the signing key file: given if it is set, and otherwise the data folder's.
func KeyFile(data, given string) string { return cmp.Or(given, filepath.Join(data, SigningKeyFile)) }

// ReadKeys reads a key file.
func ReadKeys(path string) (signing.Keys, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := signing.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// WriteKeys replaces a key file.
func WriteKeys(path string, keys signing.Keys) error { return osfile.Replace(path, keys.PEM()) }

// loadKeys reads the key file and checks it against the database. It creates the file if it is missing and the database
// has never had a key.
func (s *Server) loadKeys(ctx context.Context) (signing.Keys, error) {
	db, path := s.store, KeyFile(s.config.Data, s.config.SigningKey)
	known, err := store.Get(ctx, db, (*store.ReadTx).SigningKeys)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil && known == nil {
		err := osfile.Create(path, signing.Keys(nil).Rotated().PEM())
		if err != nil && !errors.Is(err, fs.ErrExist) { // another replica may have created it first
			return nil, err
		}
	}
	keys, err := ReadKeys(path)
	if err == nil {
		err = keys.Register(ctx, db, false)
	}
	if err == nil {
		_, err = keys.Unlock(ctx, db, false)
	}
	if errors.Is(err, signing.ErrUnknownKeys) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this database uses a signing key that is not in %s; copy that file from another "+
			"replica or from your backup, or if it is lost, run doorsill keys adopt", path)
	}
	return keys, err
}

func (s *Server) signingKeys() signing.Keys { return *s.keys.Load() }
