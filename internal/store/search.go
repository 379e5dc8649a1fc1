package store

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
)

// searchWindow is how many entries one page of a search examines. If few of them match, the page is short but has a next
// cursor. So no search gets slower as the record grows.
const searchWindow = 8000

// Query selects search entries. An entry must match every field that is set.
type Query struct {
	api.Search
	Requestor, StateHash string
	// Scope leaves out what a person may not read. If it is nil, the caller must check permissions itself.
	Scope *kernel.ReadScope
	// Unerased leaves out the entries that have no content left.
	Unerased bool
	// Unlisted includes the entries whose status is [kernel.StatusUnlisted].
	Unlisted bool
	// Thorough examines as many entries as it takes to fill the page.
	Thorough bool
}

// Search returns one page of entries, newest first. Unless the query is thorough, a short or empty page may still have a
// next cursor.
func (tx *ReadTx) Search(q Query, cursor int64, limit int) (page []*api.Story, next int64, err error) {
	found, next, err := tx.findReadable(q, cursor, limit)
	if err != nil {
		return nil, 0, err
	}
	for _, seq := range found {
		entry, err := tx.searchEntry(`s.seq = $1`, seq)
		if err != nil {
			return nil, 0, err
		}
		page = append(page, entry)
	}
	return page, next, nil
}

// SearchIntents is [ReadTx.Search], but returns the intents among the entries. Large intents make the page shorter.
func (tx *ReadTx) SearchIntents(q Query, cursor int64, limit int) (page []*kernel.Intent, next int64, err error) {
	found, next, err := tx.findReadable(q, cursor, limit)
	if err != nil {
		return nil, 0, err
	}
	loader := intentPageLoader{tx: tx}
	for n, seq := range found {
		if loader.isFull() {
			return page, found[n-1], nil
		}
		rows, err := loader.load(`SELECT seq, body FROM intents WHERE seq = $1`, seq)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range rows {
			page = append(page, r.record)
		}
	}
	return page, next, nil
}

// SearchEntry returns the entry with this id, or nil. It checks no permission; see [ReadTx.CanRead].
func (tx *ReadTx) SearchEntry(id string) (*api.Story, error) { return tx.searchEntry(`s.id = $1`, id) }

func (tx *ReadTx) searchEntry(condition string, key any) (found *api.Story, err error) {
	var s api.Story
	var at, erased int64
	var body []byte
	err = tx.query(`SELECT s.id, s.action, s.requestor, s.agent, coalesce(i.state, s.standing), s.at, s.erased, i.body
		FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE `+condition,
		[]any{key}, []any{&s.ID, &s.Action, &s.Requestor, &s.Agent, &s.State, &at, &erased, &body}, func() {
			found = &s
			s.At, s.Erased = time.UnixMicro(at).UTC(), erased != 0
			if body != nil {
				s.Summary = decode[kernel.Intent](tx, body).Binding.Summary
			}
		})
	return found, err
}

// find returns the numbers of one page of entries, newest first.
func (tx *ReadTx) find(q Query, cursor int64, limit int) (found []int64, next int64, err error) {
	from, to, err := tx.seqRange(q, cursor)
	if err != nil {
		return nil, 0, err
	}
	plan, lowest, err := tx.choosePlan(q, from, to)
	if err != nil {
		return nil, 0, err
	}
	for _, scan := range plan {
		where, args := q.conditions(tx.dataKey(), scan.key, lowest, to, limit+1)
		seqs, err := queryColumn[int64](tx, tx.scanSQL(scan, where)+` LIMIT $4`, args...)
		if err != nil {
			return nil, 0, err
		}
		found = append(found, seqs...)
	}
	slices.Sort(found)
	found = slices.Compact(found)
	slices.Reverse(found)
	switch {
	case len(found) > limit:
		return found[:limit], found[limit-1], nil
	case lowest > from:
		return found, lowest, nil
	}
	return found, 0, nil
}

