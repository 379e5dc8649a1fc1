package store

import (
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// hashName stands for a name that may be personal, wherever that is only looked up, so that erasure has nothing to find there.
func hashName(kind, name string) string {
	sum := sha256.Sum256([]byte("doorsill/v1/" + kind + "\n" + name))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// indexEvent makes an event's subject one that can be found.
func (tx *txn) indexEvent(e kernel.Event) {
	if s := e.Search; s != nil { // a duplicate brings new content to a story that may have been erased
		tx.exec(`INSERT INTO stories (id, action, requestor, agent, standing, at, erased) VALUES ($1, $2, $3, $4, $5, $6, 0)
			ON CONFLICT (id) DO UPDATE SET erased = 0`, e.Subject, s.Action, s.Requestor, s.Agent, s.Status, micros(tx.Now()))
	}
	for _, mark := range e.Tags {
		tx.exec(`INSERT INTO marks (mark, story) SELECT $1, seq FROM stories WHERE id = $2 ON CONFLICT DO NOTHING`, hashName(mark.Kind, mark.Value), e.Subject)
	}
}

// ActionsWithContent names the actions that have stories with content.
func (tx *txn) ActionsWithContent() (actions []string) {
	next := queryColumn[string](tx, `SELECT action FROM stories WHERE erased = 0 ORDER BY action LIMIT 1`)
	for len(next) > 0 {
		actions = append(actions, next[0])
		next = queryColumn[string](tx, `SELECT action FROM stories WHERE erased = 0 AND action > $1 ORDER BY action LIMIT 1`, next[0])
	}
	return actions
}

// ExpiredEntries lists an action's stories with content that had begun, and closed, by some time.
func (tx *txn) ExpiredEntries(action string, by time.Time, limit int) []string {
	return queryColumn[string](tx, `SELECT s.id FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE s.erased = 0 AND s.action = $1 AND s.at < $2
		AND (i.id IS NULL OR i.phase < 2 AND i.since < $2 AND i.due_at IS NULL) ORDER BY s.at LIMIT $3`, action, micros(by), limit)
}

// LinkedIntents names the intents that undo one, and the one that it undoes. They have each other's values.
func (tx *txn) LinkedIntents(id string) []string {
	return queryColumn[string](tx, `SELECT id FROM intents WHERE undoes = $1 UNION SELECT undoes FROM intents WHERE id = $1 AND undoes IS NOT NULL`, id)
}
