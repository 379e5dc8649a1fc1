package active

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// rateLimitCacheTTL is how long a replica may take to learn of a rate limit that another has met.
	rateLimitCacheTTL = 100 * time.Millisecond
	// maxReadDelay is the longest that a read waits for a rate limit to end. It fails at once for a longer one.
	maxReadDelay = 3 * time.Second
)

// rateLimitCache has the store's "not before" time of one connector, by this process's clock.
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

// RateLimitWait is how much longer a connector's target wants no calls, or zero.
func (d *Releases) RateLimitWait(ctx context.Context, c *release.Connector) time.Duration {
	wait, fresh := d.throttle(c).rateLimit.get()
	if fresh {
		return wait
	}
	err := d.Store.ReadNoSnapshot(ctx, func(tx *store.Tx) error {
		wait = max(tx.NotBefore(c.Name).Sub(tx.Now()), 0)
		return nil
	})
	if err == nil { // or else what is cached must do
		d.throttle(c).rateLimit.extend(wait)
	}
	wait, _ = d.throttle(c).rateLimit.get()
	return wait
}

// NotBefore is when a connector may be called again, by the clock of a transaction.
func (d *Releases) NotBefore(tx *store.Tx, c *release.Connector) time.Time {
	if until := tx.NotBefore(c.Name); until.After(tx.Now()) {
		return until
	}
	wait, _ := d.throttle(c).rateLimit.get() // this process may know of a limit that is not stored yet
	return tx.Now().Add(wait)
}

// RecordRateLimit holds back every call through a connector, on all replicas, if this outcome asks for that.
func (d *Releases) RecordRateLimit(ctx context.Context, c *release.Connector, outcome connector.Outcome) {
	wait := outcome.RateLimit()
	if wait == 0 {
		return
	}
	d.throttle(c).rateLimit.extend(wait)
	d.Log.Warn("a target has asked for no calls for a while", "connector", c.Name, "for", wait)
	err := d.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.ExtendNotBefore(c.Name, tx.Now().Add(wait))
		return nil
	})
	if err != nil {
		d.Log.Error("a rate limit could not be stored, so only this process keeps it", "connector", c.Name, "error", err)
	}
}

// awaitRateLimit waits out a short rate limit. It returns what is left of any other.
func (d *Releases) awaitRateLimit(ctx context.Context, c *release.Connector) time.Duration {
	deadline := time.Now().Add(maxReadDelay)
	for {
		wait := d.RateLimitWait(ctx, c)
		if wait == 0 || wait > time.Until(deadline) {
			return wait
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return wait
		}
	}
}

// rateLimitedOutcome is the outcome of a read that a rate limit kept from being made. Its words
// stay the same while the limit lasts, so that a gate which tries again records nothing new.
func rateLimitedOutcome(name string, wait time.Duration) connector.Outcome {
	until := time.Now().Add(wait).UTC().Round(time.Second)
	return connector.Outcome{
		Delivery: connector.NotSent,
		Detail:   fmt.Sprintf("the connector %s is rate limited until %s", name, until.Format(time.RFC3339)),
	}
}
