package store

import (
	"cmp"
	"math"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// ActiveRelease is the digest of the release that governs, or empty.
func (tx *txn) ActiveRelease() string { return tx.setting("release") }

// ActivateRelease keeps a release, and makes it the one that governs.
func (tx *txn) ActivateRelease(digest string, source []byte) {
	tx.PutRelease(digest, source)
	tx.putSetting("release", digest)
}

// PutRelease keeps a release for the intents that are made under it.
func (tx *txn) PutRelease(digest string, source []byte) {
	tx.exec(`INSERT INTO releases (digest, source) VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE SET source = $2`, digest, source)
}

// ReleaseSource is the source of a release that has governed, or nil.
func (tx *txn) ReleaseSource(digest string) []byte {
	return first(queryColumn[[]byte](tx, `SELECT source FROM releases WHERE digest = $1`, digest))
}

// Rollout says which releases govern.
func (tx *txn) Rollout() api.Rollout {
	if mark := tx.RolloutVersion(); mark != "" {
		return *decode[api.Rollout](tx, []byte(mark))
	}
	return api.Rollout{}
}

// RolloutVersion changes whenever the rollout does.
func (tx *txn) RolloutVersion() string {
	if tx.rolloutVersion == nil {
		tx.queueRolloutVersion()
		tx.flush()
	}
	return *tx.rolloutVersion
}

// queueRolloutVersion asks once, because only an exclusive write changes the rollout.
func (tx *txn) queueRolloutVersion() {
	if tx.rolloutVersion == nil {
		tx.rolloutVersion = new(string)
		tx.queueQuery(`SELECT value FROM settings WHERE name = 'rollout'`, nil, []any{tx.rolloutVersion}, nil)
	}
}

// SetRollout replaces it.
func (tx *txn) SetRollout(r api.Rollout) {
	tx.rolloutVersion = new(string(canon.Encode(r)))
	tx.putSetting("rollout", *tx.rolloutVersion)
}

// Manifest is what is kept of a release besides its source. Its JSON is what the store keeps.
type Manifest struct {
	api.Manifest
	Note      string            `json:"note,omitempty"`
	Approvals []ReleaseApproval `json:"approvals,omitempty"`
}

// ReleaseApproval is a person's yes to one release in the place of another.
type ReleaseApproval struct {
	By string `json:"by"`
	// Over stands for the activation that it may follow.
	Over string `json:"over"`
}

// Manifest is the one with this id, or nil.
func (tx *txn) Manifest(id string) *Manifest {
	return first(queryRecords[Manifest](tx, `SELECT body FROM manifests WHERE id = $1`, id))
}

// ManifestSource is that of the release with this id, or nil.
func (tx *txn) ManifestSource(id string) []byte {
	return first(queryColumn[[]byte](tx, `SELECT source FROM manifests WHERE id = $1`, id))
}

// AddManifest keeps a release. Of one that is kept already, it replaces only the source, whose files may have moved.
func (tx *txn) AddManifest(m *Manifest, source []byte) {
	tx.exec(`INSERT INTO manifests (id, body, source) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET source = $3`, m.ID, canon.Encode(m), source)
}

// UpdateManifest keeps its approvals.
func (tx *txn) UpdateManifest(m *Manifest) {
	tx.exec(`UPDATE manifests SET body = $2 WHERE id = $1`, m.ID, canon.Encode(m))
}

// Manifests is one page of them, newest first, and the cursor of the next.
func (tx *txn) Manifests(cursor int64, limit int) ([]*Manifest, int64) {
	return cutPage(queryRows[Manifest](tx, `SELECT seq, body FROM manifests WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, cmp.Or(cursor, math.MaxInt64), limit+1), limit)
}

// Finding is one thing that a trial counts.
type Finding struct {
	api.Finding
	// Same, Skipped and Governed mark the totals, which have nothing else.
	Same     bool `json:"same,omitzero"`
	Skipped  bool `json:"skipped,omitzero"`
	Governed bool `json:"governed,omitzero"`
}

// Kind is the same for findings that are counted together.
func (f Finding) Kind() string {
	f.Count, f.Example = 0, ""
	return canon.Digest("finding", f)
}

// AddFindings adds to the counts of some findings, which are by their kinds.
func (tx *txn) AddFindings(findings map[string]Finding) {
	for _, kind := range canon.Keys(findings) { // in one order, since replicas lock the rows
		tx.exec(`INSERT INTO findings (kind, count, body) VALUES ($1, $2, $3) ON CONFLICT (kind) DO UPDATE SET count = findings.count + $2, body = $3`,
			kind, findings[kind].Count, canon.Encode(findings[kind]))
	}
}

// Findings lists them, the commonest first.
func (tx *txn) Findings() (all []Finding) {
	for _, r := range queryRows[Finding](tx, `SELECT count, body FROM findings ORDER BY count DESC, kind`) {
		r.record.Count = r.seq
		all = append(all, *r.record)
	}
	return all
}

// ClearFindings forgets them.
func (tx *txn) ClearFindings() { tx.exec(`DELETE FROM findings`) }

// IdentitySchemes gives, for each action that was ever active, the keying that its intents have.
func (tx *txn) IdentitySchemes() map[string]string {
	all := map[string]string{}
	var action, digest string
	tx.query(`SELECT action, digest FROM keyings`, nil, []any{&action, &digest}, func() { all[action] = digest })
	return all
}

// SetIdentityScheme notes the keying that an action's intents now have.
func (tx *txn) SetIdentityScheme(action, digest string) {
	tx.exec(`INSERT INTO keyings (action, digest) VALUES ($1, $2) ON CONFLICT (action) DO UPDATE SET digest = $2`, action, digest)
}
