package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
)

// WorkerRead is a read on its way to a worker and back. It passes through the
// database, because the worker may be talking to another replica. It is encrypted there,
// since its request or its answer may hold a credential.
type WorkerRead struct {
	ID    string        `json:"id"`
	Order api.WorkOrder `json:"order"`
	// Hash is set when a worker takes it, and Outcome when that reports.
	Hash    string       `json:"hash,omitempty"`
	Outcome *api.Outcome `json:"outcome,omitempty"`
}

// WorkerReadTopic is signalled when a connector has a new errand. An errand's id is signalled when it has its outcome.
func WorkerReadTopic(connector string) string { return "errand:" + connector }

// AddWorkerRead keeps a new errand, and forgets those whose askers have gone.
func (tx *txn) AddWorkerRead(e WorkerRead) {
	tx.exec(`DELETE FROM errands WHERE connector = $1 AND taken IN (0, 1) AND not_after < $2`, e.Order.Connector, micros(tx.Now().Add(-time.Minute)))
	tx.exec(`INSERT INTO errands (id, connector, not_after, taken, body) VALUES ($1, $2, $3, 0, $4)`, e.ID, e.Order.Connector, micros(e.Order.NotAfter), tx.encrypt(e, nil))
	tx.Signal(WorkerReadTopic(e.Order.Connector))
}

// WorkerRead is the errand with this id, or nil. In a write, nobody else can change it.
func (tx *txn) WorkerRead(id string) *WorkerRead {
	tx.lock(id)
	return first(queryRecords[WorkerRead](tx, `SELECT body FROM errands WHERE id = $1`, id))
}

// UnclaimedWorkerReads names the first errands of a connector that nobody has taken.
func (tx *txn) UnclaimedWorkerReads(connector string, limit int) []string {
	return queryColumn[string](tx, `SELECT id FROM errands WHERE connector = $1 AND taken = 0 AND not_after > $2 ORDER BY not_after LIMIT $3`, connector, micros(tx.Now()), limit)
}

// UpdateWorkerRead keeps an errand that has been taken or has its outcome.
func (tx *txn) UpdateWorkerRead(e *WorkerRead) {
	tx.exec(`UPDATE errands SET taken = 1, body = $2 WHERE id = $1`, e.ID, tx.encrypt(e, nil))
	if e.Outcome != nil {
		tx.Signal(e.ID)
	}
}

// DeleteWorkerRead forgets an errand.
func (tx *txn) DeleteWorkerRead(id string) { tx.exec(`DELETE FROM errands WHERE id = $1`, id) }
