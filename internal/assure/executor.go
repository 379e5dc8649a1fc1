package assure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/store"
)

// maxRounds limits the rounds of gates and readbacks in one wait.
const maxRounds = 100_000

// jobQueue is the executor of a sandbox's engine. It keeps the scheduler's jobs until the simulation runs them, one at
// a time and in order.
type jobQueue struct {
	jobs []*engine.Job
	// held makes new intents queue for the gate, as they do on a busy server. Otherwise they pass
	// it together with their decision, which is the usual path.
	held bool
}

func (q *jobQueue) Go(job *engine.Job) { q.jobs = append(q.jobs, job) }
func (q *jobQueue) HasCapacity() bool  { return !q.held }

// pop removes and returns the first job of the given queues, or nil.
func (q *jobQueue) pop(queues []store.Queue) *engine.Job {
	n := slices.IndexFunc(q.jobs, func(job *engine.Job) bool { return slices.Contains(queues, job.Queue) })
	if n < 0 {
		return nil
	}
	job := q.jobs[n]
	q.jobs = slices.Delete(q.jobs, n, n+1)
	return job
}

// reset cancels the jobs that the last simulation left, so that they free their slots.
func (q *jobQueue) reset(ctx context.Context) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for _, job := range q.jobs {
		_ = job.Run(cancelled) // that simulation's store is about to be cleared
	}
	*q = jobQueue{}
}

// HoldGate sets whether new intents wait before the gate until the next [Simulation.Send] or [Simulation.Wait],
// so that something can happen between the decision and the gate.
func (sim *Simulation) HoldGate(held bool) { sim.executor.held = held }

// Send takes every ready intent through the gate and sends it. It does not read back those in doubt.
func (sim *Simulation) Send() { sim.advance(0, store.Ready) }

// Wait advances the clock, and does all the work that becomes ready or due meanwhile.
func (sim *Simulation) Wait(span time.Duration) { sim.advance(span, store.Ready, store.Due) }

// advance steps the engine's scheduler and runs the jobs of the given queues. When there are none,
// it moves the clock to the next job or late call, until span has passed.
func (sim *Simulation) advance(span time.Duration, queues ...store.Queue) {
	end := sim.Now().Add(span)
	for round := 0; sim.Err() == nil; round++ {
		if round == maxRounds {
			sim.Must(fmt.Errorf("the wait takes more than %d gates and readbacks; make it shorter", maxRounds))
			return
		}
		now := sim.Now()
		arrivals := sim.deliver(now)
		next, err := sim.Engine.Step(sim.ctx)
		sim.Must(err)
		ran := sim.runJobs(queues)
		if ran {
			continue
		}
		for _, at := range arrivals {
			next = min(next, at.Sub(now))
		}
		if next > end.Sub(now) {
			sim.clock.Store(&end)
			return
		}
		sim.clock.Store(new(now.Add(next)))
	}
}

// runJobs runs the waiting jobs of the given queues, and reports whether there were any.
func (sim *Simulation) runJobs(queues []store.Queue) (ran bool) {
	for sim.Err() == nil {
		job := sim.executor.pop(queues)
		if job == nil {
			break
		}
		sim.Must(job.Run(sim.ctx))
		ran = true
	}
	return ran
}
