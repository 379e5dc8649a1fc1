package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
)

// WorkerRead is a read on its way to a worker and back. It goes through the database, because the worker may be
// connected to another replica. It is stored encrypted, because its request or its answer may hold a credential.
type WorkerRead struct {
	ID    string        `json:"id"`
	Order api.WorkOrder `json:"order"`
	// Hash is set when a worker claims the read, and Outcome when the worker reports.
	Hash    string       `json:"hash,omitempty"`
	Outcome *api.Outcome `json:"outcome,omitempty"`
}

// WorkerReadTopic returns the topic that is signalled when a connector has a new read.
func WorkerReadTopic(connector string) string { return "errand:" + connector }

// AddWorkerRead stores a new read. It also deletes the connector's reads that expired over a minute ago.
func (tx *WriteTx) AddWorkerRead(r WorkerRead) {
	connector := r.Order.Connector
	tx.exec(`DELETE FROM errands WHERE connector = $1 AND taken IN (0, 1) AND not_after < $2`, connector, micros(tx.Now().Add(-time.Minute)))
	tx.exec(`INSERT INTO errands (id, connector, not_after, taken, body) VALUES ($1, $2, $3, 0, $4)`,
		r.ID, connector, micros(r.Order.NotAfter), tx.encrypt(r, nil))
	tx.Signal(WorkerReadTopic(connector))
}

// WorkerRead returns the read with this id, or nil, and locks it.
func (tx *ReadTx) WorkerRead(id string) (*WorkerRead, error) {
	tx.lock(id)
	return queryRecord[WorkerRead](tx, `SELECT body FROM errands WHERE id = $1`, id)
}

// UnclaimedWorkerReads returns the ids of a connector's unclaimed reads that have not expired, most urgent first. It
// takes no lock, so check each with [ReadTx.WorkerRead] before claiming it.
func (tx *ReadTx) UnclaimedWorkerReads(connector string, limit int) ([]string, error) {
	return queryColumn[string](tx, `SELECT id FROM errands WHERE connector = $1 AND taken = 0 AND not_after > $2 ORDER BY not_after LIMIT $3`,
		connector, micros(tx.Now()), limit)
}

// UpdateWorkerRead stores a read as claimed. If it has an outcome, its id is signalled.
func (tx *WriteTx) UpdateWorkerRead(r *WorkerRead) {
	tx.exec(`UPDATE errands SET taken = 1, body = $2 WHERE id = $1`, r.ID, tx.encrypt(r, nil))
	if r.Outcome != nil {
		tx.Signal(r.ID)
	}
}

// DeleteWorkerRead deletes a read, if it exists.
func (tx *WriteTx) DeleteWorkerRead(id string) { tx.exec(`DELETE FROM errands WHERE id = $1`, id) }
