package sim

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// maxSteps is far more than a history that comes to rest needs.
const maxSteps = 50_000

// timeline runs one thing at a time, in the order of the clock. The product has goroutines and timers
// of its own, so each goroutine waits for its turn before a transaction or a call.
type timeline struct {
	began  time.Time
	events []event
	// current is the task whose turn it is.
	current        *task
	spawned, ended int

	mu      sync.Mutex
	waiting []waiter
	// woken receives when a goroutine has begun to wait.
	woken chan struct{}
}

type event struct {
	at time.Time
	do func()
}

// waiter is a goroutine that waits for its turn. The intent tells it from the others of its task.
type waiter struct {
	task   *task
	intent string
	resume chan struct{}
}

// process is something that can crash. It comes back at once, having forgotten what it was doing.
type process struct {
	name       string
	generation int
	// restart, unless nil, begins a new life.
	restart func()
}

func (p *process) crash() {
	p.generation++
	if p.restart != nil {
		p.restart()
	}
}

// task is real code, which gives way at every transaction and call.
type task struct {
	// ctx is what it must give to the product, which is how its goroutines are recognised.
	ctx        context.Context
	number     int
	process    *process
	generation int
	// reads is the last state that the target gave it, by intent. That of a proposal has none.
	reads map[string]*stateRead
	// gate is the last one that it passed, and commit the number of its last transaction.
	gate   *gatePass
	commit int
	// hasSent is set once it has called a connector to send its intent.
	hasSent bool
	// skipDelay says that its next transaction runs without delay.
	skipDelay bool
}

type taskKey struct{}

func (t *task) crashed() bool { return t.generation != t.process.generation }

func (h *history) after(d time.Duration, do func()) {
	at := time.Now().Add(d)
	n, _ := slices.BinarySearchFunc(h.events, at, func(e event, at time.Time) int {
		if e.at.After(at) {
			return 1
		}
		return -1
	})
	h.events = slices.Insert(h.events, n, event{at, do})
}

func (h *history) run() {
	for steps := 0; ; {
		synctest.Wait()
		switch {
		case len(h.waiting) > 0:
			h.resumeFirst()
		case len(h.events) == 0 && h.ended == h.spawned:
			return
		case len(h.events) == 0:
			<-h.woken
		case h.events[0].at.After(time.Now()):
			select {
			case <-time.After(time.Until(h.events[0].at)):
			case <-h.woken:
			}
		default:
			next := h.events[0]
			h.events = h.events[1:]
			steps++
			if steps == maxSteps {
				h.violatef("it does not come to rest in %d steps", maxSteps)
			}
			next.do()
		}
	}
}

// resumeFirst chooses by an order that does not depend on which goroutine began to wait first.
func (h *history) resumeFirst() {
	rank := func(w waiter) int { return slices.Index(h.oracle.intents, w.intent) }
	slices.SortFunc(h.waiting, func(a, b waiter) int { return cmp.Or(a.task.number-b.task.number, rank(a)-rank(b)) })
	first := h.waiting[0]
	h.waiting = h.waiting[1:]
	h.current = first.task
	close(first.resume)
}

// awaitTurn must come before a goroutine touches the history, if it has been in the product's code since its last turn.
func (h *history) awaitTurn(ctx context.Context) {
	w := waiter{ctx.Value(taskKey{}).(*task), connector.IntentFrom(ctx), make(chan struct{})}
	h.mu.Lock()
	h.waiting = append(h.waiting, w)
	h.mu.Unlock()
	select {
	case h.woken <- struct{}{}:
	default:
	}
	<-w.resume
	if w.task.crashed() {
		runtime.Goexit()
	}
}

// spawn starts a task in a process after a while.
func (h *history) spawn(d time.Duration, in *process, work func(context.Context)) *task {
	h.spawned++
	t := &task{number: h.spawned, process: in, generation: in.generation, reads: map[string]*stateRead{}}
	t.ctx = context.WithValue(h.ctx, taskKey{}, t)
	h.after(d, func() {
		h.current = t
		go func() {
			defer func() { h.ended++ }()
			work(t.ctx)
		}()
	})
	return t
}

// pause lets time pass for the current task, which may not live to see the end of it.
func (h *history) pause(d time.Duration) {
	t, resume := h.current, make(chan struct{})
	h.after(d, func() {
		h.current = t
		close(resume)
	})
	<-resume
	if t.crashed() {
		runtime.Goexit() // the product recovers from a panic
	}
}

// moveTo carries the current task over to another process, as a request does.
func (h *history) moveTo(p *process) { h.current.process, h.current.generation = p, p.generation }

// faultPoint is a point at which the current task may stall, or its process crash.
func (h *history) faultPoint() {
	d := h.randomDuration(4 * time.Millisecond)
	if h.fault("stall", h.rates.stall) {
		d = h.randomDuration(3 * time.Second)
	}
	h.pause(d)
	if h.fault("crash", h.rates.crash) {
		h.current.process.crash()
		h.wakeSchedulers(h.randomDuration(time.Second))
		runtime.Goexit()
	}
}

var errDatabase = errors.New("the database did not answer")

// transact stands around every transaction of a replica. One that is begun and waited for later commits
// either at once or only then. One that is not a task's, as when a process starts, takes no time and meets no fault.
func (h *history) transact(ctx context.Context, write bool, run func() error) func() error {
	if ctx.Value(taskKey{}) == nil {
		h.commits++
		return run
	}
	h.awaitTurn(ctx)
	commit := func() error {
		if !h.current.skipDelay {
			h.faultPoint()
		}
		if write && len(h.current.reads) > 0 && h.current.gate == nil && h.fault("long stall after a reading", h.rates.stall/2) {
			h.pause(maxReadingAge - time.Second + h.randomDuration(3*time.Second))
		}
		if h.fault("transaction lost", h.rates.commit/2) {
			return errDatabase
		}
		h.commits++
		h.current.commit = h.commits
		err := run()
		h.checkError(ctx, err)
		if !write {
			return err
		}
		h.wakeSchedulers(h.randomDuration(150 * time.Millisecond))
		h.faultPoint()
		if h.fault("commit unacknowledged", h.rates.commit) {
			return errDatabase
		}
		return err
	}
	if write && h.chance(0.5) {
		err := commit()
		return func() error { return err }
	}
	return commit
}

// checkError allows a transaction to fail only for a cause that the history has.
func (h *history) checkError(ctx context.Context, err error) {
	_, denied := errors.AsType[*kernel.Denial](err)
	switch {
	case err == nil, denied, errors.Is(err, active.ErrOutdated), errors.Is(err, ctx.Err()):
	case errors.Is(err, engine.ErrIntentLost) && len(h.losses) > 0:
	case errors.Is(err, store.ErrBusy) && len(h.clock.steps) > 0:
	default:
		h.violatef("a transaction failed: %v", err)
	}
}
