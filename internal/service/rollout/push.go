package rollout

import (
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxPushSize limits a push in bytes, including its scenarios.
	MaxPushSize = 16 << 20
	// pushTimeout limits how long a push may spend queued and running its scenarios.
	pushTimeout = 2 * time.Minute
)

// Push validates a release, runs its scenarios, and stores it with their result. The release is only loaded offline.
// Pushes are processed one at a time.
func (s *Service) Push(ctx context.Context, p api.Person, push api.Push) (api.Release, error) {
	if err := s.authorizeCommand(ctx, p, kernel.PermPushRelease); err != nil {
		return api.Release{}, err
	}
	testCtx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	r, played, err := s.loadAndTest(testCtx, push)
	if testCtx.Err() != nil && ctx.Err() == nil {
		err = kernel.Conflictf("the release was not stored, because its scenarios did not finish within %s", api.Duration(pushTimeout))
	}
	if err != nil {
		return api.Release{}, err
	}
	m := active.NewManifest(r, played, p.ID)
	err = s.config.Releases.Update(ctx, "", nil, func(tx *store.WriteTx, c *active.Change) error {
		c.By, c.Note = p.ID, push.Note
		if stored, err := tx.Manifest(m.ID); err != nil || stored != nil {
			return err
		}
		m.At, m.Note = tx.Now(), push.Note
		tx.AddManifest(m, r.Source)
		return c.Record(evidence.ReleasePushed, m.ID, canon.Object{"manifest": canon.Digest("manifest", m.Manifest)})
	})
	if err != nil {
		return api.Release{}, err
	}
	return s.Get(ctx, p, m.ID)
}

func (s *Service) loadAndTest(ctx context.Context, push api.Push) (*release.Release, *api.Played, error) {
	select {
	case s.pushSemaphore <- struct{}{}:
		defer func() { <-s.pushSemaphore }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	r, err := release.Receive(push.Files, s.config.Releases.Options())
	if err == nil && r.InlineCredentials != nil {
		err = r.InlineCredentials
	}
	if err != nil {
		return nil, nil, kernel.Invalidf("the release is not valid: %s", release.ErrorLine(err))
	}
	if len(push.Scenarios) == 0 {
		return r, nil, nil
	}
	played, err := s.config.RunScenarios(ctx, r, push.Scenarios)
	if diagnostics, ok := errors.AsType[yamlfile.Diagnostics](err); ok {
		return nil, nil, kernel.Invalidf("the release was not stored, because its scenarios are not valid: %.2000s", diagnostics[0])
	}
	return r, played, err
}

// authorizeCommand checks a person's permission, and that this deployment accepts commands about releases. It records
// a refusal.
func (s *Service) authorizeCommand(ctx context.Context, p api.Person, permission kernel.Permission) error {
	if err := s.config.Store.RequirePermission(ctx, p, permission); err != nil {
		return err
	}
	err := s.config.Store.Read(ctx, func(tx *store.ReadTx) error {
		if s.config.Releases.Options().OverrideConnector != nil {
			return kernel.Conflictf("this server's release is built by doorsill wrap from its files; edit those instead")
		}
		snap, err := loadSnapshot(tx)
		if err != nil {
			return err
		}
		if snap.requires.Closed {
			return kernel.Conflictf("%s", pushDisabledMessage("the active release"))
		}
		return nil
	})
	return s.config.Store.RecordRefusal(ctx, p.ID, p.ID, string(permission), err)
}
