// Package rollout is what people do with releases: push, approve, try, activate and
// roll back. It holds what the active release requires of the next, and loads
// nothing with the server's values before that is met. It decides no proposal.
package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/shadow"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Desk takes people's requests about releases. It asks the store what is required, and
// not the release that this process has loaded, so a replica that cannot load one can still undo it.
type Desk struct {
	*active.Deployment
	keys    func() signing.Keys
	shadow  *shadow.Shadow
	changed func(context.Context)
	pushing chan struct{}
}

// New makes one. Changed is told when another release may govern.
func New(d *active.Deployment, keys func() signing.Keys, s *shadow.Shadow, changed func(context.Context)) *Desk {
	return &Desk{Deployment: d, keys: keys, shadow: s, changed: changed, pushing: make(chan struct{}, 1)}
}

// view runs op for one who may read releases: an auditor of the whole record, or an approver of them.
func (d *Desk) view(ctx context.Context, p api.Person, op func(standing) error) error {
	return d.Store.View(ctx, func(tx *store.Tx) error {
		s := standingIn(tx)
		if err := kernel.Audits(p); err != nil && !slices.Contains(p.Roles, s.role()) {
			return err
		}
		return op(s)
	})
}

// List is one page of the releases, newest first, and the cursor of the next.
func (d *Desk) List(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Release, next int64, err error) {
	err = d.view(ctx, p, func(s standing) error {
		var all []*store.Manifest
		all, next = s.tx.Manifests(cursor, limit)
		for _, m := range all {
			page = append(page, s.show(m))
		}
		return nil
	})
	return page, next, err
}

// Show is one release, with its signed manifest and its source.
func (d *Desk) Show(ctx context.Context, p api.Person, id string) (r api.Release, err error) {
	err = d.view(ctx, p, func(s standing) error {
		m := s.tx.Manifest(id)
		if m == nil {
			return active.NoRelease(id)
		}
		r = s.show(m)
		r.Source = s.tx.Source(id)
		return nil
	})
	if err == nil {
		r.Signed, err = d.keys().SignNote(d.Store.Origin(), evidence.ManifestText(r.Manifest))
	}
	return r, err
}

// Report says which releases govern, and what the trial has found so far.
func (d *Desk) Report(ctx context.Context, p api.Person) (report api.TrialReport, err error) {
	const most = 200
	if err := d.view(ctx, p, func(standing) error { return nil }); err != nil {
		return report, err
	}
	d.shadow.Flush(ctx)
	err = d.view(ctx, p, func(s standing) error {
		report = api.TrialReport{Rollout: s.Rollout, Findings: []api.Finding{}}
		for _, f := range s.tx.Findings() {
			total := cmp.Or(
				when(f.Same, &report.Same), when(f.Skipped, &report.Skipped), when(f.Governed, &report.Governed),
				when(f.Undecided != "", &report.Undecided), &report.Different)
			if *total += f.Count; !f.Same && !f.Skipped && !f.Governed && len(report.Findings) < most {
				report.Findings = append(report.Findings, f.Finding)
			}
		}
		return nil
	})
	return report, err
}

func when[T any](holds bool, value T) (otherwise T) {
	if holds {
		return value
	}
	return otherwise
}
