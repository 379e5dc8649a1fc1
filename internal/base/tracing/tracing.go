// Package tracing propagates W3C trace context, and creates OpenTelemetry spans. A span may contain names, ids and
// codes, but never text from an agent, a person or a target. Start with [Start].
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// These are the names of the trace context fields, in HTTP headers and in MCP's _meta.
const (
	Parent = "traceparent"
	State  = "tracestate"
)

// WithParent returns a context that continues the trace with this traceparent and tracestate. As W3C requires, it ignores
// values that cannot be parsed.
func WithParent(ctx context.Context, parent, state string) context.Context {
	const maxStateLength = 512
	if parent == "" {
		return ctx
	}
	if len(state) > maxStateLength {
		state = ""
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Parent: parent, State: state})
}

// WithoutTrace returns ctx without its trace.
func WithoutTrace(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, trace.SpanContext{})
}

// Fields returns the trace context fields to pass on from ctx, by name. It leaves out those that are empty. If no spans
// are exported, they are the ones that were received.
func Fields(ctx context.Context) map[string]string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return fields
}

// Current returns the traceparent and tracestate of [Fields].
func Current(ctx context.Context) (parent, state string) {
	fields := Fields(ctx)
	return fields[Parent], fields[State]
}

// Span is one step of the work.
type Span struct{ span trace.Span }

// These are the kinds of span: internal work, an incoming request and an outgoing call.
const (
	KindInternal = trace.SpanKindInternal
	KindServer   = trace.SpanKindServer
	KindClient   = trace.SpanKindClient
)

// Start begins a span. The attributes alternate between names and values.
func Start(ctx context.Context, kind trace.SpanKind, name string, attributes ...string) (context.Context, Span) {
	ctx, span := otel.Tracer("github.com/doorsill/doorsill").Start(ctx, name, trace.WithSpanKind(kind))
	Span{span}.SetAttributes(attributes...)
	return ctx, Span{span}
}

// SetAttributes sets attributes, given as for [Start]. It skips those with empty values.
func (s Span) SetAttributes(attributes ...string) {
	for n := 0; s.span.IsRecording() && n+1 < len(attributes); n += 2 {
		if attributes[n+1] != "" {
			s.span.SetAttributes(attribute.String(attributes[n], attributes[n+1]))
		}
	}
}

// End ends the span. It records no cause of failure, because an error may quote content.
func (s Span) End(failed bool) {
	if failed {
		s.span.SetStatus(codes.Error, "")
	}
	s.span.End()
}
