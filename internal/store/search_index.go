package store

import (
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// A search entry is a row of the stories table. It stands for one thing that can be found and erased, such as an intent,
// a read or a refused proposal. Its tags, in the marks table, are hashes of its resources, case, trace and so on.

// hashName replaces a name that may be personal data in a column that is used only for look-ups. Erasure then has
// nothing to remove there.
func hashName(kind, name string) string {
	sum := sha256.Sum256([]byte("doorsill/v1/" + kind + "\n" + name))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// indexEvent stores an event's search entry and tags, if it has any.
func (tx *WriteTx) indexEvent(e kernel.Event) {
	if s := e.Search; s != nil { // on a conflict, a duplicate adds content to an entry that may have been erased
		tx.exec(`INSERT INTO stories (id, action, requestor, agent, standing, at, erased) VALUES ($1, $2, $3, $4, $5, $6, 0)
			ON CONFLICT (id) DO UPDATE SET erased = 0`, e.Subject, s.Action, s.Requestor, s.Agent, s.Status, micros(tx.Now()))
	}
	for _, tag := range e.Tags {
		tx.exec(`INSERT INTO marks (mark, story) SELECT $1, seq FROM stories WHERE id = $2 ON CONFLICT DO NOTHING`, hashName(tag.Kind, tag.Value), e.Subject)
	}
}

// ActionsWithContent returns the actions that have entries which are not erased. One of them may be "".
func (tx *ReadTx) ActionsWithContent() (actions []string, err error) {
	next, err := queryColumn[string](tx, `SELECT action FROM stories WHERE erased = 0 ORDER BY action LIMIT 1`)
	for len(next) > 0 {
		actions = append(actions, next[0])
		next, err = queryColumn[string](tx, `SELECT action FROM stories WHERE erased = 0 AND action > $1 ORDER BY action LIMIT 1`, next[0])
	}
	return actions, err
}

// ExpiredEntries returns the ids of an action's unerased entries that began before a time, oldest first. An intent must
// also have closed by then, and have no readback pending.
func (tx *ReadTx) ExpiredEntries(action string, before time.Time, limit int) ([]string, error) {
	return queryColumn[string](tx, `SELECT s.id FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE s.erased = 0 AND s.action = $1 AND s.at < $2
		AND (i.id IS NULL OR i.phase < 2 AND i.since < $2 AND i.due_at IS NULL) ORDER BY s.at LIMIT $3`, action, micros(before), limit)
}

// LinkedIntents returns the ids of the intents that undo an intent, and of the one that it undoes. They contain each
// other's values, so erase them together.
func (tx *ReadTx) LinkedIntents(id string) ([]string, error) {
	return queryColumn[string](tx, `SELECT id FROM intents WHERE undoes = $1 UNION SELECT undoes FROM intents WHERE id = $1 AND undoes IS NOT NULL`, id)
}
