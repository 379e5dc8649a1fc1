package store

import (
	"math"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// A grant is "live" if it has neither expired nor been revoked. The ends_at column has the time of either.

// Grant returns the grant with this id, live or not, or nil. It takes no lock.
func (tx *ReadTx) Grant(id string) (*kernel.Grant, error) {
	return queryRecord[kernel.Grant](tx, `SELECT body FROM grants WHERE id = $1`, id)
}

// GrantByToken returns the grant whose token has this hash, or nil. The caller must check that it is live.
func (tx *ReadTx) GrantByToken(hash string) (*kernel.Grant, error) {
	tx.queueNow()
	return queryRecord[kernel.Grant](tx, `SELECT body FROM grants WHERE token_hash = $1`, hash)
}

// LockGrantByToken is [ReadTx.GrantByToken] with a lock on the hash, so that two writes cannot both add its grant.
func (tx *WriteTx) LockGrantByToken(hash string) (*kernel.Grant, error) {
	tx.lock(hash)
	return tx.GrantByToken(hash)
}

// AddGrant stores a new grant, and sets its Clock.
func (tx *WriteTx) AddGrant(g *kernel.Grant, tokenHash string) {
	g.Clock = kernel.GrantClock{Issued: tx.clockSteps()}
	tx.exec(`INSERT INTO grants (id, token_hash, root, agent, ends_at, body) VALUES ($1, $2, $3, $4, $5, $6)`,
		g.ID, tokenHash, g.RootID(), g.Agent, g.ExpiresAt.UnixMicro(), canon.Encode(g))
}

// UpdateGrant stores a grant's revocation. RevokedAt must be set. Call it in an exclusive write, or after
// [WriteTx.LockAuthority].
func (tx *WriteTx) UpdateGrant(g *kernel.Grant) {
	tx.exec(`UPDATE grants SET ends_at = $2, body = $3 WHERE id = $1`, g.ID, micros(g.RevokedAt), canon.Encode(g))
}

// grantChain returns a grant followed by its ancestors, or nil if any of them is missing. In a write, none of them can
// be revoked until the transaction ends.
func (tx *ReadTx) grantChain(id string) ([]*kernel.Grant, error) {
	if id == "" {
		return nil, nil
	}
	tx.shareAuthority(id)
	grant, err := tx.Grant(id)
	if err != nil || grant == nil {
		return nil, err
	}
	var ancestors []string
	for _, holder := range grant.Ancestors {
		ancestors = append(ancestors, holder.Grant)
	}
	tx.shareAuthority(ancestors...)
	chain := []*kernel.Grant{grant}
	for _, id := range ancestors {
		ancestor, err := tx.Grant(id)
		if err != nil || ancestor == nil {
			return nil, err
		}
		chain = append(chain, ancestor)
	}
	return chain, nil
}

// GrantTree returns the live grants that have this root, oldest first.
func (tx *ReadTx) GrantTree(root string) ([]*kernel.Grant, error) {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE root = $1 AND ends_at > $2 ORDER BY seq`, root, micros(tx.Now()))
}

// LockGrantTree keeps other writes from delegating under this root until the transaction ends.
func (tx *WriteTx) LockGrantTree(root string) { tx.lock(root) }

// GrantTreeSize calls [WriteTx.LockGrantTree] and counts the live grants that have this root. Call it before delegating.
func (tx *WriteTx) GrantTreeSize(root string) (int64, error) {
	tx.LockGrantTree(root)
	return queryValue[int64](tx.ReadTx, `SELECT count(*) FROM grants WHERE root = $1 AND ends_at > $2`, root, micros(tx.Now()))
}

// AgentGrants returns an agent's live grants, oldest first.
func (tx *ReadTx) AgentGrants(agent string) ([]*kernel.Grant, error) {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE agent = $1 AND ends_at > $2 ORDER BY seq`, agent, micros(tx.Now()))
}

// LiveRootGrants returns everyone's live root grants, oldest first.
func (tx *ReadTx) LiveRootGrants() ([]*kernel.Grant, error) {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE id = root AND ends_at > $1 ORDER BY seq`, micros(tx.Now()))
}

// Grants returns one page of everyone's grants, newest first.
func (tx *ReadTx) Grants(liveOnly bool, cursor int64, limit int) ([]*kernel.Grant, int64, error) {
	endsAfter := int64(math.MinInt64)
	if liveOnly {
		endsAfter = tx.Now().UnixMicro()
	}
	return queryPage[kernel.Grant](tx, limit, `SELECT seq, body FROM grants WHERE seq < $1 AND ends_at > $3 ORDER BY seq DESC LIMIT $2`,
		upperBound(cursor), limit+1, endsAfter)
}
