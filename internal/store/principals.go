package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// People, workers and grants each have their own table, so a token of one kind is never found as another. Decisions and
// gates rely on these rows. Change a worker or a runtime in an exclusive write, and a person either there or after
// [WriteTx.LockAuthority].

// Person returns the enrolled person with this id, or nil.
func (tx *ReadTx) Person(id string) (*api.Person, error) {
	return queryRecord[api.Person](tx, `SELECT body FROM people WHERE id = $1`, id)
}

// PersonByToken returns the person whose token has this hash, or nil.
func (tx *ReadTx) PersonByToken(hash string) (*api.Person, error) {
	return queryRecord[api.Person](tx, `SELECT body FROM people WHERE token_hash = $1`, hash)
}

// People returns everyone who is enrolled, ordered by id.
func (tx *ReadTx) People() ([]*api.Person, error) {
	return queryRecords[api.Person](tx, `SELECT body FROM people ORDER BY id`)
}

// PutPerson stores a person. It replaces any with the same id, whose token then stops working.
func (tx *WriteTx) PutPerson(p api.Person, tokenHash string) {
	tx.exec(`INSERT INTO people (id, token_hash, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET token_hash = $2, body = $3`,
		p.ID, tokenHash, canon.Encode(p))
}

// DeletePerson deletes a person. The caller must end their grants, approvals and sessions.
func (tx *WriteTx) DeletePerson(id string) { tx.exec(`DELETE FROM people WHERE id = $1`, id) }

// RemovedAt returns when the record says that a person was last removed, or zero if they never were.
func (tx *ReadTx) RemovedAt(person string) (at time.Time, err error) {
	var body []byte
	err = tx.query(`SELECT body FROM events WHERE subject = $1 ORDER BY seq`, []any{person}, []any{&body}, func() {
		e, err := evidence.ParseEvent(body)
		tx.fail(err)
		if e.Type == evidence.PersonRemoved {
			at = e.Time
		}
	})
	return at, err
}

// Worker returns the enrolled worker with this id, or nil.
func (tx *ReadTx) Worker(id string) (*api.Worker, error) {
	return queryRecord[api.Worker](tx, `SELECT body FROM workers WHERE id = $1`, id)
}

// WorkerByToken returns the worker whose token has this hash, or nil.
func (tx *ReadTx) WorkerByToken(hash string) (*api.Worker, error) {
	return queryRecord[api.Worker](tx, `SELECT body FROM workers WHERE token_hash = $1`, hash)
}

// PutWorker stores a worker. It replaces any with the same id, whose token then stops working.
func (tx *WriteTx) PutWorker(w api.Worker, tokenHash string) {
	tx.exec(`INSERT INTO workers (id, token_hash, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET token_hash = $2, body = $3`,
		w.ID, tokenHash, canon.Encode(w))
}

// DeleteWorker deletes a worker, if it exists.
func (tx *WriteTx) DeleteWorker(id string) { tx.exec(`DELETE FROM workers WHERE id = $1`, id) }

// Runtime returns the registration of the agent with this id, or nil.
func (tx *ReadTx) Runtime(id string) (*api.Runtime, error) {
	return queryRecord[api.Runtime](tx, `SELECT body FROM runtimes WHERE id = $1`, id)
}

// Runtimes returns every registration, ordered by id.
func (tx *ReadTx) Runtimes() ([]*api.Runtime, error) {
	return queryRecords[api.Runtime](tx, `SELECT body FROM runtimes ORDER BY id`)
}

// PutRuntime stores a registration, replacing any with the same id. The caller must revoke grants that exceed it.
func (tx *WriteTx) PutRuntime(r api.Runtime) {
	tx.exec(`INSERT INTO runtimes (id, body) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2`, r.ID, canon.Encode(r))
}

// DeleteRuntime deletes a registration. The caller must revoke the agent's grants.
func (tx *WriteTx) DeleteRuntime(id string) { tx.exec(`DELETE FROM runtimes WHERE id = $1`, id) }
