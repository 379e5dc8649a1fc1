package notify

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/hook"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// leaseGrace is how long past its timeout a send keeps other replicas from its outlet.
	leaseGrace = 5 * time.Second
	// A notice that fails waits longer than its outlet does, so one that can never be
	// taken does not hold up the rest, and a receiver that is down is not called for each.
	maxNoticeBackoff, maxDestinationBackoff = 10 * time.Minute, time.Minute
	maxRetryAfter                           = time.Hour
)

// backoff is the pause after so many failures: a second, doubled each time, less up to a quarter.
func backoff(failures int, longest time.Duration) time.Duration {
	full := min(time.Second<<min(failures-1, 20), longest)
	return full - rand.N(full/4)
}

// deliver makes one attempt with an outlet's next notice, unless another replica was quicker.
func (n *Service) deliver(ctx context.Context, outlet *release.NotifyTarget) error {
	// A hold that is taken must be given back, even in a stop.
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), outlet.Timeout+2*leaseGrace)
	defer cancel()
	holder := ids.New("send")
	var notice *store.Notification
	err := n.store.Write(writing, func(tx *store.WriteTx) (err error) {
		notice, err = claimNext(tx, outlet, holder)
		return err
	})
	if err != nil || notice == nil {
		return err
	}
	m := buildMessage(notice, outlet, n.consoleURL())
	o := outbound.Do(ctx, outlet.Connector, m.Request())
	var outcome string
	switch {
	case hook.Delivered(o):
		outcome = Delivered
	case hook.Refused(o):
		outcome = Abandoned
		n.log.Error("a notification was refused, and is given up", "destination", outlet.Name, "intent", m.Data.Intent, "error", o.Detail)
	case ctx.Err() == nil: // a stop is no fault of the receiver's
		outcome = Failed
		n.log.Warn("a notification failed, and will be tried again", "destination", outlet.Name, "intent", m.Data.Intent, "attempt", notice.Attempts+1, "error", o.Detail)
	}
	if outcome != "" {
		n.count(outlet.Name, outcome, 1)
	}
	return n.store.Write(writing, func(tx *store.WriteTx) error { return saveAttempt(tx, outlet.Name, holder, notice, outcome, o) })
}

// claimNext holds an outlet for one send. If the process dies, the hold runs out and the notice is sent again.
func claimNext(tx *store.WriteTx, outlet *release.NotifyTarget, holder string) (*store.Notification, error) {
	state, err := tx.Destination(outlet.Name)
	if err != nil || state.FreeAt.After(tx.Now()) {
		return nil, err
	}
	notice, err := tx.NextNotification(outlet.Name)
	if err != nil || notice == nil {
		return nil, err
	}
	if isExpired(notice, tx.Now()) {
		tx.DeleteNotification(notice.ID)
		return nil, nil
	}
	state.Holder, state.FreeAt = holder, tx.Now().Add(outlet.Timeout+leaseGrace)
	tx.PutDestination(outlet.Name, state)
	return notice, nil
}

// isExpired reports whether a notice's intent is about to be stopped.
func isExpired(notice *store.Notification, now time.Time) bool {
	if notice.Intent == nil {
		return false
	}
	ends := notice.Intent.ExpiresAt()
	return !ends.IsZero() && !ends.After(now)
}

// saveAttempt writes down what came of a send, and says when its outlet is free.
func saveAttempt(tx *store.WriteTx, name, holder string, notice *store.Notification, outcome string, o connector.Outcome) error {
	state, err := tx.Destination(name)
	if err != nil {
		return err
	}
	rest := min(o.RetryAfter, maxRetryAfter)
	switch now := tx.Now(); outcome {
	case Delivered:
		state.Failures, state.DeliveredAt = 0, now
		tx.DeleteNotification(notice.ID)
	case Failed, Abandoned:
		state.Failures, state.LastError, state.FailedAt = state.Failures+1, o.Detail, now
		rest = max(rest, backoff(state.Failures, maxDestinationBackoff))
		if outcome == Abandoned {
			tx.DeleteNotification(notice.ID)
		} else {
			tx.PostponeNotification(notice.ID, now.Add(backoff(notice.Attempts+1, maxNoticeBackoff)))
		}
	}
	if state.Holder == holder { // or its hold ran out, and another has the outlet now
		state.Holder, state.FreeAt = "", tx.Now().Add(rest)
	}
	tx.PutDestination(name, state)
	return nil
}
