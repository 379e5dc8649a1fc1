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

// KeyFile is where the signing keys are: the path that was given, or the data folder's.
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

// loadKeys reads the key file, which it makes for a database that has never had one.
func (s *Server) loadKeys(ctx context.Context) (signing.Keys, error) {
	db, path := s.deployment.Store, KeyFile(s.config.Data, s.config.SigningKey)
	known, err := store.Get(ctx, db, (*store.ReadTx).SigningKeys)
	if _, missing := os.Stat(path); err == nil && missing != nil && known == nil {
		err = osfile.Create(path, signing.Keys(nil).Rotated().PEM())
		if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	keys, err := ReadKeys(path)
	if err == nil {
		err = keys.Register(ctx, db, false)
	}
	if err == nil {
		_, err = keys.Unlock(ctx, db, false)
	}
	if errors.Is(err, signing.ErrUnknownKeys) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this database is signed for by a key that is not in %s; copy that file from another replica or from "+
			"where you keep it, or, if it is lost, run doorsill keys adopt", path)
	}
	return keys, err
}

func (s *Server) signingKeys() signing.Keys { return *s.keys.Load() }
