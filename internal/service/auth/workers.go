package auth

import (
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// EnrolWorker sets a worker's connectors and returns a new token, replacing any earlier ones. A
// worker with a SPIFFE id gets no token, because it must authenticate with an SVID.
func (s *Service) EnrolWorker(ctx context.Context, by api.Person, w api.Worker) (api.Credential, error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermEnrolWorker); err != nil {
		return api.Credential{}, err
	}
	if err := s.validateWorker(w); err != nil {
		return api.Credential{}, err
	}
	token := NewToken(WorkerPrefix)
	err := s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		w.EnrolledAt = tx.Now()
		tx.PutWorker(w, hashToken(token))
		tx.Record(kernel.Event{Type: evidence.WorkerEnrolled, Subject: w.ID, Data: canon.Object{"by": by.ID, "connectors": w.Connectors}})
		return nil
	})
	if strings.HasPrefix(w.ID, identity.SPIFFE) {
		return api.Credential{ID: w.ID}, err
	}
	return api.Credential{ID: w.ID, Token: token}, err
}

func (s *Service) validateWorker(w api.Worker) error {
	if err := kernel.ValidatePrincipal("id", w.ID, "workload:", identity.SPIFFE); err != nil {
		return err
	}
	if w.ID == kernel.InProcess {
		return errReservedID(w.ID)
	}
	connectors := s.releases.Snapshot().Connectors()
	for _, name := range w.Connectors {
		if connectors[name] == nil {
			return kernel.Invalidf("there is no connector %.60q; %s", name, yamlfile.Suggest(name, canon.Keys(connectors)))
		}
	}
	return nil
}

// RemoveWorker revokes a worker's token. Its leases expire, which leaves their attempts in doubt.
func (s *Service) RemoveWorker(ctx context.Context, by api.Person, id string) (removed *api.Worker, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermRemoveWorker); err != nil {
		return nil, err
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.WriteTx) (err error) {
		removed, err = tx.Worker(id)
		if err != nil {
			return err
		}
		if removed == nil {
			return kernel.NotFoundf("there is no worker %.60q", id)
		}
		deleteWorker(tx, by.ID, id)
		return nil
	})
	return removed, err
}

func deleteWorker(tx *store.WriteTx, by, id string) {
	tx.DeleteWorker(id)
	tx.Record(kernel.Event{Type: evidence.WorkerRemoved, Subject: id, Data: canon.Object{"by": by}})
}
