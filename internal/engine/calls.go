package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// MaxWaitingReads is how many reads may wait for one connector before new proposals are rejected, so
// that a slow target cannot tie up the doors. Reads for admitted intents may wait up to twice this.
const MaxWaitingReads = 512

// caller returns the function that makes an action's reads, within each connector's limits. A read
// goes to the destination that is listed for its connector, or fails.
func (e *Engine) caller(ctx context.Context, action *release.Action, destinations map[string]string) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		outcome, _ := e.call(ctx, action, destinations, name, request, 2*MaxWaitingReads)
		return outcome
	}
}

// proposalCaller is caller for a request that has not been admitted yet. If one of its reads found
// too many others waiting, overloaded then returns the error that rejects the request.
func (e *Engine) proposalCaller(ctx context.Context, action *release.Action) (call outbound.Caller, overloaded func() error) {
	var busy atomic.Pointer[string]
	call = func(name string, request canon.Object) connector.Outcome {
		outcome, queueFull := e.call(ctx, action, action.Destinations, name, request, MaxWaitingReads)
		if queueFull {
			busy.Store(&name)
		}
		return outcome
	}
	overloaded = func() error {
		if name := busy.Load(); name != nil {
			return connectorBusy(*name, "too many reads waiting")
		}
		return nil
	}
	return call, overloaded
}

// call makes one read. queueFull reports that it was not made because maxWaiting others were waiting.
func (e *Engine) call(
	ctx context.Context, action *release.Action, destinations map[string]string,
	name string, request canon.Object, maxWaiting int64,
) (outcome connector.Outcome, queueFull bool) {
	destination, ok := destinations[name]
	if !ok { // a policy service, which belongs to the current policy and not to a contract
		destination = action.Release.Connectors[name].Destination
	}
	c := e.releases.FindConnector(action, name, destination)
	if c == nil {
		return connector.UnsentLocally(connectorMoved(name).Error()), false
	}
	releaseSlot, queueFull := e.throttle(c).acquireRead(ctx, c.Timeout, maxWaiting)
	if releaseSlot == nil {
		return connector.UnsentLocally("the connector " + name + " is at its limit of calls"), queueFull
	}
	defer releaseSlot()

	wait := e.awaitRateLimit(ctx, c)
	switch {
	case wait > 0:
		outcome = rateLimitedOutcome(name, wait)
	case c.Leased:
		outcome = c.FindSecrets(e.readThroughWorker(ctx, action.Name, c, request))
	default:
		outcome = outbound.Do(ctx, c, request)
	}
	e.recordRateLimit(ctx, c, outcome)
	outcome.LocalFailure = outcome.LocalFailure || ctx.Err() != nil
	return outcome, false
}

func connectorMoved(name string) error {
	return fmt.Errorf("the connector %s no longer reaches the system that this intent was made for", name)
}

func connectorBusy(name, what string) error {
	return kernel.Overloadedf("the connector %s has %s; this request was not accepted, so retry it later", name, what)
}
