package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
)

const (
	// retryWindow is how long after the first attempt those that did nothing are retried, however many they are.
	retryWindow = time.Minute
	// resendPause is the least time between resends of an attempt that is in doubt, after the first.
	resendPause = 30 * time.Second
	// maxEscalationDelay is how long rate limits on its readback can put off an intent's escalation.
	maxEscalationDelay = 2 * connector.MaxRetryAfter
)

// backoff is the pause after so many attempts.
func backoff(attempts int) time.Duration {
	return min(250*time.Millisecond<<min(attempts-1, 10), time.Minute)
}

// attemptsExhausted reports whether the intent's own request, or its resume, may not be sent again.
// Within retryWindow, an attempt that was not sent or was answered busy does not count,
// unless the contract allows no retry at all.
func (i *Intent) attemptsExhausted(resume bool, now time.Time) bool {
	limit, counted := i.Terms.Recovery.Attempts, 0
	var first time.Time
	for _, a := range i.Attempts {
		if a.Resume != resume || a.Forgotten {
			continue
		}
		first = earliest(first, a.beganAt())
		didNothing := a.Class == contract.NotSent || a.Class == contract.Busy
		if !didNothing || limit == 1 || isDue(now, first.Add(retryWindow)) {
			counted++
		}
	}
	return counted >= limit
}

// resendAt is when the request may be sent again while an attempt is in doubt. Each such
// attempt counts, so they are spaced out: an outage would otherwise take them all in a second.
func (i *Intent) resendAt(now time.Time) time.Time {
	at := latest(now, i.NotBefore)
	if i.countAttempts(false) > 1 && i.lastAttempt().inDoubt() && !i.lastAttempt().Forgotten {
		return latest(at, i.lastAttempt().beganAt().Add(resendPause))
	}
	return at
}

// DelayForRateLimit keeps an intent from the gate until its connector may be called again. It spends no attempt.
func DelayForRateLimit(before *Intent, until, now time.Time) *Change {
	c := tick(before, now)
	c.AtGate = true
	i := c.Intent
	if i.ReadyAt.IsZero() {
		return c.finish()
	}
	i.NotBefore = latest(i.NotBefore, until)
	return c.retryGateAfter(i.NotBefore.Sub(now), reason(api.TargetBusy, "the connector %s is rate limited until %s", i.Connector(), formatTime(until.Round(time.Second))))
}

// nextReadback is [Intent.nextPoll] after an observation, which may have met a rate limit.
func (i *Intent) nextReadback(o Observation, now time.Time) time.Time {
	next := i.nextPoll(now)
	if o.RetryAfter > 0 && !i.State.Void() {
		return latest(next, now.Add(o.RetryAfter))
	}
	return next
}
