package runs

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func TestUsersJSONComesBackExactly(t *testing.T) {
	g := newRig(t)
	g.define("echo", `
variables: [{name: payload, type: object}]
nodes: [{id: echo, type: core.identity, inputs: {payload: "${payload}"}}]
`)
	const payload = `{"n":9007199254740993,"f":1.50,"s":"\u0000\t<é>"}`
	id := g.start("echo", "{\n \"payload\": "+payload+"}")
	g = g.another()
	equal(t, string(g.expect(id, Completed).Variables), `{"payload":`+payload+`}`)
	contains(t, g.find(id, "run.completed")[0].Payload, payload)
}

func TestSensitiveValuesAreUsedButNeverShown(t *testing.T) {
	g := newRig(t)
	g.define("card", `
variables: [{name: card, type: string, sensitive: true}, {name: copy, type: string}]
nodes:
  - {id: keep, type: core.setVariable, config: {name: copy, value: "card ${card}"}}
  - {id: gate, type: core.approvalGate, config: {title: Go, artifactData: {copy: "${copy}"}}}
  - {id: match, type: core.identity, inputs: {copy: "${copy}"}}
edges:
  - keep -> gate
  - {from: gate, to: match, condition: 'copy == "card " + "4111" + "2222"'}
`)
	id := g.start("card", `{"card":"41112222"}`)
	g = g.another()
	g.decide(id, "gate", "accept")
	equal(t, g.nodesOf(id, "node.completed"), "keep gate match")
	stored := bytes.Join(must.Get(store.Collect(g.ctx, g.db, store.Column[[]byte], `SELECT records FROM run_log`)), nil)
	snapshot := g.expect(id, Completed)
	equal(t, strings.Contains(string(stored)+string(snapshot.Inputs)+string(snapshot.Variables), "41112222"), false)
}

// counting loops until n reaches limit. The side path into join must wait for the loop's last pass.
const counting = `
variables: [{name: n, type: number, defaultValue: 0}, {name: limit, type: number}]
nodes:
  - {id: start, type: core.noop}
  - {id: count, type: core.setVariable, config: {name: n, value: "${n + 1}"}}
  - {id: test, type: core.noop}
  - {id: after, type: core.noop}
  - {id: join, type: core.identity, inputs: {n: "${n}"}}
edges:
  - start -> count -> test
  - {from: test, to: count, condition: n < limit}
  - {from: test, to: after, condition: n >= limit}
  - after -> join
  - start -> join
`

func TestJoinAfterACycleWaitsForTheLastPass(t *testing.T) {
	g := newRig(t)
	g.define("counting", counting)
	id := g.start("counting", `{"limit":3}`)
	g.expect(id, Completed)
	equal(t, g.nodesOf(id, "node.started"), "start count test count test count test after join")
	contains(t, g.find(id, "run.completed")[0].Payload, `"outputs":{"n":3}`)
}

func TestLongRunGoesOnInSlicesUntilItsLimit(t *testing.T) {
	g := newRig(t)
	g.define("counting", counting)
	request := CreateRequest{WorkflowID: "counting", Inputs: jsontext.Value(`{"limit":1e6}`)}
	request.Configurable = jsontext.Value(`{"version":1,"run":{"recursionLimit":600}}`)
	id := must.Get(g.Create(g.ctx, ada, request, nil)).RunID
	g.expect(id, Running)
	g.serve()
	contains(t, g.await(id, "cap.breached").Payload, `"limit":600,"observed":601`)
	g.expect(id, Failed, fault.RecursionLimitExceeded)
	equal(t, len(g.find(id, "node.started")), 600)
}

func TestNoRunPassesTheHostsCeilingOnExecutions(t *testing.T) {
	g := newRig(t)
	g.define("endless", `
nodes: [{id: start, type: core.noop}, {id: again, type: core.noop}]
edges: [start -> again -> again]`)
	request := CreateRequest{WorkflowID: "endless"}
	request.Configurable = jsontext.Value(`{"version":1,"run":{"recursionLimit":1000000}}`)
	id := must.Get(g.Create(g.ctx, ada, request, nil)).RunID
	g.serve()
	contains(t, g.await(id, "cap.breached").Payload, fmt.Sprintf(`"limit":%d,"observed":%d`, MaxNodeExecutions, MaxNodeExecutions+1))
	g.expect(id, Failed, fault.RecursionLimitExceeded)
}

