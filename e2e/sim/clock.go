package sim

import (
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// maxClockSteps keeps the total of the steps far below a budget's window and repeat_after, which follow the wall
// clock.
const maxClockSteps = 4

// wallClock is the database's clock, which a history can set forward and back. The target and all monotonic clocks
// use the synctest bubble's time.
type wallClock struct {
	// mayStep is set if the history may have steps. If singleStep is set too, it has at most one, which is
	// forward.
	mayStep, singleStep bool
	// remaining is how many more steps may be scheduled, and steps has the times of those that have happened.
	remaining int
	steps     []time.Time
	offset    time.Duration
}

func (c *wallClock) now() time.Time { return time.Now().Add(c.offset) }

// margin is the least time that a request leaves between its arrival and the end of the settle window. If the
// clock can step, Doorsill measures that window only to within twice its tolerance.
func (c *wallClock) margin() time.Duration {
	if c.mayStep {
		return 2*store.ClockTolerance + 5*time.Millisecond
	}
	return 5 * time.Millisecond
}

func (h *history) scheduleClockSteps() {
	h.clock.mayStep = true
	h.clock.singleStep = h.chance(0.2)
	h.clock.remaining = maxClockSteps
	if h.clock.singleStep {
		h.clock.remaining = 1
	}
	for range h.random.IntN(min(h.clock.remaining, 2) + 1) {
		h.scheduleStep(h.randomDuration(faultPeriod))
	}
}

func (h *history) scheduleStep(d time.Duration) {
	const unit = 250 * time.Millisecond
	by := unit * time.Duration(1+h.random.IntN(pick(h, 8, 16, 80)))
	if !h.clock.singleStep && h.chance(0.5) {
		by = -by
	}
	h.clock.remaining--
	h.after(d, func() { h.setClock(by) })
}

func (h *history) setClock(by time.Duration) {
	h.tracef("the database's clock steps by %s", by)
	h.clock.offset += by
	h.clock.steps = append(h.clock.steps, time.Now())
	if by > 0 {
		h.Counts["clock set forward"]++
	} else {
		h.Counts["clock set back"]++
	}
	h.wakeSchedulers(h.randomDuration(time.Second))
}

// saveClockSteps has a crashing replica store the clock steps that it has seen, to keep a known limit out of the
// history. After a crash, Doorsill can correct for an unstored step only if it is forward, it is the only step,
// and no commits were lost.
func (h *history) saveClockSteps(r *replica) {
	if len(h.clock.steps) == 0 || h.clock.singleStep && h.monitor == nil {
		return
	}
	h.must(r.store.Read(h.ctx, func(tx *store.ReadTx) error { tx.Now(); return nil }))
	added, err := r.store.SyncClock(h.ctx)
	h.must(err)
	if added != (kernel.ClockSteps{}) {
		h.Counts["limit avoided: a step was not stored before a crash"]++
	}
}
