package machine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

// An item of 0 fails, one below 0 asks a person, and any other takes that many seconds.
const oneItem = `
variables: [{name: item, type: number, required: true}, {name: index, type: number}, {name: batch, type: string}]
nodes:
  - {id: begin, type: core.noop}
  - {id: fail, type: core.fail, config: {message: out of stock}}
  - {id: gate, type: core.approvalGate}
  - {id: work, type: core.delay, config: {ms: "${item * 1000}"}}
  - {id: done, type: core.identity, inputs: {said: "${batch}${index}"}}
edges: [{from: begin, to: fail, condition: item == 0}, {from: begin, to: gate, condition: item < 0}, {from: begin, to: work, condition: item > 0},
  gate -> done, work -> done]`

func startList(t *testing.T, items, config string) (*simulate.World, *simulate.Run) {
	t.Helper()
	w := simulate.New(epoch, define(t, "one", oneItem), define(t, "all", `
variables: [{name: given, type: object}]
nodes: [{id: each, type: wophost.forEach, config: {items: "${given.list}", workflowId: one, inputs: {batch: b}, `+config+`}}]`))
	return w, must.Get(w.Start("all", ada, expr.Values{"given": expr.Plain(jsontext.Value(`{"list":` + items + `}`))}, journal.Limits{}))
}

// results gives each item's status, or what it said.
func results(run *simulate.Run) string {
	outputs, _ := run.Outputs("each")
	var words []string
	for _, result := range outputs["results"].Elements() {
		word, completed := result.At("outputs", "said")
		if !completed {
			word, _ = result.At("status")
		}
		words = append(words, word.Text())
	}
	return strings.Join(words, " ")
}

func statuses(runs []*simulate.Run) string {
	var words []string
	for _, run := range runs {
		words = append(words, string(run.Status()))
	}
	return strings.Join(words, " ")
}

func TestAListKeepsItsOrderAndItsLimit(t *testing.T) {
	for _, endSlice := range []bool{false, true} {
		w, run := startList(t, `[5, 1, 2, 1]`, "maxConcurrency: 2")
		w.EndSlice = func() bool { return endSlice }
		equal(t, statuses(w.Runs), "running running running")
		equal(t, w.Pass(time.Second), nil)
		equal(t, statuses(w.Runs), "running running completed running")
		equal(t, w.Pass(4*time.Second), nil)
		equal(t, results(run), "b0 b1 b2 b3")

		folded := machine.New(run.ID(), run.Workflow())
		for _, e := range run.Facts {
			equal(t, folded.Apply(e), nil)
		}
		equal(t, folded.Fingerprint(), run.Fingerprint())
	}
}

func TestAnEmptyListCompletesAndAnythingElseFails(t *testing.T) {
	_, run := startList(t, `[]`, "")
	equal(t, run.Status(), machine.Completed)
	_, run = startList(t, `{"a":1}`, "")
	equal(t, run.Failure().Message, "items must be a list, not an object")
	w, run := startList(t, "["+strings.Repeat("1,", machine.MaxFamilyRuns)+"1]", "")
	equal(t, run.Failure().Code, fault.RecursionLimitExceeded)
	equal(t, len(w.Runs), 1)
}

func TestAChildThatWaitsForAPersonHoldsNoSlot(t *testing.T) {
	w, run := startList(t, `[-1, -1, 1]`, "maxConcurrency: 1")
	equal(t, w.Pass(400*24*time.Hour), nil)
	equal(t, statuses(w.Runs), "running waiting-approval waiting-approval completed")
	equal(t, run.Lists()[0].WithPeople, 2)
	equal(t, w.Do(w.Runs[2], vote(w.Gates[1], gate.ActionAccept)), nil)
	equal(t, w.Do(w.Runs[1], vote(w.Gates[0], gate.ActionAccept)), nil)
	equal(t, results(run), "b0 b1 b2")
}

