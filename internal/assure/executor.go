package assure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/store"
)

// MaxTurns is how many rounds of gates and readbacks one wait may take.
const MaxTurns = 100_000

// jobQueue is the executor of a stage's engine. It keeps the scheduler's jobs until a play runs
// them, one at a time and in order.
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

// reset cancels the jobs that the last play left, so that they free their slots.
func (q *jobQueue) reset(ctx context.Context) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for _, job := range q.jobs {
		_ = job.Run(cancelled) // that play's store is about to be cleared
	}
	*q = jobQueue{}
}

// HoldGate sets whether new intents wait before the gate until the next [Play.Send] or [Play.Wait],
// so that something can happen between the decision and the gate.
func (p *Play) HoldGate(held bool) { p.executor.held = held }

// Send takes every ready intent through the gate and sends it. It does not read back those in doubt.
func (p *Play) Send() { p.advance(0, store.Ready) }

// Wait advances the clock, and does all the work that becomes ready or due meanwhile.
func (p *Play) Wait(span time.Duration) { p.advance(span, store.Ready, store.Due) }

// advance steps the engine's scheduler and runs the jobs of the given queues. When there are none,
// it moves the clock to the next job or late call, until span has passed.
func (p *Play) advance(span time.Duration, queues ...store.Queue) {
	end := p.Now().Add(span)
	for turn := 0; p.Err() == nil; turn++ {
		if turn == MaxTurns {
			p.Must(fmt.Errorf("the wait takes more than %d gates and readbacks; make it shorter", MaxTurns))
			return
		}
		now := p.Now()
		arrivals := p.deliver(now)
		next, err := p.Engine.Step(p.ctx)
		p.Must(err)
		ran := p.runJobs(queues)
		if ran {
			continue
		}
		for _, at := range arrivals {
			next = min(next, at.Sub(now))
		}
		if next > end.Sub(now) {
			p.clock.Store(&end)
			return
		}
		p.clock.Store(new(now.Add(next)))
	}
}

// runJobs runs the waiting jobs of the given queues, and reports whether there were any.
func (p *Play) runJobs(queues []store.Queue) (ran bool) {
	for p.Err() == nil {
		job := p.executor.pop(queues)
		if job == nil {
			break
		}
		p.Must(job.Run(p.ctx))
		ran = true
	}
	return ran
}
