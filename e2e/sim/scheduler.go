package sim

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/engine"
)

// executor runs the jobs of one replica's scheduler as tasks of the timeline. A replica gets a new
// one each time it restarts.
type executor struct {
	history *history
	replica *replica
	// stepping is set while the scheduler takes a step, and stepAgain if it was woken meanwhile.
	stepping, stepAgain bool
}

// HasCapacity lets most intents pass the gate with their decision, and queues the rest.
func (x *executor) HasCapacity() bool { return x.history.chance(0.7) }

// Go starts a job after a short delay.
func (x *executor) Go(job *engine.Job) {
	h := x.history
	t := h.spawn(h.randomDuration(5*time.Millisecond), &x.replica.process, func(ctx context.Context) {
		h.faultPoint()
		_ = job.Run(ctx) // the engine postpones an intent whose job fails
		h.awaitTurn(ctx)
		if h.current.hasSent {
			h.checkReported(h.current.gate)
		}
		h.wakeAfter(0)
	})
	t.gate = h.current.gate // set if the intent passed the gate with its decision
}

// step has the replica's scheduler take one step, unless it is already taking one.
func (x *executor) step() {
	if x.stepping {
		x.stepAgain = true
		return
	}
	x.stepping = true
	h, e := x.history, x.replica.engine
	h.spawn(h.randomDuration(5*time.Millisecond), &x.replica.process, func(ctx context.Context) {
		next, err := e.Step(ctx)
		if err != nil || x.stepAgain {
			next = 0
		}
		x.stepping, x.stepAgain = false, false
		if next != engine.Never {
			h.wakeAfter(next)
		}
	})
}

// wakeAfter wakes the schedulers at a random moment shortly after d.
func (h *history) wakeAfter(d time.Duration) {
	h.wakeSchedulers(d.Truncate(time.Millisecond) + time.Millisecond + h.randomDuration(400*time.Millisecond))
}

// wakeSchedulers schedules a round after d, unless one is scheduled sooner or the history is over.
func (h *history) wakeSchedulers(d time.Duration) {
	at := time.Now().Add(d)
	isOver := at.Sub(h.startedAt) > faultPeriod+recoveryPeriod || len(h.Violations) > 0
	if isOver || h.nextWake.After(time.Now()) && !h.nextWake.After(at) {
		return
	}
	h.nextWake = at
	h.after(d, func() {
		if h.nextWake.Equal(at) {
			h.round()
		}
	})
}

// round steps the scheduler of one replica, and sometimes of others too. Once the clock has been
// set, it steps them all, because each must notice that for itself.
func (h *history) round() {
	chosen := pick(h, h.replicas...)
	for _, r := range h.replicas {
		step := r == chosen || len(h.clock.steps) > 0 || h.fault("two schedulers at once", 0.15)
		if step {
			r.executor.step()
		}
	}
	if h.variant.leased {
		h.pollWorkers()
	}
}
