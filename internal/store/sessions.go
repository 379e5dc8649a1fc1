package store

import "time"

// Session lets a person into the console. It is either a one-time code or a signed-in session, as Kind says.
type Session struct {
	Hash, Kind, Person string
	ExpiresAt          time.Time
	// MaxExpiry is the latest that a session may expire which is created from this code.
	MaxExpiry time.Time
}

// sessionsLock is one lock for all sessions, because pruning affects everyone's and sign-ins are rare.
const sessionsLock = "passes"

// Session returns the session with this hash, or nil if there is none or it has expired. It locks the sessions, so only
// one write can redeem a code.
func (tx *ReadTx) Session(hash string) (found *Session, err error) {
	tx.lock(sessionsLock)
	s := Session{Hash: hash}
	var expiresAt, maxExpiry int64
	err = tx.query(`SELECT kind, person, ends_at, horizon FROM passes WHERE hash = $1 AND ends_at > $2`,
		[]any{hash, micros(tx.Now())}, []any{&s.Kind, &s.Person, &expiresAt, &maxExpiry}, func() {
			found = &s
			s.ExpiresAt, s.MaxExpiry = time.UnixMicro(expiresAt).UTC(), time.UnixMicro(maxExpiry).UTC()
		})
	return found, err
}

// AddSession stores a session. It deletes all that have expired, and the person's oldest of that kind beyond the limit.
func (tx *WriteTx) AddSession(s Session, limit int) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE ends_at <= $1`, micros(tx.Now()))
	tx.exec(`DELETE FROM passes WHERE person = $1 AND kind = $2 AND hash NOT IN (SELECT hash FROM passes WHERE person = $1 AND kind = $2 ORDER BY made_at DESC LIMIT $3)`,
		s.Person, s.Kind, limit-1)
	tx.exec(`INSERT INTO passes (hash, kind, person, made_at, ends_at, horizon) VALUES ($1, $2, $3, $4, $5, $6)`,
		s.Hash, s.Kind, s.Person, micros(tx.Now()), micros(s.ExpiresAt), micros(s.MaxExpiry))
}

// DeleteSession deletes the session with this hash, if it exists.
func (tx *WriteTx) DeleteSession(hash string) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE hash = $1`, hash)
}

// DeleteSessions deletes all of a person's sessions and codes.
func (tx *WriteTx) DeleteSessions(person string) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE person = $1`, person)
}
