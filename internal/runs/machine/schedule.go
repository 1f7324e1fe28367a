package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Advance does what the run can do without waiting. It stops early at the end of
// a slice, and at any intent, so a driver repeats it until it returns no intents.
type Advance struct{}

func (Advance) run(t *Turn) error {
	for len(t.intents) == 0 {
		step, n := t.nextStep()
		// A run with nothing left to do ends in this commit, however full it is.
		if step == nil || n != nil && t.env.Steps > 0 && t.env.Host.SliceIsFull() {
			t.reportToParent()
			break
		}
		step(t, n)
		t.env.Steps++
	}
	return nil
}

// nextStep returns what the run would do now and the node that it concerns, or nil. It changes no state.
func (t *Turn) nextStep() (step func(*Turn, *node), n *node) {
	switch {
	case t.Ended():
		return nil, nil
	case t.ending != nil:
		return t.nextEndingStep()
	case !t.paused && t.mustFail():
		return (*Turn).failNow, nil
	}
	if n, _ := t.untoldChild(); n != nil {
		return (*Turn).tellChild, n
	}
	if n := t.halfRouted(); n != nil {
		return (*Turn).resume, n
	}
	if n := t.nextOutrun(); n != nil {
		return (*Turn).withdrawOutrun, n
	}
	if n := t.nextTimer(); n != nil {
		return (*Turn).resume, n
	}
	if t.draining != nil && !slices.ContainsFunc(t.active, (*node).inFlight) {
		return (*Turn).endDrain, nil
	}
	if t.paused {
		return nil, nil
	}
	if len(t.agenda) > 0 {
		return (*Turn).work, t.agenda[0]
	}
	if c := t.cycleToRepeat(); c != nil {
		return (*Turn).goRound, c.head
	}
	if len(t.active) == 0 {
		return (*Turn).completeRun, nil
	}
	if n := t.nextToRecall(); n != nil {
		return (*Turn).recallNode, n
	}
	return nil, nil
}

func (t *Turn) nextTimer() *node {
	if !t.timersDone {
		for _, n := range t.active {
			if t.timerOf(n) <= t.env.Now {
				return n
			}
		}
		t.timersDone = true
	}
	return nil
}

// WakeAt is when the run next has something to do by itself, or Never.
func (t *Turn) WakeAt() int64 {
	if t.Ended() {
		return Never
	}
	if step, _ := t.nextStep(); step != nil {
		return t.env.Now
	}
	at := int64(Never)
	if !t.paused && t.ending == nil {
		at, _ = t.timeLimit()
	}
	for _, n := range t.active {
		at = min(at, t.timerOf(n))
	}
	return at
}

func (t *Turn) resume(n *node)     { n.wait.resume(t, n) }
func (t *Turn) goRound(head *node) { t.emit(head, &journal.CycleRepeated{}) }

// work takes a node from the agenda.
func (t *Turn) work(n *node) {
	switch n.phase {
	case skipping:
		reason := journal.SkipNotTaken
		if n.inbound.afterFailure() {
			reason = journal.SkipUpstreamFailed
		} else if n.Disabled {
			reason = journal.SkipDisabled
		}
		t.emit(n, &journal.NodeSkipped{NodeID: n.ID, Reason: reason})
	case waiting:
		if !t.releaseSentBack(n) {
			t.resume(n)
		}
	default:
		if t.isHeldBack(n) {
			t.emit(n, &journal.NodeSkipped{NodeID: n.ID, Reason: journal.SkipUpstreamFailed})
		} else if t.isOutrun(n) {
			t.withdrawOutrun(n)
		} else {
			t.startNode(n)
		}
	}
}

func (t *Turn) startNode(n *node) {
	// Cleanup runs past any limit.
	if !n.IsFinally && !t.countExecution(n) {
		return
	}
	start := &journal.NodeStarted{NodeID: n.ID, TypeID: n.TypeID}
	if n.execution != nil {
		start.Attempt = n.starts
	}
	t.emit(n, start)
	if t.IsReplay() && n.Step.Traits().SideEffect {
		t.awaitRecall(n)
		return
	}
	if n.effect != nil {
		// Variables may have changed since, and every attempt must send the same.
		t.queue(n, &journal.EffectQueued{Again: true})
		return
	}
	outcome, err := t.evaluate(n, t)
	if err != nil {
		t.failAttempt(n, err)
		return
	}
	switch outcome := outcome.(type) {
	case nodes.Done:
		t.complete(n, result{outputs: outcome.Outputs, variables: outcome.Variables})
	case nodes.Sleep:
		if until := cmp.Or(outcome.Until, millis(t.now).Add(outcome.For)).UnixMilli(); until > t.now {
			t.emit(n, &journal.Slept{Until: until, Outputs: outcome.Outputs})
		} else {
			t.complete(n, result{outputs: outcome.Outputs})
		}
	case nodes.Ask:
		t.ask(n, outcome.Request)
	case nodes.Call:
		t.callChild(n, outcome)
	case nodes.ForEach:
		t.beginList(n, outcome)
	case nodes.Notify:
		t.sendNote(n, outcome)
	case nodes.Effect:
		t.queueEffect(n, outcome)
	default:
		panic(fmt.Sprintf("the outcome %T has no case", outcome))
	}
}

// countExecution fails the run, and reports false, if it or its family may start no more nodes.
func (t *Turn) countExecution(n *node) bool {
	who, limit := "the run needs", cmp.Or(t.header.Limits.Executions, MaxNodeExecutions)
	if int64(t.executions) < limit {
		if t.env.Family.Executions < MaxFamilyExecutions {
			t.env.Family.Executions++
			return true
		}
		who, limit = "the run, its parents and their children together need", MaxFamilyExecutions
	}
	t.breach(n, "node-executions", limit, limit+1,
		failure(fault.RecursionLimitExceeded, fmt.Sprintf("%s more than %d node executions", who, limit)))
	return false
}

func (t *Turn) evaluate(n *node, in expr.Scope) (nodes.Outcome, error) {
	scope := &expr.Shared{Scope: in}
	inputs, err := t.inputsOf(n, scope)
	if err != nil {
		return nil, err
	}
	return n.Step.(nodes.Runner).Start(scope, inputs)
}

func (s *State) inputsOf(n *node, scope expr.Scope) (expr.Values, error) {
	if err := n.CheckShown(scope, s.shownAbove()); err != nil {
		return nil, err
	}
	inputs, err := n.Bind(scope, s.liveEdges(n))
	if err != nil {
		return nil, err
	}
	if loop := n.loopGate; loop != nil && loop.Loopback.HistoryInput != "" {
		bound := inputs
		inputs = expr.Values{loop.Loopback.HistoryInput: loop.historyValue()}
		maps.Copy(inputs, bound)
	}
	return inputs, nil
}

// failAttempt retries the node later if the failure allows it, and fails the node otherwise.
func (t *Turn) failAttempt(n *node, err error) {
	known, ofNode := errors.AsType[*nodes.Failure](err)
	switch {
	case ofNode && (known.Retryable || n.IsFinally && known.OutcomeUnknown) && n.Retry.Max > 0 && n.retries < n.Retry.Max+known.ExtraRetries:
		delay := max(n.Retry.Delay(n.retries+1), known.RetryAfter)
		t.emit(n, &journal.NodeRetried{NodeID: n.ID, Attempt: n.retries + 1, DelayMs: delay.Milliseconds(), LastError: describe(err)})
	case ofNode && known.Outputs != nil:
		t.failCall(n, describe(err), known.Outputs)
	default:
		t.fail(n, describe(err), false)
	}
}
