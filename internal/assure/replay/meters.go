package replay

import (
	"cmp"
	"math"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/release/policy"
)

// tally is an amount in the branch, and in the record.
type tally struct{ branch, recorded int64 }

func (t tally) plus(other tally, times int64) tally {
	return tally{t.branch + times*other.branch, t.recorded + times*other.recorded}
}

// meters counts what both histories have taken from each allowance.
type meters struct {
	shelf *shelf
	// held is what open intents hold, which never ages.
	held map[string]tally
	// running has the totals of some meters, which move with their windows.
	running map[string]*running
}

type running struct {
	tally
	since int64
}

// forGood is the window of an allowance that has none.
const forGood = 200 * 365 * 24 * time.Hour

func window(c policy.Charge) time.Duration { return cmp.Or(c.Window, forGood) }

func newMeters(s *shelf) meters { return meters{s, map[string]tally{}, map[string]*running{}} }

func (m meters) hold(meter string, amount tally) {
	m.held[meter] = m.held[meter].plus(amount, 1)
	if m.held[meter] == (tally{}) {
		delete(m.held, meter)
	}
}

// charge counts an amount from a time on. A negative one takes it back.
func (m meters) charge(meter string, at time.Time, amount tally) {
	m.shelf.exec(`INSERT INTO charges VALUES (?, ?, ?, ?)`, meter, at.UnixMicro(), amount.branch, amount.recorded)
	if r := m.running[meter]; r != nil && at.UnixMicro() > r.since {
		r.tally = r.plus(amount, 1)
	}
}

// used is the total of a charge's meter within its window.
func (m meters) used(c policy.Charge, now time.Time) tally {
	r, start := m.running[c.Meter], now.Add(-window(c)).UnixMicro()
	if r == nil {
		if len(m.running) == 16*mostKept {
			clear(m.running)
		}
		r = &running{since: math.MaxInt64}
		m.running[c.Meter] = r
	}
	m.shelf.index(indexCharges)
	m.shelf.each(`SELECT sum(branch), sum(recorded) FROM charges WHERE meter = ? AND at > ? AND at <= ?`, func(row *sqlite3.Stmt) bool {
		r.tally = r.plus(tally{row.ColumnInt64(0), row.ColumnInt64(1)}, int64(cmp.Compare(r.since, start)))
		return false
	}, c.Meter, min(r.since, start), max(r.since, start))
	r.since = start
	return r.plus(m.held[c.Meter], 1)
}
