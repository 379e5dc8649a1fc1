package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/private"
	"github.com/doorsill/doorsill/internal/signing"
	"github.com/doorsill/doorsill/internal/store"
)

// ReadAdminToken reads the admin token in a data folder.
func ReadAdminToken(data string) (string, error) {
	text, err := os.ReadFile(filepath.Join(data, AdminTokenFile))
	return strings.TrimSpace(string(text)), err
}

// ReplaceAdminToken gives person:admin a new token, and writes it to the data folder.
func ReplaceAdminToken(ctx context.Context, db *store.Store, data string) error {
	return authority.Bootstrap(ctx, db, true, func() (string, error) { return newAdminToken(data, private.Replace) })
}

func newAdminToken(data string, write func(string, []byte) error) (string, error) {
	const shortest = 24
	path := filepath.Join(data, AdminTokenFile)
	if err := write(path, []byte(authority.NewToken(authority.PersonPrefix)+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	token, err := ReadAdminToken(data)
	if err == nil && (len(token) < shortest || len(strings.Fields(token)) != 1) {
		err = fmt.Errorf("%s must hold one token of %d characters or more; delete it to get a new one", path, shortest)
	}
	return token, err
}

// bootstrap makes the admin on the first start. Later starts leave it alone, or
// each replica's own file would lock the others' out.
func (s *Server) bootstrap(ctx context.Context) error {
	data := s.config.Data
	if err := authority.Bootstrap(ctx, s.deployment.Store, false, func() (string, error) { return newAdminToken(data, private.Create) }); err != nil {
		return err
	}
	token, _ := ReadAdminToken(data)
	if p, err := (authority.Authority{Deployment: s.deployment}).Person(ctx, token); err == nil && p.ID == kernel.Admin {
		s.AdminToken = token
	} else {
		s.config.Log.Info("the admin's token is not in this data folder; if it is lost, doorsill admin-token replaces it")
	}
	return nil
}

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
func WriteKeys(path string, keys signing.Keys) error { return private.Replace(path, keys.PEM()) }

// loadKeys reads the key file, which it makes for a database that has never had one.
func (s *Server) loadKeys(ctx context.Context) (signing.Keys, error) {
	db, path := s.deployment.Store, KeyFile(s.config.Data, s.config.SigningKey)
	var known []string
	err := db.View(ctx, func(tx *store.Tx) error { known = tx.SigningKeys(); return nil })
	if _, missing := os.Stat(path); err == nil && missing != nil && known == nil {
		if err = private.Create(path, signing.Keys(nil).Rotated().PEM()); errors.Is(err, fs.ErrExist) {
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
	if errors.Is(err, signing.ErrForeign) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this database is signed for by a key that is not in %s; copy that file from another replica or from "+
			"where you keep it, or, if it is lost, run doorsill keys adopt", path)
	}
	return keys, err
}

// Issue makes a root grant, as the admin.
func (s *Server) Issue(ctx context.Context, asked api.NewGrant) (api.Credential, error) {
	return authority.Authority{Deployment: s.deployment}.Issue(ctx, api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}, asked)
}

// Grant is the grant with this id, or nil.
func (s *Server) Grant(ctx context.Context, id string) (grant *api.Grant, err error) {
	err = s.deployment.Store.View(ctx, func(tx *store.Tx) error {
		if g := tx.Grant(id); g != nil {
			grant = &g.Grant
		}
		return nil
	})
	return grant, err
}
