package runs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/effects"
)

// provider is a server whose every answer the test gives by hand.
type provider struct {
	t     *testing.T
	url   string
	calls chan providerCall
}

type providerCall struct {
	key    string
	answer chan int
}

func newProvider(t *testing.T) *provider {
	p := &provider{t: t, calls: make(chan providerCall, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := providerCall{key: r.Header.Get("Idempotency-Key"), answer: make(chan int, 1)}
		p.calls <- c
		select {
		case status := <-c.answer:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) next() providerCall {
	p.t.Helper()
	select {
	case c := <-p.calls:
		return c
	case <-time.After(patience):
		p.t.Fatal("the provider was not called")
		return providerCall{}
	}
}

func (p *provider) answer(status int) string {
	p.t.Helper()
	c := p.next()
	c.answer <- status
	return c.key
}

func (p *provider) payNode(config string) string {
	return `{id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "` + p.url + `/pay"` + config + `}}`
}

func (g *rig) ledgerStates(id ids.Bound) string {
	var states []string
	for _, effect := range must.Get(g.Effects(g.ctx, id)).Effects {
		states = append(states, effect.State)
	}
	return strings.Join(states, " ")
}

func TestRetrySendsTheSameKey(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode("")+"]")
	id := g.start("pay", `{}`)
	first := p.answer(http.StatusBadGateway)
	g.await(id, "node.retried")
	g.pass(time.Minute)
	equal(t, p.answer(http.StatusOK), first)
	g.await(id, "run.completed")
	equal(t, g.ledgerStates(id), "released completed")
}

func TestLedgerDoesNotCallAnEffectFailedWhenItsResultIsTooLarge(t *testing.T) {
	g := newRig(t)
	g.define("twice", `
variables: [{name: text, type: string}]
nodes: [{id: echo, type: core.conformance.side-effect, inputs: {a: "${text}", b: "${text}"}}]`)
	id := g.start("twice", `{"text":"`+strings.Repeat("x", 520<<10)+`"}`)
	g.await(id, "run.failed")
	g.expect(id, Failed, fault.PayloadTooLarge)
	equal(t, g.ledgerStates(id), "escaped")
}

func TestStalledHostCannotCommitAfterAnotherTookOver(t *testing.T) {
	p := newProvider(t)
	stalled := newRig(t, p.url)
	stalled.define("pay", "nodes: ["+p.payNode("")+"]")
	id := stalled.start("pay", `{}`)
	hanging := p.next()

	peer := stalled.another()
	peer.pass(2 * lease.Duration)
	retaken := p.next()
	equal(t, retaken.key, hanging.key)
	hanging.answer <- http.StatusAccepted
	stalled.effects.Queue.Wait()
	retaken.answer <- http.StatusCreated

	peer.await(id, "run.completed")
	contains(t, peer.find(id, "node.completed")[0].Payload, `"status":201`)
	equal(t, peer.ledgerStates(id), "escaped completed")
}

func TestBusinessKeyPaysOnceAcrossRuns(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "variables: [{name: amount, type: number}]\nnodes: ["+p.payNode(`, businessKey: "refund-${7}", body: {amount: "${amount}"}`)+"]")
	cancelled := g.start("pay", `{"amount":5}`)
	inFlight := p.next()
	second := g.start("pay", `{"amount":5}`)
	must.Get(g.Cancel(g.ctx, ada, cancelled, ControlRequest{}, nil))
	inFlight.answer <- http.StatusCreated
	contains(t, g.await(second, "run.completed").Payload, `"status":201`)

	different := g.start("pay", `{"amount":6}`)
	g.await(different, "run.failed")
	g.expect(different, Failed, fault.IdempotencyKeyMismatch)
	equal(t, len(p.calls), 0)

	g.clock.Advance(effects.BusinessMemory + time.Hour)
	equal(t, g.PruneEffects(g.ctx), nil)
	later := g.start("pay", `{"amount":6}`)
	p.answer(http.StatusOK)
	g.await(later, "run.completed")
}

const keyed = `, businessKey: "refund-${7}"`

func TestBusinessKeyTellsMethodsApart(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	g.define("undo", "nodes: ["+strings.Replace(p.payNode(keyed), "POST", "DELETE", 1)+"]")
	paid := g.start("pay", `{}`)
	p.answer(http.StatusOK)
	g.await(paid, "run.completed")
	undone := g.start("undo", `{}`)
	g.effects.Queue.Wait()
	g.expect(undone, Failed, fault.IdempotencyKeyMismatch)
}

func TestResumedNodeWaitsForItsOwnRequestInFlight(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed)+"]")
	id := g.start("pay", `{}`)
	inFlight := p.next()
	must.Get(g.Pause(g.ctx, ada, id, ControlRequest{DrainPolicy: Immediate}, nil))
	must.Get(g.Resume(g.ctx, ada, id, ControlRequest{}, nil))
	select {
	case <-p.calls:
		t.Fatal("the request was sent again")
	case <-time.After(50 * time.Millisecond):
	}
	inFlight.answer <- http.StatusCreated
	contains(t, g.await(id, "run.completed").Payload, `"status":201`)
}

