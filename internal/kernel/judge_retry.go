package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
)

// This file has the limits on retries and the delays between them. A send is retried in these cases:
//
//   - [Change.leaveSending] queues an intent again if its request was not sent, or the target was busy.
//   - After a timeout the attempt is in doubt, and [Change.enterDoubt] schedules a readback if the action has one.
//   - If that finds nothing, [Change.judgeAbsent] retries once the attempt can no longer arrive. It retries sooner only
//     if the target would prevent a second effect ([Intent.canResend]).

const (
	// retryWindow is how long after the first attempt there is no limit on retries of attempts that had no effect.
	retryWindow = time.Minute
	// minResendInterval is the minimum interval between resends while an attempt is in doubt. The first resend does not
	// wait for it.
	minResendInterval = 30 * time.Second
	// maxEscalationDelay is the longest that rate limits on its readback can delay an intent's escalation.
	maxEscalationDelay = 2 * connector.MaxRetryAfter
)

// canResend reports whether the target itself would prevent a second effect from a resend with this deadline, either
// because the write is conditional or because it still remembers the idempotency key.
func (i *Intent) canResend(deadline time.Time) bool {
	r := i.Terms.Recovery
	return r.Conditional || r.DedupesFor > 0 && i.Attempts[0].beganAt().Add(r.DedupesFor).After(deadline.Add(r.SettlesWithin))
}

// backoff returns the exponential delay before the retry that follows this many attempts.
func backoff(attempts int) time.Duration {
	return min(250*time.Millisecond<<min(attempts-1, 10), time.Minute)
}

// attemptsExhausted reports whether the retry limit has been reached for the intent's own request or, if resume is
// true, its resume request. Within retryWindow, attempts that were not sent or were answered busy do not count, unless
// the contract allows no retries at all.
func (i *Intent) attemptsExhausted(resume bool, now time.Time) bool {
	limit, counted := i.Terms.Recovery.Attempts, 0
	var first time.Time
	for _, a := range i.Attempts {
		if a.Resume != resume || a.Forgotten {
			continue
		}
		first = earliest(first, a.beganAt())
		if !a.didNothing() || limit == 1 || isDue(now, first.Add(retryWindow)) {
			counted++
		}
	}
	return counted >= limit
}

// resendAt returns when the request may be resent while an attempt is in doubt. Every such attempt counts towards the
// limit, so they are spaced out. Otherwise an outage would use them all up in a second.
func (i *Intent) resendAt(now time.Time) time.Time {
	at := latest(now, i.NotBefore)
	if i.countAttempts(false) > 1 && i.lastAttempt().inDoubt() && !i.lastAttempt().Forgotten {
		return latest(at, i.lastAttempt().beganAt().Add(minResendInterval))
	}
	return at
}

// DelayForRateLimit postpones an intent's gate until its connector's rate limit ends. This does not count as an
// attempt.
func DelayForRateLimit(before *Intent, until, now time.Time) *Change {
	c := tick(before, now)
	c.AtGate = true
	i := c.Intent
	if i.ReadyAt.IsZero() {
		return c.finish()
	}
	i.NotBefore = latest(i.NotBefore, until)
	return c.retryGateAfter(i.NotBefore.Sub(now), reason(api.TargetBusy, "the connector %s is rate limited until %s",
		i.Connector(), formatTime(until.Round(time.Second))))
}

// nextReadback is [Intent.nextPoll], postponed until the end of any rate limit that the observation met.
func (i *Intent) nextReadback(o Observation, now time.Time) time.Time {
	next := i.nextPoll(now)
	if o.RetryAfter > 0 && !i.State.Void() {
		return latest(next, now.Add(o.RetryAfter))
	}
	return next
}