// seqRange returns the range of numbers that covers the query's times and lies before the cursor. Entries are numbered
// nearly, but not exactly, in the order of their times, so it examines many entries at each end.
func (tx *ReadTx) seqRange(q Query, cursor int64) (from, to int64, err error) {
	to = upperBound(cursor)
	if !q.Since.IsZero() {
		from, err = queryValue[int64](tx, `SELECT coalesce(min(seq), $2) FROM (SELECT seq FROM stories WHERE at >= $1 ORDER BY at LIMIT $3) AS edge`,
			micros(q.Since), to, searchWindow)
	}
	if err != nil || q.Until.IsZero() {
		return from, to, err
	}
	end, err := queryValue[int64](tx, `SELECT coalesce(max(seq) + 1, 0) FROM (SELECT seq FROM stories WHERE at < $1 ORDER BY at DESC LIMIT $2) AS edge`,
		micros(q.Until), searchWindow)
	return from, min(to, end), err
}

// indexScan reads the numbers of the entries that have one key in one index. Without a column, it reads all of them.
type indexScan struct{ table, column, seqColumn, key string }

// searchPlan is a set of scans that together find every entry that meets one of a query's conditions.
type searchPlan []indexScan

// tagScans has a second scan for erased entries, whose tags are hashed with the data key.
func (tx *ReadTx) tagScans(kind, value string) searchPlan {
	plain := hashName(kind, value)
	return searchPlan{{"marks", "mark", "story", plain}, {"marks", "mark", "story", tx.dataKey().Digest(plain)}}
}

func columnScans(column string, values ...string) (plan searchPlan) {
	for _, value := range values {
		plan = append(plan, indexScan{"stories", column, "seq", value})
	}
	return plan
}

// scanSQL returns the query for a scan's numbers from $2 up to $3 that meet the conditions, newest first. $1 is the key.
func (tx *ReadTx) scanSQL(scan indexScan, conditions string) string {
	span, order := `%[2]s = $1 AND %[3]s >= $2 AND %[3]s < $3`, `%[3]s DESC`
	if scan.column == "" {
		span = `$1 = '' AND %[3]s >= $2 AND %[3]s < $3`
	} else if tx.store.shared { // given "column = key", PostgreSQL may choose to scan the whole table by number
		span, order = `(%[2]s, %[3]s) >= ($1, $2) AND (%[2]s, %[3]s) < ($1, $3) AND %[2]s >= $1 AND %[2]s <= $1`, `%[2]s DESC, %[3]s DESC`
	}
	if scan.column == "standing" { // its index is partial
		span += ` AND standing <> ''`
	}
	if conditions != "" {
		span += ` AND (SELECT count(*) FROM stories s WHERE s.seq = t.%[3]s%[4]s) > 0`
	}
	return fmt.Sprintf(`SELECT %[3]s FROM %[1]s t WHERE `+span+` ORDER BY `+order, scan.table, scan.column, scan.seqColumn, conditions)
}

// candidatePlans returns a plan for each condition that has an index, and last the plan that scans everything.
func (tx *ReadTx) candidatePlans(q Query) (all []searchPlan, err error) {
	tags := map[string]string{kernel.ByResource: q.Resource, kernel.ByCase: q.Case, kernel.ByTrace: q.Trace, kernel.ByStateHash: q.StateHash}
	for kind, value := range tags {
		if value != "" {
			all = append(all, tx.tagScans(kind, value))
		}
	}
	if p := q.Principal; p != "" {
		all = append(all, slices.Concat(tx.tagScans(kernel.ByPrincipal, p), columnScans("requestor", p), columnScans("agent", p)))
	}
	if q.Requestor != "" {
		all = append(all, columnScans("requestor", q.Requestor))
	}
	if scope := q.Scope; scope != nil && !scope.All {
		all = append(all, slices.Concat(columnScans("action", scope.Actions...), columnScans("requestor", scope.ID)))
	}
	if name, isPrefix := strings.CutSuffix(q.Action, "*"); name != "" {
		actions := []string{name}
		if isPrefix {
			actions, err = tx.actionsWithPrefix(name)
			if err != nil {
				return nil, err
			}
		}
		all = append(all, columnScans("action", actions...))
	}
	var states searchPlan
	for _, state := range q.States {
		if slices.Contains(api.States(), api.State(state)) {
			states = append(states, indexScan{"intents", "state", "seq", state})
		} else {
			states = append(states, columnScans("standing", state)...)
		}
	}
	if states != nil {
		all = append(all, states)
	}
	return append(all, columnScans("", "")), nil
}

