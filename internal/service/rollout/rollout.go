// Package rollout is what people do with releases: push, approve, try, activate and
// roll back. It holds what the active release requires of the next, and loads
// nothing with the server's values before that is met. It decides no proposal.
package rollout

import (
	"cmp"
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/shadow"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Service takes people's requests about releases. It asks the store what is required, and
// not the release that this process has loaded, so a replica that cannot load one can still undo it.
type Service struct {
	store         *store.Store
	releases      *active.Releases
	runScenarios  ScenarioRunner
	keys          func() signing.Keys
	shadow        *shadow.Comparer
	onChange      func(context.Context)
	pushSemaphore chan struct{}
}

// Config lists the dependencies of a [Service]. All are required.
type Config struct {
	Store    *store.Store
	Releases *active.Releases
	Shadow   *shadow.Comparer
	// Keys returns the current signing keys.
	Keys         func() signing.Keys
	RunScenarios ScenarioRunner
	// OnChange is called after a command that may have changed which releases are active.
	OnChange func(context.Context)
}

// ScenarioRunner runs pushed scenarios against a release that is loaded offline. It reports a
// scenario file that is not valid as [yamlfile.Diagnostics].
type ScenarioRunner func(context.Context, *release.Release, []api.ScenarioFile) (*api.Played, error)

// New returns a Service.
func New(c Config) *Service {
	return &Service{
		store: c.Store, releases: c.Releases, shadow: c.Shadow, keys: c.Keys,
		runScenarios: c.RunScenarios, onChange: c.OnChange,
		pushSemaphore: make(chan struct{}, 1),
	}
}

// view runs op for one who may read releases: an auditor of the whole record, or an approver of them.
func (d *Service) view(ctx context.Context, p api.Person, op func(snapshot) error) error {
	return d.store.Read(ctx, func(tx *store.ReadTx) error {
		s, err := loadSnapshot(tx)
		if err != nil {
			return err
		}
		if err := kernel.Authorize(p, kernel.PermReadReleases, kernel.Resource{ApproverRole: s.approverRole()}); err != nil {
			return err
		}
		return op(s)
	})
}

// List is one page of the releases, newest first, and the cursor of the next.
func (d *Service) List(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Release, next int64, err error) {
	err = d.view(ctx, p, func(s snapshot) (err error) {
		var all []*store.Manifest
		all, next, err = s.tx.Manifests(cursor, limit)
		if err != nil {
			return err
		}
		for _, m := range all {
			r, err := s.describe(m)
			if err != nil {
				return err
			}
			page = append(page, r)
		}
		return nil
	})
	return page, next, err
}

// Get is one release, with its signed manifest and its source.
func (d *Service) Get(ctx context.Context, p api.Person, id string) (r api.Release, err error) {
	err = d.view(ctx, p, func(s snapshot) error {
		m, err := s.tx.Manifest(id)
		if err != nil {
			return err
		}
		if m == nil {
			return active.NotFound(id)
		}
		r, err = s.describe(m)
		if err != nil {
			return err
		}
		r.Source, err = s.tx.ManifestSource(id)
		return err
	})
	if err == nil {
		r.Signed, err = d.keys().SignNote(d.store.Origin(), evidence.ManifestText(r.Manifest))
	}
	return r, err
}

// TrialReport says which releases govern, and what the trial has found so far.
func (d *Service) TrialReport(ctx context.Context, p api.Person) (report api.TrialReport, err error) {
	const most = 200
	if err := d.view(ctx, p, func(snapshot) error { return nil }); err != nil {
		return report, err
	}
	d.shadow.Flush(ctx)
	err = d.view(ctx, p, func(s snapshot) error {
		report = api.TrialReport{Rollout: s.Rollout, Findings: []api.Finding{}}
		findings, err := s.tx.Findings()
		if err != nil {
			return err
		}
		for _, f := range findings {
			total := cmp.Or(
				when(f.Same, &report.Same), when(f.Skipped, &report.Skipped), when(f.Governed, &report.Governed),
				when(f.Undecided != "", &report.Undecided), &report.Different)
			*total += f.Count
			if !f.Same && !f.Skipped && !f.Governed && len(report.Findings) < most {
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
