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

// lastReleaseFile holds the id of the release that --config last gave. By it, a server
// on PostgreSQL tells a file that was reverted from one that was never updated.
const lastReleaseFile = "release.last"

func (s *Server) applyConfigFile(ctx context.Context, r *release.Release, unread error) error {
	if unread != nil || !s.deployment.Store.IsShared() {
		return s.deployment.Configure(ctx, r, unread, "")
	}
	path := filepath.Join(s.config.Data, lastReleaseFile)
	last, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Close()
		return err
	}
	if err := s.deployment.Configure(ctx, r, nil, string(last)); err != nil {
		return err
	}
	if id := active.NewManifest(r, nil, kernel.InProcess).ID; id != string(last) {
		if err := osfile.Replace(path, []byte(id)); err != nil { // the release governs all the same
			s.config.Log.Warn("the data folder cannot be written, so a later revert of --config may not be applied", "error", err)
		}
	}
	return nil
}
