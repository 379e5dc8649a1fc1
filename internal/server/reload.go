package server

import (
	"context"

	"github.com/doorsill/doorsill/internal/release"
)

// activate takes up the signing keys and a release, both or neither. That is the one
// which the file gave, or failed to give, unless a person has activated another, or a replica a newer one.
func (s *Server) activate(ctx context.Context, r *release.Release, unread error) error {
	keys, err := s.loadKeys(ctx)
	if err == nil {
		err = s.applyConfigFile(ctx, r, unread)
	} else if r != nil {
		r.Close()
	}
	if err == nil {
		s.keys.Store(&keys)
	}
	return err
}

// Reload reads the release, the certificate and the signing keys again, and
// gives the digest of the release. After an error, all three are as they were.
func (s *Server) Reload(ctx context.Context) (string, error) {
	certificate, err := s.loadCertificate()
	if err == nil {
		r, unread := release.Load(s.config.Release, s.options)
		err = s.activate(ctx, r, unread)
	}
	if err == nil {
		s.certificate.Store(certificate)
		s.notifyReleaseChanged(ctx)
	}
	return s.deployment.Active().Digest, err
}

// notifyReleaseChanged tells those who wait that another release may govern.
func (s *Server) notifyReleaseChanged(ctx context.Context) {
	s.Notifier.Wake()
	s.tools.Refresh(context.WithoutCancel(ctx))
}
