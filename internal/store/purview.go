package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// MaxChecked is how many stories one page checks against a person's purview. Where few
// of them are theirs, the page is short and has a next.
const MaxChecked = 1000

// Within reports whether there is a story with this id that a person may read.
func (tx *Tx) Within(v kernel.Purview, id string) bool { return tx.within(v, `s.id = $1`, id) }

func (tx *Tx) within(v kernel.Purview, condition string, key any) (visible bool) {
	var requestor string
	var body []byte
	tx.each(`SELECT s.requestor, i.body FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE `+condition, []any{key}, []any{&requestor, &body}, func() {
		visible = v.Covers(requestor) || body != nil && v.Sees(decode[kernel.Intent](tx, body))
	})
	return visible
}

// findVisible is [Tx.find] without what the person of the query may not read.
// The query narrows by action and requestor, and the kernel rules on each story.
func (tx *Tx) findVisible(q Query, cursor int64, limit int) (found []int64, next int64) {
	if q.Within == nil || q.Within.Whole {
		return tx.find(q, cursor, limit)
	}
	candidates, next := tx.find(q, cursor, max(limit, MaxChecked))
	for _, seq := range candidates {
		if !tx.within(*q.Within, `s.seq = $1`, seq) {
			continue
		}
		if len(found) == limit {
			return found, found[limit-1]
		}
		found = append(found, seq)
	}
	return found, next
}

// Oldest is one page of the intents that a person may read in a state that needs a person,
// oldest first, from after the cursor, and the cursor of the next.
func (tx *Tx) Oldest(state api.State, v kernel.Purview, cursor int64, limit int) ([]*kernel.Intent, int64) {
	requestor := v.ID
	if v.Whole {
		requestor = ""
	}
	var visible []row[kernel.Intent]
	loader := intentPage{tx: tx}
	for checked := 0; checked < MaxChecked && !loader.full(); checked += limit + 1 {
		rows := loader.load(`SELECT seq, body FROM intents WHERE seq IN (SELECT seq FROM intents
			WHERE state IN ('awaiting_approval', 'unknown', 'escalated') AND state = $1 AND seq > $2
			AND ($3 = '' OR requestor = $3 OR `+among("$4", "action")+`) ORDER BY seq LIMIT $5) ORDER BY seq`,
			string(state), cursor, requestor, listed(v.Actions), limit+1)
		for _, r := range rows {
			cursor = r.seq
			if v.Sees(r.record) {
				visible = append(visible, r)
			}
		}
		if len(visible) > limit || len(rows) <= limit && !loader.full() {
			return page(visible, limit)
		}
	}
	found, _ := page(visible, limit)
	return found, cursor
}
