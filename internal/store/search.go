package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
)

// SearchWindow is how many stories one page of a search looks at. Where few of them fit,
// the page is short and has a next, so no search takes longer as the record grows.
const SearchWindow = 8000

// Query picks stories. Every field that is set must hold.
type Query struct {
	api.Search
	Requestor, StateHash string
	// Scope leaves out what a person may not read.
	Scope *kernel.ReadScope
	// Unerased leaves out those that have no content left.
	Unerased bool
	// Unlisted takes in those of that standing.
	Unlisted bool
	// Thorough looks at as many as it takes to fill the page.
	Thorough bool
}

// indexScan is the numbers of the stories that one index has under one key. One without a column has them all.
type indexScan struct{ table, column, number, key string }

// markScans has a second trail for erased stories, whose marks are keyed.
func (tx *txn) markScans(kind, value string) []indexScan {
	plain := hashName(kind, value)
	return []indexScan{{"marks", "mark", "story", plain}, {"marks", "mark", "story", tx.dataKey().Digest(plain)}}
}

func columnScan(column, value string) indexScan { return indexScan{"stories", column, "seq", value} }

func columnScans(column string, values []string) (all []indexScan) {
	for _, value := range values {
		all = append(all, columnScan(column, value))
	}
	return all
}

// scanSQL is the query for those of a trail from $2 up to $3 that meet some conditions, newest first.
func (tx *txn) scanSQL(t indexScan, conditions string) string {
	span, order := `%[2]s = $1 AND %[3]s >= $2 AND %[3]s < $3`, `%[3]s DESC`
	if t.column == "" {
		span = `$1 = '' AND %[3]s >= $2 AND %[3]s < $3`
	} else if tx.store.shared { // told that the column equals the key, PostgreSQL may walk the whole table by number
		span, order = `(%[2]s, %[3]s) >= ($1, $2) AND (%[2]s, %[3]s) < ($1, $3) AND %[2]s >= $1 AND %[2]s <= $1`, `%[2]s DESC, %[3]s DESC`
	}
	if t.column == "standing" {
		span += ` AND standing <> ''`
	}
	if conditions != "" {
		span += ` AND (SELECT count(*) FROM stories s WHERE s.seq = t.%[3]s%[4]s) > 0`
	}
	return fmt.Sprintf(`SELECT %[3]s FROM %[1]s t WHERE `+span+` ORDER BY `+order, t.table, t.column, t.number, conditions)
}

// candidatePlans has, for each condition, the trails that between them have every story which meets it.
func (tx *txn) candidatePlans(q Query) (all [][]indexScan) {
	for kind, value := range map[string]string{kernel.ByResource: q.Resource, kernel.ByCase: q.Case, kernel.ByTrace: q.Trace, kernel.ByStateHash: q.StateHash} {
		if value != "" {
			all = append(all, tx.markScans(kind, value))
		}
	}
	if q.Principal != "" {
		all = append(all, append(tx.markScans(kernel.ByPrincipal, q.Principal), columnScan("requestor", q.Principal), columnScan("agent", q.Principal)))
	}
	if q.Requestor != "" {
		all = append(all, []indexScan{columnScan("requestor", q.Requestor)})
	}
	if v := q.Scope; v != nil && !v.All {
		all = append(all, append(columnScans("action", v.Actions), columnScan("requestor", v.ID)))
	}
	if start, matches := strings.CutSuffix(q.Action, "*"); start != "" && matches {
		all = append(all, columnScans("action", tx.actionsWithPrefix(start)))
	} else if start != "" {
		all = append(all, []indexScan{columnScan("action", start)})
	}
	var states []indexScan
	for _, state := range q.States {
		if slices.Contains(api.States(), api.State(state)) {
			states = append(states, indexScan{"intents", "state", "seq", state})
		} else {
			states = append(states, columnScan("standing", state))
		}
	}
	if states != nil {
		all = append(all, states)
	}
	return append(all, []indexScan{columnScan("", "")})
}

// actionsWithPrefix names the actions on record that start so.
func (tx *txn) actionsWithPrefix(start string) (all []string) {
	next := queryColumn[string](tx, `SELECT action FROM stories WHERE action >= $1 ORDER BY action LIMIT 1`, start)
	for len(next) > 0 && strings.HasPrefix(next[0], start) {
		all = append(all, next[0])
		next = queryColumn[string](tx, `SELECT action FROM stories WHERE action > $1 ORDER BY action LIMIT 1`, next[0])
	}
	return all
}

// choosePlan is the way that reaches furthest back within the window, and how far that is.
func (tx *txn) choosePlan(q Query, from, to int64) (best []indexScan, reach int64) {
	reach = math.MaxInt64
	for _, way := range tx.candidatePlans(q) {
		floor := from
		for _, t := range way {
			floor = max(floor, first(queryColumn[int64](tx, tx.scanSQL(t, "")+` LIMIT 1 OFFSET $4`, t.key, from, to, SearchWindow/len(way))))
		}
		if floor < reach {
			best, reach = way, floor
		}
		if reach == from {
			break
		}
	}
	if q.Thorough {
		reach = from
		tx.allowSlow(timeouts.search)
	}
	return best, reach
}

