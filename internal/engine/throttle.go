package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// queueRecountAfter is how many proposals may be admitted before a connector's queue is counted
// again. The count goes out of date because other replicas add to the queue too.
const queueRecountAfter = 100

// throttle enforces one connector's configured limits in this process: its rate, the concurrency of
// its reads and the length of its queue. The scheduler limits the concurrency of sends.
type throttle struct {
	limits  release.Limits
	limiter *rate.Limiter
	// readSlots is a semaphore that credentials get in turn.
	readSlots    *ratelimit.Semaphore
	waitingReads atomic.Int64
	// sendLock is held by the one send that is waiting for the limiter.
	sendLock chan struct{}
	// queueAllowance is how many more proposals may be admitted before the queue is counted again.
	queueAllowance atomic.Int64
	// notBefore caches the rate limit that the target has asked for.
	notBefore rateLimitCache
}

// throttles has the throttle of each connector.
type throttles struct {
	mu          sync.Mutex
	byConnector map[string]*throttle
}

// throttle returns a connector's throttle. It survives a reload that leaves the limits unchanged.
func (e *Engine) throttle(c *release.Connector) *throttle {
	limits := c.Limits
	if current := e.releases.Snapshot().Connectors()[c.Name]; current != nil {
		limits = current.Limits
	}
	e.throttles.mu.Lock()
	defer e.throttles.mu.Unlock()
	t := e.throttles.byConnector[c.Name]
	if t == nil || t.limits != limits {
		t = newThrottle(limits)
		e.throttles.byConnector[c.Name] = t
	}
	return t
}

func newThrottle(limits release.Limits) *throttle {
	t := &throttle{
		limits:    limits,
		limiter:   rate.NewLimiter(rate.Inf, 0),
		readSlots: ratelimit.NewSemaphore(int64(limits.Concurrency), int64(limits.Concurrency)),
		sendLock:  make(chan struct{}, 1),
	}
	if limits.Calls > 0 {
		perSecond := float64(limits.Calls) / limits.Per.Seconds()
		t.limiter = rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond), 1))
	}
	return t
}

// acquireRead waits for the rate and for a read slot. It returns a nil release if the timeout passed
// or maxWaiting reads were already waiting. A credential with few reads may exceed maxWaiting by a
// quarter, so that one other credential cannot lock it out.
func (t *throttle) acquireRead(ctx context.Context, timeout time.Duration, maxWaiting int64) (release func(), queueFull bool) {
	credential := ratelimit.CallerName(ctx)
	if t.limits.Calls == 0 && t.readSlots.Users(credential) < ratelimit.FewSlots {
		maxWaiting += maxWaiting / 4
	}
	waiting := t.waitingReads.Add(1)
	defer t.waitingReads.Add(-1)
	if waiting > maxWaiting {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := t.limiter.Wait(ctx); err != nil {
		return nil, false
	}
	release, _ = t.readSlots.Acquire(ctx, credential, 1) // nil after the timeout
	return release, false
}

// awaitSend waits until the rate allows a send. Only one send at a time reserves a token, so that
// reads get a share of the rate too.
func (t *throttle) awaitSend(ctx context.Context) error {
	allowed := t.limiter.Allow()
	if allowed {
		return nil
	}
	select {
	case t.sendLock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t.sendLock }()
	return t.limiter.Wait(ctx)
}

// checkQueueCapacity rejects a proposal for a connector whose queue is full.
func (e *Engine) checkQueueCapacity(ctx context.Context, c *release.Connector) error {
	t := e.throttle(c)
	allowance := t.queueAllowance.Add(-1)
	if allowance >= 0 {
		return nil
	}
	var free int
	err := e.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) error {
		queued, err := tx.QueueLength(c.Name, t.limits.Queue)
		if err != nil {
			return err
		}
		free = t.limits.Queue - queued
		return nil
	})
	if err != nil {
		return err
	}
	t.queueAllowance.Store(int64(min(free, queueRecountAfter) - 1))
	if free > 0 {
		return nil
	}
	return connectorBusy(c.Name, fmt.Sprintf("reached its queue's limit of %d intents waiting to be sent", t.limits.Queue))
}
