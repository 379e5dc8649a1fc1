package store

import "time"

// Session lets a person into the console: a one-time code, or a session.
type Session struct {
	Hash, Kind, Person string
	ExpiresAt          time.Time
	// MaxExpiry is the latest that a session which comes of it may end.
	MaxExpiry time.Time
}

// sessionsLock is one lock for all, since pruning crosses people and sign-ins are few.
const sessionsLock = "passes"

// Session is the one with this hash, or nil if there is none or it has ended. In a write, nobody else can take it.
func (tx *txn) Session(hash string) (found *Session) {
	tx.lock(sessionsLock)
	p := Session{Hash: hash}
	var ends, horizon int64
	tx.query(`SELECT kind, person, ends_at, horizon FROM passes WHERE hash = $1 AND ends_at > $2`, []any{hash, micros(tx.Now())}, []any{&p.Kind, &p.Person, &ends, &horizon}, func() {
		p.ExpiresAt, p.MaxExpiry, found = time.UnixMicro(ends).UTC(), time.UnixMicro(horizon).UTC(), &p
	})
	return found
}

// AddSession keeps a pass. It drops all that have ended, and the person's oldest of that kind beyond most.
func (tx *txn) AddSession(p Session, most int) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE ends_at <= $1`, micros(tx.Now()))
	tx.exec(`DELETE FROM passes WHERE person = $1 AND kind = $2 AND hash NOT IN (SELECT hash FROM passes WHERE person = $1 AND kind = $2 ORDER BY made_at DESC LIMIT $3)`,
		p.Person, p.Kind, most-1)
	tx.exec(`INSERT INTO passes (hash, kind, person, made_at, ends_at, horizon) VALUES ($1, $2, $3, $4, $5, $6)`,
		p.Hash, p.Kind, p.Person, micros(tx.Now()), micros(p.ExpiresAt), micros(p.MaxExpiry))
}

// DeleteSession ends one.
func (tx *txn) DeleteSession(hash string) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE hash = $1`, hash)
}

// DeleteSessions ends all those of a person.
func (tx *txn) DeleteSessions(person string) {
	tx.lock(sessionsLock)
	tx.exec(`DELETE FROM passes WHERE person = $1`, person)
}
