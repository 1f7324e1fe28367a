package runs

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestACostlySchemaCheckTakesItsOwnTenantsTurn(t *testing.T) {
	const pattern = `pattern: "[ab]{900}c"`
	text := `"` + strings.Repeat("a", 2000) + `c"`
	g := newRig(t)
	g.define("input", "variables: [{name: text, type: string, "+pattern+"}]\n"+oneGate)
	g.define("configured", "configurableSchema: {properties: {extensions: {properties: {acme: {"+pattern+"}}}}}\n"+oneGate)
	g.define("written", `variables: [{name: text, type: string}, {name: copy, type: string, input: false, `+pattern+`}]
nodes: [{id: set, type: core.setVariable, config: {name: copy, value: "${text}"}}]`)
	g.define("answered", "nodes: [{id: gate, type: core.approvalGate, config: {resumeSchema: {properties: {feedback: {"+pattern+"}}}}}]")
	asking := g.start("answered", `{}`)
	create := func(request CreateRequest) func() error {
		return func() error {
			_, err := g.Create(g.ctx, ada, request, nil)
			return err
		}
	}
	for name, work := range map[string]func() error{
		"an input":     create(CreateRequest{WorkflowID: "input", Inputs: jsontext.Value(`{"text":` + text + `}`)}),
		"a variable":   create(CreateRequest{WorkflowID: "written", Inputs: jsontext.Value(`{"text":` + text + `}`)}),
		"configurable": create(CreateRequest{WorkflowID: "configured", RunOptions: RunOptions{Configurable: jsontext.Value(`{"version":1,"extensions":{"acme":` + text + `}}`)}}),
		"an answer":    func() error { return g.answer(ada, asking, "gate", `{"action":"accept","feedback":`+text+`}`) },
	} {
		var err error
		if turn := fairtest.TurnOf(func() { err = work() }); turn != "acme" || err != nil {
			t.Errorf("%s took the turn of %s: %v", name, turn, err)
		}
	}
}

func TestCheckingAnEditTakesTurnsAndHasOneBudget(t *testing.T) {
	g := newRig(t)
	const edge = `{from: gate, to: pay, condition: 'amount > 0 && text.matches("[ab]{900}c")'}`
	g.define("costly", `variables: [{name: text, type: string}, {name: amount, type: number}]
nodes:
- {id: gate, type: core.approvalGate, config: {actions: [accept, edit-accept], artifactData: {amount: "${amount}", text: "${text}"}}}
- {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example", body: {amount: "${amount}"}}}
edges: [`+strings.Repeat(edge+", ", 30)+`]`)
	text := `"` + strings.Repeat("a", 1000) + strings.Repeat("z", 3000) + `"`
	id := g.start("costly", `{"amount":5,"text":`+text+`}`)
	var err error
	equal(t, fairtest.TurnOf(func() {
		err = g.answer(ada, id, "gate", `{"action":"edit-accept","editedArtifactData":{"amount":4,"text":`+text+`}}`)
	}), "acme")
	if err == nil || !strings.Contains(err.Error(), "more than 10,000,000 steps") {
		t.Errorf("got %v", err)
	}
}

func TestTheVariablesThatANodeSetsShareOneBudget(t *testing.T) {
	// The pattern is charged for its size and the text's, though it matches at once.
	const count = 4
	variables, members := "{name: text, type: string}", ""
	for i := range count {
		variables += fmt.Sprintf(`, {name: v%d, type: string, input: false, pattern: "^a|[ab]{900}c"}`, i)
		members += fmt.Sprintf(`v%d: text, `, i)
	}
	g := newRig(t)
	g.define("child", "variables: [{name: text, type: string}]\n"+chain(2))
	g.define("many", "variables: ["+variables+"]\nnodes: [{id: call, type: core.subWorkflow, config: {workflowId: child, inputMapping: {text: text}, outputMapping: {"+members+"}}}]")
	small, large := g.start("many", `{"text":"a"}`), g.start("many", `{"text":"`+strings.Repeat("a", 30_000)+`"}`)
	g.pass(0)
	g.expect(small, Completed)
	g.expect(large, Failed, fault.Validation)
}

