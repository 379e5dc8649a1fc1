// Package runs gives the account of a run from the record, and is the I/O
// around ending one. It holds no rule, and takes no agent's word for anything.
package runs

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Service has the runs of one deployment.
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

// buildAccount has those steps that the reader knows of, and their intents as far as the reader sees them.
func buildAccount(tx *store.ReadTx, run *kernel.Run, knows func(*kernel.Step, *kernel.Intent) bool, sight func(*kernel.Intent) kernel.Visibility) (api.Account, error) {
	a, seen, hidden := api.Account{Run: run.Run, Candidates: []api.Step{}, Intents: []api.Intent{}}, map[string]bool{}, 0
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
		if !knows(s, i) {
			hidden++
			continue
		}
		a.Candidates = append(a.Candidates, s.Step)
		if i != nil && !seen[s.Intent] {
			shown := kernel.View(i, max(sight(i), kernel.StateOnly))
			shown.Result, shown.Content = nil, nil // they may be large, and the intent itself has them
			seen[s.Intent], a.Intents = true, append(a.Intents, *shown)
		}
	}
	a.Text = formatAccount(a, hidden)
	return a, nil
}

// Checkpoint is the account of a run for an agent of its requestor.
func (b *Service) Checkpoint(ctx context.Context, g *kernel.Grant, name string) (a api.Account, err error) {
	err = b.store.Read(ctx, func(tx *store.ReadTx) error {
		run, err := tx.Run(kernel.RunID(g.Requestor, name))
		if err != nil {
			return err
		}
		if run == nil {
			return errRunNotFound(name)
		}
		knows := func(s *kernel.Step, _ *kernel.Intent) bool { return g.CanSeeStep(s) }
		a, err = buildAccount(tx, run, knows, func(i *kernel.Intent) kernel.Visibility { return kernel.VisibilityTo(g, i) })
		return err
	})
	return a, err
}

// Close ends a run for an agent that may, and gives its final account.
func (b *Service) Close(ctx context.Context, g *kernel.Grant, name string) (api.Account, error) {
	id := kernel.RunID(g.Requestor, name)
	err := b.store.Write(ctx, func(tx *store.WriteTx) error {
		before, err := tx.Run(id)
		if err != nil {
			return err
		}
		if before == nil {
			return errRunNotFound(name)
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
		return api.Account{}, b.store.RecordRefusal(ctx, id, g.Agent, "close-run", err)
	}
	return b.Checkpoint(ctx, g, name)
}

// Get is the account of a run for a person. One who may read only some of its candidates gets those.
func (b *Service) Get(ctx context.Context, p api.Person, id string) (a api.Account, err error) {
	v := b.releases.ReadScope(p)
	err = b.store.Read(ctx, func(tx *store.ReadTx) error {
		run, err := tx.Run(id)
		if err != nil {
			return err
		}
		if run == nil {
			return errRunNotFound(id)
		}
		whole := v.CoversRequestor(run.Requestor)
		a, err = buildAccount(tx, run, func(_ *kernel.Step, i *kernel.Intent) bool { return whole || i != nil && v.CanReadIntent(i) }, v.Visibility)
		if err != nil {
			return err
		}
		if len(a.Candidates) == 0 && !whole {
			return errRunNotFound(id)
		}
		return nil
	})
	return a, err
}

// List is one page of a person's own runs, or of all for one who audits, and the cursor of the next.
func (b *Service) List(ctx context.Context, p api.Person, cursor int64, limit int) (page []api.Run, next int64, err error) {
	requestor := p.ID
	if kernel.Can(p, kernel.PermReadAll, kernel.Resource{}) {
		requestor = ""
	}
	var found []*kernel.Run
	err = b.store.Read(ctx, func(tx *store.ReadTx) (err error) { found, next, err = tx.Runs(requestor, cursor, limit); return err })
	for _, r := range found {
		page = append(page, r.Run)
	}
	return page, next, err
}

// Stop refuses whatever else is proposed in a run. What it has had admitted goes on.
func (b *Service) Stop(ctx context.Context, p api.Person, id string) (api.Run, error) {
	return b.setStatus(ctx, p, id, api.RunStopped)
}

// Resume opens a run again.
func (b *Service) Resume(ctx context.Context, p api.Person, id string) (api.Run, error) {
	return b.setStatus(ctx, p, id, api.RunOpen)
}

func (b *Service) setStatus(ctx context.Context, p api.Person, id, status string) (shown api.Run, err error) {
	err = b.store.Write(ctx, func(tx *store.WriteTx) error {
		before, err := tx.Run(id)
		if err != nil {
			return err
		}
		if before == nil {
			return errRunNotFound(id)
		}
		run, events, err := before.SetStatus(p, status)
		if err == nil {
			tx.PutRun(run)
			tx.Record(events...)
			shown = run.Run
		}
		return err
	})
	return shown, b.store.RecordRefusal(ctx, id, p.ID, "steer-run", err)
}
