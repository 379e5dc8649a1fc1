// Package runs reports on an agent's runs, and closes, stops and resumes them. A report ([api.Account]) is built only
// from the record, never from what an agent claims. The rules are in [kernel.Run], and the report's text is in
// text.go.
package runs

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Service reads runs and changes their status.
type Service struct {
	store    *store.Store
	releases *active.Releases
}

// New returns a Service for the given store and its releases.
func New(db *store.Store, releases *active.Releases) *Service {
	return &Service{store: db, releases: releases}
}

func errRunNotFound(name string) error {
	return kernel.NotFoundf("there is no run %.130q", name)
}

// requireRun returns the run with this id, or a NotFound error that calls it name.
func requireRun(tx *store.ReadTx, id, name string) (*kernel.Run, error) {
	run, err := tx.Run(id)
	if err == nil && run == nil {
		return nil, errRunNotFound(name)
	}
	return run, err
}

// buildAccount reports on a run. canSee selects the steps to include, and visibility says how much of each intent to
// show.
func buildAccount(tx *store.ReadTx, run *kernel.Run,
	canSee func(*kernel.Step, *kernel.Intent) bool, visibility func(*kernel.Intent) kernel.Visibility,
) (api.Account, error) {
	a := api.Account{Run: run.Run, Candidates: []api.Step{}, Intents: []api.Intent{}}
	seen := map[string]bool{}
	hidden := 0
	steps, err := tx.Steps(run.ID)
	if err != nil {
		return api.Account{}, err
	}
	for _, s := range steps {
		var i *kernel.Intent
		if s.Intent != "" {
			i, err = tx.PeekIntent(s.Intent)
			if err != nil {
				return api.Account{}, err
			}
		}
		if !canSee(s, i) {
			hidden++
			continue
		}
		a.Candidates = append(a.Candidates, s.Step)
		if i != nil && !seen[s.Intent] {
			shown := kernel.View(i, max(visibility(i), kernel.StateOnly))
			shown.Result, shown.Content = nil, nil // they can be large, and can be read from the intent
			seen[s.Intent] = true
			a.Intents = append(a.Intents, *shown)
		}
	}
	a.Text = formatAccount(a, hidden)
	return a, nil
}

// Checkpoint returns the account of a run to an agent of the run's requestor.
func (s *Service) Checkpoint(ctx context.Context, g *kernel.Grant, name string) (a api.Account, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		run, err := requireRun(tx, kernel.RunID(g.Requestor, name), name)
		if err != nil {
			return err
		}
		canSee := func(s *kernel.Step, _ *kernel.Intent) bool { return g.CanSeeStep(s) }
		a, err = buildAccount(tx, run, canSee, func(i *kernel.Intent) kernel.Visibility { return kernel.VisibilityTo(g, i) })
		return err
	})
	return a, err
}

// Close ends a run if the agent may do so, and returns its final account.
func (s *Service) Close(ctx context.Context, g *kernel.Grant, name string) (api.Account, error) {
	id := kernel.RunID(g.Requestor, name)
	err := s.store.Write(ctx, func(tx *store.WriteTx) error {
		before, err := requireRun(tx.ReadTx, id, name)
		if err != nil {
			return err
		}
		owner, err := tx.RunOwner(before)
		if err != nil {
			return err
		}
		isParticipant, err := tx.IsRunParticipant(id, g.ID)
		if err != nil {
			return err
		}
		run, events, err := before.Close(g, owner, isParticipant)
		if err == nil {
			tx.PutRun(run)
			tx.Record(events...)
		}
		return err
	})
	if err != nil {
		return api.Account{}, s.store.RecordRefusal(ctx, id, g.Agent, "close-run", err)
	}
	return s.Checkpoint(ctx, g, name)
}

// Get returns the account of a run to a person. It includes only the candidates that they may read.
func (s *Service) Get(ctx context.Context, p api.Person, id string) (a api.Account, err error) {
	scope := s.releases.ReadScope(p)
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		run, err := requireRun(tx, id, id)
		if err != nil {
			return err
		}
		seesAll := scope.CoversRequestor(run.Requestor)
		canSee := func(_ *kernel.Step, i *kernel.Intent) bool { return seesAll || scope.CanReadIntent(i) }
		a, err = buildAccount(tx, run, canSee, scope.Visibility)
		if err == nil && len(a.Candidates) == 0 && !seesAll {
			return errRunNotFound(id)
		}
		return err
	})
	return a, err
}

// List returns one page of the person's own runs, or of all runs if they may read everything, and the cursor of the
// next page.
func (s *Service) List(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Run, next int64, err error) {
	requestor := p.ID
	if kernel.Can(p, kernel.PermReadAll, kernel.Resource{}) {
		requestor = ""
	}
	var found []*kernel.Run
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		found, next, err = tx.Runs(requestor, cursor, limit)
		return err
	})
	for _, r := range found {
		page = append(page, r.Run)
	}
	return page, next, err
}

// Stop makes a run refuse further proposals. Intents that were already admitted continue.
func (s *Service) Stop(ctx context.Context, p api.Person, id string) (api.Run, error) {
	return s.setStatus(ctx, p, id, api.RunStopped)
}

// Resume reopens a run.
func (s *Service) Resume(ctx context.Context, p api.Person, id string) (api.Run, error) {
	return s.setStatus(ctx, p, id, api.RunOpen)
}

func (s *Service) setStatus(ctx context.Context, p api.Person, id, status string) (shown api.Run, err error) {
	err = s.store.Write(ctx, func(tx *store.WriteTx) error {
		before, err := requireRun(tx.ReadTx, id, id)
		if err != nil {
			return err
		}
		run, events, err := before.SetStatus(p, status)
		if err == nil {
			tx.PutRun(run)
			tx.Record(events...)
			shown = run.Run
		}
		return err
	})
	return shown, s.store.RecordRefusal(ctx, id, p.ID, string(kernel.PermSetRunStatus), err)
}
