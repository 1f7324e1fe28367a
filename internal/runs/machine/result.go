package machine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow"
)

// result is how an execution ends well.
type result struct {
	outputs, variables expr.Values
	loopback           *journal.LoopbackMark
	passedRestricted   bool
}

// complete ends a node's execution well, unless what it produced cannot be kept.
func (t *Turn) complete(n *node, done result) {
	outputs := n.MaskOutputs(done.outputs)
	variables, err := t.checkVariables(done.variables)
	if size := sizeOf(outputs) + sizeOf(variables); err == nil && size > maxOutputBytes && !n.runsList() {
		err = &nodes.Failure{Code: fault.PayloadTooLarge, Message: fmt.Sprintf("the node's outputs take %d bytes; the limit is %d", size, maxOutputBytes)}
	}
	if err != nil {
		t.fail(n, describe(err), done.passedRestricted)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		change := &journal.VariableChanged{Name: name, Previous: t.variables[name].Logged(), Next: value.Logged(), NodeID: n.ID}
		if value.IsSensitive() {
			change.Private.Hidden = &value
		}
		t.emit(n, change)
	}
	ended := journal.Result{Outputs: outputs, PassedRestricted: done.passedRestricted}
	if done.loopback != nil {
		t.emitEnd(n, ended, journal.Routing{}, done.loopback)
	} else {
		t.route(n, ended)
	}
}

// fail ends a node's execution badly, with no retry.
func (t *Turn) fail(n *node, why journal.EventFailure, passedRestricted bool) {
	t.route(n, journal.Result{Outputs: n.outputsOnFailure(why), Failure: &why, PassedRestricted: passedRestricted})
}

// failCall ends the execution of a call that failed with these outputs. The node
// completes if an edge's own condition takes the failure, and fails otherwise.
func (t *Turn) failCall(n *node, why journal.EventFailure, answer expr.Values) {
	if n.hidesDoubt(why) {
		why.Message += "; an earlier attempt may have gone through"
		answer = maps.Clone(answer)
		answer[workflow.InDoubtOutput] = expr.Bool(true)
	}
	if sizeOf(answer) > maxOutputBytes || !slices.ContainsFunc(n.Out, (*workflow.Edge).TestsStatus) {
		t.fail(n, why, false)
		return
	}
	outputs := failureOutputs(why)
	maps.Copy(outputs, n.MaskOutputs(answer))
	t.route(n, journal.Result{Outputs: outputs, Failure: &why, FailedCall: true})
}

// emitEnd logs node.completed or node.failed, once the node's edges are judged.
func (t *Turn) emitEnd(n *node, ended journal.Result, routed journal.Routing, loopback *journal.LoopbackMark) {
	slices.Sort(routed.Unmet)
	slices.Sort(routed.Taken)
	if ended.Failure != nil && len(routed.Taken) == 0 {
		f := &journal.NodeFailed{NodeID: n.ID, Error: *ended.Failure, Attempts: n.starts}
		f.Private.Routing, f.Private.PassedRestricted = routed, ended.PassedRestricted
		t.emit(n, f)
	} else {
		f := &journal.NodeCompleted{NodeID: n.ID, Outputs: journal.Masked(ended.Outputs), DurationMs: t.time() - n.startedAt, Loopback: loopback}
		f.Private.Routing, f.Private.PassedRestricted, f.Private.Hidden = routed, ended.PassedRestricted, sensitiveOf(ended.Outputs)
		if ended.Failure != nil {
			f.Private.FailedCall, f.Private.Alternatives = ended.Failure, n.Alternatives(routed.Taken)
		}
		t.emit(n, f)
	}
	t.compareWithSource(n)
}

func (t *Turn) checkVariables(variables expr.Values) (checked expr.Values, err error) {
	if len(variables) == 0 {
		return nil, nil
	}
	checked = make(expr.Values, len(variables))
	budget := userschema.Budget{Pacer: t.env.Host}
	for name, value := range variables {
		if checked[name], err = t.workflow.CheckVariable(&budget, name, value); err != nil {
			return nil, err
		}
	}
	return checked, nil
}

func sensitiveOf(values expr.Values) (hidden expr.Values) {
	for name, value := range values {
		if value.IsSensitive() {
			if hidden == nil {
				hidden = expr.Values{}
			}
			hidden[name] = value
		}
	}
	return hidden
}

func sizeOf(values expr.Values) (size int) {
	for name, value := range values {
		size += len(name) + len(value.Real)
	}
	return size
}

func failure(code fault.Code, message string) journal.EventFailure {
	return journal.EventFailure{Failure: journal.Failure{Code: code, Message: message}}
}

// describe turns what a node, a port or a condition returned into what the log says.
func describe(err error) journal.EventFailure {
	if known, ok := errors.AsType[*nodes.Failure](err); ok {
		why := failure(known.Code, known.Message)
		why.Details, why.Retryable = known.Details, known.Retryable
		return why
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return failure(known.Code, known.Message)
	}
	return failure(fault.NodeConfigInvalid, err.Error())
}

// failureOutputs is what a failure edge's condition and a handler can read of the failed node.
func failureOutputs(why journal.EventFailure) expr.Values {
	fields := expr.Values{"code": expr.String(string(why.Code)), "message": expr.String(why.Message)}
	if why.Details != nil {
		fields["details"] = expr.Plain(why.Details)
	}
	return expr.Values{"error": fields.Object()}
}
