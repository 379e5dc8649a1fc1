package active

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
)

// MaxWaitingReads is how many reads may wait for a place at one connector before proposals
// are turned away, so that a slow target cannot fill the doors. There is as much room again
// for the reads of what has been taken on.
const MaxWaitingReads = 512

// FindConnector is the connector of this name that reaches this destination, or nil.
// That of a release which governs is preferred, because it has the current credentials.
func (d *Releases) FindConnector(action *release.Action, name, destination string) *release.Connector {
	g := d.Snapshot()
	for _, r := range []*release.Release{g.forDigest(action.Release.Digest), action.Release} {
		if c := r.Connectors[name]; c != nil && c.Destination == destination {
			return c
		}
	}
	return nil
}

func notSent(why string) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: why, LocalFailure: true}
}

// For begins a step of an intent's life. Its calls are for its grant, and in its proposal's trace.
func For(ctx context.Context, step string, i *kernel.Intent) (context.Context, tracing.Span) {
	ctx = connector.WithIntent(ctx, i.ID)
	ctx = tracing.Under(connector.WithParty(ctx, i.Origin.Grant), i.Origin.Traceparent, i.Origin.Tracestate)
	return tracing.Start(ctx, tracing.Step, step, "doorsill.intent", i.ID, "doorsill.action", i.Terms.Action)
}

// Caller makes the reads of an action, within each connector's limits. Each goes
// to the destination given for its connector, or nowhere.
func (d *Releases) Caller(ctx context.Context, action *release.Action, destinations map[string]string) outbound.Caller {
	return d.caller(ctx, action, destinations, 2*MaxWaitingReads, new(atomic.Pointer[string]))
}

// ProposalCaller is [Releases.Caller] for a request that has not been taken on yet. If a read
// found too many others waiting, crowded gives the error that turns the request away.
func (d *Releases) ProposalCaller(ctx context.Context, action *release.Action) (call outbound.Caller, crowded func() error) {
	var at atomic.Pointer[string]
	return d.caller(ctx, action, action.Destinations, MaxWaitingReads, &at), func() error {
		if name := at.Load(); name != nil {
			return connectorBusy(*name, "too many reads waiting for their turn")
		}
		return nil
	}
}

func (d *Releases) caller(ctx context.Context, action *release.Action, destinations map[string]string, most int64, turnedAway *atomic.Pointer[string]) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		destination, bound := destinations[name]
		if !bound { // a policy service, which is part of the current policy and of no contract
			destination = action.Release.Connectors[name].Destination
		}
		c := d.FindConnector(action, name, destination)
		if c == nil {
			return notSent("the connector " + name + " no longer reaches the system that this intent was made for")
		}
		t := d.throttle(c)
		leave, crowded := t.acquireReadSlot(ctx, c.Timeout, most)
		if leave == nil {
			if crowded {
				turnedAway.Store(&name)
			}
			return notSent("the connector " + name + " is at its limit of calls")
		}
		defer leave()
		wait := d.awaitRateLimit(ctx, c)
		var outcome connector.Outcome
		switch {
		case wait > 0:
			outcome = rateLimitedOutcome(name, wait)
		case c.Leased:
			outcome = c.FindSecrets(d.readThroughWorker(ctx, action.Name, c, request))
		default:
			outcome = outbound.Do(ctx, c, request)
		}
		d.RecordRateLimit(ctx, c, outcome)
		outcome.LocalFailure = outcome.LocalFailure || ctx.Err() != nil
		return outcome
	}
}

// AllowRate takes one call from the connector's rate, if that needs no wait.
func (d *Releases) AllowRate(c *release.Connector) bool { return d.throttle(c).limiter.Allow() }

// AwaitRate waits until the connector's rate allows a send. Sends reserve one at a time, so reads get their share.
func (d *Releases) AwaitRate(ctx context.Context, c *release.Connector) error {
	t := d.throttle(c)
	if t.limiter.Allow() {
		return nil
	}
	select {
	case t.nextSend <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t.nextSend }()
	return t.limiter.Wait(ctx)
}

// queueRecountAfter is how many proposals one count of a queue lets in at most, since other replicas add to it too.
const queueRecountAfter = 100

// CheckQueueCapacity refuses a proposal for a connector whose queue is full.
func (d *Releases) CheckQueueCapacity(ctx context.Context, c *release.Connector) error {
	t := d.throttle(c)
	if t.queueAllowance.Add(-1) >= 0 {
		return nil
	}
	var room int
	if err := d.Store.ReadNoSnapshot(ctx, func(tx *store.Tx) error { room = t.limits.Queue - tx.QueueLength(c.Name, t.limits.Queue); return nil }); err != nil {
		return err
	}
	t.queueAllowance.Store(int64(min(room, queueRecountAfter) - 1))
	if room > 0 {
		return nil
	}
	return connectorBusy(c.Name, fmt.Sprintf("as many intents waiting to be sent as its queue's limit of %d", t.limits.Queue))
}

func connectorBusy(connector, of string) error {
	return kernel.Overloadedf("the connector %s has %s; this request was not taken, so make it again later", connector, of)
}

type throttle struct {
	limits  release.Limits
	limiter *rate.Limiter
	reads   *ratelimit.Semaphore // credentials take turns
	waiting atomic.Int64
	// nextSend is held by the send that waits for pace.
	nextSend chan struct{}
	// queueAllowance is how many more proposals may come before the queue is counted again.
	queueAllowance atomic.Int64
	rateLimit      rateLimitCache
}

// throttle outlives a reload that leaves the limits as they were.
func (d *Releases) throttle(c *release.Connector) *throttle {
	limits := c.Limits
	if current := d.Snapshot().Connectors()[c.Name]; current != nil {
		limits = current.Limits
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.throttles[c.Name]; t != nil && t.limits == limits {
		return t
	}
	t := &throttle{limits: limits, limiter: rate.NewLimiter(rate.Inf, 0), reads: ratelimit.NewSemaphore(int64(limits.Concurrency), int64(limits.Concurrency)), nextSend: make(chan struct{}, 1)}
	if limits.Calls > 0 {
		perSecond := float64(limits.Calls) / limits.Per.Seconds()
		t.limiter = rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond), 1))
	}
	if d.throttles == nil {
		d.throttles = map[string]*throttle{}
	}
	d.throttles[c.Name] = t
	return t
}

// acquireReadSlot gives nil if the read got no place. A credential with few reads may pass the limit on those
// that wait by a quarter, so that one other cannot shut it out.
func (t *throttle) acquireReadSlot(ctx context.Context, longest time.Duration, most int64) (leave func(), crowded bool) {
	name := ratelimit.CallerName(ctx)
	defer t.waiting.Add(-1)
	if t.limits.Calls == 0 && t.reads.Users(name) < ratelimit.FewSlots {
		most += most / 4
	}
	if t.waiting.Add(1) > most {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	if t.limiter.Wait(ctx) != nil {
		return nil, false
	}
	leave, _ = t.reads.Acquire(ctx, name, 1) // nil if the time ran out
	return leave, false
}
