package auth

import (
	"cmp"
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// EnrolWorker gives a worker these connectors and a new token, in place of any earlier ones.
func (a *Service) EnrolWorker(ctx context.Context, by api.Person, w api.Worker) (api.Credential, error) {
	err := cmp.Or(a.store.RequirePermission(ctx, by, kernel.PermEnrolWorker), kernel.ValidatePrincipal("id", w.ID, "workload:", kernel.SPIFFE))
	if w.ID == kernel.InProcess {
		err = cmp.Or(err, kernel.Invalidf("%s is the server itself; choose another id", w.ID))
	}
	connectors := a.releases.Snapshot().Connectors()
	for _, name := range w.Connectors {
		if connectors[name] == nil {
			err = cmp.Or(err, kernel.Invalidf("there is no connector %.60q; %s", name, yamlfile.Suggest(name, canon.Keys(connectors))))
		}
	}
	if err != nil {
		return api.Credential{}, err
	}
	made, token := api.Credential{ID: w.ID}, NewToken(WorkerPrefix)
	if !strings.HasPrefix(w.ID, kernel.SPIFFE) { // which only an SVID proves
		made.Token = token
	}
	return made, a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		w.EnrolledAt = tx.Now()
		tx.PutWorker(w, hashToken(token))
		tx.Record(kernel.Event{Type: evidence.WorkerEnrolled, Subject: w.ID, Data: canon.Object{"by": by.ID, "connectors": w.Connectors}})
		return nil
	})
}

// RemoveWorker ends a worker's token. A lease that it holds runs out as doubt.
func (a *Service) RemoveWorker(ctx context.Context, by api.Person, id string) (removed *api.Worker, err error) {
	if err := a.store.RequirePermission(ctx, by, kernel.PermRemoveWorker); err != nil {
		return nil, err
	}
	err = a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		removed = tx.Worker(id)
		if removed == nil {
			return kernel.NotFoundf("there is no worker %.60q", id)
		}
		tx.DeleteWorker(id)
		tx.Record(kernel.Event{Type: evidence.WorkerRemoved, Subject: id, Data: canon.Object{"by": by.ID}})
		return nil
	})
	return removed, err
}
