// Package tracing carries W3C trace context, and makes OpenTelemetry spans. A span
// has names, ids and codes, and never what an agent, a person or a target wrote.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The names that trace context travels under, in headers and in _meta.
const (
	Parent = "traceparent"
	State  = "tracestate"
)

// Under makes ctx part of a trace. A context that cannot be read is ignored, as W3C says.
func Under(ctx context.Context, parent, state string) context.Context {
	const longest = 512
	if parent == "" {
		return ctx
	} else if len(state) > longest {
		state = ""
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Parent: parent, State: state})
}

// Outside is ctx without its trace.
func Outside(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, trace.SpanContext{})
}

// Of is the trace context to pass on from ctx. Where no spans are exported, it is the one that came in.
func Of(ctx context.Context) (parent, state string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return "", ""
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return fields[Parent], fields[State]
}

// Span is one step of the work.
type Span struct{ span trace.Span }

// The kinds of span.
const (
	Step    = trace.SpanKindInternal
	Request = trace.SpanKindServer
	Call    = trace.SpanKindClient
)

// Start begins a span, with attributes as names and values by turns.
func Start(ctx context.Context, kind trace.SpanKind, name string, attributes ...string) (context.Context, Span) {
	ctx, span := otel.Tracer("github.com/doorsill/doorsill").Start(ctx, name, trace.WithSpanKind(kind))
	Span{span}.Note(attributes...)
	return ctx, Span{span}
}

// Note adds the attributes that have a value.
func (s Span) Note(attributes ...string) {
	for n := 0; s.span.IsRecording() && n+1 < len(attributes); n += 2 {
		if attributes[n+1] != "" {
			s.span.SetAttributes(attribute.String(attributes[n], attributes[n+1]))
		}
	}
}

// End ends it. It does not say why it failed, since an error may quote content.
func (s Span) End(failed bool) {
	if failed {
		s.span.SetStatus(codes.Error, "")
	}
	s.span.End()
}
