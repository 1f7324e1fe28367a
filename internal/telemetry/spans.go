package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/wophost/wophost/internal/ids"
)

const runSpan = "openwop.run"

// Trace is one run's place in a trace.
type Trace struct {
	tracer trace.Tracer
	run    ids.Bound
	// outside leads to the run's span, and inside to its nodes'.
	outside, inside context.Context
}

// Of places a run under the traceparent that it was created with, or at the top of a trace of its own.
func (t *Tracer) Of(run ids.Bound, traceparent string) Trace {
	outside := withIDs(w3c.Extract(context.Background(), propagation.MapCarrier{Header: traceparent}), run, "")
	// This span is never ended, and so never sent. Starting it gives the sampler's decision.
	inside, _ := t.tracer.Start(outside, runSpan)
	return Trace{tracer: t.tracer, run: run, outside: outside, inside: inside}
}

// Traceparent names the run's span.
func (t Trace) Traceparent() string { return format(trace.SpanContextFromContext(t.inside)) }

// NodeTraceparent names the span of a node's execution with that number.
func (t Trace) NodeTraceparent(nodeID string, number int) string {
	ctx := withIDs(t.inside, t.run, executionName(nodeID, number))
	return format(trace.SpanContextFromContext(t.inside).WithSpanID(derivedIDs{}.NewSpanID(ctx, trace.TraceID{})))
}

// Ending is when a run or an execution took place, and how it ended.
type Ending struct {
	// From and To are Unix milliseconds.
	From, To int64
	Status   string
	// ErrorCode is empty unless it failed. The message may quote a run's data, and is left out.
	ErrorCode string
}

// Run is a run that has ended.
type Run struct {
	Ending
	WorkflowID string
	// Parent and ParentNodeID are set for a child, and Source and ForkMode for a fork.
	Parent, Source         ids.Bound
	ParentNodeID, ForkMode string
}

// RunEnded queues the run's span.
func (t Trace) RunEnded(run Run) {
	attributes := []attribute.KeyValue{attribute.String("openwop.workflow_id", run.WorkflowID)}
	if !run.Parent.IsZero() {
		attributes = append(attributes,
			attribute.String("openwop.parent.run_id", run.Parent.String()), attribute.String("openwop.parent.node_id", run.ParentNodeID))
	}
	if !run.Source.IsZero() {
		attributes = append(attributes,
			attribute.String("openwop.replay.source_run_id", run.Source.String()), attribute.String("openwop.replay.mode", run.ForkMode))
	}
	t.send(t.outside, runSpan, run.Ending, attributes)
}

// Execution is one pass through a node that has ended, over all its attempts.
type Execution struct {
	Ending
	NodeID, Type string
	// Number counts the node's earlier executions in the run, and Attempt this one's earlier attempts.
	Number, Attempt int
}

// NodeEnded queues the execution's span.
func (t Trace) NodeEnded(e Execution) {
	attributes := []attribute.KeyValue{
		attribute.String("openwop.node_id", e.NodeID), attribute.String("openwop.node_type", e.Type), attribute.Int("openwop.node_attempt", e.Attempt),
	}
	t.send(withIDs(t.inside, t.run, executionName(e.NodeID, e.Number)), "openwop.node."+e.Type, e.Ending, attributes)
}

func (t Trace) send(ctx context.Context, name string, ending Ending, attributes []attribute.KeyValue) {
	_, span := t.tracer.Start(ctx, name, trace.WithTimestamp(time.UnixMilli(ending.From)), trace.WithAttributes(append(attributes,
		attribute.String("openwop.run_id", t.run.String()), attribute.String("openwop.tenant_id", t.run.Tenant),
		attribute.String("wophost.status", ending.Status))...))
	if ending.ErrorCode != "" {
		span.SetAttributes(attribute.String("error.type", ending.ErrorCode))
		span.SetStatus(codes.Error, ending.ErrorCode)
	}
	span.End(trace.WithTimestamp(time.UnixMilli(ending.To)))
}
