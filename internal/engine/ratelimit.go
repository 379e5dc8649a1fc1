package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// This file handles the rate limits that a target imposes, as with HTTP 429 and Retry-After. The
// limits in a connector's own configuration are in throttle.go.

const (
	// rateLimitCacheTTL is how long a replica may take to learn of a rate limit that another one hit.
	rateLimitCacheTTL = 100 * time.Millisecond
	// maxReadDelay is the longest that a read waits for a rate limit to end. If the limit lasts
	// longer, the read fails at once.
	maxReadDelay = 3 * time.Second
)

// rateLimitCache caches a connector's stored "not before" time, converted to this process's clock.
type rateLimitCache struct {
	mu              sync.Mutex
	until, loadedAt time.Time
}

func (l *rateLimitCache) get() (wait time.Duration, fresh bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Until(l.until), 0), time.Since(l.loadedAt) < rateLimitCacheTTL
}

func (l *rateLimitCache) extend(wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loadedAt = time.Now()
	if until := l.loadedAt.Add(wait); until.After(l.until) {
		l.until = until
	}
}

// rateLimitWait returns how much longer a connector's target wants no calls, or zero.
func (e *Engine) rateLimitWait(ctx context.Context, c *release.Connector) time.Duration {
	cache := &e.throttle(c).notBefore
	wait, fresh := cache.get()
	if fresh {
		return wait
	}
	err := e.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) error {
		until, err := tx.NotBefore(c.Name)
		if err != nil {
			return err
		}
		wait = max(until.Sub(tx.Now()), 0)
		return nil
	})
	if err == nil { // otherwise fall back on the cached value
		cache.extend(wait)
	}
	wait, _ = cache.get()
	return wait
}

// notBefore returns when a connector may be called again, on the transaction's clock.
func (e *Engine) notBefore(tx *store.ReadTx, c *release.Connector) (time.Time, error) {
	if until, err := tx.NotBefore(c.Name); err != nil || until.After(tx.Now()) {
		return until, err
	}
	// This process may know of a limit that has not been stored yet.
	wait, _ := e.throttle(c).notBefore.get()
	return tx.Now().Add(wait), nil
}

// recordRateLimit pauses all calls through a connector, on every replica, if the outcome asks for that.
func (e *Engine) recordRateLimit(ctx context.Context, c *release.Connector, outcome connector.Outcome) {
	wait := outcome.RateLimit()
	if wait == 0 {
		return
	}
	e.throttle(c).notBefore.extend(wait)
	e.log.Warn("a target is rate limiting calls", "connector", c.Name, "for", wait)
	err := e.store.Write(context.WithoutCancel(ctx), func(tx *store.WriteTx) error {
		tx.ExtendNotBefore(c.Name, tx.Now().Add(wait))
		return nil
	})
	if err != nil {
		e.log.Error("a rate limit could not be stored, so only this process will respect it", "connector", c.Name, "error", err)
	}
}

// awaitRateLimit waits for a short rate limit to end. For a longer one it returns the time left.
func (e *Engine) awaitRateLimit(ctx context.Context, c *release.Connector) time.Duration {
	giveUpAt := time.Now().Add(maxReadDelay)
	for {
		wait := e.rateLimitWait(ctx, c)
		if wait == 0 || wait > time.Until(giveUpAt) {
			return wait
		}
		deadline.Sleep(ctx, wait)
		if ctx.Err() != nil {
			return wait
		}
	}
}

// rateLimitedOutcome is the outcome of a read that a rate limit prevented. Its text stays the same
// while the limit lasts, so that retrying the gate records no new event.
func rateLimitedOutcome(name string, wait time.Duration) connector.Outcome {
	until := time.Now().Add(wait).UTC().Round(time.Second)
	return connector.Outcome{
		Delivery: connector.NotSent,
		Detail:   fmt.Sprintf("the connector %s is rate limited until %s", name, until.Format(time.RFC3339)),
	}
}
