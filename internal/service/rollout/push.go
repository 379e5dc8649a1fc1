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
	// MaxPushSize is the size of the largest push, scenarios included.
	MaxPushSize = 16 << 20
	// pushTimeout is how long a push may wait for its turn and play its scenarios.
	pushTimeout = 2 * time.Minute
)

// Push keeps a release, with what came of its scenarios. It is only ever inert here. One push is looked at at a time.
func (d *Service) Push(ctx context.Context, p api.Person, push api.Push) (api.Release, error) {
	if err := d.authorizeCommand(ctx, p, kernel.PermPushRelease); err != nil {
		return api.Release{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	r, played, err := d.loadAndTest(bounded, push)
	if bounded.Err() != nil && ctx.Err() == nil {
		err = kernel.Conflictf("its scenarios had not been played after %s, so it is not kept", api.Duration(pushTimeout))
	}
	if err != nil {
		return api.Release{}, err
	}
	m := active.NewManifest(r, played, p.ID)
	err = d.releases.Update(ctx, "", nil, func(tx *store.WriteTx, c *active.Change) error {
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
	return d.Get(ctx, p, m.ID)
}

func (d *Service) loadAndTest(ctx context.Context, push api.Push) (*release.Release, *api.Played, error) {
	select {
	case d.pushSemaphore <- struct{}{}:
		defer func() { <-d.pushSemaphore }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	r, err := release.Receive(push.Files, d.releases.Options)
	if err == nil && r.Withheld != nil {
		err = r.Withheld
	}
	if err != nil {
		return nil, nil, kernel.Invalidf("the release is not kept: %s", release.ErrorLine(err))
	} else if len(push.Scenarios) == 0 {
		return r, nil, nil
	}
	played, err := d.runScenarios(ctx, r, push.Scenarios)
	if faults, is := errors.AsType[yamlfile.Diagnostics](err); is {
		return nil, nil, kernel.Invalidf("the release is not kept, since its scenarios are faulty: %.2000s", faults[0])
	} else if err != nil {
		return nil, nil, err
	}
	return r, played, nil
}

// authorizeCommand checks that a person may change what governs, and that this deployment takes such commands.
func (d *Service) authorizeCommand(ctx context.Context, p api.Person, permission kernel.Permission) error {
	if err := d.store.RequirePermission(ctx, p, permission); err != nil {
		return err
	}
	return d.store.RecordRefusal(ctx, p.ID, p.ID, string(permission), d.store.Read(ctx, func(tx *store.ReadTx) error {
		if d.releases.Options.OverrideConnector != nil {
			return kernel.Conflictf("doorsill wrap makes this server's release of its files; edit those")
		}
		s, err := loadSnapshot(tx)
		if err != nil {
			return err
		}
		if s.requires.Closed {
			return kernel.Conflictf("%s", pushDisabledMessage("the active release"))
		}
		return nil
	}))
}
