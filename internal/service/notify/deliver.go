package notify

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// leaseGrace is how long the lease on a destination lasts beyond the send's timeout.
	leaseGrace = 5 * time.Second
	// A failed notification backs off for longer than its destination does. So a notification that always fails does
	// not block the rest, and a receiver that is down is not called once for each.
	maxNotificationBackoff = 10 * time.Minute
	maxDestinationBackoff  = time.Minute
	maxRetryAfter          = time.Hour
)

// backoff returns an exponential delay that starts at one second, less up to a quarter of jitter.
func backoff(failures int, longest time.Duration) time.Duration {
	full := min(time.Second<<min(failures-1, 20), longest)
	return full - rand.N(full/4)
}

// deliver makes one attempt to send a destination's next notification, unless another replica has the lease.
func (n *Service) deliver(ctx context.Context, target *release.NotifyTarget) error {
	// The lease must be released even if the service is stopping.
	writeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), target.Timeout+2*leaseGrace)
	defer cancel()
	holder := ids.New("send")
	var notification *store.Notification
	err := n.store.Write(writeCtx, func(tx *store.WriteTx) (err error) {
		notification, err = claimNext(tx, target, holder)
		return err
	})
	if err != nil || notification == nil {
		return err
	}
	m := buildMessage(notification, target, n.consoleURL())
	o := outbound.Do(ctx, target.Connector, m.Request())
	var outcome string
	switch {
	case connector.NotificationDelivered(o):
		outcome = outcomeDelivered
	case connector.NotificationRefused(o):
		outcome = outcomeAbandoned
		n.log.Error("a notification was refused permanently; abandoning it",
			"destination", target.Name, "intent", m.Data.Intent, "error", o.Detail)
	case ctx.Err() == nil: // a send that was cancelled by Stop is not a failure
		outcome = outcomeFailed
		n.log.Warn("a notification failed; will retry",
			"destination", target.Name, "intent", m.Data.Intent, "attempt", notification.Attempts+1, "error", o.Detail)
	}
	if outcome != "" {
		n.count(target.Name, outcome, 1)
	}
	return n.store.Write(writeCtx, func(tx *store.WriteTx) error { return saveAttempt(tx, target.Name, holder, notification, outcome, o) })
}

// claimNext takes the lease on a destination, and returns its next notification or nil. If the process dies, the
// lease expires and the notification is sent again.
func claimNext(tx *store.WriteTx, target *release.NotifyTarget, holder string) (*store.Notification, error) {
	state, err := tx.Destination(target.Name)
	if err != nil || state.FreeAt.After(tx.Now()) {
		return nil, err
	}
	notification, err := tx.NextNotification(target.Name)
	if err != nil || notification == nil {
		return nil, err
	}
	if isExpired(notification, tx.Now()) {
		tx.DeleteNotification(notification.ID)
		return nil, nil
	}
	state.Holder, state.FreeAt = holder, tx.Now().Add(target.Timeout+leaseGrace)
	tx.PutDestination(target.Name, state)
	return notification, nil
}

// isExpired reports whether a notification's intent has expired, and so is about to be stopped.
func isExpired(notification *store.Notification, now time.Time) bool {
	if notification.Intent == nil {
		return false
	}
	expiry := notification.Intent.ExpiresAt()
	return !expiry.IsZero() && !expiry.After(now)
}

// saveAttempt records the outcome of a send, releases the lease, and sets when the destination may be used again. An
// empty outcome means that the send was cancelled.
func saveAttempt(tx *store.WriteTx, name, holder string, notification *store.Notification, outcome string, o connector.Outcome) error {
	state, err := tx.Destination(name)
	if err != nil {
		return err
	}
	delay := min(o.RetryAfter, maxRetryAfter)
	switch now := tx.Now(); outcome {
	case outcomeDelivered:
		state.Failures, state.DeliveredAt = 0, now
		tx.DeleteNotification(notification.ID)
	case outcomeFailed, outcomeAbandoned:
		state.Failures++
		state.LastError, state.FailedAt = o.Detail, now
		delay = max(delay, backoff(state.Failures, maxDestinationBackoff))
		if outcome == outcomeAbandoned {
			tx.DeleteNotification(notification.ID)
		} else {
			tx.PostponeNotification(notification.ID, now.Add(backoff(notification.Attempts+1, maxNotificationBackoff)))
		}
	}
	if state.Holder == holder { // otherwise the lease has expired, and another send has it
		state.Holder, state.FreeAt = "", tx.Now().Add(delay)
	}
	tx.PutDestination(name, state)
	return nil
}