// seqRange is the numbers between which a time range lies. Stories are numbered nearly
// in the order of their times, so it looks at the many that are next to each end.
func (tx *txn) seqRange(q Query, cursor int64) (from, to int64) {
	to = cmp.Or(cursor, math.MaxInt64)
	if !q.Since.IsZero() {
		from = first(queryColumn[int64](tx, `SELECT coalesce(min(seq), $2) FROM (SELECT seq FROM stories WHERE at >= $1 ORDER BY at LIMIT $3) AS edge`, micros(q.Since), to, SearchWindow))
	}
	if !q.Until.IsZero() {
		to = min(to, first(queryColumn[int64](tx, `SELECT coalesce(max(seq) + 1, 0) FROM (SELECT seq FROM stories WHERE at < $1 ORDER BY at DESC LIMIT $2) AS edge`, micros(q.Until), SearchWindow)))
	}
	return from, to
}

// find numbers one page of stories, newest first, from before the cursor (zero for the start), and gives the cursor of the next.
func (tx *txn) find(q Query, cursor int64, limit int) (found []int64, next int64) {
	from, to := tx.seqRange(q, cursor)
	way, reach := tx.choosePlan(q, from, to)
	for _, t := range way {
		where, args := q.conditions(tx.dataKey(), t.key, reach, to, limit+1)
		found = append(found, queryColumn[int64](tx, tx.scanSQL(t, where)+` LIMIT $4`, args...)...)
	}
	slices.Sort(found)
	found = slices.Compact(found)
	slices.Reverse(found)
	if len(found) > limit {
		return found[:limit], found[limit-1]
	} else if reach > from {
		return found, reach
	}
	return found, 0
}

// conditions tests each story by itself. A column has || ” so that no planner prefers its index to the number.
func (q Query) conditions(key datakey.Key, args ...any) (string, []any) {
	const marked = `(SELECT count(*) FROM marks WHERE mark IN ($%d, $%d) AND story = s.seq) > 0`
	marks := func(kind, value string) []any { return []any{hashName(kind, value), key.Digest(hashName(kind, value))} }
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
	and(q.Requestor != "", `s.requestor || '' = $%d`, q.Requestor)
	and(q.Action != "" && !matches, `s.action || '' = $%d`, q.Action)
	and(matches, `substr(s.action, 1, length($%d)) = $%[1]d`, start)
	and(!q.Unlisted, `s.standing <> $%d`, kernel.Unlisted)
	and(q.Unerased || q.Resource != "", `s.erased + 0 = 0`)
	and(!q.Since.IsZero(), `s.at + 0 >= $%d`, micros(q.Since))
	and(!q.Until.IsZero(), `s.at + 0 < $%d`, micros(q.Until))
	if v := q.Scope; v != nil {
		and(!v.All, `(s.requestor || '' = $%d OR s.standing || '' = '' AND `+inListSQL("$%d", "s.action")+`)`, v.ID, encodeList(v.Actions))
	}
	and(q.Principal != "", `($%d IN (s.requestor || '', s.agent || '') OR `+marked+`)`, append([]any{q.Principal}, marks(kernel.ByPrincipal, q.Principal)...)...)
	and(q.Resource != "", marked, marks(kernel.ByResource, q.Resource)...)
	and(q.Case != "", marked, marks(kernel.ByCase, q.Case)...)
	and(q.Trace != "", marked, marks(kernel.ByTrace, q.Trace)...)
	and(q.StateHash != "", marked, marks(kernel.ByStateHash, q.StateHash)...)
	and(len(q.States) > 0, inListSQL("$%d", `coalesce((SELECT state FROM intents WHERE seq = s.seq), s.standing)`), encodeList(q.States))
	return where.String(), args
}

// inListSQL tests that a value is in a list which [encodeList] has spelled. Both databases can do that with one parameter.
func inListSQL(list, value string) string {
	return `replace(` + list + `, ',' || ` + value + ` || ',', '|') LIKE '%%|%%'` // %% is % both to Sprintf and to LIKE
}

// encodeList spells a list. An empty one has no member, not even the empty name.
func encodeList(names []string) string {
	return strings.Join(slices.Concat([]string{""}, names, []string{""}), ",")
}

// Search is one page of stories, newest first, from before the cursor (zero for the start), and the cursor of the next page.
func (tx *txn) Search(q Query, cursor int64, limit int) (page []*api.Story, next int64) {
	found, next := tx.findVisible(q, cursor, limit)
	for _, seq := range found {
		page = append(page, tx.searchEntry(`s.seq = $1`, seq))
	}
	return page, next
}

// SearchIntents is [txn.Search] for intents alone.
func (tx *txn) SearchIntents(q Query, cursor int64, limit int) (page []*kernel.Intent, next int64) {
	found, next := tx.findVisible(q, cursor, limit)
	loader := intentPageLoader{tx: tx}
	for n, seq := range found {
		if loader.isFull() {
			return page, found[n-1]
		}
		for _, r := range loader.load(`SELECT seq, body FROM intents WHERE seq = $1`, seq) {
			page = append(page, r.record)
		}
	}
	return page, next
}

// SearchEntry is the story with this id, or nil.
func (tx *txn) SearchEntry(id string) *api.Story { return tx.searchEntry(`s.id = $1`, id) }

func (tx *txn) searchEntry(condition string, key any) (found *api.Story) {
	var s api.Story
	var at, erased int64
	var body []byte
	tx.query(`SELECT s.id, s.action, s.requestor, s.agent, coalesce(i.state, s.standing), s.at, s.erased, i.body
		FROM stories s LEFT JOIN intents i ON i.seq = s.seq WHERE `+condition,
		[]any{key}, []any{&s.ID, &s.Action, &s.Requestor, &s.Agent, &s.State, &at, &erased, &body}, func() {
			found, s.At, s.Erased = &s, time.UnixMicro(at).UTC(), erased != 0
			if body != nil {
				s.Summary = decode[kernel.Intent](tx, body).Binding.Summary
			}
		})
	return found
}
