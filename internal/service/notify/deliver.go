package notify

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/hook"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// grace is how long past its timeout a send keeps other replicas from its outlet.
	grace = 5 * time.Second
	// A notice that fails waits longer than its outlet does, so one that can never be
	// taken does not hold up the rest, and a receiver that is down is not called for each.
	longestBackoff, longestRest = 10 * time.Minute, time.Minute
	longestRetryAfter           = time.Hour
)

// backoff is the pause after so many failures: a second, doubled each time, less up to a quarter.
func backoff(failures int, longest time.Duration) time.Duration {
	full := min(time.Second<<min(failures-1, 20), longest)
	return full - rand.N(full/4)
}

// deliver makes one attempt with an outlet's next notice, unless another replica was quicker.
func (n *Notifier) deliver(ctx context.Context, outlet *release.Outlet) error {
	// A hold that is taken must be given back, even in a stop.
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), outlet.Timeout+2*grace)
	defer cancel()
	holder := ids.New("send")
	var notice *store.Notice
	err := n.Store.Write(writing, func(tx *store.Tx) error { notice = take(tx, outlet, holder); return nil })
	if err != nil || notice == nil {
		return err
	}
	m := message(notice, outlet, n.Base())
	o := outlet.Do(ctx, m.Request())
	var outcome string
	switch {
	case hook.Delivered(o):
		outcome = Delivered
	case hook.Refused(o):
		outcome = Abandoned
		n.Log.Error("a notification was refused, and is given up", "destination", outlet.Name, "intent", m.Data.Intent, "error", o.Detail)
	case ctx.Err() == nil: // a stop is no fault of the receiver's
		outcome = Failed
		n.Log.Warn("a notification failed, and will be tried again", "destination", outlet.Name, "intent", m.Data.Intent, "attempt", notice.Attempts+1, "error", o.Detail)
	}
	if outcome != "" {
		n.Count(outlet.Name, outcome, 1)
	}
	return n.Store.Write(writing, func(tx *store.Tx) error { settle(tx, outlet.Name, holder, notice, outcome, o); return nil })
}

// take holds an outlet for one send. If the process dies, the hold runs out and the notice is sent again.
func take(tx *store.Tx, outlet *release.Outlet, holder string) *store.Notice {
	state := tx.Outlet(outlet.Name)
	if state.FreeAt.After(tx.Now()) {
		return nil
	}
	notice := tx.NextNotice(outlet.Name)
	if notice == nil {
		return nil
	}
	if expired(notice, tx.Now()) {
		tx.DeleteNotice(notice.ID)
		return nil
	}
	state.Holder, state.FreeAt = holder, tx.Now().Add(outlet.Timeout+grace)
	tx.PutOutlet(outlet.Name, state)
	return notice
}

// expired reports whether a notice's intent is about to be stopped.
func expired(notice *store.Notice, now time.Time) bool {
	if notice.Intent == nil {
		return false
	}
	ends := notice.Intent.ExpiresAt()
	return !ends.IsZero() && !ends.After(now)
}

// settle writes down what came of a send, and says when its outlet is free.
func settle(tx *store.Tx, name, holder string, notice *store.Notice, outcome string, o connector.Outcome) {
	state, rest := tx.Outlet(name), min(o.RetryAfter, longestRetryAfter)
	switch now := tx.Now(); outcome {
	case Delivered:
		state.Failures, state.DeliveredAt = 0, now
		tx.DeleteNotice(notice.ID)
	case Failed, Abandoned:
		state.Failures, state.LastError, state.FailedAt = state.Failures+1, o.Detail, now
		if rest = max(rest, backoff(state.Failures, longestRest)); outcome == Abandoned {
			tx.DeleteNotice(notice.ID)
		} else {
			tx.PostponeNotice(notice.ID, now.Add(backoff(notice.Attempts+1, longestBackoff)))
		}
	}
	if state.Holder == holder { // or its hold ran out, and another has the outlet now
		state.Holder, state.FreeAt = "", tx.Now().Add(rest)
	}
	tx.PutOutlet(name, state)
}
