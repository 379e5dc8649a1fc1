package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// rereadAfter is how long a reading may wait for its turn to send, and not be made again.
const rereadAfter = time.Second

// Slot is one send's share of its connector's concurrency. Each method does nothing if it is repeated.
type Slot interface {
	Acquire(context.Context) error
	Release()
}

// unlimited is the slot of a sender that limits its own sends.
type unlimited struct{}

func (unlimited) Acquire(context.Context) error { return nil }
func (unlimited) Release()                      {}

// gateRead is what is read for one try at the gate.
type gateRead struct {
	governing *active.Governing
	// mine is false if the intent is for another sender.
	mine bool
	// The rest is nil if the record alone settles the gate, or a rate limit holds the send back.
	reading   *kernel.Reading
	timer     *active.ReadTimer
	connector *release.Connector
}

// maySend reports whether the gate could pass on it.
func (r gateRead) maySend() bool { return r.reading != nil && r.reading.Whole }

func (r gateRead) stale() bool { return r.reading != nil && r.timer.Idle() > rereadAfter }

// rereadTime is how long the same reads should take again, unless a target has begun to hang.
func (r gateRead) rereadTime() time.Duration { return 2*r.timer.Calls() + time.Second }

// Gate tries the gate for a sender. It returns nil if the intent did not pass.
// One whose reading was overtaken or too old is left as it was, still ready, and so is one
// that is for another sender.
func (d Dispatcher) Gate(ctx context.Context, id string, sender kernel.Sender) (*Pass, error) {
	return d.gate(ctx, id, sender, unlimited{}, gateRead{})
}

// GateInSlot is [Dispatcher.Gate] for a send from this process. It acquires the slot only once the
// state has been read, so a target that hangs holds no slot of another. The caller must release it.
func (d Dispatcher) GateInSlot(ctx context.Context, id string, slot Slot) (*Pass, error) {
	return d.gate(ctx, id, kernel.Here, slot, gateRead{})
}

// gate starts from what has been read already, if anything.
func (d Dispatcher) gate(ctx context.Context, id string, sender kernel.Sender, slot Slot, r gateRead) (pass *Pass, err error) {
	err = d.Holding(ctx, func(g *active.Governing) (err error) {
		if r.governing != g {
			slot.Release()
			r, err = d.read(ctx, g, id, sender)
		}
		if err == nil {
			r, err = d.awaitTurn(ctx, id, sender, slot, r)
		}
		if err == nil && r.mine {
			pass, err = d.commit(ctx, id, sender, r)
		}
		return err
	})
	return pass, err
}

// read reads the state, unless the record alone settles the gate or a rate limit holds the send back.
func (d Dispatcher) read(ctx context.Context, g *active.Governing, id string, sender kernel.Sender) (gateRead, error) {
	var i, original *kernel.Intent
	var facts kernel.Facts
	err := d.Store.View(ctx, func(tx *store.Tx) error {
		i = tx.Intent(id)
		if i == nil {
			return active.ErrNotOnRecord
		}
		facts = tx.Facts(i.GateWants(nil, nil))
		if i.Undoes != "" {
			original = tx.Intent(i.Undoes)
		}
		return g.Holds(tx)
	})
	if err != nil || !sender.Takes(i, g.Over(i), facts) {
		return gateRead{governing: g}, err
	}
	r := g.Over(i)
	action, via := r.Actions[i.Terms.Action], r.Connectors[i.Connector()]
	if kernel.Gate(i, action, facts, nil, sender) != nil || d.RateLimited(ctx, via) > 0 {
		return gateRead{governing: g, mine: true}, nil
	}
	ctx, span := active.For(ctx, "gate", i)
	defer span.End(false)
	undo, err := d.Undo(ctx, original)
	if err != nil {
		return gateRead{}, err
	}
	timer := active.StartReadTimer()
	if undo != nil {
		undo.Call = timer.Time(r, undo.Call)
	}
	reading := i.Read(action, facts, timer.Time(r, d.Caller(ctx, action, action.Destinations)), undo)
	return gateRead{governing: g, mine: true, reading: reading, timer: timer, connector: via}, nil
}

// awaitTurn waits for the slot and for the connector's rate, before the gate so that the wait does not use up
// the deadline. After a long wait it reads again. It keeps its turn meanwhile, or it might never have both a turn
// and a fresh reading, but gives it up if the reads have become slow.
func (d Dispatcher) awaitTurn(ctx context.Context, id string, sender kernel.Sender, slot Slot, r gateRead) (gateRead, error) {
	for r.maySend() {
		err := slot.Acquire(ctx)
		if err == nil {
			err = d.AwaitRate(ctx, r.connector)
		}
		if err != nil || !r.stale() {
			return r, err
		}
		released := make(chan struct{})
		giveUp := time.AfterFunc(r.rereadTime(), func() {
			slot.Release()
			close(released)
		})
		r, err = d.read(ctx, r.governing, id, sender)
		kept := giveUp.Stop()
		if !kept {
			<-released
		}
		if err != nil || kept {
			return r, err
		}
	}
	return r, nil
}

func (d Dispatcher) commit(ctx context.Context, id string, sender kernel.Sender, read gateRead) (*Pass, error) {
	var change *kernel.Change
	var written store.Written
	g, asked := read.governing, time.Now()
	err := d.Store.Write(ctx, func(tx *store.Tx) error {
		i := tx.Intent(id)
		if i == nil {
			return active.ErrNotOnRecord
		}
		r, reading := g.Over(i), read.reading
		action := r.Actions[i.Terms.Action]
		facts := tx.Facts(i.GateWants(action, reading))
		if read.maySend() && !read.timer.Fresh(reading, facts.Now) {
			reading = nil
		}
		change = nil
		if sender.Takes(i, r, facts) {
			change = kernel.Gate(i, action, facts, reading, sender)
			if change == nil || change.Order != nil {
				change = cmp.Or(d.holdIfRateLimited(tx, i, r.Connectors[i.Connector()]), change)
			}
		}
		if change != nil {
			written = tx.Apply(change)
		}
		return cmp.Or(enrolled(tx, sender.Workload, sender.EnrolledAt), g.Holds(tx))
	})
	if err != nil || change == nil || change.Order == nil {
		return nil, err
	}
	return &Pass{Intent: written, Order: change.Order, Action: g.Over(change.Intent).Actions[change.Intent.Terms.Action], Asked: asked}, nil
}

// holdIfRateLimited holds an intent back if its connector may not be called yet, and is nil otherwise.
func (d Dispatcher) holdIfRateLimited(tx *store.Tx, i *kernel.Intent, c *release.Connector) *kernel.Change {
	until := d.NotBefore(tx, c)
	if !until.After(tx.Now()) {
		return nil
	}
	return kernel.RateLimited(i, until, tx.Now())
}