// actionsWithPrefix returns the recorded actions whose names start with a prefix.
func (tx *ReadTx) actionsWithPrefix(prefix string) (all []string, err error) {
	next, err := queryColumn[string](tx, `SELECT action FROM stories WHERE action >= $1 ORDER BY action LIMIT 1`, prefix)
	for len(next) > 0 && strings.HasPrefix(next[0], prefix) {
		all = append(all, next[0])
		next, err = queryColumn[string](tx, `SELECT action FROM stories WHERE action > $1 ORDER BY action LIMIT 1`, next[0])
	}
	return all, err
}

// choosePlan returns the plan that reaches furthest back within [searchWindow] rows, and the lowest number that it reaches.
func (tx *ReadTx) choosePlan(q Query, from, to int64) (best searchPlan, lowest int64, err error) {
	plans, err := tx.candidatePlans(q)
	if err != nil {
		return nil, 0, err
	}
	lowest = math.MaxInt64
	for _, plan := range plans {
		reach := from
		for _, scan := range plan {
			seq, err := queryValue[int64](tx, tx.scanSQL(scan, "")+` LIMIT 1 OFFSET $4`, scan.key, from, to, searchWindow/len(plan))
			if err != nil {
				return nil, 0, err
			}
			reach = max(reach, seq)
		}
		if reach < lowest {
			best, lowest = plan, reach
		}
		if lowest == from {
			break
		}
	}
	if q.Thorough {
		lowest = from
		tx.allowSlow(timeouts.search)
	}
	return best, lowest, nil
}

// conditions returns the SQL that tests one entry against the query, and args with that SQL's parameters appended. Each
// column is wrapped in an expression that changes nothing, so that no planner prefers its index to the entry's number.
func (q Query) conditions(key datakey.Key, args ...any) (string, []any) {
	const hasTag = `(SELECT count(*) FROM marks WHERE mark IN ($%d, $%d) AND story = s.seq) > 0`
	tags := func(kind, value string) []any { return []any{hashName(kind, value), key.Digest(hashName(kind, value))} }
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
	prefix, isPrefix := strings.CutSuffix(q.Action, "*")
	and(q.Requestor != "", `s.requestor || '' = $%d`, q.Requestor)
	and(q.Action != "" && !isPrefix, `s.action || '' = $%d`, q.Action)
	and(isPrefix, `substr(s.action, 1, length($%d)) = $%[1]d`, prefix)
	and(!q.Unlisted, `s.standing <> $%d`, kernel.StatusUnlisted)
	and(q.Unerased || q.Resource != "", `s.erased + 0 = 0`)
	and(!q.Since.IsZero(), `s.at + 0 >= $%d`, micros(q.Since))
	and(!q.Until.IsZero(), `s.at + 0 < $%d`, micros(q.Until))
	if scope := q.Scope; scope != nil {
		and(!scope.All, `(s.requestor || '' = $%d OR s.standing || '' = '' AND `+inListSQL("$%d", "s.action")+`)`, scope.ID, encodeList(scope.Actions))
	}
	and(q.Principal != "", `($%d IN (s.requestor || '', s.agent || '') OR `+hasTag+`)`, append([]any{q.Principal}, tags(kernel.ByPrincipal, q.Principal)...)...)
	and(q.Resource != "", hasTag, tags(kernel.ByResource, q.Resource)...)
	and(q.Case != "", hasTag, tags(kernel.ByCase, q.Case)...)
	and(q.Trace != "", hasTag, tags(kernel.ByTrace, q.Trace)...)
	and(q.StateHash != "", hasTag, tags(kernel.ByStateHash, q.StateHash)...)
	and(len(q.States) > 0, inListSQL("$%d", `coalesce((SELECT state FROM intents WHERE seq = s.seq), s.standing)`), encodeList(q.States))
	return where.String(), args
}

// inListSQL tests whether a value is in a list from [encodeList]. It needs one parameter, and works on both databases.
func inListSQL(list, value string) string {
	return `replace(` + list + `, ',' || ` + value + ` || ',', '|') LIKE '%%|%%'` // %% is % both to Sprintf and to LIKE
}

// encodeList puts a comma before and after each name. An empty list matches nothing, not even the empty name.
func encodeList(names []string) string {
	return strings.Join(slices.Concat([]string{""}, names, []string{""}), ",")
}
