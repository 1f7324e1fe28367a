package runs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/webhooks"
)

// advance does what the run can do without waiting, as far as one commit goes.
func (r *run) advance() {
	w := r.work
	r.unfinished = false
	for w.err == nil && !r.ended() && !r.paused {
		if r.endIfDoomed() {
			return
		}
		if len(r.agenda) > 0 {
			if !r.takeStep() {
				break
			}
			r.step(r.agenda[0])
		} else if c := r.cycleToRepeat(); c != nil {
			r.emit(c.head, &cycleRepeated{})
		} else if len(r.active) == 0 {
			r.completeRun()
		} else if n := r.nextToRecall(); n != nil && r.takeStep() {
			r.recallNode(n)
		} else {
			break
		}
	}
	if !r.ended() && !r.paused {
		r.beginAttempts()
	}
}

// takeStep reports whether this commit has room for one more step.
func (r *run) takeStep() bool {
	if r.unfinished = r.sliceIsFull(); !r.unfinished {
		r.work.steps++
	}
	return !r.unfinished
}

func (r *run) sliceIsFull() bool {
	w := r.work
	if w.steps >= sliceSteps || w.bytes >= sliceBytes || w.steps > 0 && time.Since(w.began) > sliceTime {
		return true
	}
	// Most commits are too short for this to be worth a look at the subscriptions.
	if w.steps < sliceFanOut/webhooks.DefaultMaxSubscriptions {
		return false
	}
	fanOut, err := w.engine.webhooks.FanOut(w.ctx, r.id.Tenant, r.tags())
	return !w.check(err) || w.steps*fanOut >= sliceFanOut
}

func (r *run) step(n *node) {
	switch n.phase {
	case skipping:
		reason := skipBypassed
		if n.inbound.tainted() {
			reason = skipBlocked
		} else if n.Disabled {
			reason = skipDisabled
		}
		r.emit(n, &nodeSkipped{NodeID: n.ID, Reason: reason})
	case answered:
		r.takeAnswer(n)
	default:
		r.startNode(n)
	}
}

func (r *run) startNode(n *node) {
	if limit := cmp.Or(r.header.Limits.Executions, MaxNodeExecutions); int64(r.executions) >= limit {
		r.breach(n, "node-executions", limit, limit+1,
			failure(fault.RecursionLimitExceeded, fmt.Sprintf("the run needs more than %d node executions", limit)))
		return
	}
	start := &nodeStarted{NodeID: n.ID, TypeID: n.TypeID}
	if n.execution != nil {
		start.Attempt = n.starts
	}
	if r.emit(n, start); r.work.err != nil {
		return
	}
	if r.isReplay() && n.Step.Traits().SideEffect {
		r.awaitRecall(n)
		return
	}
	if n.effect != nil {
		// Variables may have changed since, and every attempt must send the same.
		r.emit(n, &effectQueued{Again: true})
		return
	}
	outcome, err := r.evaluate(n)
	if err != nil {
		r.failAttempt(n, err)
		return
	}
	switch outcome := outcome.(type) {
	case nodes.Done:
		r.complete(n, result{outputs: outcome.Outputs, variables: outcome.Variables})
	case nodes.Sleep:
		if until := cmp.Or(outcome.Until, millis(r.now).Add(outcome.For)).UnixMilli(); until > r.now {
			r.emit(n, &slept{Until: until, Outputs: outcome.Outputs})
		} else {
			r.complete(n, result{outputs: outcome.Outputs})
		}
	case nodes.Ask:
		r.ask(n, outcome.Request)
	case nodes.Call:
		r.callChild(n, outcome)
	case nodes.Effect:
		r.queueEffect(n, outcome)
	}
}

func (r *run) evaluate(n *node) (nodes.Outcome, error) {
	inputs, err := n.Bind(r.state, r.liveEdges(n))
	if err != nil {
		return nil, err
	}
	if gate := n.loopGate; gate != nil && gate.Loopback.HistoryInput != "" {
		bound := inputs
		inputs = expr.Values{gate.Loopback.HistoryInput: gate.historyValue()}
		maps.Copy(inputs, bound)
	}
	return n.Step.(nodes.Runner).Start(r.state, inputs)
}

