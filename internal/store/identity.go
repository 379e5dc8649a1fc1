package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// SignIn is what is kept of the tokens of a provider's person.
type SignIn struct {
	// NewestIssuedAt is when the newest of those seen was issued.
	NewestIssuedAt time.Time
	// RejectedUntil is the time up to which those issued are refused.
	RejectedUntil time.Time
}

// SignIn is that of a person, or nil. In a write, nobody else can change it.
func (tx *txn) SignIn(person string) (found *SignIn) {
	tx.lock(person)
	var newest, barred int64
	tx.query(`SELECT newest, barred FROM sign_ins WHERE person = $1`, []any{person}, []any{&newest, &barred}, func() {
		found = &SignIn{time.UnixMicro(newest), time.UnixMicro(barred)}
	})
	return found
}

// PutSignIn keeps it.
func (tx *txn) PutSignIn(person string, s SignIn) {
	tx.exec(`INSERT INTO sign_ins (person, newest, barred) VALUES ($1, $2, $3) ON CONFLICT (person) DO UPDATE SET newest = $2, barred = $3`,
		person, s.NewestIssuedAt.UnixMicro(), s.RejectedUntil.UnixMicro())
}

// LockGrantByToken is [txn.GrantByToken]. In a write, no other can add that grant until the transaction ends.
func (tx *txn) LockGrantByToken(hash string) *kernel.Grant {
	tx.lock(hash)
	return tx.GrantByToken(hash)
}

// UseProof notes a DPoP proof that is good until some time, and reports whether it is the first with its id.
func (tx *txn) UseProof(id string, until time.Time) bool {
	return len(queryColumn[string](tx, `INSERT INTO proofs (id, ends_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id`, id, micros(until))) == 1
}

// DeleteExpiredProofs drops those that ended before some time.
func (tx *txn) DeleteExpiredProofs(before time.Time) {
	tx.lock("proofs")
	tx.exec(`DELETE FROM proofs WHERE ends_at < $1`, micros(before))
}
