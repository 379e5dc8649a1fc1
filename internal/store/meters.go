package store

import (
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/policy"
)

// byMeter is the order in which meters are locked.
func byMeter(charges []policy.Charge) []policy.Charge {
	return slices.SortedFunc(slices.Values(charges), func(a, b policy.Charge) int { return strings.Compare(a.Meter, b.Meter) })
}

// used is a meter's total within a window. The running total moves with the
// window, so a charge is summed when it comes and when it goes, not each time.
func (tx *Tx) used(c policy.Charge) int64 {
	var since, total int64
	tx.each(`INSERT INTO meters (name, since, total, budget, currency) VALUES ($1, 0, 0, $2, $3) ON CONFLICT (name) DO UPDATE SET since = meters.since RETURNING since, total`,
		[]any{c.Meter, nullable(c.Budget), c.Currency}, []any{&since, &total}, func() {})
	start, moved := tx.slide(c, since)
	if moved != 0 {
		tx.exec(`UPDATE meters SET since = $2, total = $3 WHERE name = $1`, c.Meter, start, total+moved)
	}
	return total + moved
}

// slide gives the start of a meter's window, and how much its total moves if it counts from there and not from since.
func (tx *Tx) slide(c policy.Charge, since int64) (start, moved int64) {
	if c.Window > 0 {
		start = tx.Now().Add(-c.Window).UnixMicro()
	}
	moved = first(column[int64](tx, `SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM charges WHERE meter = $1 AND charged_at > $2 AND charged_at <= $3`,
		c.Meter, min(since, start), max(since, start)))
	if start > since {
		return start, -moved
	}
	return start, moved
}

// Spend charges a read, which holds nothing and is never returned.
func (tx *Tx) Spend(holder string, charges []policy.Charge) {
	tx.recharge(holder, nil, time.Time{}, charges, tx.Now())
}

// recharge replaces what a holder is charged. A zero time stands for no charge.
func (tx *Tx) recharge(holder string, old []policy.Charge, oldAt time.Time, now []policy.Charge, at time.Time) {
	for _, c := range byMeter(old) {
		if !oldAt.IsZero() {
			tx.exec(`DELETE FROM charges WHERE meter = $1 AND charged_at = $2 AND holder = $3`, c.Meter, micros(oldAt), holder)
			tx.exec(`UPDATE meters SET total = total - $2 WHERE name = $1 AND since < $3`, c.Meter, c.Amount, micros(oldAt))
		}
	}
	for _, c := range now {
		if !at.IsZero() {
			tx.exec(`INSERT INTO charges (meter, charged_at, holder, amount) VALUES ($1, $2, $3, $4)`, c.Meter, micros(at), holder, c.Amount)
			tx.exec(`UPDATE meters SET total = total + $2 WHERE name = $1 AND since < $3`, c.Meter, c.Amount, micros(at))
		}
	}
}
