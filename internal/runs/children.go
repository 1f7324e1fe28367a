package runs

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
)

// parentLink ties a child run to the node that called it. A parent and its
// children change in one transaction, so neither has to watch the other.
type parentLink struct {
	RunID  ids.Bound `json:"runId"`
	NodeID string    `json:"nodeId"`
	// Root is the key of the run at the top of the family.
	Root  int64 `json:"root"`
	Depth int   `json:"depth"`
}

func (s *state) root() int64 {
	if s.header.Parent != nil {
		return s.header.Parent.Root
	}
	return s.id.Key()
}

// childCall is what a node remembers of the child that it waits for.
type childCall struct {
	RunID           ids.Bound         `json:"runId"`
	OutputMapping   map[string]string `json:"outputMapping,omitempty"`
	AbsorbFailure   bool              `json:"absorbFailure,omitzero"`
	PropagateCancel bool              `json:"propagateCancel,omitzero"`
}

type nodeDispatched struct {
	ChildRunID      ids.Bound `json:"childRunId"`
	ChildWorkflowID string    `json:"childWorkflowId"`
	Call            childCall `json:"-"`
}

func (*nodeDispatched) kind() string   { return "node.dispatched" }
func (f *nodeDispatched) private() any { return &f.Call }

func (f *nodeDispatched) apply(s *state, n *node) {
	n.child, n.childWaits = &f.Call, false
	s.enter(n, calling)
}

// childWaits stops and starts the parent's clock along with the child's.
type childWaits struct {
	OnPeople bool `json:"onPeople,omitzero"`
}

func (*childWaits) kind() string { return ".child-waits" }

func (f *childWaits) apply(s *state, n *node) {
	s.enter(n, started)
	n.childWaits = f.OnPeople
	s.enter(n, calling)
}

func (r *run) callChild(n *node, call nodes.Call) {
	w := r.work
	link := &parentLink{RunID: r.id, NodeID: n.ID, Root: r.root(), Depth: 1}
	if r.header.Parent != nil {
		link.Depth += r.header.Parent.Depth
	}
	switch {
	case r.isReplay():
		r.awaitRecall(n)
		return
	case link.Depth > maxChildDepth:
		r.fail(n, failure(fault.RecursionLimitExceeded, fmt.Sprintf("child runs nest at most %d deep", maxChildDepth)), false)
		return
	}
	wf, err := w.engine.workflows.Get(w.ctx, r.id.Tenant, call.WorkflowID)
	if fault.Is(err, fault.NotFound) {
		r.fail(n, failure(fault.NodeConfigInvalid, fmt.Sprintf("the child workflow %q is not loaded", call.WorkflowID)), false)
		return
	}
	if !w.check(err) {
		return
	}
	start, err := newStart(wf, r.start.Owner, call.Inputs)
	if err != nil {
		r.fail(n, describe(err), false)
		return
	}
	for _, name := range call.Unset {
		delete(start.Private.Unlogged, name)
	}
	start.Tags = r.tags()
	definition, err := w.engine.workflows.Pin(w.ctx, wf)
	if !w.check(err) {
		return
	}
	child := w.open(w.engine.newRunID(r.id.Tenant), wf, &opened{
		Definition: definition, CallbackURL: r.header.CallbackURL, Forkers: r.header.Forkers, Parent: link,
	})
	child.emit(nil, start)
	r.emit(n, &nodeDispatched{ChildRunID: child.id, ChildWorkflowID: wf.ID, Call: childCall{
		RunID: child.id, OutputMapping: call.OutputMapping, AbsorbFailure: call.AbsorbFailure, PropagateCancel: call.PropagateCancel,
	}})
}

// reportToParent passes on that the run has ended, or begun or ceased to wait for people.
func (r *run) reportToParent() {
	link := r.header.Parent
	if link == nil || !r.ended() && r.counted == r.clockRuns() {
		return
	}
	r.counted = r.clockRuns()
	parent := r.work.loadRelative(link.RunID)
	if parent == nil {
		return
	}
	n := parent.node(link.NodeID)
	switch {
	case n.phase != calling || n.child.RunID != r.id:
	case r.ended():
		parent.takeChild(n, r.state)
	default:
		parent.emit(n, &childWaits{OnPeople: !r.counted})
	}
}

// loadRelative is load, but a run that has ended and been pruned is no error.
func (w *work) loadRelative(id ids.Bound) *run {
	if w.err != nil {
		return nil
	}
	r := w.load(id)
	if fault.Is(w.err, fault.NotFound) {
		w.err = nil
	}
	return r
}

func (r *run) takeChild(n *node, child *state) {
	if child.outcome != Completed && !n.child.AbsorbFailure {
		why := failure(fault.RunTerminal, fmt.Sprintf("the child run %s was cancelled", child.id))
		if child.failure != nil {
			why = failure(child.failure.Code, fmt.Sprintf("the child run %s failed: %s", child.id, child.failure.Message))
		}
		r.fail(n, why, child.passedRestricted)
		return
	}
	if child.outcome == Completed && child.unheeded != "" {
		// The child's status would tell the parent that what it asked for was approved.
		why := fmt.Sprintf("the child run %s ended on the action %s, which does not approve what was asked", child.id, child.unheeded)
		r.fail(n, failure(fault.ApprovalRejected, why), child.passedRestricted)
		return
	}
	done := result{
		outputs:          expr.Values{"childRunId": expr.String(child.id.String()), "childStatus": expr.String(string(child.outcome))},
		variables:        expr.Values{},
		passedRestricted: child.passedRestricted,
	}
	if child.outcome == Completed {
		for own, theirs := range n.child.OutputMapping {
			if value, ok := child.variables[theirs]; ok {
				done.variables[own] = value
			}
		}
		if terminals := child.skippedTerminals(); terminals != nil {
			list, err := json.Marshal(terminals)
			r.work.check(err)
			done.outputs["childSkippedTerminals"] = expr.Plain(list)
		}
	}
	r.complete(n, done)
}

func (r *run) cancelChild(n *node) {
	if !n.child.PropagateCancel {
		return
	}
	if child := r.work.loadRelative(n.child.RunID); child != nil && !child.ended() {
		child.cancelRun(runCancelled{Reason: "parent-cancelled", ParentRunID: r.id})
	}
}