func TestTheFirstFailureCancelsTheRestUnlessTheListCollects(t *testing.T) {
	w, run := startList(t, `[-1, 9, 0, 1]`, "maxConcurrency: 2")
	equal(t, statuses(w.Runs), "failed cancelled cancelled failed")
	equal(t, len(w.Gates), 0)
	equal(t, run.Failure().Message, fmt.Sprintf("the item at index 2 (run %s) did not complete: out of stock", w.Runs[3].ID()))

	w, run = startList(t, `[9, 0, "nine", 1, 9]`, "onChildFailure: collect")
	equal(t, w.Do(w.Runs[4], machine.Cancel{}), nil)
	equal(t, w.Pass(time.Minute), nil)
	equal(t, results(run), "b0 failed failed b3 cancelled")
	equal(t, run.Approvals().Refused, "")
}

func TestARejectedItemIsNoSuccess(t *testing.T) {
	w, run := startList(t, `[-1, 1]`, "")
	equal(t, w.Do(w.Runs[1], vote(w.Gates[0], gate.ActionReject)), nil)
	equal(t, run.Failure().Code, fault.ApprovalRejected)

	// The child handles its rejection and completes, and the list collects. The run above must still hear of it.
	w = simulate.New(epoch,
		define(t, "one", "nodes: [{id: gate, type: core.approvalGate}, {id: sorry, type: core.noop}]\nedges: [{from: gate, to: sorry, triggerRule: any_failed}]"),
		define(t, "all", `nodes: [{id: each, type: wophost.forEach, config: {items: [1], workflowId: one, onChildFailure: collect}}]`),
		define(t, "top", `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: all}}]`))
	top := start(w, "top")
	equal(t, w.Do(w.Runs[2], vote(w.Gates[0], gate.ActionReject)), nil)
	equal(t, results(w.Runs[1]), "rejected")
	equal(t, top.Failure().Code, fault.ApprovalRejected)
}

func TestAListIsPausedAndCancelled(t *testing.T) {
	w, run := startList(t, `[1, 9, 1, 9, 1]`, "maxConcurrency: 2")
	equal(t, w.Do(run, machine.Pause{}), nil)
	equal(t, w.Pass(2*time.Second), nil)
	equal(t, statuses(w.Runs), "paused paused paused")
	equal(t, w.Do(run, machine.Resume{}), nil)
	equal(t, statuses(w.Runs), "running completed running running")
	w.EndSlice = func() bool { return true }
	equal(t, w.Commit(run, machine.Cancel{}), nil)
	equal(t, run.Status(), machine.Cancelling)
	equal(t, w.Pass(0), nil)
	equal(t, statuses(w.Runs), "cancelled completed cancelled cancelled")
	progress := run.Lists()[0]
	equal(t, fmt.Sprint(progress.Completed, progress.Cancelled, progress.NotStarted()), "1 2 2")
}

func TestAReplayStartsNoChildAndABranchOnlyThoseNotDone(t *testing.T) {
	w, run := startList(t, `[1, 9, 1]`, "")
	equal(t, w.Pass(2*time.Second), nil)
	equal(t, w.Do(run, machine.Cancel{}), nil)
	branch := must.Get(w.Fork(run, journal.Branch, run.LastSequence(), ada.Subject))
	equal(t, w.Pass(time.Minute), nil)
	equal(t, results(branch), "b0 b1 b2")
	equal(t, len(w.Runs), 6)

	replay := must.Get(w.Fork(branch, journal.Replay, 0, ada.Subject))
	equal(t, results(replay), "b0 b1 b2")
	equal(t, len(w.Runs), 7)
}

func TestASensitiveItemStaysMasked(t *testing.T) {
	w := simulate.New(epoch,
		define(t, "one", "variables: [{name: item, type: string}]\n"+`nodes: [{id: say, type: core.identity, inputs: {said: "${item}"}}]`),
		define(t, "all", "variables: [{name: card, type: string, default: hunter2, sensitive: true}]\n"+
			`nodes: [{id: each, type: wophost.forEach, config: {items: [open, "${card}"], workflowId: one}}]`))
	equal(t, results(start(w, "all")), "open hunter2")
	equal(t, strings.Contains(dump(w.Runs...), "hunter2"), false)
}

