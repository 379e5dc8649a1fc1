package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxSteps is far more than a history that comes to rest needs.
const maxSteps = 50_000

// timeline runs one thing at a time, in the order of the clock.
type timeline struct {
	began   time.Time
	events  []event
	current *task
}

type event struct {
	at time.Time
	do func()
}

// process is something that can crash. It comes back at once, having forgotten what it was doing.
type process struct {
	name  string
	lives int
}

// task is real code, run as a coroutine that gives way at every transaction and call.
type task struct {
	process *process
	life    int
	yield   func(time.Duration) bool
	// read is the last state that the target gave to this task.
	read *served
	// prompt says that its next transaction runs without delay.
	prompt bool
}

var errCrashed = errors.New("crashed")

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
	for steps := 0; len(h.events) > 0; steps++ {
		next := h.events[0]
		if h.events = h.events[1:]; steps == maxSteps {
			h.violate("it does not come to rest in %d steps", maxSteps)
		}
		time.Sleep(time.Until(next.at))
		next.do()
	}
}

// spawn starts a task in a process after a while.
func (h *history) spawn(d time.Duration, in *process, work func()) *task {
	t := &task{process: in, life: in.lives}
	resume, _ := iter.Pull(func(yield func(time.Duration) bool) {
		defer func() {
			if p := recover(); p != nil && p != errCrashed { //nolint:errorlint // it is never wrapped
				panic(p)
			}
		}()
		t.yield = yield
		work()
	})
	var step func()
	step = func() {
		h.current = t
		if pause, more := resume(); more {
			h.after(pause, step)
		}
	}
	h.after(d, step)
	return t
}

// pause lets time pass for the current task, which may not live to see the end of it.
func (h *history) pause(d time.Duration) {
	t := h.current
	if t.yield(d); t.life != t.process.lives {
		panic(errCrashed)
	}
}

// moveTo carries the current task over to another process, as a request does.
func (h *history) moveTo(p *process) { h.current.process, h.current.life = p, p.lives }

// step is a point at which the current task may stall, or its process crash.
func (h *history) step() {
	d := h.upTo(4 * time.Millisecond)
	if h.fault("stall", h.odds.stall) {
		d = h.upTo(3 * time.Second)
	}
	if h.pause(d); h.fault("crash", h.odds.crash) {
		h.current.process.lives++
		h.roundIn(h.upTo(time.Second))
		panic(errCrashed)
	}
}

var errDatabase = errors.New("the database did not answer")

// transact stands around every transaction of a replica. One that is begun and
// waited for later commits either at once or only then.
func (h *history) transact(_ context.Context, write bool, run func() error) func() error {
	commit := func() error {
		if !h.current.prompt {
			h.step()
		}
		if h.fault("transaction lost", h.odds.commit/2) {
			return errDatabase
		}
		err := run()
		if _, denied := errors.AsType[*kernel.Denial](err); err != nil && !denied && !errors.Is(err, deployment.ErrOutdated) {
			h.violate("a transaction failed: %v", err)
		}
		if !write {
			return err
		}
		h.roundIn(h.upTo(150 * time.Millisecond))
		if h.step(); h.fault("commit unacknowledged", h.odds.commit) {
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