func TestRunCancelledWhileItWaitsForAKeySendsNothing(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "nodes: ["+p.payNode(keyed+", timeoutMs: 5000")+"]")
	g.start("pay", `{}`)
	holder := p.next()
	must.Get(g.Cancel(g.ctx, ada, g.start("pay", `{}`), ControlRequest{}, nil))
	holder.answer <- http.StatusBadRequest
	g.effects.Queue.Wait()
	equal(t, len(p.calls), 0)
}

func TestBranchCannotStartAWithdrawnWorkflow(t *testing.T) {
	g := newRig(t)
	g.define("old", "nodes: [{id: a, type: core.noop}]")
	source := g.start("old", `{}`)
	g.define("old", "isActive: false\nnodes: [{id: a, type: core.noop}]")
	_, err := g.fork(ada, source, Branch, 0)
	refused(t, err, fault.Forbidden)
	g.expect(must.Get(g.fork(ada, source, Replay, 0)), Completed)
	g.expect(must.Get(g.fork(person("root", auth.Admin), source, Branch, 0)), Completed)
}

func TestBranchCannotEscapeAGateAddedLater(t *testing.T) {
	g := newRig(t)
	g.define("pay", chain(2))
	source := g.start("pay", `{}`)
	g.define("pay", chain(3))
	g.expect(must.Get(g.fork(ada, source, Branch, 0)), Completed)
	g.define("pay", oneGate)
	_, err := g.fork(ada, source, Branch, 0)
	refused(t, err, fault.Forbidden)
}

