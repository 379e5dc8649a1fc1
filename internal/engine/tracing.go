package engine

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
)

// startIntentSpan starts the span of one step of an intent, in the trace of its proposal. Calls made
// with the returned context are attributed to the intent and its grant.
func startIntentSpan(ctx context.Context, step string, i *kernel.Intent) (context.Context, tracing.Span) {
	ctx = connector.WithIntent(ctx, i.ID)
	ctx = connector.WithGrant(ctx, i.Origin.Grant)
	ctx = tracing.WithParent(ctx, i.Origin.Traceparent, i.Origin.Tracestate)
	return tracing.Start(ctx, tracing.KindInternal, step, "doorsill.intent", i.ID, "doorsill.action", i.Terms.Action)
}

func endProposeSpan(span tracing.Span, d api.Decision, err error) {
	span.SetAttributes("doorsill.candidate", d.Candidate, "doorsill.decision", string(d.Decision))
	if d.Intent != nil {
		span.SetAttributes("doorsill.intent", d.Intent.ID, "doorsill.state", string(d.Intent.State))
	}
	span.End(err != nil)
}

// traceOrigin returns an origin that has only the trace context of ctx.
func traceOrigin(ctx context.Context) (o kernel.Origin) {
	o.Traceparent, o.Tracestate = tracing.Current(ctx)
	return o
}
