// Package outbound makes the calls that the kernel and contracts ask for. They do no I/O
// themselves: they return a [contract.Reader], and [Run] performs its calls. The server, shadow
// trials, replay and dry runs all share that loop, and differ only in their [Caller].
package outbound

import (
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Caller makes one call through the named connector.
type Caller func(connector string, request canon.Object) connector.Outcome

// Run makes the reader's calls, one after another, and returns the finished reader.
func Run[R contract.Reader](reader R, caller Caller) R { return RunWithUndo(reader, caller, nil) }

// RunWithUndo is [Run] for a reader that may check an undo. The calls of the intent that is being
// undone go to undoCaller.
func RunWithUndo[R contract.Reader](reader R, caller, undoCaller Caller) R {
	for call := reader.Next(); call != nil; call = reader.Next() {
		do := caller
		if call.ForUndo {
			do = undoCaller
		}
		call.Outcome = do(call.Connector, call.Request)
	}
	return reader
}

// Do makes one call through a connector, within its timeout, and never retries. The outcome has
// the unredacted answer, and lists the secrets in it.
func Do(ctx context.Context, c *release.Connector, request canon.Object) connector.Outcome {
	if !c.IsLocal() {
		return connector.UnsentLocally("the connector " + c.Name + " is not available in this process")
	}
	ctx, releaseMemory := ratelimit.TrackAnswers(ratelimit.WithConnector(ctx, c.Name))
	defer releaseMemory()
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	ctx, stop := deadline.WithWallClock(ctx)
	defer stop()
	ctx, span := tracing.Start(ctx, tracing.KindClient, "call "+c.Name,
		"doorsill.connector", c.Name, "doorsill.connector.kind", c.Kind.Name)
	began := time.Now()
	outcome := c.Transport.Do(ctx, request)
	span.SetAttributes("doorsill.delivery", outcome.Delivery.String())
	span.End(outcome.Delivery != connector.Answered)
	outcome = c.FindSecrets(outcome)
	if c.OnCall != nil {
		reported := outcome
		reported.LocalFailure = reported.LocalFailure || errors.Is(ctx.Err(), context.Canceled)
		c.OnCall(c.Name, reported, time.Since(began))
	}
	return outcome
}
