package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// The fences table has a row for each fence, whose effects column is its version. The places table has a row for each
// intent at each of its fences, whose standing column is a [kernel.FenceState]: 0 for none, 1 for waiting, and more for
// held.

// fenceKey returns a fence's name as it is stored. The name may be personal data and outlasts erasure, so it is hashed.
func (tx *ReadTx) fenceKey(name string) string { return tx.dataKey().Digest(hashName("fence", name)) }

// fenceSeqSQL selects the number of the fence whose key is $1.
const fenceSeqSQL = `(SELECT seq FROM fences WHERE name = $1)`

// updateFences stores the [kernel.FenceUpdate] of a change.
func (tx *WriteTx) updateFences(c *kernel.Change) {
	i, update := c.Intent, c.FenceUpdate()
	for _, fence := range update.Leave {
		tx.exec(`DELETE FROM places WHERE fence = `+fenceSeqSQL+` AND intent = (SELECT seq FROM intents WHERE id = $2)`, tx.fenceKey(fence), i.ID)
	}
	for _, fence := range i.Normal.Fences() {
		if update.Changed {
			tx.exec(`INSERT INTO fences (name, effects) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET effects = fences.effects + $2`,
				tx.fenceKey(fence), boolToInt(update.NewVersion))
			tx.exec(`INSERT INTO places (fence, intent, standing, since) VALUES (`+fenceSeqSQL+`, (SELECT seq FROM intents WHERE id = $2), $3, $4)
			ON CONFLICT (fence, intent) DO UPDATE SET standing = $3, since = $4`, tx.fenceKey(fence), i.ID, int(update.State), micros(i.Since))
		}
		if update.WakeNext {
			tx.wakeNextWaiter(fence, i.ID)
		}
	}
}

// holdersSQL selects the holders of the fence whose key is $1. SQLite uses the partial index only if the query repeats
// its condition, "standing > 0".
const holdersSQL = `FROM places p JOIN intents i ON i.seq = p.intent WHERE p.fence = ` + fenceSeqSQL + ` AND p.standing > 1 AND p.standing > 0`

// holderOrderSQL puts first the holders that are not queued, since they block all the others. The rest follow in the
// order that they were proposed.
const holderOrderSQL = ` ORDER BY i.state = 'queued', p.intent`

// wakeNextWaiter makes the first intent in line for a fence ready for the gate now, if it is queued and is not except.
func (tx *WriteTx) wakeNextWaiter(fence, except string) {
	tx.queueWakeUp(`UPDATE intents SET ready_at = $2 WHERE ready_at > $2 AND seq = COALESCE(
			(SELECT CASE WHEN i.state = 'queued' AND i.id <> $3 THEN p.intent ELSE 0 END `+holdersSQL+holderOrderSQL+` LIMIT 1),
			(SELECT intent FROM places WHERE fence = `+fenceSeqSQL+` AND standing = 1 AND standing > 0 ORDER BY since LIMIT 1)
		) RETURNING connector`, tx.fenceKey(fence), micros(tx.Now()), except)
}

// queueRivals requests the first holders of a fence, and then the first intents that are queued for it.
func (tx *ReadTx) queueRivals(fence, except string, all *[]kernel.Rival) {
	var r kernel.Rival
	var since int64
	for _, query := range []string{
		`SELECT i.id, i.state, i.since, TRUE, COALESCE(p.intent < (SELECT seq FROM intents WHERE id = $2), TRUE) ` +
			holdersSQL + ` AND i.id <> $2` + holderOrderSQL + ` LIMIT 8`,
		`SELECT i.id, i.state, i.since, FALSE, FALSE FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = ` + fenceSeqSQL + ` AND p.standing = 1 AND p.standing > 0 AND i.id <> $2 ORDER BY p.since LIMIT 8`,
	} {
		tx.queueQuery(query, []any{tx.fenceKey(fence), except}, []any{&r.ID, &r.State, &since, &r.HoldsFence, &r.ProposedFirst}, func() {
			r.Since = time.UnixMicro(since).UTC()
			*all = append(*all, r)
		})
	}
}

// FenceNeighbors returns the other intents that hold an intent's fences, and the first that are queued for them.
func (tx *ReadTx) FenceNeighbors(i *kernel.Intent) (all []*kernel.Intent, err error) {
	var rivals []kernel.Rival
	for _, fence := range i.Normal.Fences() {
		tx.queueRivals(fence, i.ID, &rivals)
	}
	if err := tx.flush(); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, rival := range rivals {
		if !seen[rival.ID] {
			seen[rival.ID] = true
			queueRecords(tx, func(other *kernel.Intent) { all = append(all, other) }, intentByIDSQL, rival.ID)
		}
	}
	err = tx.flush()
	return all, err
}
