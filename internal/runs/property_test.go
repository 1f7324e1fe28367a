package runs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/workflow"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomGraph makes up to nine nodes, with conditions, every trigger rule and, if asked, cycles.
func randomGraph(random *rand.Rand, cyclic bool) string {
	size := 3 + random.IntN(7)
	text := "variables: [{name: n, type: number, defaultValue: 0}, {name: secret, type: string, sensitive: true}]\nnodes:\n"
	rules := make([]string, size)
	for i := range size {
		const gate = "type: core.approvalGate, config: {title: Go, timeout: 3h}"
		text += fmt.Sprintf("  - {id: n%d, %s}\n", i, pick(random, gate, gate, gate, "type: core.noop", "type: core.fail",
			"type: core.delay, config: {ms: 3600000}", `type: core.identity, inputs: {copy: "${secret}"}`,
			`type: core.setVariable, config: {name: n, value: "${n + 1}"}`))
		rules[i] = pick(random, "all_success", "all_success", "all_success", "any_success", "all_complete", "none_failed", "any_failed")
	}
	text += "edges:\n"
	for to := 1; to < size; to++ {
		parent := random.IntN(to)
		for from := range size {
			if from == parent || from < to && random.IntN(4) == 0 || cyclic && from > to && random.IntN(8) == 0 {
				condition := pick(random, "", "", "", ", condition: n < 2", ", condition: n > 0")
				text += fmt.Sprintf("  - {from: n%d, to: n%d, triggerRule: %s%s}\n", from, to, rules[to], condition)
			}
		}
	}
	return text
}

func TestRandomGraphs(t *testing.T) {
	g := newRig(t)
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 1))
		cyclic := seed%2 == 1
		graph := randomGraph(random, cyclic)
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g.t = t
			g.define("random", graph)
			request := CreateRequest{WorkflowID: "random", Inputs: []byte(`{"secret":"hush"}`)}
			request.Configurable = []byte(`{"version":1,"run":{"recursionLimit":30}}`)
			id := must.Get(g.Create(g.ctx, ada, request, nil)).RunID
			defer func() {
				if t.Failed() {
					t.Log(graph, g.dump(id))
				}
			}()
			g.drive(id, random)
			if !cyclic {
				g.checkRejectionsHeld(id)
			}
			fork := must.Get(g.fork(ada, id, pick(random, Replay, Branch), random.Int64N(int64(len(g.events(id))))))
			g.drive(fork, random)
		})
	}
}

// drive sends random commands until the run ends, and compares memory with the store after each.
func (g *rig) drive(id ids.Bound, random *rand.Rand) {
	for range 500 {
		live := must.Get(g.current(g.ctx, id)).state
		if got, want := fingerprint(must.Get(g.replayLog(g.ctx, id, nil))), fingerprint(live); got != want {
			g.t.Fatalf("rebuilt from the store:\n%s\nlive:\n%s", got, want)
		}
		gate := live.waitingAt()
		switch roll := random.IntN(10); {
		case live.ended():
			for i := range live.nodes {
				if n := &live.nodes[i]; live.outcome == Completed && !n.phase.settled() {
					g.t.Fatalf("the run completed and left %s undecided", n.ID)
				}
			}
			return
		case live.paused && roll < 5:
			must.Get(g.Resume(g.ctx, ada, id, ControlRequest{}, nil))
		case !live.paused && roll == 0:
			must.Get(g.Pause(g.ctx, ada, id, ControlRequest{DrainPolicy: pick(random, Immediate, DrainCurrentNode)}, nil))
		case gate != nil && roll < 8:
			g.decide(id, gate.ID, pick(random, "accept", "accept", "reject"))
		default:
			g.pass(61 * time.Minute)
		}
	}
	g.t.Fatal("the run is stuck")
}

// fingerprint spells out all of a state that steers the run.
func fingerprint(s *state) string {
	var text strings.Builder
	note := func(values ...any) {
		text.Write(must.Get(json.Marshal(values, exactly)))
		text.WriteByte('\n')
	}
	note(s.snapshot(), s.variables, s.header, s.executions, s.paused, s.doom, s.spent, s.now, s.onPeople, s.logBytes, s.ledger)
	for i := range s.nodes {
		n := &s.nodes[i]
		note(n.ID, n.phase, fmt.Sprint(n.inbound), n.outputs, n.ordinal, n.visits, slices.Index(s.active, n), slices.Index(s.agenda, n))
		if n.execution != nil {
			note(n.startedAt, n.starts, n.until, n.pending, n.gate, n.resolution)
		}
	}
	for _, e := range s.edges {
		note(e.signal, e.unmet, e.held)
	}
	return text.String()
}

// checkRejectionsHeld works out from the log alone what a rejection shuts off.
// Only a failure edge, or any_success with another source that completed, leads on.
func (g *rig) checkRejectionsHeld(id ids.Bound) {
	ran := strings.Fields(g.nodesOf(id, "node.started"))
	succeeded := strings.Fields(g.nodesOf(id, "node.completed"))
	shut := map[*workflow.Node]bool{}
	wf := must.Get(g.Get(g.ctx, id)).Workflow
	for _, event := range g.find(id, "interrupt.resolved") {
		if strings.Contains(string(event.Payload), `"decision":"rejected"`) {
			shut[wf.Node(event.NodeID)] = true
		}
	}
	for _, n := range wf.Nodes {
		behind := slices.ContainsFunc(n.In, func(e *workflow.Edge) bool { return shut[e.Source] })
		alternative := n.Rule == workflow.AnySuccess &&
			slices.ContainsFunc(n.In, func(e *workflow.Edge) bool { return slices.Contains(succeeded, e.Source.ID) })
		switch {
		case !behind:
		case !slices.Contains(ran, n.ID):
			shut[n] = true
		case n.Rule != workflow.AnyFailed && n.Rule != workflow.AllComplete && !alternative:
			g.t.Fatalf("%s ran behind a rejected gate", n.ID)
		}
	}
}