func TestOnlyTheLaterPagesOfALargeLogTakeTurns(t *testing.T) {
	g := newRig(t)
	g.define("large", "variables: [{name: text, type: string}]\n"+oneGate)
	for size, want := range map[int]string{10: fairtest.None, 300 << 10: "acme"} {
		follower := g.another().Follow(g.start("large", `{"text":"`+strings.Repeat("x", size)+`"}`))
		defer follower.Close()
		var first Log
		equal(t, fairtest.TurnOf(func() { first = must.Get(follower.Next(g.ctx, -1, 0)) }), fairtest.None)
		equal(t, fairtest.TurnOf(func() { must.Get(follower.Next(g.ctx, first.Events[0].Sequence, 0)) }), want)
	}
}

func TestALargeWriteTakesATurnOnlyWhileTenantsCompete(t *testing.T) {
	g := newRig(t)
	written := 0
	write := func(bytes int) string {
		var w store.Write
		written++
		w.Exec(`INSERT INTO settings (name, value) VALUES ($1, $2)`, fmt.Sprint("test", written), make([]byte, bytes))
		c := &commit{engine: g.Engine, ctx: store.ForTenant(g.ctx, "acme"), tenant: "acme"}
		c.work.Tenant = "acme"
		return fairtest.TurnOf(func() { must.Do(c.store(&w)) })
	}
	const large = 1 << 20
	equal(t, write(large), fairtest.None)
	storetest.Contend(t, g.db)
	equal(t, write(100), fairtest.None)
	equal(t, write(large), "acme")
}

func TestACommitTakesNoTurnOnceTheHostIsStopping(t *testing.T) {
	g := newRig(t)
	compute := func() string {
		c := &commit{engine: g.Engine, ctx: g.ctx, tenant: "acme"}
		c.work.Tenant = "acme"
		defer c.work.Rest()
		return fairtest.TurnOf(func() {
			for range 2 {
				for !c.work.Due() {
				}
				c.Pace()
			}
		})
	}
	equal(t, compute(), "acme")
	stopped, stop := context.WithCancel(g.ctx)
	stop()
	g.Run(stopped)
	equal(t, compute(), fairtest.None)
}

func TestTimersAreThrottledWhileTenantsCompeteButCancelsAreNot(t *testing.T) {
	g := newRig(t)
	g.define("sleeps", "nodes: [{id: nap, type: core.delay, config: {ms: 60000}}]")
	id := g.start("sleeps", `{}`)
	const stopping = true
	equal(t, fairtest.Throttled(&g.waking.throttle, "acme", func() { g.wakeFamily(g.ctx, id.Key(), id, stopping) }), false)
	equal(t, fairtest.Throttled(&g.waking.throttle, "acme", func() { g.pass(time.Minute) }), true)
	g.expect(id, Completed)
}

func TestATenantsCommitsGetLongerTurnsWhileItsCancelWaits(t *testing.T) {
	g := newRig(t)
	isUrgent := func(tenant string) bool {
		c := &commit{engine: g.Engine, ctx: g.ctx, tenant: tenant}
		c.Pace()
		return c.work.Urgent
	}
	equal(t, isUrgent("acme"), false)
	g.define("asks", oneGate)
	id := g.start("asks", `{}`)
	// The ack is called in the midst of the cancel.
	var own, others bool
	must.Get(g.Cancel(g.ctx, ada, id, ControlRequest{}, func(*store.Write, Controlled) error {
		own, others = isUrgent("acme"), isUrgent("globex")
		return nil
	}))
	equal(t, [3]bool{own, others, isUrgent("acme")}, [3]bool{true, false, false})
}