func TestForksOfAnApprovedPayment(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", `
nodes: [{id: gate, type: core.approvalGate, config: {title: Go, approversList: [ada]}}, `+p.payNode("")+`]
edges: [gate -> pay]`)
	source := g.start("pay", `{}`)
	g.decide(source, "gate", "accept")
	p.answer(http.StatusOK)
	last := g.await(source, "run.completed").Sequence
	resolved := g.find(source, "interrupt.resolved")[0].Sequence

	t.Run("ReplayFromAnywhereAsksAndSendsNothing", func(t *testing.T) {
		for from := range last + 1 {
			replay := must.Get(g.fork(ada, source, Replay, from))
			g.expect(replay, Completed)
			equal(t, len(g.find(replay, "replay.diverged"))+len(p.calls), 0)
		}
		diff := must.Get(g.Diff(g.ctx, source, must.Get(g.fork(ada, source, Replay, 0))))
		equal(t, diff.DivergedAtSeq, nil)
	})
	t.Run("BranchBeforeTheAnswerAsksAgain", func(t *testing.T) {
		branch := must.Get(g.fork(person("bo"), source, Branch, resolved))
		g.expect(branch, WaitingApproval)
		equal(t, *must.Get(g.Diff(g.ctx, source, branch)).DivergedAtSeq, resolved)
	})
	t.Run("BranchAfterTheAnswerPaysNothingEvenByWayOfAReplay", func(t *testing.T) {
		for _, from := range []ids.Bound{source, must.Get(g.fork(ada, source, Replay, 0))} {
			root := person("root", auth.Admin)
			for at := resolved + 1; at <= g.find(from, "node.completed")[1].Sequence; at++ {
				_, err := g.fork(root, from, Branch, at)
				refused(t, err, fault.ForkPointInvalid)
			}
			_, err := g.fork(ada, from, Branch, last)
			refused(t, err, fault.Forbidden)
			g.expect(must.Get(g.fork(root, from, Branch, last)), Completed)
		}
		equal(t, len(p.calls), 0)
	})
	t.Run("PointPastTheLogIsRefused", func(t *testing.T) {
		_, err := g.fork(ada, source, Replay, last+1)
		refused(t, err, fault.ForkPointInvalid)
	})
	t.Run("ReplayInventsNoOutcome", func(t *testing.T) {
		g.expect(must.Get(g.fork(ada, g.start("pay", `{}`), Replay, 0)), Failed, fault.ReplaySourceMissing)
	})
}

func TestReplayKeepsTheOrderOfParallelBranches(t *testing.T) {
	g := newRig(t)
	g.define("race", `
nodes:
  - {id: unanswered, type: core.approvalGate}
  - {id: late, type: core.approvalGate}
  - {id: slow, type: core.flow.wait, config: {duration: 2h}}
  - {id: quick, type: core.flow.wait, config: {duration: 1h}}
  - {id: delay, type: core.delay, config: {ms: 60000}}
  - {id: stop, type: core.fail}
edges: [late -> stop]`)
	source := g.start("race", `{}`)
	for range 3 {
		g.pass(45 * time.Minute)
	}
	g.decide(source, "late", "accept")
	replay := must.Get(g.fork(ada, source, Replay, 0))
	g = g.another()
	g.pass(time.Hour)
	g.expect(replay, Failed, fault.Validation)
	equal(t, g.nodesOf(replay, "node.completed"), "delay quick slow late")
	equal(t, must.Get(g.Diff(g.ctx, source, replay)).DivergedAtSeq, nil)
}

func TestBranchCannotStartAChildOrCarryItsGate(t *testing.T) {
	g := newRig(t)
	g.define("child", `nodes: [{id: gate, type: core.approvalGate, config: {title: Go, approversList: [ada]}}]`)
	g.define("parent", `
nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}, {id: after, type: core.noop}]
edges: [call -> after]`)
	parent := g.start("parent", `{}`)
	child := g.childOf(parent)
	g.decide(child, "gate", "accept")
	_, err := g.fork(ada, parent, Branch, g.await(parent, "node.completed").Sequence+1)
	refused(t, err, fault.Forbidden)
	_, err = g.fork(ada, child, Branch, 0)
	refused(t, err, fault.Forbidden)
}

func TestAPushDoesNotChangeWhatAnApprovalDoes(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	const call = `{id: call, type: core.subWorkflow, config: {workflowId: %s}}`
	version := func(name string) {
		g.pass(time.Second)
		g.define("inner", "nodes: [{id: "+name+", type: core.noop}]")
		g.pass(time.Second)
	}
	version("first")
	g.define("outer", "nodes: ["+fmt.Sprintf(call, "inner")+"]")
	g.define("gated", "nodes: [{id: gate, type: core.approvalGate}, "+p.payNode(", retry: {maxAttempts: 1}")+", "+fmt.Sprintf(call, "outer")+"]\nedges: [gate -> pay -> call]")
	g.define("open", "nodes: [{id: rest, type: core.flow.wait, config: {duration: 1h}}, "+fmt.Sprintf(call, "outer")+"]\nedges: [rest -> call]")
	approved, retried, open := g.start("gated", `{}`), g.start("gated", `{}`), g.start("open", `{}`)
	version("second")
	version("third")
	ran := func(id ids.Bound) string {
		g.await(id, "run.completed")
		return g.nodesOf(g.childOf(g.childOf(id)), "node.completed")
	}
	g.decide(approved, "gate", "accept")
	p.answer(http.StatusOK)
	equal(t, ran(approved), "first")
	_, err := g.fork(person("root", auth.Admin), g.childOf(approved), Branch, 0)
	refused(t, err, fault.ForkPointInvalid)

	g.decide(retried, "gate", "accept")
	p.answer(http.StatusUnprocessableEntity)
	g.await(retried, "run.failed")
	retried = must.Get(g.Retry(g.ctx, ada, retried, RetryRequest{}, nil)).RunID
	p.answer(http.StatusOK)
	equal(t, ran(retried), "first")

	g.pass(time.Hour)
	equal(t, ran(open), "third")
}

func TestABusinessKeyIsSentAsSpeltUnlessAnotherSpellingMayHaveArrived(t *testing.T) {
	p := newProvider(t)
	g := newRig(t, p.url)
	g.define("pay", "variables: [{name: amount, type: number}]\nnodes: ["+p.payNode(`, businessKey: "refund-${amount}", retry: {maxAttempts: 1}`)+"]")
	// The first release sent the key as it was spelt, which is what text still gives.
	g.define("old", "nodes: ["+p.payNode(`, businessKey: "refund-${'10.50'}"`)+"]")
	sent := func(workflowID, inputs string, status int) string {
		g.start(workflowID, inputs)
		defer g.effects.Queue.Wait()
		return p.answer(status)
	}
	first := sent("old", `{}`, http.StatusUnprocessableEntity)
	equal(t, sent("pay", `{"amount":10.50}`, http.StatusBadGateway), first)
	equal(t, sent("pay", `{"amount":10.5}`, http.StatusOK), first)
}