func TestTheRulesAtLoadSeeThroughAList(t *testing.T) {
	const each, act = `{id: each, type: wophost.forEach, config: {items: "${orders}", workflowId: one, `, `{id: act, type: core.conformance.side-effect`
	const asks = "variables: [{name: item, type: number}]\nnodes: [{id: gate, type: core.approvalGate}]"
	const skips = `variables: [{name: item, type: number}, {name: limit, type: number}]
nodes: [{id: a, type: core.noop}, {id: gate, type: core.approvalGate}]
edges: [{from: a, to: gate, condition: item > limit}]`
	const edits = `variables: [{name: item, type: number}]
nodes: [{id: gate, type: core.approvalGate, config: {actions: [accept, edit-accept], artifactData: {order: "${item}"}}}, {id: after, type: core.noop}]
edges: [gate -> after]`
	for _, c := range []struct{ child, nodes, edges, want string }{
		{skips, each + `inputs: {limit: "${most}"}}}`, "", "most\" decides whether the gate"},
		{skips, each + `inputs: {limits: 1}}}`, "", `did you mean "limit"`},
		{edits, each + `}}, ` + act + `, inputs: {x: "${orders}"}}`, "each -> act", "orders keeps its old value"},
		{edits, each + `}}, ` + act + `, inputs: {x: "${nodes.each.results}"}}`, "each -> act", ""},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "each -> act", "even if every item was rejected"},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "{from: each, to: act, condition: outputs.failed == 0}", "even if every item was rejected"},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "{from: each, to: act, condition: outputs.rejected == 0}", "or failed unapproved"},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "{from: each, to: act, condition: outputs.rejected == 0 && outputs.failed == 0}", ""},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "{from: each, to: act, condition: outputs.rejected > 0}", ""},
		{asks, each + `onChildFailure: collect}}, ` + act + `}`, "{from: each, to: act, condition: nodes.each.rejected > 0}", ""},
		{asks, each + `onChildFailure: collect}}, ` + act + `, inputs: {x: "${nodes.each.results}"}}`, "each -> act", ""},
	} {
		linker := workflow.Linker{Catalog: catalog, Find: func(string) (*workflow.Workflow, error) { return define(t, "one", c.child), nil }}
		err := linker.Check(define(t, "all", "variables: [{name: orders, type: array}, {name: most, type: number, default: 5}]\nnodes: ["+c.nodes+"]\nedges: ["+c.edges+"]"))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s\ngot %v, want %q", c.nodes, err, c.want)
		}
	}
}

func TestAFailingListLetsAnApprovedChildFinish(t *testing.T) {
	const steps = `{id: debit, type: core.delay, config: {ms: 1000}}, {id: credit, type: core.noop}]
edges: [gate -> debit -> credit]`
	for name, child := range map[string]string{
		"its own gate":        "nodes: [{id: gate, type: core.approvalGate}, " + steps,
		"a gate before it":    "nodes: [{id: gate, type: core.subWorkflow, config: {workflowId: ask}}, " + steps,
		"a gate in its child": "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: move}}]",
	} {
		t.Run(name, func(t *testing.T) {
			w := simulate.New(epoch, define(t, "one", child), define(t, "ask", "nodes: [{id: gate, type: core.approvalGate}]"),
				define(t, "move", "nodes: [{id: gate, type: core.approvalGate}, "+steps),
				define(t, "all", `nodes: [{id: each, type: wophost.forEach, config: {items: [1, 2, 3], workflowId: one}}]`))
			run := start(w, "all")
			var items []*simulate.Run
			for _, id := range run.Children() {
				items = append(items, w.Run(id))
			}
			first, last := w.Gates[0], w.Gates[2]
			equal(t, w.Do(w.Run(last.RunID), vote(last, gate.ActionAccept)), nil)
			equal(t, w.Do(w.Run(first.RunID), vote(first, gate.ActionReject)), nil)
			equal(t, statuses(append(items, run)), "failed cancelled running running")
			equal(t, w.Pass(time.Second), nil)
			equal(t, statuses(append(items, run)), "failed cancelled completed failed")
			equal(t, run.Failure().Code, fault.ApprovalRejected)
			equal(t, run.Lists()[0].Completed, 1)
		})
	}
}
