package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Every decision depends on the releases, so all the writes in this file, except AddFindings, need an exclusive write.

// ActiveRelease returns the digest of the active release, or "" if there is none.
func (tx *ReadTx) ActiveRelease() (string, error) { return tx.setting("release") }

// ActivateRelease stores a release and makes it the active one. The caller must update the rollout to match.
func (tx *WriteTx) ActivateRelease(digest string, source []byte) {
	tx.PutRelease(digest, source)
	tx.putSetting("release", digest)
}

// PutRelease stores a release that is about to govern, so that its intents can still be finished after it is replaced.
func (tx *WriteTx) PutRelease(digest string, source []byte) {
	tx.exec(`INSERT INTO releases (digest, source) VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE SET source = $2`, digest, source)
}

// ReleaseSource returns the source of the release with this digest, or nil if it has never governed.
func (tx *ReadTx) ReleaseSource(digest string) ([]byte, error) {
	return queryValue[[]byte](tx, `SELECT source FROM releases WHERE digest = $1`, digest)
}

// Rollout returns which releases govern. It is the zero value before the first activation.
func (tx *ReadTx) Rollout() (rollout api.Rollout, err error) {
	text, err := tx.RolloutVersion()
	if err == nil && text != "" {
		err = canon.Decode([]byte(text), &rollout)
	}
	return rollout, err
}

// RolloutVersion returns an opaque value that changes whenever the rollout does. It is constant within a write.
func (tx *ReadTx) RolloutVersion() (string, error) {
	if tx.rolloutVersion == nil {
		tx.queueRolloutVersion()
		_ = tx.flush() // sets tx.err
	}
	return *tx.rolloutVersion, tx.err
}

// queueRolloutVersion asks only once in a transaction, because only an exclusive write changes the rollout.
func (tx *ReadTx) queueRolloutVersion() {
	if tx.rolloutVersion == nil {
		tx.rolloutVersion = new(string)
		tx.queueQuery(`SELECT value FROM settings WHERE name = 'rollout'`, nil, []any{tx.rolloutVersion}, nil)
	}
}

// SetRollout replaces the rollout. Other replicas notice it by [ReadTx.RolloutVersion].
func (tx *WriteTx) SetRollout(r api.Rollout) {
	tx.rolloutVersion = new(string(canon.Encode(r)))
	tx.putSetting("rollout", *tx.rolloutVersion)
}

// Manifest is what is stored about a release besides its source.
type Manifest struct {
	api.Manifest
	Note      string            `json:"note,omitempty"`
	Approvals []ReleaseApproval `json:"approvals,omitempty"`
}

// ReleaseApproval is a person's approval of one release as the replacement of another.
type ReleaseApproval struct {
	By string `json:"by"`
	// Over identifies the activation that the release may follow.
	Over string `json:"over"`
}

// Manifest returns the manifest of the release with this id, or nil.
func (tx *ReadTx) Manifest(id string) (*Manifest, error) {
	return queryRecord[Manifest](tx, `SELECT body FROM manifests WHERE id = $1`, id)
}

// ManifestSource returns the source of the release with this id, whether or not it has governed, or nil.
func (tx *ReadTx) ManifestSource(id string) ([]byte, error) {
	return queryValue[[]byte](tx, `SELECT source FROM manifests WHERE id = $1`, id)
}

// AddManifest stores a release. If it is already stored, only its source is replaced, since its files may have moved.
func (tx *WriteTx) AddManifest(m *Manifest, source []byte) {
	tx.exec(`INSERT INTO manifests (id, body, source) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET source = $3`, m.ID, canon.Encode(m), source)
}

// UpdateManifest replaces a stored manifest, after a change to its approvals.
func (tx *WriteTx) UpdateManifest(m *Manifest) {
	tx.exec(`UPDATE manifests SET body = $2 WHERE id = $1`, m.ID, canon.Encode(m))
}

// Manifests returns one page of manifests, newest first.
func (tx *ReadTx) Manifests(cursor int64, limit int) ([]*Manifest, int64, error) {
	return queryPage[Manifest](tx, limit, `SELECT seq, body FROM manifests WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, upperBound(cursor), limit+1)
}

// Finding is one kind of result that a trial counts.
type Finding struct {
	api.Finding
	// Same, Skipped and Governed mark the totals, which have no other fields than the count.
	Same     bool `json:"same,omitzero"`
	Skipped  bool `json:"skipped,omitzero"`
	Governed bool `json:"governed,omitzero"`
}

// Kind returns a key that is the same for findings that are counted together.
func (f Finding) Kind() string {
	f.Count, f.Example = 0, ""
	return canon.Digest("finding", f)
}

// AddFindings adds to the stored counts. The map's keys must be each finding's [Finding.Kind].
func (tx *WriteTx) AddFindings(findings map[string]Finding) {
	for _, kind := range canon.Keys(findings) { // sorted, so that replicas do not deadlock on the rows
		tx.exec(`INSERT INTO findings (kind, count, body) VALUES ($1, $2, $3) ON CONFLICT (kind) DO UPDATE SET count = findings.count + $2, body = $3`,
			kind, findings[kind].Count, canon.Encode(findings[kind]))
	}
}

// Findings returns the findings of the current trial, most frequent first.
func (tx *ReadTx) Findings() (all []Finding, err error) {
	rows, err := queryRows[Finding](tx, `SELECT count, body FROM findings ORDER BY count DESC, kind`)
	for _, r := range rows {
		r.record.Count = r.seq
		all = append(all, *r.record)
	}
	return all, err
}

// ClearFindings deletes all findings. Call it when a trial ends.
func (tx *WriteTx) ClearFindings() { tx.exec(`DELETE FROM findings`) }

// IdentitySchemes returns, for each action that has ever governed, the digest of the scheme by which the consequences
// and fences of its stored intents were computed.
func (tx *ReadTx) IdentitySchemes() (map[string]string, error) {
	all := map[string]string{}
	var action, digest string
	err := tx.query(`SELECT action, digest FROM keyings`, nil, []any{&action, &digest}, func() { all[action] = digest })
	return all, err
}

// SetIdentityScheme stores an action's scheme. If it differs, the caller must rekey the action's intents in the same
// transaction.
func (tx *WriteTx) SetIdentityScheme(action, digest string) {
	tx.exec(`INSERT INTO keyings (action, digest) VALUES ($1, $2) ON CONFLICT (action) DO UPDATE SET digest = $2`, action, digest)
}
