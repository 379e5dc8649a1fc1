package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// obscure stands for a name that may be personal, wherever that is only looked up, so that erasure has nothing to find there.
func obscure(kind, name string) string {
	sum := sha256.Sum256([]byte("doorsill/v1/" + kind + "\n" + name))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// index makes an event's subject one that can be found.
func (tx *Tx) index(e kernel.Event) {
	if s := e.Story; s != nil { // a duplicate brings new content to a story that may have been erased
		tx.exec(`INSERT INTO stories (id, action, requestor, agent, standing, at, erased) VALUES ($1, $2, $3, $4, $5, $6, 0)
			ON CONFLICT (id) DO UPDATE SET erased = 0`, e.Subject, s.Action, s.Requestor, s.Agent, s.Standing, micros(tx.Now()))
	}
	for _, mark := range e.Marks {
		tx.exec(`INSERT INTO marks (mark, story) SELECT $1, seq FROM stories WHERE id = $2 ON CONFLICT DO NOTHING`, obscure(mark.Kind, mark.Value), e.Subject)
	}
}

// Query picks stories. Every field that is set must hold.
type Query struct {
	api.Search
	Requestor, StateHash string
	// Unerased leaves out those that have no content left.
	Unerased bool
	// Unlisted takes in those of that standing.
	Unlisted bool
}

// Search is one page of stories, newest first, from before the cursor (zero for the start), and the cursor of the next page.
func (tx *Tx) Search(q Query, cursor int64, limit int) ([]*api.Story, int64) {
	where, args := q.conditions(cmp.Or(cursor, math.MaxInt64), limit+1)
	var rows []row[api.Story]
	var s api.Story
	var seq, at, erased int64
	var body []byte
	tx.each(`SELECT s.seq, s.id, s.action, s.requestor, s.agent, coalesce(i.state, s.standing), s.at, s.erased, i.body
		FROM stories s LEFT JOIN intents i ON i.id = s.id WHERE s.seq < $1`+where+` ORDER BY s.seq DESC LIMIT $2`,
		args, []any{&seq, &s.ID, &s.Action, &s.Requestor, &s.Agent, &s.State, &at, &erased, &body}, func() {
			found := s
			if found.At, found.Erased = time.UnixMicro(at).UTC(), erased != 0; body != nil {
				found.Summary = decode[kernel.Intent](tx, body).Binding.Summary
			}
			rows = append(rows, row[api.Story]{seq, &found})
		})
	return page(rows, limit)
}

func (q Query) conditions(args ...any) (string, []any) {
	const marked = `s.seq IN (SELECT story FROM marks WHERE mark = $%d)`
	var where strings.Builder
	and := func(wanted bool, condition string, values ...any) {
		if !wanted {
			return
		}
		var numbers []any
		for _, value := range values {
			args = append(args, value)
			numbers = append(numbers, len(args))
		}
		fmt.Fprintf(&where, " AND "+condition, numbers...)
	}
	start, matches := strings.CutSuffix(q.Action, "*")
	and(q.Principal != "", `($%d IN (s.requestor, s.agent) OR `+marked+`)`, q.Principal, obscure(kernel.ByPrincipal, q.Principal))
	and(q.Requestor != "", `s.requestor = $%d`, q.Requestor)
	and(q.Action != "" && !matches, `s.action = $%d`, q.Action)
	and(matches, `substr(s.action, 1, length($%d)) = $%[1]d`, start)
	and(q.Resource != "", marked, obscure(kernel.ByResource, q.Resource))
	and(q.Case != "", marked, obscure(kernel.ByCase, q.Case))
	and(q.Trace != "", marked, obscure(kernel.ByTrace, q.Trace))
	and(q.StateHash != "", marked, obscure(kernel.ByStateHash, q.StateHash))
	and(!q.Unlisted, `s.standing <> $%d`, kernel.Unlisted)
	and(q.Unerased || q.Resource != "", `s.erased = 0`)
	and(len(q.States) > 0, `$%d LIKE '%%,' || coalesce(i.state, s.standing) || ',%%'`, ","+strings.Join(q.States, ",")+",")
	and(!q.Since.IsZero(), `s.at >= $%d`, micros(q.Since))
	and(!q.Until.IsZero(), `s.at < $%d`, micros(q.Until))
	return where.String(), args
}

// Retained names the actions that have stories with content.
func (tx *Tx) Retained() (actions []string) {
	next := column[string](tx, `SELECT action FROM stories WHERE erased = 0 ORDER BY action LIMIT 1`)
	for len(next) > 0 {
		actions = append(actions, next[0])
		next = column[string](tx, `SELECT action FROM stories WHERE erased = 0 AND action > $1 ORDER BY action LIMIT 1`, next[0])
	}
	return actions
}

// Expired lists an action's stories with content that had begun, and closed, by some time.
func (tx *Tx) Expired(action string, by time.Time, limit int) []string {
	return column[string](tx, `SELECT s.id FROM stories s LEFT JOIN intents i ON i.id = s.id WHERE s.erased = 0 AND s.action = $1 AND s.at < $2
		AND (i.id IS NULL OR i.phase < 2 AND i.since < $2 AND i.due_at IS NULL) ORDER BY s.at LIMIT $3`, action, micros(by), limit)
}

// HasStory reports whether a subject is one.
func (tx *Tx) HasStory(id string) bool {
	return len(column[int64](tx, `SELECT seq FROM stories WHERE id = $1`, id)) > 0
}

// Linked names the intents that undo one, and the one that it undoes. They have each other's values.
func (tx *Tx) Linked(id string) []string {
	return column[string](tx, `SELECT id FROM intents WHERE undoes = $1 UNION SELECT undoes FROM intents WHERE id = $1 AND undoes IS NOT NULL`, id)
}
