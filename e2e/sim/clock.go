package sim

import (
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// maxClockSteps keeps their total far below a budget's window and repeat_after, which follow the wall clock.
const maxClockSteps = 4

// wallClock is the database's clock. The bubble's is real time, which the target and every monotonic clock keep.
type wallClock struct {
	// mayStep says that the history may have steps, and single that it has at most one, which is forward.
	mayStep, single bool
	// left is how many more may be scheduled, and steps is when each has come.
	left   int
	steps  []time.Time
	offset time.Duration
}

func (c *wallClock) now() time.Time { return time.Now().Add(c.offset) }

// margin is how long before the end of the settle window a request arrives at the latest.
// Where the clock is set, Doorsill measures that window only to within twice its tolerance.
func (c *wallClock) margin() time.Duration {
	if c.mayStep {
		return 2*store.ClockTolerance + 5*time.Millisecond
	}
	return 5 * time.Millisecond
}

func (h *history) scheduleClockSteps() {
	h.clock.mayStep, h.clock.single, h.clock.left = true, h.chance(0.2), maxClockSteps
	if h.clock.single {
		h.clock.left = 1
	}
	for range h.random.IntN(min(h.clock.left, 2) + 1) {
		h.scheduleStep(h.randomDuration(faultPeriod))
	}
}

func (h *history) scheduleStep(d time.Duration) {
	const unit = 250 * time.Millisecond
	by := unit * time.Duration(1+h.random.IntN(pick(h, 8, 16, 80)))
	if !h.clock.single && h.chance(0.5) {
		by = -by
	}
	h.clock.left--
	h.after(d, func() { h.setClock(by) })
}

func (h *history) setClock(by time.Duration) {
	h.tracef("the database's clock is set by %s", by)
	h.clock.offset += by
	h.clock.steps = append(h.clock.steps, time.Now())
	if by > 0 {
		h.Tally["clock set forward"]++
	} else {
		h.Tally["clock set back"]++
	}
	h.wakeSchedulers(h.randomDuration(time.Second))
}

// storeSteps keeps a known limit out of the history, and counts it. Doorsill allows for a step that no process has lived
// to store only if it is forward, is the only one, and no history is lost. So a replica stores any other as it dies.
func (h *history) storeSteps(r *replica) {
	if len(h.clock.steps) == 0 || h.clock.single && h.monitor == nil {
		return
	}
	h.must(r.store.Read(h.ctx, func(tx *store.ReadTx) error { tx.Now(); return nil }))
	added, err := r.store.SyncClock(h.ctx)
	h.must(err)
	if added != (kernel.ClockSteps{}) {
		h.Tally["limit avoided: a step was not stored before a crash"]++
	}
}
