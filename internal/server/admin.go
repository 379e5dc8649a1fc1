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
	const minLength = 24
	path := filepath.Join(data, AdminTokenFile)
	if err := write(path, []byte(auth.NewToken(auth.PersonPrefix)+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	token, err := ReadAdminToken(data)
	if err == nil && (len(token) < minLength || len(strings.Fields(token)) != 1) {
		err = fmt.Errorf("%s must contain one token of at least %d characters; delete it to get a new one", path, minLength)
	}
	return token, err
}

// bootstrapAdmin creates the admin on the first start. Later starts do not change the token, because each replica has
// its own token file and would invalidate the others.
func (s *Server) bootstrapAdmin(ctx context.Context) error {
	data := s.config.Data
	createToken := func() (string, error) { return newAdminToken(data, osfile.Create) }
	if err := auth.BootstrapAdmin(ctx, s.store, false, createToken); err != nil {
		return err
	}
	token, _ := ReadAdminToken(data)
	if p, err := s.auth.Person(ctx, token); err == nil && p.ID == kernel.Admin {
		s.AdminToken = token
	} else {
		s.config.Log.Info("this data folder does not have the admin token; if it is lost, run doorsill admin-token")
	}
	return nil
}

// IssueGrant issues a root grant as the admin. Intents of formerRequestor count as the new requestor's own.
func (s *Server) IssueGrant(ctx context.Context, request api.NewGrant, formerRequestor string) (api.Credential, error) {
	return s.auth.IssueGrantForRenamedRequestor(ctx, request, formerRequestor)
}

// Abandon cancels an intent with a grant's permissions, and records why instead of attributing it to the agent.
func (s *Server) Abandon(ctx context.Context, grantID, intent, why string) error {
	grant, err := s.Grant(ctx, grantID)
	if err != nil {
		return err
	}
	if grant == nil {
		return fmt.Errorf("there is no grant %s", grantID)
	}
	return s.engine.AbandonIntent(ctx, grant, intent, why)
}

// Grant returns the grant with this id, or nil if there is none.
func (s *Server) Grant(ctx context.Context, id string) (*kernel.Grant, error) {
	return store.Get(ctx, s.store, func(tx *store.ReadTx) (*kernel.Grant, error) { return tx.Grant(id) })
}
