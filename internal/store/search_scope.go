package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxPermissionChecks is how many entries one page checks against a person's read scope. If they may read few of those,
// the page is short but has a next cursor.
const maxPermissionChecks = 1000

// CanRead reports whether a search entry with this id exists and is within a person's read scope.
func (tx *ReadTx) CanRead(scope kernel.ReadScope, id string) (bool, error) {
	return tx.canRead(scope, `s.id = $1`, id)
}

func (tx *ReadTx) canRead(scope kernel.ReadScope, condition string, key any) (readable bool, err error) {
	var requestor string
	var body []byte
	err = tx.query(`SELECT s.requestor, i.body FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE `+condition, []any{key}, []any{&requestor, &body}, func() {
		readable = scope.CoversRequestor(requestor) || body != nil && scope.CanReadIntent(decode[kernel.Intent](tx, body))
	})
	return readable && err == nil, err
}

// findReadable is [ReadTx.find] without the entries that are outside the query's scope. The SQL narrows by action and
// requestor, and the kernel decides on each entry that is left.
func (tx *ReadTx) findReadable(q Query, cursor int64, limit int) (found []int64, next int64, err error) {
	if q.Scope == nil || q.Scope.All {
		return tx.find(q, cursor, limit)
	}
	candidates, next, err := tx.find(q, cursor, max(limit, maxPermissionChecks))
	if err != nil {
		return nil, 0, err
	}
	for _, seq := range candidates {
		readable, err := tx.canRead(*q.Scope, `s.seq = $1`, seq)
		if err != nil {
			return nil, 0, err
		}
		if !readable {
			continue
		}
		if len(found) == limit {
			return found, found[limit-1], nil
		}
		found = append(found, seq)
	}
	return found, next, nil
}

// OldestIntents returns one page of the intents in a state that are within a person's read scope, oldest first. The state
// must be awaiting approval, unknown or escalated. A short or empty page may still have a next cursor.
func (tx *ReadTx) OldestIntents(state api.State, scope kernel.ReadScope, cursor int64, limit int) (page []*kernel.Intent, next int64, err error) {
	requestor := scope.ID
	if scope.All {
		requestor = ""
	}
	var readable []seqRow[kernel.Intent]
	loader := intentPageLoader{tx: tx}
	for checked := 0; checked < maxPermissionChecks && !loader.isFull(); checked += limit + 1 {
		rows, err := loader.load(`SELECT seq, body FROM intents WHERE seq IN (SELECT seq FROM intents
			WHERE state IN ('awaiting_approval', 'unknown', 'escalated') AND state = $1 AND seq > $2
			AND ($3 = '' OR requestor = $3 OR `+inListSQL("$4", "action")+`) ORDER BY seq LIMIT $5) ORDER BY seq`,
			string(state), cursor, requestor, encodeList(scope.Actions), limit+1)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range rows {
			cursor = r.seq
			if scope.CanReadIntent(r.record) {
				readable = append(readable, r)
			}
		}
		page, next = cutPage(readable, limit)
		if next != 0 || len(rows) <= limit && !loader.isFull() {
			return page, next, nil
		}
	}
	return page, cursor, nil
}
