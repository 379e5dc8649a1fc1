package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/version"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// exportSpans starts exporting OpenTelemetry spans if the standard OTEL_ variables ask for it.
func (a *app) exportSpans(ctx context.Context) (flush func(), err error) {
	exporter, err := a.spanExporter(ctx)
	if exporter == nil || err != nil {
		return func() {}, err
	}
	log := a.logger()
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("spans cannot be exported", "error", err) }))
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "doorsill"),
			attribute.String("service.version", version.String())), resource.WithFromEnv())
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // the error handler has logged any failure
	}, err
}

func (a *app) spanExporter(ctx context.Context) (trace.SpanExporter, error) {
	otlp := func(name string) string {
		return cmp.Or(a.env("OTEL_EXPORTER_OTLP_TRACES_"+name), a.env("OTEL_EXPORTER_OTLP_"+name))
	}
	endpoint := otlp("ENDPOINT")
	exporter := cmp.Or(a.env("OTEL_TRACES_EXPORTER"), when(endpoint != "", "otlp"), "none")
	protocol := cmp.Or(otlp("PROTOCOL"), "http/protobuf")
	switch {
	case exporter == "none" || strings.EqualFold(a.env("OTEL_SDK_DISABLED"), "true"):
		return nil, nil
	case exporter == "console":
		return stdouttrace.New(stdouttrace.WithWriter(a.Stderr))
	case exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; write otlp, console or none", exporter)
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://") // the SDK would silently use its default endpoint
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol == "http/protobuf":
		return otlptracehttp.New(ctx)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; write http/protobuf or grpc", protocol)
}
