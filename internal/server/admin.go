package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

// ReadAdminToken reads the admin token in a data folder.
func ReadAdminToken(data string) (string, error) {
	text, err := os.ReadFile(filepath.Join(data, AdminTokenFile))
	return strings.TrimSpace(string(text)), err
}

// ReplaceAdminToken gives person:admin a new token, and writes it to the data folder.
func ReplaceAdminToken(ctx context.Context, db *store.Store, data string) error {
	return auth.BootstrapAdmin(ctx, db, true, func() (string, error) { return newAdminToken(data, osfile.Replace) })
}

func newAdminToken(data string, write func(string, []byte) error) (string, error) {
	const shortest = 24
	path := filepath.Join(data, AdminTokenFile)
	if err := write(path, []byte(auth.NewToken(auth.PersonPrefix)+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	token, err := ReadAdminToken(data)
	if err == nil && (len(token) < shortest || len(strings.Fields(token)) != 1) {
		err = fmt.Errorf("%s must hold one token of %d characters or more; delete it to get a new one", path, shortest)
	}
	return token, err
}

// bootstrapAdmin makes the admin on the first start. Later starts leave it alone, or
// each replica's own file would lock the others' out.
func (s *Server) bootstrapAdmin(ctx context.Context) error {
	data := s.config.Data
	if err := auth.BootstrapAdmin(ctx, s.deployment.Store, false, func() (string, error) { return newAdminToken(data, osfile.Create) }); err != nil {
		return err
	}
	token, _ := ReadAdminToken(data)
	if p, err := s.auth.Person(ctx, token); err == nil && p.ID == kernel.Admin {
		s.AdminToken = token
	} else {
		s.config.Log.Info("the admin's token is not in this data folder; if it is lost, doorsill admin-token replaces it")
	}
	return nil
}

// IssueGrant makes a root grant, as the admin. The intents of the former requestor count as its own.
func (s *Server) IssueGrant(ctx context.Context, asked api.NewGrant, formerRequestor string) (api.Credential, error) {
	return s.auth.IssueGrantForRenamedRequestor(ctx, asked, formerRequestor)
}

// Abandon cancels an intent that a grant could cancel, for a reason that is not its agent's.
func (s *Server) Abandon(ctx context.Context, grantID, intent, why string) error {
	grant, err := store.Get(ctx, s.deployment.Store, func(tx *store.ReadTx) (*kernel.Grant, error) { return tx.Grant(grantID) })
	if err != nil {
		return err
	}
	if grant == nil {
		return fmt.Errorf("there is no grant %s", grantID)
	}
	return s.engine.AbandonIntent(ctx, grant, intent, why)
}

// Grant is the grant with this id, or nil.
func (s *Server) Grant(ctx context.Context, id string) (*api.Grant, error) {
	grant, err := store.Get(ctx, s.deployment.Store, func(tx *store.ReadTx) (*kernel.Grant, error) { return tx.Grant(id) })
	if err != nil || grant == nil {
		return nil, err
	}
	return &grant.Grant, nil
}
