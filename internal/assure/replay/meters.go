package replay

import (
	"cmp"
	"math"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/release/policy"
)

// tally is an amount in each of the two histories.
type tally struct{ branch, recorded int64 }

func (t tally) plus(other tally, times int64) tally {
	return tally{t.branch + times*other.branch, t.recorded + times*other.recorded}
}

// meters tracks what each history has spent of each budget and of each grant's uses.
type meters struct {
	db *tempDB
	// held is the amount that open intents reserve. It does not leave the window with time.
	held map[string]tally
	// totals caches the sum of each recently used meter's charges.
	totals map[string]*windowTotal
}

// windowTotal is the sum of a meter's charges after since, which is in Unix microseconds.
type windowTotal struct {
	tally
	since int64
}

// noWindow is used as the window of a limit that never resets.
const noWindow = 200 * 365 * 24 * time.Hour

func window(c policy.Charge) time.Duration { return cmp.Or(c.Window, noWindow) }

func (m meters) hold(meter string, amount tally) {
	m.held[meter] = m.held[meter].plus(amount, 1)
	if m.held[meter] == (tally{}) {
		delete(m.held, meter)
	}
}

// charge adds an amount to a meter at the given time. A negative amount reverses an earlier charge.
func (m meters) charge(meter string, at time.Time, amount tally) {
	m.db.exec(`INSERT INTO charges VALUES (?, ?, ?, ?)`, meter, at.UnixMicro(), amount.branch, amount.recorded)
	if r := m.totals[meter]; r != nil && at.UnixMicro() > r.since {
		r.tally = r.plus(amount, 1)
	}
}

// used returns the total of a charge's meter within its window. It moves the cached total to the new start of the
// window, by adding or subtracting the charges between the old start and the new one.
func (m meters) used(c policy.Charge, now time.Time) tally {
	r, start := m.totals[c.Meter], now.Add(-window(c)).UnixMicro()
	if r == nil {
		if len(m.totals) == 16*maxCached {
			clear(m.totals)
		}
		r = &windowTotal{since: math.MaxInt64}
		m.totals[c.Meter] = r
	}
	m.db.index(indexCharges)
	m.db.each(`SELECT sum(branch), sum(recorded) FROM charges WHERE meter = ? AND at > ? AND at <= ?`,
		func(row *sqlite3.Stmt) bool {
			r.tally = r.plus(tally{row.ColumnInt64(0), row.ColumnInt64(1)}, int64(cmp.Compare(r.since, start)))
			return false
		}, c.Meter, min(r.since, start), max(r.since, start))
	r.since = start
	return r.plus(m.held[c.Meter], 1)
}
