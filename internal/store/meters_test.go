package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func (r testStore) used(window time.Duration) int64 {
	r.t.Helper()
	return r.facts(kernel.FactQuery{Charges: []policy.Charge{{Meter: "m", Window: window}}}).MeterUsage["m"]
}

func chargedIntent(id string, state api.State, amount int64, age time.Duration) kernel.Intent {
	i := newIntent(id, state)
	i.Since, i.Charges = time.Now().Add(-age).Truncate(time.Second), []policy.Charge{{Meter: "m", Amount: amount, Window: time.Hour}}
	return i
}

func TestMeters(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.putIntents(chargedIntent("held", api.Queued, 1, 99*time.Hour), chargedIntent("old", api.Verified, 10, 2*time.Hour), chargedIntent("new", api.Verified, 100, 0))
		equal(t, "a reservation never leaves the window", r.used(time.Hour), 101)
		equal(t, "a wider window takes a charge back in", r.used(3*time.Hour), 111)
		equal(t, "and a narrower lets it go", r.used(time.Hour), 101)
		r.putIntents(chargedIntent("held", api.Failed, 1, 0), chargedIntent("old", api.Escalated, 10, 0))
		equal(t, "a failure is refunded, and a reopening reserves again", r.used(time.Hour), 110)
		r.write(func(tx *WriteTx) { tx.ChargeRead("read", []policy.Charge{{Meter: "m", Amount: 1000}}) })
		equal(t, "without a window every charge counts", r.used(0), 1110)
	})
}

func TestBudgetHoldIsReleasedAfterBackwardClockStep(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.putIntents(chargedIntent("held", api.Queued, 1, 2*time.Hour))
		r.write(func(tx *WriteTx) {
			i := mustRead(tx.Intent("held")).Adjusted(kernel.Clock{Now: tx.Now(), Steps: kernel.ClockSteps{Back: time.Minute}})
			tx.Apply(kernel.Cancel(&i, "admin", tx.Now()))
		})
		checkString(t, "charged", r.queryStrings(`SELECT holder FROM charges`), "[]")
	})
}

// The running total is an optimisation, so it is compared with a plain sum.
func TestMeterTotalsMatchSumOfCharges(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		random, kept := rand.New(rand.NewPCG(1, 2)), map[string]kernel.Intent{}
		for step := range 100 {
			state := []api.State{api.Queued, api.Verified, api.Verified, api.Failed}[random.IntN(4)]
			i := chargedIntent(fmt.Sprint(random.IntN(8)), state, random.Int64N(50), time.Duration(random.IntN(6))*time.Hour)
			kept[i.ID] = i
			r.putIntents(i)
			window, sum := time.Duration(random.IntN(6))*time.Hour+30*time.Minute, int64(0)
			for _, i := range kept {
				if i.State.Open() || i.State.Done() && time.Since(i.Since) < window {
					sum += i.Charges[0].Amount
				}
			}
			equal(t, fmt.Sprint("step ", step), r.used(window), sum)
		}
	})
}

func TestMeterTotalSlidesWithWindow(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.write(func(tx *WriteTx) {
			for n := range slideAfter {
				charges := []policy.Charge{{Meter: "m", Amount: 10}}
				tx.addCharges(fmt.Sprint(n), kernel.Spending{Charges: charges, At: tx.Now().Add(-2 * time.Hour), Reserved: n == 0})
			}
		})
		r.putIntents(chargedIntent("new", api.Verified, 1, 0))
		total := func() int64 {
			return read(r, func(tx *ReadTx) (int64, error) { return queryValue[int64](tx, `SELECT total FROM meters`) })
		}
		equal(t, "used, then the total", []int64{r.used(time.Hour), total(), r.used(time.Hour)}, []int64{11, 1, 11})
		equal(t, "in a wider window", []int64{r.used(3 * time.Hour), total()}, []int64{641, 641})
	})
}

func TestWriteRetriesAfterBudgetConflict(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, pgtest.Database(t))
	charge, seen := policy.Charge{Meter: "m", Amount: 4, Limit: 10}, []int64{}
	spend := func(holder string, meanwhile func()) {
		r.write(func(tx *WriteTx) {
			used := mustRead(tx.MeterUsage(charge))
			seen = append(seen, used)
			if used+charge.Amount <= charge.Limit {
				meanwhile()
				tx.ChargeRead(holder, []policy.Charge{charge})
			}
		})
	}
	spend("a", func() { spend("b", func() { spend("c", func() {}) }) })
	equal(t, "what a, b, c and then a saw", seen, []int64{0, 0, 0, 8})
	checkString(t, "charged", r.queryStrings(`SELECT holder FROM charges ORDER BY holder`), "[b c]")
}
