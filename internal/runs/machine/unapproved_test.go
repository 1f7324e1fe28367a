package machine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

// gatedGraph has the gate g and the request pay among a few other nodes, wired at random.
func gatedGraph(random *rand.Rand) string {
	types := map[byte]string{
		'g': "core.approvalGate", 'h': "core.approvalGate", 'n': "core.noop",
		'l': `core.openwop.http.fetch, config: {url: "https://a.example"}`, 'p': `core.openwop.http.fetch, config: {method: POST, url: "https://a.example"}`,
	}
	names := []string{"g"}
	for i := range 1 + random.IntN(4) {
		names = append(names, fmt.Sprint(pick(random, "n", "n", "look", "look", "h"), i))
	}
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	names = append(names, "pay")
	var listed, edges []string
	for to, name := range names {
		listed = append(listed, fmt.Sprintf("{id: %s, type: %s}", name, types[name[0]]))
		rule := pick(random, "all_success", "all_success", "all_success", "all_success", "any_success", "any_success", "all_complete", "none_failed", "any_failed")
		for _, from := range names[:to] {
			if random.IntN(2) == 0 {
				condition := pick(random, "", "", "", ", condition: amount > 5", ", condition: amount <= 5", ", condition: urgent")
				edges = append(edges, fmt.Sprintf("{from: %s, to: %s, triggerRule: %s%s}", from, name, rule, condition))
			}
		}
	}
	return "id: random\nvariables: [{name: amount, type: number}, {name: urgent, type: boolean}]\n" +
		"nodes: [" + strings.Join(listed, ", ") + "]\nedges: [" + strings.Join(edges, ", ") + "]"
}

func leadsTo(from, to *workflow.Node) bool {
	return from == to || slices.ContainsFunc(from.Out, func(e *workflow.Edge) bool { return leadsTo(e.Target, to) })
}

// isExplained judges a payment by the run, knowing nothing of the loader's reasoning. It is explained by a
// grant that leads to it, by a branch that was taken in place of the gate, or by a failure if no grant leads to it.
func isExplained(run *simulate.Run, wf *workflow.Workflow) bool {
	g, pay := wf.Node("g"), wf.Node("pay")
	succeeded := func(n *workflow.Node) bool {
		outputs, ended := run.Outputs(n.ID)
		return ended && outputs["error"].Real == nil
	}
	var onGrant func(*workflow.Node) bool
	onGrant = func(n *workflow.Node) bool {
		return n == pay || slices.ContainsFunc(n.Out, func(e *workflow.Edge) bool { return e.Target.Rule != workflow.AnyFailed && onGrant(e.Target) })
	}
	wasAsked := slices.Contains(nodesOf(run, "node.started"), "g")
	if succeeded(g) || !wasAsked && !onGrant(g) {
		return true
	}
	return slices.ContainsFunc(wf.Edges, func(e *workflow.Edge) bool {
		outputs, ended := run.Outputs(e.Source.ID)
		if holds, _ := e.Holds(run, outputs); !ended || !leadsTo(e.Target, pay) {
			return false
		} else if e.Source.ID[0] == 'h' && succeeded(e.Source) {
			return !wasAsked || !leadsTo(e.Source, g) || !onGrant(g)
		} else if !holds || leadsTo(e.Target, g) {
			return false
		} else if e.Target.Rule == workflow.AnyFailed {
			return !succeeded(e.Source) && (!onGrant(g) || e.Condition() != "")
		}
		return !wasAsked && slices.ContainsFunc(e.Source.Out, func(way *workflow.Edge) bool {
			return leadsTo(way.Target, g) && (way.Target.Rule == workflow.AnyFailed || way.Condition() != "" && e.Condition() != "")
		})
	})
}

func TestNoGraphThatLoadsPaysWithoutAReason(t *testing.T) {
	catalog, loaded := nodes.NewCatalog(fetch.Type(fetch.Options{})), 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		graph := gatedGraph(random)
		wf, err := workflow.Parse("", []byte(graph), catalog)
		if err != nil {
			continue
		}
		loaded++
		for range 8 {
			w := simulate.New(epoch, wf)
			inputs := expr.Values{"amount": expr.Int(pick[int64](random, 1, 9)), "urgent": expr.Bool(random.IntN(2) == 0)}
			run := must.Get(w.Start("random", ada, inputs, journal.Limits{}))
			for err == nil && !run.Ended() {
				if len(w.Calls) == 0 && len(w.Gates) > 0 {
					err = w.Do(run, vote(pick(random, w.Gates...), pick(random, gate.ActionAccept, gate.ActionReject)))
				} else if len(w.Calls) == 0 {
					err = w.Pass(time.Second)
				} else if call := w.Calls[0]; call.NodeID == "pay" {
					if !isExplained(run, wf) {
						t.Errorf("seed %d, %s:\n%s\nstarted %v, failed %v", seed, inputs.Object().Real, graph, nodesOf(run, "node.started"), nodesOf(run, "node.failed"))
					}
					break
				} else if random.IntN(4) == 0 {
					err = w.Answer(call, nil, &nodes.Failure{Code: fault.Validation, Message: "refused"})
				} else {
					err = w.Answer(call, expr.Values{"status": expr.Int(200)}, nil)
				}
			}
			if err != nil {
				t.Fatalf("seed %d: %v\n%s", seed, err, graph)
			}
		}
	}
	if loaded < 50 {
		t.Errorf("only %d graphs loaded", loaded)
	}
}