// result is how an execution ends well.
type result struct {
	outputs, variables expr.Values
	loopback           *loopbackMark
	passedRestricted   bool
}

func (r *run) complete(n *node, done result) {
	outputs := n.MaskOutputs(done.outputs)
	variables, err := r.checkVariables(done.variables)
	if size := sizeOf(outputs) + sizeOf(variables); err == nil && size > maxOutputBytes {
		err = &nodes.Failure{Code: fault.PayloadTooLarge, Message: fmt.Sprintf("the node's outputs take %d bytes; the limit is %d", size, maxOutputBytes)}
	}
	if err != nil {
		r.fail(n, describe(err), done.passedRestricted)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		change := &variableChanged{Name: name, Previous: r.variables[name].Logged(), Next: value.Logged(), NodeID: n.ID}
		if value.IsSensitive() {
			change.Private.Hidden = &value
		}
		r.emit(n, change)
	}
	f := &nodeCompleted{NodeID: n.ID, Outputs: logged(outputs), DurationMs: r.since(n.startedAt), Loopback: done.loopback}
	f.Private.Hidden, f.Private.PassedRestricted = sensitiveOf(outputs), done.passedRestricted
	if done.loopback == nil {
		f.Private.routing = r.route(n, outputs, success)
	}
	r.emit(n, f)
	r.compareWithSource(n)
}

func (r *run) checkVariables(variables expr.Values) (checked expr.Values, err error) {
	if len(variables) == 0 {
		return nil, nil
	}
	checked = make(expr.Values, len(variables))
	for name, value := range variables {
		if checked[name], err = r.workflow.CheckVariable(name, value); err != nil {
			return nil, err
		}
	}
	return checked, nil
}

// failAttempt retries the node later if the failure allows it, and fails the node otherwise.
func (r *run) failAttempt(n *node, err error) {
	known, ofNode := errors.AsType[*nodes.Failure](err)
	switch {
	case ofNode && known.Retryable && n.retries < n.Retry.Max:
		delay := max(n.Retry.Delay(n.retries+1), known.RetryAfter)
		r.emit(n, &nodeRetried{NodeID: n.ID, Attempt: n.retries + 1, DelayMs: delay.Milliseconds(), LastError: describe(err)})
	case ofNode && known.Outputs != nil:
		r.complete(n, result{outputs: known.Outputs})
	default:
		r.fail(n, describe(err), false)
	}
}

func (r *run) fail(n *node, why eventFailure, passedRestricted bool) {
	f := &nodeFailed{NodeID: n.ID, Error: why, Attempts: n.starts}
	f.Private.routing, f.Private.PassedRestricted = r.route(n, why.outputs(), breakdown), passedRestricted
	r.emit(n, f)
	r.compareWithSource(n)
}

// describe turns what a node, a port or a condition returned into what the log says.
func describe(err error) eventFailure {
	if known, ok := errors.AsType[*nodes.Failure](err); ok {
		return eventFailure{Failure{Code: known.Code, Message: known.Message, Details: known.Details}, known.Retryable}
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return failure(known.Code, known.Message)
	}
	return failure(fault.NodeConfigInvalid, err.Error())
}

// settling is the run as a condition sees it: with the outputs that its source is about to log.
type settling struct {
	*state
	nodeID  string
	outputs expr.Values
}

func (s *settling) Outputs(nodeID string) (expr.Values, bool) {
	if nodeID == s.nodeID {
		return s.outputs, true
	}
	return s.state.Outputs(nodeID)
}

// route evaluates the conditions of the edges that the signal would take.
func (r *run) route(n *node, outputs expr.Values, told signal) (routed routing) {
	scope := &settling{state: r.state, nodeID: n.ID, outputs: outputs}
	for _, e := range n.Out {
		if !taken(e, told) {
			continue
		}
		holds, err := e.Holds(scope, outputs)
		if err != nil && routed.Broken == nil {
			routed.Broken = new(describe(err))
		}
		if err != nil || !holds {
			routed.Unmet = append(routed.Unmet, e.Index)
		}
	}
	slices.Sort(routed.Unmet)
	return routed
}

func (r *run) since(then int64) int64 { return max(r.work.now, r.now) - then }
