// Package rollout handles people's requests about releases: push, approve, start a shadow or canary trial, activate
// and roll back. It enforces what the active release requires of its successor, such as passing scenarios or a second
// approver. Until that is met, it never loads a release with the server's environment and secrets.
//
// Start at command.go. The requirements are in requirements.go, and package active switches the release.
package rollout

import (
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

// Service handles requests about releases. It reads the requirements from the store and not from the release that
// this process has loaded, so a replica that cannot load a release can still roll it back.
type Service struct {
	config        Config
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
	return &Service{config: c, pushSemaphore: make(chan struct{}, 1)}
}

// view checks the permission to read releases, and runs read in a transaction.
func (s *Service) view(ctx context.Context, p api.Person, read func(snapshot) error) error {
	return s.config.Store.Read(ctx, func(tx *store.ReadTx) error {
		snap, err := loadSnapshot(tx)
		if err != nil {
			return err
		}
		if err := kernel.Authorize(p, kernel.PermReadReleases, kernel.Resource{ApproverRole: snap.approverRole()}); err != nil {
			return err
		}
		return read(snap)
	})
}

// List returns one page of releases, newest first, and the cursor of the next page.
func (s *Service) List(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Release, next int64, err error) {
	err = s.view(ctx, p, func(snap snapshot) (err error) {
		var all []*store.Manifest
		all, next, err = snap.tx.Manifests(cursor, limit)
		if err != nil {
			return err
		}
		for _, m := range all {
			r, err := snap.describe(m)
			if err != nil {
				return err
			}
			page = append(page, r)
		}
		return nil
	})
	return page, next, err
}

// Get returns one release, with its signed manifest and its source.
func (s *Service) Get(ctx context.Context, p api.Person, id string) (r api.Release, err error) {
	err = s.view(ctx, p, func(snap snapshot) error {
		m, err := snap.tx.Manifest(id)
		if err != nil {
			return err
		}
		if m == nil {
			return active.NotFound(id)
		}
		r, err = snap.describe(m)
		if err != nil {
			return err
		}
		r.Source, err = snap.tx.ManifestSource(id)
		return err
	})
	if err == nil {
		r.Signed, err = s.config.Keys().SignNote(s.config.Store.Origin(), evidence.ManifestText(r.Manifest))
	}
	return r, err
}

// TrialReport returns which releases govern, and what the trial has found so far.
func (s *Service) TrialReport(ctx context.Context, p api.Person) (report api.TrialReport, err error) {
	const maxFindings = 200
	// Check the permission before flushing, which does work.
	if err := s.view(ctx, p, func(snapshot) error { return nil }); err != nil {
		return report, err
	}
	s.config.Shadow.Flush(ctx)
	err = s.view(ctx, p, func(snap snapshot) error {
		report = api.TrialReport{Rollout: snap.Rollout, Findings: []api.Finding{}}
		findings, err := snap.tx.Findings()
		if err != nil {
			return err
		}
		for _, f := range findings {
			switch {
			case f.Same:
				report.Same += f.Count
			case f.Skipped:
				report.Skipped += f.Count
			case f.Governed:
				report.Governed += f.Count
			case f.Undecided != "":
				report.Undecided += f.Count
			default:
				report.Different += f.Count
			}
			if !f.Same && !f.Skipped && !f.Governed && len(report.Findings) < maxFindings {
				report.Findings = append(report.Findings, f.Finding)
			}
		}
		return nil
	})
	return report, err
}
