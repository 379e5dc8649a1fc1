package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// MaxPermissionChecks is how many stories one page checks against a person's purview. Where few
// of them are theirs, the page is short and has a next.
const MaxPermissionChecks = 1000

// CanRead reports whether there is a story with this id that a person may read.
func (tx *txn) CanRead(v kernel.ReadScope, id string) bool { return tx.canRead(v, `s.id = $1`, id) }

func (tx *txn) canRead(v kernel.ReadScope, condition string, key any) (visible bool) {
	var requestor string
	var body []byte
	tx.query(`SELECT s.requestor, i.body FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE `+condition, []any{key}, []any{&requestor, &body}, func() {
		visible = v.CoversRequestor(requestor) || body != nil && v.CanReadIntent(decode[kernel.Intent](tx, body))
	})
	return visible
}

// findVisible is [txn.find] without what the person of the query may not read.
// The query narrows by action and requestor, and the kernel rules on each story.
func (tx *txn) findVisible(q Query, cursor int64, limit int) (found []int64, next int64) {
	if q.Scope == nil || q.Scope.All {
		return tx.find(q, cursor, limit)
	}
	candidates, next := tx.find(q, cursor, max(limit, MaxPermissionChecks))
	for _, seq := range candidates {
		if !tx.canRead(*q.Scope, `s.seq = $1`, seq) {
			continue
		}
		if len(found) == limit {
			return found, found[limit-1]
		}
		found = append(found, seq)
	}
	return found, next
}

// OldestIntents is one page of the intents that a person may read in a state that needs a person,
// oldest first, from after the cursor, and the cursor of the next.
func (tx *txn) OldestIntents(state api.State, v kernel.ReadScope, cursor int64, limit int) ([]*kernel.Intent, int64) {
	requestor := v.ID
	if v.All {
		requestor = ""
	}
	var visible []seqRow[kernel.Intent]
	loader := intentPageLoader{tx: tx}
	for checked := 0; checked < MaxPermissionChecks && !loader.isFull(); checked += limit + 1 {
		rows := loader.load(`SELECT seq, body FROM intents WHERE seq IN (SELECT seq FROM intents
			WHERE state IN ('awaiting_approval', 'unknown', 'escalated') AND state = $1 AND seq > $2
			AND ($3 = '' OR requestor = $3 OR `+inListSQL("$4", "action")+`) ORDER BY seq LIMIT $5) ORDER BY seq`,
			string(state), cursor, requestor, encodeList(v.Actions), limit+1)
		for _, r := range rows {
			cursor = r.seq
			if v.CanReadIntent(r.record) {
				visible = append(visible, r)
			}
		}
		if len(visible) > limit || len(rows) <= limit && !loader.isFull() {
			return cutPage(visible, limit)
		}
	}
	found, _ := cutPage(visible, limit)
	return found, cursor
}
