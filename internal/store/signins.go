package store

import "time"

// SignIn tracks the tokens that an identity provider has issued to one person.
type SignIn struct {
	// NewestIssuedAt is the issue time of the newest token seen.
	NewestIssuedAt time.Time
	// RejectedUntil is the issue time up to which tokens are rejected.
	RejectedUntil time.Time
}

// SignIn returns a person's sign-in, or nil if no token of theirs has been seen. It locks the sign-in.
func (tx *ReadTx) SignIn(person string) (found *SignIn, err error) {
	tx.lock(person)
	var newest, rejectedUntil int64
	err = tx.query(`SELECT newest, barred FROM sign_ins WHERE person = $1`, []any{person}, []any{&newest, &rejectedUntil}, func() {
		found = &SignIn{time.UnixMicro(newest), time.UnixMicro(rejectedUntil)}
	})
	return found, err
}

// PutSignIn stores a person's sign-in. Lock it first, with [ReadTx.SignIn].
func (tx *WriteTx) PutSignIn(person string, s SignIn) {
	tx.exec(`INSERT INTO sign_ins (person, newest, barred) VALUES ($1, $2, $3) ON CONFLICT (person) DO UPDATE SET newest = $2, barred = $3`,
		person, s.NewestIssuedAt.UnixMicro(), s.RejectedUntil.UnixMicro())
}

// DeleteSignIn deletes a person's sign-in. Tokens that it rejected are then accepted again.
func (tx *WriteTx) DeleteSignIn(person string) {
	tx.exec(`DELETE FROM sign_ins WHERE person = $1`, person)
}

// UseProof stores the id of a DPoP proof that is valid until a time. It returns false if the proof is a replay.
func (tx *WriteTx) UseProof(id string, until time.Time) (bool, error) {
	added, err := queryColumn[string](tx.ReadTx, `INSERT INTO proofs (id, ends_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id`, id, micros(until))
	return len(added) == 1, err
}

// DeleteExpiredProofs deletes the proofs that expired before a time. The caller must then reject them by their age.
func (tx *WriteTx) DeleteExpiredProofs(before time.Time) {
	tx.lock("proofs")
	tx.exec(`DELETE FROM proofs WHERE ends_at < $1`, micros(before))
}
