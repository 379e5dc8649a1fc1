package auth

import (
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RevokeAgain repeats a revocation that the database has lost. It needs an exclusive transaction.
func (a Authority) RevokeAgain(tx *store.Tx, r store.Revocation) {
	switch r.Type {
	case evidence.GrantRevoked:
		if g := tx.Grant(r.Subject); g != nil && g.RevokedAt.IsZero() {
			end(tx, kernel.InProcess, g)
		}
	case evidence.PersonRemoved:
		bar(tx, r.Subject)
		a.remove(tx, kernel.InProcess, r.Subject)
	case evidence.WorkerRemoved:
		tx.DeleteWorker(r.Subject)
		tx.Record(kernel.Event{Type: evidence.WorkerRemoved, Subject: r.Subject, Data: canon.Object{"by": kernel.InProcess}})
	}
}
