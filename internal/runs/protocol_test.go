package runs

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

// These tests hold the rules of the protocol that no check can provoke over HTTP.

func TestTheHostsCeilingsApplyWhereTheyAreLower(t *testing.T) {
	g := newRig(t)
	g.define("counting", counting)
	request := CreateRequest{WorkflowID: "counting", Inputs: jsontext.Value(`{"limit":1e6}`)}
	request.Configurable = jsontext.Value(`{"version":1,"run":{"recursionLimit":1000000}}`)
	id := must.Get(g.Create(g.ctx, ada, request, nil)).RunID
	g.serve()
	contains(t, g.await(id, "cap.breached").Payload, `"limit":10000,"observed":10001`)

	g = newRig(t)
	g.define("slow", `
nodes: [{id: a, type: core.delay, config: {ms: 20000000000}}, {id: b, type: core.delay, config: {ms: 20000000000}}]
edges: [a -> b]`)
	id = g.start("slow", `{}`)
	g.pass(MaxRunDuration - time.Hour)
	g.expect(id, Running)
	g.pass(2 * time.Hour)
	g.expect(id, Failed, fault.RunTimeout)
}

func TestAPureNodeThatDiffersInAReplayIsNoted(t *testing.T) {
	g := newRig(t)
	g.define("cut", `
nodes: [{id: same, type: core.noop}, {id: wait, type: core.delay, config: {ms: 60000}}]
edges: [same -> wait]`)
	source := g.start("cut", `{}`)
	must.Get(g.Cancel(g.ctx, ada, source, ControlRequest{}, nil))
	replay := must.Get(g.fork(ada, source, Replay, 0))
	g.pass(time.Hour)
	g.expect(replay, Completed)
	equal(t, g.nodesOf(replay, "replay.diverged"), "wait")
	contains(t, g.find(replay, "replay.diverged")[0].Payload, `"divergenceKind":"extra"`)
}

func TestAPrunedRunCannotBeForked(t *testing.T) {
	g := newRig(t)
	g.define("quick", chain(2))
	id := g.start("quick", `{}`)
	g.clock.Advance(time.Hour)
	equal(t, g.Prune(g.ctx, g.db.Now()), nil)
	_, err := g.fork(ada, id, Replay, 0)
	refused(t, err, fault.NotFound)
}

func TestANodeFailsOnlyAfterItsLastRetry(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "settings: {maxRetries: 1}\nnodes: ["+p.payNode("")+"]")
	id := g.start("pay", `{}`)
	p.answer(http.StatusBadGateway)
	g.await(id, "node.retried")
	equal(t, g.nodesOf(id, "node.failed"), "")
	g.pass(time.Minute)
	p.answer(http.StatusBadGateway)
	g.await(id, "run.failed")
	equal(t, g.nodesOf(id, "node.retried")+" "+g.nodesOf(id, "node.failed"), "pay pay")
	contains(t, g.find(id, "node.failed")[0].Payload, `"attempts":2`)
}

func TestABusinessKeyIsKeptForFourteenDays(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	first := g.start("pay", `{}`)
	p.answer(http.StatusCreated)
	g.await(first, "run.completed")
	g.clock.Advance(14*24*time.Hour - time.Hour)
	equal(t, g.PruneEffects(g.ctx), nil)
	contains(t, g.await(g.start("pay", `{}`), "run.completed").Payload, `"status":201`)
	equal(t, len(p.calls), 0)
}

func TestARunsEndIsLogged(t *testing.T) {
	var lines strings.Builder
	g := newRig(t)
	g.options.Log = slog.New(slog.NewTextHandler(&lines, nil))
	g = g.another()
	g.define("gated", oneGate)
	id := g.start("gated", `{}`)
	g.decide(id, "gate", "reject")
	for _, part := range []string{"run=" + id.String(), "tenant=acme", "status=failed", "code=approval_rejected", "correlationId="} {
		contains(t, jsontext.Value(lines.String()), part)
	}
}

func TestAnAnnotationIsAudited(t *testing.T) {
	g := newRig(t)
	g.define("quick", chain(2))
	id := g.start("quick", `{}`)
	must.Get(g.Annotate(g.ctx, ada, id, AnnotationRequest{Signal: AnnotationSignal{Kind: "flag"}}, nil))
	newest := must.Get(g.audit.List(g.ctx, "acme", audit.Filter{Limit: 1})).Entries[0]
	equal(t, newest.Action+" "+newest.Target, "run.annotate "+id.String())
}
