package store

import (
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// slideAfter is how many charges may leave a window before the meter's total follows.
const slideAfter = 64

// The running total of a meter moves with its window, so a charge is summed when it comes and when it goes,
// not each time. These are what the meter m, named $1, comes to for a window that starts at $2.
const (
	betweenSQL = `FROM charges WHERE meter = $1 AND charged_at > CASE WHEN m.since < $2 THEN m.since ELSE $2 END
		AND charged_at <= CASE WHEN m.since < $2 THEN $2 ELSE m.since END`
	slidTotalSQL = `m.total + CASE WHEN m.since < $2 THEN -1 ELSE 1 END * (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) ` + betweenSQL + `)`
	usedSQL      = slidTotalSQL + ` + (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM charges WHERE meter = $1 AND charged_at <= $2 AND held = 1)`
)

// meterState is what a write has seen of a meter, and will do to it. Many writes may share one meter, so
// each locks it only as it commits.
type meterState struct {
	seen        bool
	charge      policy.Charge // as it was asked about, with its limit and its budget
	start, used int64
	added       int64
	slides      bool
	totals      []statement
}

// MeterName is a meter's name as it is stored. That of a budget is a digest of its
// holder, which may be an argument and outlasts erasure, so it is keyed.
func (tx *txn) MeterName(meter string) string {
	if !strings.HasPrefix(meter, "sha256:") {
		return meter
	}
	return tx.dataKey().Digest(meter)
}

func (tx *txn) meter(name string) *meterState {
	if tx.meters == nil {
		tx.meters = map[string]*meterState{}
	}
	if tx.meters[name] == nil {
		tx.meters[name] = &meterState{}
	}
	return tx.meters[name]
}

// MeterUsage is the sum of a meter's charges that are within its window, or still held. A write asks before it charges.
func (tx *txn) MeterUsage(c policy.Charge) int64 {
	m := tx.meter(tx.MeterName(c.Meter))
	m.seen, m.charge = true, c
	if c.Window > 0 {
		m.start = tx.Now().Add(-c.Window).UnixMicro()
	}
	var left int64
	tx.query(`SELECT `+usedSQL+`, (SELECT count(*) `+betweenSQL+`) FROM meters m WHERE name = $1`, []any{tx.MeterName(c.Meter), m.start}, []any{&m.used, &left}, nil)
	m.slides = left >= slideAfter
	return m.used
}

// flushMeters brings the totals up to date, in the order of their names. If others have meanwhile
// taken the room that this write saw, it fails with a NULL total, and is run again.
func (tx *txn) flushMeters() {
	for _, name := range canon.Keys(tx.meters) {
		m := tx.meters[name]
		for _, s := range m.totals {
			tx.exec(s.query, s.args...)
		}
		if m.slides { // the sum must be of a snapshot from after the lock
			tx.exec(`UPDATE meters SET since = since WHERE name = $1`, name)
			tx.exec(`UPDATE meters AS m SET since = $2, total = `+slidTotalSQL+` WHERE name = $1`, name, m.start)
		}
		if tx.takesLocks && m.seen && m.added > 0 {
			tx.exec(`UPDATE meters AS m SET total = NULL WHERE name = $1 AND `+usedSQL+` > $3`, name, m.start, max(m.charge.Limit, m.used+m.added))
		}
	}
}

// ChargeRead charges a read, which holds nothing and is never returned.
func (tx *txn) ChargeRead(holder string, charges []policy.Charge) {
	tx.charge(holder, charges, tx.Now(), false)
}

func (tx *txn) charge(holder string, charges []policy.Charge, at time.Time, held bool) {
	for _, c := range charges {
		tx.exec(`INSERT INTO charges (meter, charged_at, holder, amount, held) VALUES ($1, $2, $3, $4, $5)`, tx.MeterName(c.Meter), micros(at), holder, c.Amount, boolToInt(held))
		tx.addToMeter(c, c.Amount, at, held)
	}
}

func (tx *txn) addToMeter(c policy.Charge, amount int64, at time.Time, held bool) {
	m := tx.meter(tx.MeterName(c.Meter))
	if held || at.UnixMicro() > m.start {
		m.added += amount
	}
	m.totals = append(m.totals, statement{
		query: `INSERT INTO meters (name, since, total, budget, currency) VALUES ($1, 0, $2, $4, $5)
			ON CONFLICT (name) DO UPDATE SET total = meters.total + $2, budget = coalesce(meters.budget, $4) WHERE meters.since < $3`,
		args: []any{tx.MeterName(c.Meter), amount, micros(at), nullable(m.charge.Budget), m.charge.Currency},
	})
}

// updateCharges keeps an intent's charges in step with it. They are dated from its gate while they
// are still held, so that closing it changes no total, and need not wait for a busy meter.
func (tx *txn) updateCharges(before, i *kernel.Intent) {
	old, oldAt, oldHeld := chargesOf(before)
	now, at, held := chargesOf(i)
	if at.Equal(oldAt) && slices.EqualFunc(old, now, func(a, b policy.Charge) bool { return a.Meter == b.Meter && a.Amount == b.Amount }) {
		for _, c := range now {
			if held != oldHeld {
				tx.exec(`UPDATE charges SET held = $4 WHERE meter = $1 AND charged_at = $2 AND holder = $3`, tx.MeterName(c.Meter), micros(at), i.ID, boolToInt(held))
			}
		}
		return
	}
	for _, c := range old {
		tx.exec(`DELETE FROM charges WHERE meter = $1 AND charged_at = $2 AND holder = $3`, tx.MeterName(c.Meter), micros(oldAt), i.ID)
		tx.addToMeter(c, -c.Amount, oldAt, oldHeld)
	}
	tx.charge(i.ID, now, at, held)
}

func chargesOf(i *kernel.Intent) (all []policy.Charge, at time.Time, held bool) {
	switch {
	case i == nil || i.ChargedAt().IsZero():
		return nil, at, false
	case !i.State.Open():
		return i.Charges, i.ChargedAt(), false
	case len(i.Attempts) > 0:
		return i.Charges, i.Attempts[len(i.Attempts)-1].GatedAt, true
	}
	// A backward step of the clock moves Since, and the stored charges must still be found by their time.
	return i.Charges, i.Since.Add(i.Clock.Back), true
}

func boolToInt(set bool) int {
	if set {
		return 1
	}
	return 0
}
