package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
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
	releases *active.Snapshot
	// mine is false if the intent is for another sender.
	mine bool
	// The rest is nil if the record alone settles the gate, or a rate limit holds the send back.
	reading   *kernel.Reading
	timer     *active.ReadTimer
	connector *release.Connector
}

// maySend reports whether the gate could pass on it.
func (r gateRead) maySend() bool { return r.reading != nil && r.reading.Complete }

func (r gateRead) isStale() bool { return r.reading != nil && r.timer.IdleTime() > rereadAfter }

// rereadTime is how long the same reads should take again, unless a target has begun to hang.
func (r gateRead) rereadTime() time.Duration { return 2*r.timer.CallTime() + time.Second }

// Gate tries the gate for a sender. It returns nil if the intent did not pass.
// One whose reading was overtaken or too old is left as it was, still ready, and so is one
// that is for another sender.
func (d Dispatcher) Gate(ctx context.Context, id string, sender kernel.Sender) (*Pass, error) {
	return d.gate(ctx, id, sender, unlimited{}, gateRead{})
}

// GateInSlot is [Dispatcher.Gate] for a send from this process. It acquires the slot only once the
// state has been read, so a target that hangs holds no slot of another. The caller must release it.
func (d Dispatcher) GateInSlot(ctx context.Context, id string, slot Slot) (*Pass, error) {
	return d.gate(ctx, id, kernel.LocalSender, slot, gateRead{})
}

// gate starts from what has been read already, if anything.
func (d Dispatcher) gate(ctx context.Context, id string, sender kernel.Sender, slot Slot, r gateRead) (pass *Pass, err error) {
	err = d.WithSnapshot(ctx, func(g *active.Snapshot) (err error) {
		if r.releases != g {
			slot.Release()
			r, err = d.readForGate(ctx, g, id, sender)
		}
		if err == nil {
			r, err = d.awaitSendSlot(ctx, id, sender, slot, r)
		}
		if err == nil && r.mine {
			pass, err = d.commitGate(ctx, id, sender, r)
		}
		return err
	})
	return pass, err
}

// readForGate reads the state, unless the record alone settles the gate or a rate limit holds the send back.
func (d Dispatcher) readForGate(ctx context.Context, g *active.Snapshot, id string, sender kernel.Sender) (gateRead, error) {
	var i, original *kernel.Intent
	var facts kernel.Facts
	err := d.Store.Read(ctx, func(tx *store.Tx) error {
		i = tx.Intent(id)
		if i == nil {
			return active.ErrIntentLost
		}
		facts = tx.Facts(i.GateQuery(nil, nil))
		if i.Undoes != "" {
			original = tx.Intent(i.Undoes)
		}
		return g.CheckCurrent(tx)
	})
	if err != nil || !sender.CanSend(i, g.ForIntent(i), facts) {
		return gateRead{releases: g}, err
	}
	r := g.ForIntent(i)
	action, via := r.Actions[i.Terms.Action], r.Connectors[i.Connector()]
	if kernel.Gate(i, action, facts, nil, sender) != nil || d.RateLimitWait(ctx, via) > 0 {
		return gateRead{releases: g, mine: true}, nil
	}
	ctx, span := active.For(ctx, "gate", i)
	defer span.End(false)
	undo, undoCall, err := d.PrepareUndo(ctx, original)
	if err != nil {
		return gateRead{}, err
	}
	timer := active.StartReadTimer()
	call := timer.Wrap(r, d.Caller(ctx, action, action.Destinations))
	reading := outbound.RunWithUndo(i.Read(action, facts, undo), call, timer.Wrap(r, undoCall)).Result()
	return gateRead{releases: g, mine: true, reading: reading, timer: timer, connector: via}, nil
}

// awaitSendSlot waits for the slot and for the connector's rate, before the gate so that the wait does not use up
// the deadline. After a long wait it reads again. It keeps its turn meanwhile, or it might never have both a turn
// and a fresh reading, but gives it up if the reads have become slow.
func (d Dispatcher) awaitSendSlot(ctx context.Context, id string, sender kernel.Sender, slot Slot, r gateRead) (gateRead, error) {
	for r.maySend() {
		err := slot.Acquire(ctx)
		if err == nil {
			err = d.AwaitRate(ctx, r.connector)
		}
		if err != nil || !r.isStale() {
			return r, err
		}
		released := make(chan struct{})
		giveUp := time.AfterFunc(r.rereadTime(), func() {
			slot.Release()
			close(released)
		})
		r, err = d.readForGate(ctx, r.releases, id, sender)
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

func (d Dispatcher) commitGate(ctx context.Context, id string, sender kernel.Sender, read gateRead) (*Pass, error) {
	var change *kernel.Change
	var written store.IntentSnapshot
	g, asked := read.releases, time.Now()
	err := d.Store.Write(ctx, func(tx *store.Tx) error {
		i := tx.Intent(id)
		if i == nil {
			return active.ErrIntentLost
		}
		r, reading := g.ForIntent(i), read.reading
		action := r.Actions[i.Terms.Action]
		facts := tx.Facts(i.GateQuery(action, reading))
		if read.maySend() && !read.timer.IsFresh(reading, facts.Now) {
			reading = nil
		}
		change = nil
		if sender.CanSend(i, r, facts) {
			change = kernel.Gate(i, action, facts, reading, sender)
			if change == nil || change.Order != nil {
				change = cmp.Or(d.holdIfRateLimited(tx, i, r.Connectors[i.Connector()]), change)
			}
		}
		if change != nil {
			written = tx.Apply(change)
		}
		return cmp.Or(checkWorkerRegistered(tx, sender.Workload, sender.EnrolledAt), g.CheckCurrent(tx))
	})
	if err != nil || change == nil || change.Order == nil {
		return nil, err
	}
	return &Pass{Intent: written, Order: change.Order, Action: g.ForIntent(change.Intent).Actions[change.Intent.Terms.Action], StartedAt: asked}, nil
}

// holdIfRateLimited holds an intent back if its connector may not be called yet, and is nil otherwise.
func (d Dispatcher) holdIfRateLimited(tx *store.Tx, i *kernel.Intent, c *release.Connector) *kernel.Change {
	until := d.NotBefore(tx, c)
	if !until.After(tx.Now()) {
		return nil
	}
	return kernel.DelayForRateLimit(i, until, tx.Now())
}
