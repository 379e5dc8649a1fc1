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

// maxSteps is far more events than a history needs, unless it is in an endless loop.
const maxSteps = 50_000

// timeline runs one goroutine at a time, in clock order. The engine has goroutines and timers of its own, so every
// goroutine waits for its turn before each transaction and each call to a connector.
type timeline struct {
	startedAt time.Time
	events    []event
	// current is the task whose turn it is.
	current        *task
	spawned, ended int

	mu      sync.Mutex
	waiting []waiter
	// woken receives a signal when a goroutine starts to wait for its turn.
	woken chan struct{}
}

type event struct {
	at time.Time
	do func()
}

// waiter is a goroutine that is waiting for its turn. The intent distinguishes the goroutines of one task.
type waiter struct {
	task   *task
	intent string
	resume chan struct{}
}

// process is a replica or a worker. After a crash it restarts at once, and its tasks are gone.
type process struct {
	name       string
	generation int
	// restart, if set, is called after each crash.
	restart func()
}

func (p *process) crash() {
	p.generation++
	if p.restart != nil {
		p.restart()
	}
}

// task is one request or job. It runs real code, and yields at every transaction and call.
type task struct {
	// ctx must be passed to the engine. It identifies the task's goroutines.
	ctx        context.Context
	number     int
	process    *process
	generation int
	// reads has the last state that the target returned to the task, by intent id. A proposal's is under "".
	reads map[string]*stateRead
	// gate is the last gate that the task passed, and commit is the number of its last transaction.
	gate   *gatePass
	commit int
	// hasSent is set once it has called a connector to send its intent.
	hasSent bool
	// skipDelay makes the task's transactions start without a delay or a crash.
	skipDelay bool
}

type taskKey struct{}

func (t *task) crashed() bool { return t.generation != t.process.generation }

// after schedules an event. Events with the same time run in the order that they were scheduled.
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

// run runs the events until there are none left and every task has ended.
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
				h.violatef("the history has not ended after %d events", maxSteps)
			}
			next.do()
		}
	}
}

// resumeFirst gives the turn to one waiter. The choice must not depend on which goroutine began to wait first,
// because the Go scheduler decides that.
func (h *history) resumeFirst() {
	rank := func(w waiter) int { return slices.Index(h.oracle.intents, w.intent) }
	slices.SortFunc(h.waiting, func(a, b waiter) int { return cmp.Or(a.task.number-b.task.number, rank(a)-rank(b)) })
	first := h.waiting[0]
	h.waiting = h.waiting[1:]
	h.current = first.task
	close(first.resume)
}

// awaitTurn blocks until it is this goroutine's turn, and ends the goroutine if its process has crashed. A
// goroutine that has run the engine's code since its last turn must call it before touching the history.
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

// spawn starts a task in a process after d.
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

// pause lets d pass for the current task. It ends the goroutine if the process crashes meanwhile.
func (h *history) pause(d time.Duration) {
	t, resume := h.current, make(chan struct{})
	h.after(d, func() {
		h.current = t
		close(resume)
	})
	<-resume
	if t.crashed() {
		runtime.Goexit() // not a panic, which the engine would recover from
	}
}

// moveTo moves the current task to another process, as when a request crosses the network.
func (h *history) moveTo(p *process) { h.current.process, h.current.generation = p, p.generation }

// faultPoint lets a little time pass, and may stall the current task or crash its process.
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

// transact intercepts every transaction of a replica, to inject delays, crashes and database errors. A transaction
// that belongs to no task, as when a replica starts, runs at once and without faults.
func (h *history) transact(ctx context.Context, write bool, run func() error) error {
	if ctx.Value(taskKey{}) == nil {
		h.commits++
		return run()
	}
	h.awaitTurn(ctx)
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
	if write && h.fault("transaction rolled back", h.rates.commit/2) {
		return h.failAtFirstEvent(run)
	}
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

// failAtFirstEvent runs a write in which the insert of an event fails. Unlike in a lost transaction, the engine's
// code runs and reaches a ruling, on which it must not act. A write that records no event succeeds.
func (h *history) failAtFirstEvent(run func() error) error {
	const create = `CREATE TRIGGER fail BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'injected fault'); END`
	_, err := h.raw.ExecContext(h.ctx, create)
	h.must(err)
	failure := run()
	_, err = h.raw.ExecContext(h.ctx, `DROP TRIGGER fail`)
	h.must(err)
	h.wakeSchedulers(h.randomDuration(150 * time.Millisecond))
	return failure
}

// checkError reports a violation if a transaction failed for a reason that no injected fault explains.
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
