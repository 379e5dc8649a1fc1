package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// activate applies the signing keys and the release from --config, either both or neither. r and loadErr are the result
// of loading that file. The file is ignored if a person has activated another release, or a replica a newer one.
func (s *Server) activate(ctx context.Context, r *release.Release, loadErr error) error {
	keys, err := s.loadKeys(ctx)
	if err != nil {
		if r != nil {
			r.Close()
		}
		return err
	}
	if err := s.applyConfigFile(ctx, r, loadErr); err != nil {
		return err
	}
	s.keys.Store(&keys)
	return nil
}

// Reload reads the release, the certificate and the signing keys again, and returns the digest of the active release.
// If it fails, none of the three is changed.
func (s *Server) Reload(ctx context.Context) (string, error) {
	certificate, err := s.loadCertificate()
	if err == nil {
		r, loadErr := release.Load(s.config.Release, s.options)
		err = s.activate(ctx, r, loadErr)
	}
	if err == nil {
		s.certificate.Store(certificate)
		s.notifyReleaseChanged(ctx)
	}
	return s.releases.Active().Digest, err
}

// notifyReleaseChanged tells the notifier and MCP sessions that the active release may have changed.
func (s *Server) notifyReleaseChanged(ctx context.Context) {
	s.Notifier.Wake()
	s.mcpHandler.Refresh(context.WithoutCancel(ctx))
}

// lastReleaseFile stores the id of the release that this server last loaded from --config. A server on PostgreSQL uses
// it to distinguish a config that was deliberately reverted from one that was never updated.
const lastReleaseFile = "release.last"

func (s *Server) applyConfigFile(ctx context.Context, r *release.Release, loadErr error) error {
	if loadErr != nil || !s.store.IsShared() {
		return s.releases.Configure(ctx, r, loadErr, "")
	}
	path := filepath.Join(s.config.Data, lastReleaseFile)
	last, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Close()
		return err
	}
	if err := s.releases.Configure(ctx, r, nil, string(last)); err != nil {
		return err
	}
	if id := active.NewManifest(r, nil, kernel.InProcess).ID; id != string(last) {
		if err := osfile.Replace(path, []byte(id)); err != nil { // the release is active regardless
			s.config.Log.Warn("the data folder cannot be written, so a later revert of --config may not be applied",
				"error", err)
		}
	}
	return nil
}
