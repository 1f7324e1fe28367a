package telemetry

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/wophost/wophost/internal/ids"
)

// Header is the W3C header that names a trace and a span in it.
const Header = "traceparent"

var w3c propagation.TraceContext

// WithRequest remembers a request's traceparent for the run that it may start. A malformed one is ignored.
func (t *Tracer) WithRequest(ctx context.Context, header http.Header) context.Context {
	if t == nil {
		return ctx
	}
	return w3c.Extract(ctx, propagation.HeaderCarrier(header))
}

// Requested is the traceparent that WithRequest remembered, or empty.
func Requested(ctx context.Context) string { return format(trace.SpanContextFromContext(ctx)) }

func format(span trace.SpanContext) string {
	if !span.IsValid() {
		return ""
	}
	return "00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-" + span.TraceFlags().String()
}

// spanIDs are what the next span is to be given. The trace's is used only if it has no parent.
type spanIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

type spanIDsKey struct{}

// withIDs derives the ids of one of a run's spans from a name that is unique within the run.
func withIDs(ctx context.Context, run ids.Bound, name string) context.Context {
	digest := sha256.Sum256([]byte(run.String() + "\x00" + name))
	return context.WithValue(ctx, spanIDsKey{}, spanIDs{trace: trace.TraceID(digest[:16]), span: trace.SpanID(digest[16:24])})
}

func executionName(nodeID string, number int) string { return nodeID + "\x00" + strconv.Itoa(number) }

// derivedIDs hands the SDK what withIDs worked out.
type derivedIDs struct{}

func (derivedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	derived := ctx.Value(spanIDsKey{}).(spanIDs)
	return derived.trace, derived.span
}

func (derivedIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	return ctx.Value(spanIDsKey{}).(spanIDs).span
}
