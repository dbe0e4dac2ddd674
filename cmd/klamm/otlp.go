package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/klamm/klamm/internal/telemetry"
)

const overHTTP, overGRPC = "http/protobuf", "grpc"

// protocolOf returns how OpenTelemetry's variables have a signal sent, or "" if they ask for no OTLP.
func protocolOf(signal string) (string, error) {
	get := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	option := func(name string) string {
		return cmp.Or(get("EXPORTER_OTLP_"+signal+"_"+name), get("EXPORTER_OTLP_"+name))
	}
	exporter, protocol := get(signal+"_EXPORTER"), cmp.Or(option("PROTOCOL"), overHTTP)
	switch {
	case get("SDK_DISABLED") == "true", exporter == "" && option("ENDPOINT") == "", exporter != "" && !strings.Contains(exporter, "otlp"):
		return "", nil
	case protocol != overHTTP && protocol != overGRPC:
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %s or %s, not %q", overHTTP, overGRPC, protocol)
	}
	return protocol, nil
}

// openOTLP leaves every other variable to the SDK. The caller calls finish after the brokers have stopped.
func openOTLP(ctx context.Context, logger *slog.Logger) (e telemetry.Export, finish func(), err error) {
	finish = func() {}
	metrics, metricsErr := protocolOf("METRICS")
	traces, tracesErr := protocolOf("TRACES")
	if err = cmp.Or(metricsErr, tracesErr); err != nil || metrics+traces == "" {
		return e, finish, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("cannot export over OTLP", "error", err) }))
	e.Resource, err = resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "klamm")), resource.WithHost(), resource.WithFromEnv())

	var spans sdktrace.SpanExporter
	switch metrics {
	case overHTTP:
		e.Metrics, metricsErr = otlpmetrichttp.New(ctx)
	case overGRPC:
		e.Metrics, metricsErr = otlpmetricgrpc.New(ctx)
	}
	switch traces {
	case overHTTP:
		spans, tracesErr = otlptracehttp.New(ctx)
	case overGRPC:
		spans, tracesErr = otlptracegrpc.New(ctx)
	}
	if err = errors.Join(err, metricsErr, tracesErr); err != nil {
		return e, finish, fmt.Errorf("the OTEL_ variables: %w", err)
	}
	if spans != nil {
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(spans), sdktrace.WithResource(e.Resource))
		e.Traces, finish = provider, func() {
			ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			if err := provider.Shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		}
	}
	logger.Info("exporting over OTLP", "metrics", metrics, "traces", traces)
	return e, finish, nil
}
