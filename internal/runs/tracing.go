package runs

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/telemetry"
)

// tracing turns what runs do into spans. The engine's is nil when tracing is off.
type tracing struct {
	tracer *telemetry.Tracer
	// recent spares a delivery the loading of its run.
	recent *lru.Cache[ids.Bound, telemetry.Trace]
}

func newTracing(tracer *telemetry.Tracer) *tracing {
	if tracer == nil {
		return nil
	}
	const runs = 4096
	recent, _ := lru.New[ids.Bound, telemetry.Trace](runs) // it fails only for a size below one
	return &tracing{tracer: tracer, recent: recent}
}

func (t *tracing) of(s *machine.State) telemetry.Trace {
	trace, known := t.recent.Get(s.ID())
	if !known {
		trace = t.tracer.Of(s.ID(), s.Header().Traceparent)
		t.recent.Add(s.ID(), trace)
	}
	return trace
}

// nodeTraceparent names the span of a node that is active, or is empty.
func (t *tracing) nodeTraceparent(r *run, nodeID string) string {
	if t == nil {
		return ""
	}
	return t.of(r.State).NodeTraceparent(nodeID, r.ExecutionNumber(nodeID))
}

// committed sends the spans of what a commit has ended.
func (t *tracing) committed(r *run) {
	if t == nil {
		return
	}
	trace := t.of(r.State)
	for _, e := range r.Executions {
		trace.NodeEnded(telemetry.Execution{
			Ending: telemetry.Ending{From: e.StartedAt, To: e.EndedAt, Status: string(e.Status), ErrorCode: string(e.ErrorCode)},
			NodeID: e.NodeID, Type: e.TypeID, Number: e.Number, Attempt: e.Attempt,
		})
	}
	if !r.Ended() {
		return
	}
	ended := telemetry.Run{Ending: telemetry.Ending{Status: string(r.Status())}, WorkflowID: r.Workflow().ID}
	ended.From, ended.To = r.Times()
	if failure := r.Failure(); failure != nil {
		ended.ErrorCode = string(failure.Code)
	}
	if parent := r.Header().Parent; parent != nil {
		ended.Parent, ended.ParentNodeID = parent.RunID, parent.NodeID
	}
	if fork := r.Header().Fork; fork != nil {
		ended.Source, ended.ForkMode = fork.Source, string(fork.Mode)
	}
	trace.RunEnded(ended)
}

// Traceparent names a run's span, for a delivery about it. It is empty when
// tracing is off, and for a run that cannot be read, which is no reason not to deliver.
func (e *Engine) Traceparent(ctx context.Context, id ids.Bound) (traceparent string) {
	if e.tracing == nil {
		return ""
	}
	if trace, known := e.tracing.recent.Get(id); known {
		return trace.Traceparent()
	}
	_ = e.loader.With(ctx, id, func(stored *loader.Run) error {
		traceparent = e.tracing.of(stored.State).Traceparent()
		return nil
	})
	return traceparent
}
