package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Each kind of principal has a table of its own, so a token of one kind cannot be found as another.

// Grant is the grant with this id, or nil.
func (tx *txn) Grant(id string) *kernel.Grant {
	return first(queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE id = $1`, id))
}

// GrantByToken is the grant whose token has this hash, or nil.
func (tx *txn) GrantByToken(hash string) *kernel.Grant {
	tx.queueNow() // by which it will be judged
	return first(queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE token_hash = $1`, hash))
}

// AddGrant keeps a new grant.
func (tx *txn) AddGrant(g *kernel.Grant, tokenHash string) {
	g.Clock = kernel.GrantClock{Issued: tx.clockSteps()}
	tx.exec(`INSERT INTO grants (id, token_hash, root, agent, ends_at, body) VALUES ($1, $2, $3, $4, $5, $6)`,
		g.ID, tokenHash, g.RootID(), g.Agent, g.ExpiresAt.UnixMicro(), canon.Encode(g))
}

// grantChain is a grant and then its ancestors, or nil if one of them is not on record.
// In a write, none of them can be revoked until the transaction ends.
func (tx *txn) grantChain(id string) []*kernel.Grant {
	if id == "" {
		return nil
	}
	tx.ShareAuthority(id)
	grants := []*kernel.Grant{tx.Grant(id)}
	if grants[0] == nil {
		return nil
	}
	var ancestors []string
	for _, holder := range grants[0].Ancestors {
		ancestors = append(ancestors, holder.Grant)
	}
	tx.ShareAuthority(ancestors...)
	for _, ancestor := range ancestors {
		grants = append(grants, tx.Grant(ancestor))
	}
	if slices.Contains(grants, nil) {
		return nil
	}
	return grants
}

// GrantTree lists the live grants that have this root, oldest first.
func (tx *txn) GrantTree(root string) []*kernel.Grant {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE root = $1 AND ends_at > $2 ORDER BY seq`, root, micros(tx.Now()))
}

// LockGrantTree keeps other writes from adding to them until the transaction ends.
func (tx *txn) LockGrantTree(root string) { tx.lock(root) }

// GrantTreeSize locks and counts them.
func (tx *txn) GrantTreeSize(root string) int64 {
	tx.LockGrantTree(root)
	return first(queryColumn[int64](tx, `SELECT count(*) FROM grants WHERE root = $1 AND ends_at > $2`, root, micros(tx.Now())))
}

// AgentGrants lists an agent's live grants, oldest first.
func (tx *txn) AgentGrants(agent string) []*kernel.Grant {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE agent = $1 AND ends_at > $2 ORDER BY seq`, agent, micros(tx.Now()))
}

// UpdateGrant keeps a grant's revocation.
func (tx *txn) UpdateGrant(g *kernel.Grant) {
	tx.exec(`UPDATE grants SET ends_at = $2, body = $3 WHERE id = $1`, g.ID, micros(g.RevokedAt), canon.Encode(g))
}

// Grants is one page of grants, newest first.
func (tx *txn) Grants(liveOnly bool, cursor int64, limit int) ([]*kernel.Grant, int64) {
	after := int64(math.MinInt64)
	if liveOnly {
		after = tx.Now().UnixMicro()
	}
	return cutPage(queryRows[kernel.Grant](tx, `SELECT seq, body FROM grants WHERE seq < $1 AND ends_at > $3 ORDER BY seq DESC LIMIT $2`, cmp.Or(cursor, math.MaxInt64), limit+1, after), limit)
}

// Person is the person with this id, or nil.
func (tx *txn) Person(id string) *api.Person {
	return first(queryRecords[api.Person](tx, `SELECT body FROM people WHERE id = $1`, id))
}

// PersonByToken is the person whose token has this hash, or nil.
func (tx *txn) PersonByToken(hash string) *api.Person {
	return first(queryRecords[api.Person](tx, `SELECT body FROM people WHERE token_hash = $1`, hash))
}

// People lists everyone, by id.
func (tx *txn) People() []*api.Person {
	return queryRecords[api.Person](tx, `SELECT body FROM people ORDER BY id`)
}

// PutPerson keeps a person, in place of any with the same id.
func (tx *txn) PutPerson(p api.Person, tokenHash string) {
	tx.exec(`INSERT INTO people (id, token_hash, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET token_hash = $2, body = $3`, p.ID, tokenHash, canon.Encode(p))
}

// DeletePerson forgets a person. The record still names them.
func (tx *txn) DeletePerson(id string) { tx.exec(`DELETE FROM people WHERE id = $1`, id) }

// Worker is the worker with this id, or nil.
func (tx *txn) Worker(id string) *api.Worker {
	return first(queryRecords[api.Worker](tx, `SELECT body FROM workers WHERE id = $1`, id))
}

// DeleteWorker forgets a worker. The record still names it.
func (tx *txn) DeleteWorker(id string) { tx.exec(`DELETE FROM workers WHERE id = $1`, id) }

// WorkerByToken is the worker whose token has this hash, or nil.
func (tx *txn) WorkerByToken(hash string) *api.Worker {
	return first(queryRecords[api.Worker](tx, `SELECT body FROM workers WHERE token_hash = $1`, hash))
}

// PutWorker keeps a worker, in place of any with the same id.
func (tx *txn) PutWorker(w api.Worker, tokenHash string) {
	tx.exec(`INSERT INTO workers (id, token_hash, body) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET token_hash = $2, body = $3`, w.ID, tokenHash, canon.Encode(w))
}

// IdempotencyRecord is the decision that a request with an Idempotency-Key got.
type IdempotencyRecord struct {
	// Request is the digest of the request.
	Request  string       `json:"request"`
	Decision api.Decision `json:"decision"`
	Intent   string       `json:"intent,omitempty"`
}

// IdempotencyRecord is what a grant's key was used for, or nil.
func (tx *txn) IdempotencyRecord(grant, key string) *IdempotencyRecord {
	tx.lock(grant + " " + key)
	plain := hashName("key", key) // erasure keys it
	return first(queryRecords[IdempotencyRecord](tx, `SELECT body FROM request_keys WHERE grant_id = $1 AND key IN ($2, $3)`, grant, plain, tx.dataKey().Digest(plain)))
}

// PutIdempotencyRecord keeps what a grant's key was used for.
func (tx *txn) PutIdempotencyRecord(grant, key string, k IdempotencyRecord) {
	tx.exec(`INSERT INTO request_keys (grant_id, key, body, subject) VALUES ($1, $2, $3, $4) ON CONFLICT (grant_id, key) DO UPDATE SET body = $3`,
		grant, hashName("key", key), canon.Encode(k), cmp.Or(k.Intent, k.Decision.Candidate))
}
