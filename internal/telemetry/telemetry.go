// Package telemetry exports a span for each run and each node execution, over OTLP.
//
// A run may wait for days, across restarts and hosts, so no span is held open.
// Each is made whole as its run or node ends, and its id is worked out from the
// run's id. That lets any host name a span in a traceparent before it exists.
//
// A span holds ids, types, times and error codes, and never a run's data.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

// Protocols are the transports that the exporter speaks.
var Protocols = []string{"http/protobuf", "http/json"}

const (
	// queueSize holds the spans of one run with the most node executions. The library's default holds a fifth of them.
	queueSize    = 16384
	flushTimeout = 2 * time.Second
)

// Endpoint is where the standard variables say to send traces, or empty for
// nowhere. They are often set for a whole cluster, so an error is worth a warning
// and no more.
func Endpoint(getenv func(string) string) (string, error) {
	name, suffix := "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", ""
	if getenv(name) == "" {
		name, suffix = "OTEL_EXPORTER_OTLP_ENDPOINT", "v1/traces"
	}
	endpoint := strings.TrimSpace(getenv(name))
	if endpoint == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || getenv("OTEL_TRACES_EXPORTER") == "none" {
		return "", nil
	}
	protocol := cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), getenv("OTEL_EXPORTER_OTLP_PROTOCOL"), Protocols[0])
	if !slices.Contains(Protocols, protocol) {
		return "", fmt.Errorf("the OTLP protocol %s is not supported; set OTEL_EXPORTER_OTLP_PROTOCOL to %s, whose usual port is 4318",
			protocol, strings.Join(Protocols, " or "))
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return "", errors.New(name + " must be an http or https URL, such as http://localhost:4318")
	}
	if suffix != "" {
		address = address.JoinPath(suffix)
	}
	return address.String(), nil
}

// Options configure a Tracer. The library reads the other OTEL_ variables itself.
type Options struct {
	Endpoint string
	Version  string
	Log      *slog.Logger
}

// Tracer is nil when tracing is off.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns nil without an endpoint.
func New(ctx context.Context, options Options) (*Tracer, error) {
	if options.Endpoint == "" {
		return nil, nil
	}
	// The operator chose this address, so it does not go through the egress guard.
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(options.Endpoint))
	if err != nil {
		return nil, err
	}
	complain := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complain.Do(func() { options.Log.Warn("traces are being lost", "error", err) })
	}))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "wophost"), attribute.String("service.version", options.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		options.Log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is left out", "error", err)
	}
	var batching []sdk.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, sdk.WithMaxQueueSize(queueSize))
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter, batching...), sdk.WithResource(service), sdk.WithIDGenerator(derivedIDs{}))
	return &Tracer{provider: provider, tracer: provider.Tracer("wophost")}, nil
}

// Close sends the spans that are queued, unless the collector is slow to take them.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
