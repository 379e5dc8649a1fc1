package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxPush is the size of the largest push, scenarios included.
	MaxPush = 16 << 20
	// playWithin is how long a push may wait for its turn and play its scenarios.
	playWithin = 2 * time.Minute
)

// Push keeps a release, with what came of its scenarios. It is only ever inert here. One push is looked at at a time.
func (d *Desk) Push(ctx context.Context, p api.Person, push api.Push) (api.Release, error) {
	if err := d.commands(ctx, p, "push-release"); err != nil {
		return api.Release{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, playWithin)
	defer cancel()
	r, played, err := d.receive(bounded, push)
	if bounded.Err() != nil && ctx.Err() == nil {
		err = kernel.Deny(kernel.Conflict, "its scenarios had not been played after %s, so it is not kept", api.Duration(playWithin))
	}
	if err != nil {
		return api.Release{}, err
	}
	m := active.ManifestOf(r, played, p.ID)
	err = d.Roll(ctx, "", nil, func(tx *store.Tx, c *active.Change) error {
		if c.By, c.Note = p.ID, push.Note; tx.Manifest(m.ID) == nil {
			m.At, m.Note = tx.Now(), push.Note
			tx.AddManifest(m, r.Source)
			c.Record(evidence.ReleasePushed, m.ID, canon.Object{"manifest": canon.Digest("manifest", m.Manifest)})
		}
		return nil
	})
	if err != nil {
		return api.Release{}, err
	}
	return d.Show(ctx, p, m.ID)
}

func (d *Desk) receive(ctx context.Context, push api.Push) (*release.Release, *api.Played, error) {
	select {
	case d.pushing <- struct{}{}:
		defer func() { <-d.pushing }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	r, err := release.Receive(push.Files, d.Options)
	if err == nil && r.Withheld != nil {
		err = r.Withheld
	}
	if err != nil {
		return nil, nil, kernel.Deny(kernel.Invalid, "the release is not kept: %s", release.Words(err))
	} else if len(push.Scenarios) == 0 {
		return r, nil, nil
	}
	var files []assure.File
	for _, f := range push.Scenarios {
		files = append(files, assure.File(f))
	}
	report, err := assure.Test(ctx, r, files)
	if faults, is := errors.AsType[yamlfile.Faults](err); is {
		return nil, nil, kernel.Deny(kernel.Invalid, "the release is not kept, since its scenarios are faulty: %.2000s", faults[0])
	} else if err != nil {
		return nil, nil, err
	}
	played := &api.Played{Digest: canon.Digest("scenarios", files), Passed: report.Passed, Unproposed: report.Unproposed}
	for _, s := range report.Scenarios {
		if s.Failure != nil {
			played.Failed = append(played.Failed, escape.Text(fmt.Sprintf("%.200s", s.Name))) // a manifest is printed as it is signed
		}
	}
	return r, played, nil
}

// commands checks that a person may change what governs, and that this deployment takes such commands.
func (d *Desk) commands(ctx context.Context, p api.Person, request string) error {
	if err := d.RequireAdmin(ctx, p, request); err != nil {
		return err
	}
	return d.Refusing(ctx, p.ID, p.ID, request, d.Store.View(ctx, func(tx *store.Tx) error {
		if d.Options.Lend != nil {
			return kernel.Deny(kernel.Conflict, "doorsill wrap makes this server's release of its files; edit those")
		} else if standingIn(tx).requires.Closed {
			return kernel.Deny(kernel.Conflict, "%s", closed("the active release"))
		}
		return nil
	}))
}
