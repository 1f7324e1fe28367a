package machine_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

func TestTheMachineReachesNothingOutside(t *testing.T) {
	forbidden := []string{"store", "seal", "egress", "outbox", "webhooks", "interrupt", "secrets", "audit", "lease"}
	for path := range strings.FieldsSeq(string(must.Get(exec.Command("go", "list", "-deps", ".", "../simulate").Output()))) {
		name, ours := strings.CutPrefix(path, "github.com/wophost/wophost/internal/")
		if name, _, _ = strings.Cut(name, "/"); ours && slices.Contains(forbidden, name) {
			t.Errorf("the machine depends on %s", path)
		}
	}
}

// Stored facts name edges by index, and say which node heads a cycle, so a waiting
// run can be read only while the compiler numbers and walks edges as it did.
func TestEdgesAreNumberedAndWalkedAsStoredRunsExpect(t *testing.T) {
	wf := define(t, "knot", `
nodes: [{id: c, type: core.noop}, {id: s, type: core.noop}, {id: a, type: core.noop}, {id: b, type: core.noop},
  {id: r, type: core.noop}, {id: d, type: core.noop}]
edges: [r -> d, s -> b, s -> a, a -> b -> a, b -> c -> d -> c]`)
	var edges []string
	for i, e := range wf.Edges {
		equal(t, e.Index, i)
		edges = append(edges, e.Source.ID+map[bool]string{false: ">", true: "^"}[e.Back]+e.Target.ID)
	}
	equal(t, strings.Join(edges, " "), "r>d s>b s>a a^b b>a b>c c>d d^c")
}

func TestConditionsSplitOverCommitsSeeOneMoment(t *testing.T) {
	w := simulate.New(epoch, define(t, "split", `
variables: [{name: n, type: number}]
nodes:
  - {id: zero, type: core.setVariable, config: {name: n, value: 0}}
  - {id: test, type: core.approvalGate}
  - {id: call, type: core.subWorkflow, config: {workflowId: child, outputMapping: {n: n}}}
  - {id: low, type: core.noop}
  - {id: high, type: core.noop}
edges: [zero -> test, zero -> call, {from: test, to: low, condition: n == 0}, {from: test, to: high, condition: n != 0}]`),
		define(t, "child", `
variables: [{name: n, type: number, defaultValue: 7}]
nodes: [{id: gate, type: core.approvalGate}]`))
	run := start(w, "split")
	own, childs := w.Gates[0], w.Gates[1]
	w.EndSlice = func() bool { return true }
	equal(t, w.Commit(run, vote(own, gate.ActionAccept)), nil)
	equal(t, len(nodesOf(run, ".routing-begun")), 1)
	equal(t, w.Do(w.Run(childs.RunID), vote(childs, gate.ActionAccept)), nil)
	equal(t, string(run.Snapshot().Variables), `{"n":7}`)
	equal(t, strings.Join(nodesOf(run, "node.completed"), " "), "zero call test low")
}

func TestALongLoopKeepsASmallState(t *testing.T) {
	w := simulate.New(epoch, define(t, "loop", `
nodes: [{id: start, type: core.noop}, {id: again, type: core.identity, inputs: {text: `+strings.Repeat("x", 1000)+`}}]
edges: [start -> again -> again]`))
	run := must.Get(w.Start("loop", ada, nil, journal.Limits{Executions: 500}))
	equal(t, run.LogBytes() > 500_000 && run.Bytes() < 5000, true)
}

func TestANodesExpressionsShareOneBudget(t *testing.T) {
	// Each comparison is charged for the whole text, and takes little time.
	ports := make([]string, 200)
	for i := range ports {
		ports[i] = fmt.Sprintf(`p%d: "${text == text}"`, i)
	}
	w := simulate.New(epoch, define(t, "costly", `
variables: [{name: text, type: string}]
nodes: [{id: all, type: core.identity, inputs: {`+strings.Join(ports, ", ")+`}}]`))
	run := must.Get(w.Start("costly", ada, expr.Values{"text": expr.String(strings.Repeat("x", 900<<10))}, journal.Limits{}))
	equal(t, strings.Contains(run.Failure().Message, "expressions together exceed"), true)
}

const oneChild = `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}]`

// slowService is an effect whose result is posted later.
type slowService struct {
	nodes.Runner
	nodes.Performer
}

func (slowService) Start(expr.Scope, expr.Values) (nodes.Outcome, error) {
	return nodes.Effect{Request: expr.Null, Await: time.Hour}, nil
}

func TestACallFinishesLater(t *testing.T) {
	wf := define(t, "slow", `nodes: [{id: call, type: core.conformance.side-effect}]`)
	wf.Nodes[0].Step = workflow.Step(slowService{Runner: wf.Nodes[0].Step.(nodes.Runner)})
	for order, want := range map[string]machine.Status{"answer post": machine.Completed, "post answer": machine.Completed, "answer wait": machine.Failed} {
		w := simulate.New(epoch, wf)
		run := start(w, "slow")
		call := w.Calls[0]
		post := machine.PostResult{NodeID: "call", EffectID: call.EffectID, Result: expr.Int(7)}
		for step := range strings.FieldsSeq(order) {
			equal(t, run.Status(), machine.Running)
			switch step {
			case "answer":
				equal(t, w.Answer(call, expr.Values{"status": expr.Int(202)}, nil), nil)
			case "post":
				equal(t, w.Do(run, post), nil)
				equal(t, fault.Is(w.Do(run, post), fault.InterruptAlreadyResolved), true)
			default:
				equal(t, w.Pass(time.Hour), nil)
			}
		}
		equal(t, run.Status(), want)
		equal(t, strings.Contains(dump(run), `{"result":7,"status":202}`), want == machine.Completed)
		equal(t, run.Ledger()[0].State, "completed")
	}
}

func TestAFamilySharesOneBudget(t *testing.T) {
	parent := define(t, "parent", oneChild)
	for _, used := range []machine.Usage{{Children: machine.MaxFamilyRuns - 1}, {Executions: machine.MaxFamilyExecutions}, {LogBytes: machine.MaxFamilyLogBytes}} {
		w := simulate.New(epoch)
		turn := machine.New(w.NewID("acme"), parent).Begin(&machine.Env{Host: w, Family: used})
		must.Get(turn.Handle(machine.Start{Header: &journal.Opened{}, Event: must.Get(machine.FirstEvent(parent, ada, nil))}))
		equal(t, len(must.Get(turn.Handle(machine.Advance{}))), 0)
		equal(t, strings.Contains(turn.Failure().Message, "the run, its parents and their children"), true)
	}
}
