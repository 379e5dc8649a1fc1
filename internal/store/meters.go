package store

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// A meter is the running total of one budget for one holder, or of one grant's uses. Its row has the sum of the charges
// after its "since" column, so a charge is summed when it enters the window and when it leaves, and not at every
// decision.

// slideAfter is how many charges may leave a window before the meter's row is moved to the window's new start.
const slideAfter = 64

// These compute the usage of the meter m, whose name is $1, for a window that starts at $2.
const (
	betweenSQL = `FROM charges WHERE meter = $1 AND charged_at > CASE WHEN m.since < $2 THEN m.since ELSE $2 END
		AND charged_at <= CASE WHEN m.since < $2 THEN $2 ELSE m.since END`
	slidTotalSQL = `m.total + CASE WHEN m.since < $2 THEN -1 ELSE 1 END * (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) ` + betweenSQL + `)`
	usedSQL      = slidTotalSQL + ` + (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM charges WHERE meter = $1 AND charged_at <= $2 AND held = 1)`
)

// meterState is what a write has read of a meter, and what it will do to it. Many writes may share one meter, so each
// locks its row only at the commit, and then checks that what it read still holds.
type meterState struct {
	wasRead     bool
	charge      policy.Charge // the charge that it was read for, with the limit and the budget
	windowStart int64
	used, added int64
	slides      bool
	updates     []statement
}

// MeterName returns a meter's name as it is stored. A budget's meter is named by a digest of its holder, which may come
// from an argument and outlasts erasure, so that digest is hashed with the data key.
func (tx *ReadTx) MeterName(meter string) string {
	if !strings.HasPrefix(meter, "sha256:") {
		return meter
	}
	return tx.dataKey().Digest(meter)
}

func (tx *ReadTx) meter(name string) *meterState {
	if tx.meters[name] == nil {
		tx.meters[name] = &meterState{}
	}
	return tx.meters[name]
}

// MeterUsage returns the sum of a meter's charges that are within the window or still reserved. A write must read the
// usage before it adds a charge. If concurrent writes then take the room that it saw, it is run again.
func (tx *ReadTx) MeterUsage(c policy.Charge) (int64, error) {
	name := tx.MeterName(c.Meter)
	m := tx.meter(name)
	m.wasRead, m.charge = true, c
	if c.Window > 0 {
		m.windowStart = tx.Now().Add(-c.Window).UnixMicro()
	}
	var expired int64
	err := tx.query(`SELECT `+usedSQL+`, (SELECT count(*) `+betweenSQL+`) FROM meters m WHERE name = $1`,
		[]any{name, m.windowStart}, []any{&m.used, &expired}, nil)
	m.slides = expired >= slideAfter
	return m.used, err
}

// flushMeters updates the totals, in the order of their names to avoid deadlocks. If other writes have taken the room
// that this one saw, it sets the total to NULL. That violates a constraint, and [writeLocked] runs the write again.
func (tx *WriteTx) flushMeters() {
	for _, name := range canon.Keys(tx.meters) {
		m := tx.meters[name]
		for _, s := range m.updates {
			tx.exec(s.query, s.args...)
		}
		if m.slides {
			// The first statement locks the row, so that the second sums a snapshot from after the lock.
			tx.exec(`UPDATE meters SET since = since WHERE name = $1`, name)
			tx.exec(`UPDATE meters AS m SET since = $2, total = `+slidTotalSQL+` WHERE name = $1`, name, m.windowStart)
		}
		if tx.takesLocks && m.wasRead && m.added > 0 {
			tx.exec(`UPDATE meters AS m SET total = NULL WHERE name = $1 AND `+usedSQL+` > $3`,
				name, m.windowStart, max(m.charge.Limit, m.used+m.added))
		}
	}
}

// ChargeRead stores the charges of an admitted read. They are final: a read reserves nothing and is never refunded.
func (tx *WriteTx) ChargeRead(holder string, charges []policy.Charge) {
	tx.addCharges(holder, kernel.Spending{Charges: charges, At: tx.Now()})
}

func (tx *WriteTx) addCharges(holder string, s kernel.Spending) {
	for _, c := range s.Charges {
		tx.exec(`INSERT INTO charges (meter, charged_at, holder, amount, held) VALUES ($1, $2, $3, $4, $5)`,
			tx.MeterName(c.Meter), micros(s.At), holder, c.Amount, boolToInt(s.Reserved))
		tx.addToMeter(c.Meter, c.Amount, s)
	}
}

// addToMeter has [WriteTx.flushMeters] add an amount of this spending to a meter's total.
func (tx *WriteTx) addToMeter(meter string, amount int64, s kernel.Spending) {
	name := tx.MeterName(meter)
	m := tx.meter(name)
	if s.Reserved || s.At.UnixMicro() > m.windowStart {
		m.added += amount
	}
	m.updates = append(m.updates, statement{
		query: `INSERT INTO meters (name, since, total, budget, currency) VALUES ($1, 0, $2, $4, $5)
			ON CONFLICT (name) DO UPDATE SET total = meters.total + $2, budget = coalesce(meters.budget, $4) WHERE meters.since < $3`,
		args: []any{name, amount, micros(s.At), nullable(m.charge.Budget), m.charge.Currency},
	})
}

// updateCharges replaces the stored [kernel.Spending] of an intent. Before is nil for a new intent.
func (tx *WriteTx) updateCharges(before, i *kernel.Intent) {
	old, current := before.Spending(), i.Spending()
	isSame := func(a, b policy.Charge) bool { return a.Meter == b.Meter && a.Amount == b.Amount }
	switch {
	case !current.At.Equal(old.At) || !slices.EqualFunc(old.Charges, current.Charges, isSame):
		for _, c := range old.Charges {
			tx.exec(`DELETE FROM charges WHERE meter = $1 AND charged_at = $2 AND holder = $3`, tx.MeterName(c.Meter), micros(old.At), i.ID)
			tx.addToMeter(c.Meter, -c.Amount, old)
		}
		tx.addCharges(i.ID, current)
	case current.Reserved != old.Reserved: // no total changes, so there is no wait for a busy meter
		for _, c := range current.Charges {
			tx.exec(`UPDATE charges SET held = $4 WHERE meter = $1 AND charged_at = $2 AND holder = $3`,
				tx.MeterName(c.Meter), micros(current.At), i.ID, boolToInt(current.Reserved))
		}
	}
}

// Meter is one running total of a budget.
type Meter struct {
	// Name is in its stored form, as [ReadTx.MeterName] returns it.
	Name, Currency string
	// Holder is the id of the intent or the read that was last charged to it.
	Holder string
}

// Meters returns those of a budget's meters that have charges within its window or still reserved, fullest first.
func (tx *ReadTx) Meters(budget policy.Budget, limit int) (all []Meter, err error) {
	var m Meter
	err = tx.query(`SELECT name, currency, (SELECT holder FROM charges WHERE meter = m.name ORDER BY charged_at DESC LIMIT 1) FROM meters m
		WHERE budget = $1 AND ((SELECT max(charged_at) FROM charges WHERE meter = m.name) > $2 OR EXISTS (SELECT 1 FROM charges WHERE meter = m.name AND held = 1))
		ORDER BY total DESC LIMIT $3`,
		[]any{budget.Name, micros(tx.Now().Add(-budget.Window)), limit}, []any{&m.Name, &m.Currency, &m.Holder}, func() { all = append(all, m) })
	return all, err
}
