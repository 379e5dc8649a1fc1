package auth

import (
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// ReapplyRevocation repeats a revocation that the database has lost. It needs an exclusive transaction.
func (a *Service) ReapplyRevocation(tx *store.Tx, r store.Revocation) {
	switch r.Type {
	case evidence.GrantRevoked:
		if g := tx.Grant(r.Subject); g != nil && g.RevokedAt.IsZero() {
			revokeAndStopIntents(tx, kernel.InProcess, g)
		}
	case evidence.PersonRemoved:
		invalidateProviderTokens(tx, r.Subject)
		a.removePersonAndStopIntents(tx, kernel.InProcess, r.Subject)
	case evidence.WorkerRemoved:
		tx.DeleteWorker(r.Subject)
		tx.Record(kernel.Event{Type: evidence.WorkerRemoved, Subject: r.Subject, Data: canon.Object{"by": kernel.InProcess}})
	}
}
