package store

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// The values of places.standing.
const (
	fenceNone = iota
	fenceWaiting
	fenceHeld
	fenceHeldShared
)

func fenceStatus(i *kernel.Intent) int {
	switch {
	case i == nil:
		return fenceNone
	case i.Fencing && i.Shared:
		return fenceHeldShared
	case i.Fencing:
		return fenceHeld
	case i.State == api.Queued:
		return fenceWaiting
	}
	return fenceNone
}

func (tx *txn) fenceKey(name string) string { return tx.dataKey().Digest(hashName("fence", name)) }

// fenceSeqSQL is the number of the one that $1 names.
const fenceSeqSQL = `(SELECT seq FROM fences WHERE name = $1)`

// updateFences keeps an intent's standing at its fences, counts each taking and
// lifting of them, and wakes the next in line when the intent steps away.
func (tx *txn) updateFences(before, i *kernel.Intent) {
	was, is, fences := fenceStatus(before), fenceStatus(i), i.Normal.Fences()
	if before != nil && !slices.Equal(before.Normal.Fences(), fences) {
		for _, fence := range before.Normal.Fences() {
			tx.exec(`DELETE FROM places WHERE fence = `+fenceSeqSQL+` AND intent = (SELECT seq FROM intents WHERE id = $2)`, tx.fenceKey(fence), i.ID)
		}
		was = fenceNone
	} else if before != nil && was == is {
		if is >= fenceHeld && i.State == api.Queued && before.State != api.Queued { // it no longer holds up an earlier holder
			for _, fence := range fences {
				tx.wakeNextWaiter(fence, i.ID)
			}
		}
		return
	}
	for _, fence := range fences {
		tx.exec(`INSERT INTO fences (name, effects) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET effects = fences.effects + $2`,
			tx.fenceKey(fence), boolToInt(was >= fenceHeld != (is >= fenceHeld)))
		tx.exec(`INSERT INTO places (fence, intent, standing, since) VALUES (`+fenceSeqSQL+`, (SELECT seq FROM intents WHERE id = $2), $3, $4)
			ON CONFLICT (fence, intent) DO UPDATE SET standing = $3, since = $4`, tx.fenceKey(fence), i.ID, is, micros(i.Since))
		if was != fenceNone && is == fenceNone {
			tx.wakeNextWaiter(fence, i.ID)
		}
	}
}

// holdersSQL selects those who hold the fence that $1 names. SQLite uses the partial index only if a query repeats its "standing > 0".
const holdersSQL = `FROM places p JOIN intents i ON i.seq = p.intent WHERE p.fence = ` + fenceSeqSQL + ` AND p.standing > 1 AND p.standing > 0`

// holderOrderSQL puts first any that are not queued, since they hold up all the others. The rest follow as they were proposed.
const holderOrderSQL = ` ORDER BY i.state = 'queued', p.intent`

// wakeNextWaiter has the first in line for a fence try the gate now, if that is another intent and is queued.
func (tx *txn) wakeNextWaiter(fence, except string) {
	var connector string
	now := tx.Now()
	tx.queueQuery(`UPDATE intents SET ready_at = $2 WHERE ready_at > $2 AND seq = COALESCE(
			(SELECT CASE WHEN i.state = 'queued' AND i.id <> $3 THEN p.intent ELSE 0 END `+holdersSQL+holderOrderSQL+` LIMIT 1),
			(SELECT intent FROM places WHERE fence = `+fenceSeqSQL+` AND standing = 1 AND standing > 0 ORDER BY since LIMIT 1)
		) RETURNING connector`, []any{tx.fenceKey(fence), micros(now), except}, []any{&connector}, func() {
		tx.wakeAt, tx.wakeFrom = now, now
		tx.Signal(ReadyTopic(connector))
	})
}

// rivals lists those who hold a fence, then the first who queue for it.
func (tx *txn) rivals(fence, except string) (all []kernel.Rival) {
	tx.queueRivals(fence, except, &all)
	tx.flush()
	return all
}

func (tx *txn) queueRivals(fence, except string, all *[]kernel.Rival) {
	var r kernel.Rival
	var since int64
	for _, query := range []string{
		`SELECT i.id, i.state, i.since, TRUE, COALESCE(p.intent < (SELECT seq FROM intents WHERE id = $2), TRUE) ` +
			holdersSQL + ` AND i.id <> $2` + holderOrderSQL + ` LIMIT 8`,
		`SELECT i.id, i.state, i.since, FALSE, FALSE FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = ` + fenceSeqSQL + ` AND p.standing = 1 AND p.standing > 0 AND i.id <> $2 ORDER BY p.since LIMIT 8`,
	} {
		tx.queueQuery(query, []any{tx.fenceKey(fence), except}, []any{&r.ID, &r.State, &since, &r.Fencing, &r.ProposedFirst}, func() {
			r.Since = time.UnixMicro(since).UTC()
			*all = append(*all, r)
		})
	}
}