func TestNoRunPassesTheHostsCeilingOnDuration(t *testing.T) {
	g := newRig(t)
	g.define("years", `
settings: {timeout: 100000000000}
nodes: [{id: a, type: core.flow.wait, config: {duration: 300d}}, {id: b, type: core.flow.wait, config: {duration: 300d}}]
edges: [a -> b]`)
	id := g.start("years", `{}`)
	g.pass(MaxRunDuration - time.Hour)
	g.expect(id, Running)
	g.pass(2 * time.Hour)
	g.expect(id, Failed, fault.RunTimeout)
	contains(t, g.find(id, "cap.breached")[0].Payload, fmt.Sprintf(`"limit":%d`, MaxRunDuration.Milliseconds()))
}

func TestWaitingForPeopleDoesNotCountTowardTheTimeout(t *testing.T) {
	g := newRig(t)
	g.define("child", oneGate)
	g.define("parent", `
settings: {timeout: 600000}
nodes:
  - {id: call, type: core.subWorkflow, config: {workflowId: child}}
  - {id: wait, type: core.delay, config: {ms: 1200000}}
edges: [call -> wait]
`)
	id := g.start("parent", `{}`)
	g.pass(30 * time.Minute)
	g.expect(id, Running)
	g.decide(g.childOf(id), "gate", "accept")
	g.pass(5 * time.Minute)
	g.expect(id, Running)
	g.pass(6 * time.Minute)
	g.expect(id, Failed, fault.RunTimeout)
}

func TestUnroutedFailureCancelsWhatRunsBesideIt(t *testing.T) {
	g := newRig(t)
	g.define("both", `nodes: [{id: gate, type: core.approvalGate, config: {title: Go}}, {id: bad, type: core.fail}]`)
	id := g.start("both", `{}`)
	g.expect(id, Failed)
	equal(t, g.nodesOf(id, "node.cancelled"), "gate")
	refused(t, g.answer(ada, id, "gate", `{"action":"accept"}`), fault.InterruptAlreadyResolved)
}

func TestDisabledHandlerHandlesNothing(t *testing.T) {
	g := newRig(t)
	g.define("off", `
nodes: [{id: bad, type: core.fail}, {id: alert, type: core.noop, disabled: true}]
edges: [{from: bad, to: alert, triggerRule: any_failed}]`)
	g.expect(g.start("off", `{}`), Failed, fault.Validation)
}

func TestOutputsPastTheLimitFailTheNode(t *testing.T) {
	g := newRig(t)
	g.define("twice", `
variables: [{name: text, type: string}]
nodes: [{id: echo, type: core.identity, inputs: {a: "${text}", b: "${text}"}}]
`)
	g.expect(g.start("twice", `{"text":"`+strings.Repeat("x", 600<<10)+`"}`), Failed, fault.PayloadTooLarge)
}

func chain(length int) string {
	var nodes, path []string
	for i := range length {
		nodes = append(nodes, fmt.Sprintf("{id: n%d, type: core.noop}", i))
		path = append(path, fmt.Sprintf("n%d", i))
	}
	return "nodes: [" + strings.Join(nodes, ", ") + "]\nedges: [" + strings.Join(path, " -> ") + "]"
}

// BenchmarkCostPerNode should report about the same ns/node at every size.
func BenchmarkCostPerNode(b *testing.B) {
	g := newRig(b)
	g.serve()
	g.define("counting", counting)
	measure := func(name, workflowID, inputs string, executions int) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g.await(g.start(workflowID, inputs), "run.completed")
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*executions), "ns/node")
		})
	}
	for _, length := range []int{10, 100, 1000} {
		name := fmt.Sprintf("chain-%d", length)
		g.define(name, chain(length))
		measure(name, name, `{}`, length)
	}
	for _, passes := range []int{48, 498, 4998} {
		measure(fmt.Sprintf("loop-%d", 2*passes+3), "counting", fmt.Sprintf(`{"limit":%d}`, passes), 2*passes+3)
	}
}
