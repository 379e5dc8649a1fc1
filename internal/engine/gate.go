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

// rereadAfter is how long a reading may wait for a send slot before the state is read again.
const rereadAfter = time.Second

// gateRead is the result of the reads for one try at the gate.
type gateRead struct {
	snapshot *active.Snapshot
	// canSend is false if the intent is for a different sender.
	canSend bool

	// These are nil if the stored facts alone decide the gate, or the connector is rate limited.
	reading   *kernel.Reading
	timer     *readTimer
	connector *release.Connector
}

// mayPass reports whether the gate could pass on this reading.
func (r gateRead) mayPass() bool { return r.reading != nil && r.reading.Complete }

func (r gateRead) isStale() bool { return r.reading != nil && r.timer.idleTime() > rereadAfter }

// rereadTimeout is how long repeating the reads should take, unless a target has begun to hang.
func (r gateRead) rereadTimeout() time.Duration { return 2*r.timer.callTime() + time.Second }

// gate takes a queued intent through the gate: it reads the state, waits for a send slot, and
// commits the attempt. The caller may send only if it gets an attempt, and must release the slot
// either way. The slot is nil for a worker, which limits its own sends.
//
// If the caller has already read the state, it passes that as read. An intent whose reading turns
// out to be outdated stays queued, and so does one that is for a different sender.
func (e *Engine) gate(ctx context.Context, id string, sender kernel.Sender, slot *sendSlot, read gateRead) (passed *attempt, err error) {
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) (err error) {
		if read.snapshot != snapshot {
			// Read without the slot, so that a target that hangs does not use up another's slots.
			slot.release()
			read, err = e.readForGate(ctx, snapshot, id, sender)
			if err != nil {
				return err
			}
		}
		read, err = e.awaitSendSlot(ctx, id, sender, slot, read)
		if err != nil || !read.canSend {
			return err
		}
		passed, err = e.commitGate(ctx, id, sender, read)
		return err
	})
	return passed, err
}

// gateInputs is what the store knows about a waiting intent before its state is read.
type gateInputs struct {
	intent *kernel.Intent
	facts  kernel.Facts
	// undoes is the intent that this one compensates, if any.
	undoes *kernel.Intent
}

func (e *Engine) loadGateInputs(ctx context.Context, snapshot *active.Snapshot, id string) (in gateInputs, err error) {
	err = e.store.Read(ctx, func(tx *store.ReadTx) error {
		i, err := requireIntent(tx.Intent(id))
		if err != nil {
			return err
		}
		in = gateInputs{intent: i}
		in.facts, err = tx.Facts(i.GateQuery(nil, nil))
		if err != nil {
			return err
		}
		if i.Undoes != "" && i.State.Open() {
			in.undoes, err = tx.Intent(i.Undoes)
			if err != nil {
				return err
			}
		}
		return snapshot.CheckCurrent(tx)
	})
	return in, err
}

// readForGate reads the target's state again. It makes no call if the stored facts alone decide the
// gate, or the connector is rate limited.
func (e *Engine) readForGate(ctx context.Context, snapshot *active.Snapshot, id string, sender kernel.Sender) (gateRead, error) {
	read := gateRead{snapshot: snapshot}
	in, err := e.loadGateInputs(ctx, snapshot, id)
	if err != nil {
		return read, err
	}
	i, facts := in.intent, in.facts
	r := snapshot.ForIntent(i)
	read.canSend = sender.CanSend(i, r, facts)
	if !read.canSend {
		return read, nil
	}
	action, via := r.Actions[i.Terms.Action], r.Connectors[i.Connector()]
	if kernel.Gate(i, action, facts, nil, sender) != nil || e.rateLimitWait(ctx, via) > 0 {
		return read, nil
	}

	ctx, span := startIntentSpan(ctx, "gate", i)
	defer span.End(false)
	undo, undoCall, err := e.prepareUndo(ctx, in.undoes)
	if err != nil {
		return gateRead{}, err
	}
	read.connector = via
	read.timer = startReadTimer()
	call := read.timer.wrap(r, e.caller(ctx, action, action.Destinations))
	read.reading = outbound.RunWithUndo(i.Read(action, facts, undo), call, read.timer.wrap(r, undoCall)).Result()
	return read, nil
}

// awaitSendSlot waits for the slot and for the connector's configured rate. That happens before the
// commit so that the wait does not count against the attempt's deadline.
//
// After a long wait it reads the state again. It keeps the slot during that read, or it might never
// have a slot and a fresh reading at once. If the read is slow, it gives the slot up and starts over.
func (e *Engine) awaitSendSlot(ctx context.Context, id string, sender kernel.Sender, slot *sendSlot, read gateRead) (gateRead, error) {
	for read.mayPass() {
		if err := slot.acquire(ctx); err != nil {
			return read, err
		}
		err := e.throttle(read.connector).awaitSend(ctx)
		if err != nil || !read.isStale() {
			return read, err
		}
		released := make(chan struct{})
		giveUp := time.AfterFunc(read.rereadTimeout(), func() {
			slot.release()
			close(released)
		})
		read, err = e.readForGate(ctx, read.snapshot, id, sender)
		keptSlot := giveUp.Stop()
		if !keptSlot {
			<-released
		}
		if err != nil || keptSlot {
			return read, err
		}
	}
	return read, nil
}

// commitGate has the kernel check everything against current facts, and commits its ruling. It
// returns an attempt only if the intent passed and the database acknowledged the commit.
func (e *Engine) commitGate(ctx context.Context, id string, sender kernel.Sender, read gateRead) (*attempt, error) {
	var passed *attempt
	startedAt := time.Now()
	err := e.store.Write(ctx, func(tx *store.WriteTx) error {
		passed = nil
		i, err := requireIntent(tx.Intent(id))
		if err != nil {
			return err
		}
		r := read.snapshot.ForIntent(i)
		action := r.Actions[i.Terms.Action]
		reading := read.reading
		facts, err := tx.Facts(i.GateQuery(action, reading))
		if err != nil {
			return err
		}
		if read.mayPass() && !read.timer.isFresh(reading, facts.Now) {
			reading = nil
		}
		if err := checkSenderRegistered(tx.ReadTx, sender); err != nil {
			return err
		}
		if err := read.snapshot.CheckCurrent(tx.ReadTx); err != nil {
			return err
		}
		if !sender.CanSend(i, r, facts) {
			return nil
		}

		change := kernel.Gate(i, action, facts, reading, sender)
		// Unless the kernel has stopped or delayed the intent anyway, a target's rate limit delays it.
		if change == nil || change.Order != nil {
			until, err := e.notBefore(tx.ReadTx, r.Connectors[i.Connector()])
			if err != nil {
				return err
			}
			if until.After(tx.Now()) {
				change = cmp.Or(kernel.DelayForRateLimit(i, until, tx.Now()), change)
			}
		}
		if change == nil {
			return nil
		}
		written := tx.Apply(change)
		if change.Order != nil {
			passed = &attempt{written: written, order: change.Order, action: action, startedAt: startedAt}
		}
		return nil
	})
	if err != nil { // the attempt may not be on disk
		return nil, err
	}
	return passed, nil
}
