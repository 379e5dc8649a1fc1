package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Runtime is the registration of this agent, or nil.
func (tx *txn) Runtime(id string) *api.Runtime {
	return first(queryRecords[api.Runtime](tx, `SELECT body FROM runtimes WHERE id = $1`, id))
}

// Runtimes lists them all, by id.
func (tx *txn) Runtimes() []*api.Runtime {
	return queryRecords[api.Runtime](tx, `SELECT body FROM runtimes ORDER BY id`)
}

// PutRuntime keeps a runtime, in place of any with the same id.
func (tx *txn) PutRuntime(r api.Runtime) {
	tx.exec(`INSERT INTO runtimes (id, body) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2`, r.ID, canon.Encode(r))
}

// DeleteRuntime forgets a runtime. The record still names it.
func (tx *txn) DeleteRuntime(id string) { tx.exec(`DELETE FROM runtimes WHERE id = $1`, id) }
