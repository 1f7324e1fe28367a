package machine

import (
	"cmp"
	"fmt"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// FindChild asks the driver for a child's workflow. The driver answers with a Dispatch.
type FindChild struct {
	NodeID string
	Call   nodes.Call
	// Item is the child's place in the node's list, if it has one.
	Item int
	// asking is set if the node is a gate, which starts no child and only looks at it.
	asking *asking
}

// OnlyLooks reports that no child will be started.
func (f FindChild) OnlyLooks() bool { return f.asking != nil }

// StartChild asks the driver to make a run, and to give it its first command.
type StartChild struct {
	ID       ids.Bound
	Workflow *workflow.Workflow
	Start    Start
}

// CancelChild asks the driver to give a child ParentCancelled, unless it is stopping already.
type CancelChild struct {
	ID ids.Bound
}

// ReportToParent asks the driver to give the parent a ChildChanged. A parent and
// its children change in one commit, so neither has to watch the other.
type ReportToParent struct {
	Parent ids.Bound
	Change ChildChanged
}

func (FindChild) intent()      {}
func (StartChild) intent()     {}
func (CancelChild) intent()    {}
func (ReportToParent) intent() {}

// Root is the key of the run at the top of the family.
func (s *State) Root() int64 {
	if s.header.Parent != nil {
		return s.header.Parent.Root
	}
	return s.id.Key()
}

// children is the wait of a node for one child run or several.
type children struct {
	plainWait
	running []*child
	byID    map[ids.Bound]*child
	// withPeople counts the running children that wait for a person.
	withPeople int
	// approved counts those that hold an approval, which a failing list lets finish.
	approved int
	// carried holds those that belong to a retry's source, and are yet to be retried.
	carried []*child
	// list is set if the node starts a child for each item (list.go).
	list *list
}

type child struct {
	*journal.ChildCall
	// place is its index in running.
	place    int
	onPeople bool
	approved bool
	carried  bool
	// pauseChanges is the parent's count when the child last heard of it.
	pauseChanges int
}

func (w *children) onPeople() bool {
	return w.withPeople > 0 && w.withPeople == len(w.running) && w.due() != atOnce
}

// cancel lets go of one child in each step, since a node may have thousands.
func (w *children) cancel(t *Turn, n *node) bool {
	if len(w.running) == 0 {
		return true
	}
	last := w.running[len(w.running)-1]
	switch {
	case last.carried:
	case last.PropagateCancel:
		t.intend(CancelChild{ID: last.RunID})
	case t.pauseChanges > 0:
		// It goes on alone, so no resume would reach it.
		t.intend(PauseChild{ID: last.RunID})
	}
	if len(w.running) == 1 {
		return true
	}
	t.emit(n, &journal.ChildReleased{RunID: last.RunID})
	return false
}

func (w *children) setOnPeople(c *child, onPeople bool) {
	if c.onPeople {
		w.withPeople--
	}
	if c.onPeople = onPeople; onPeople {
		w.withPeople++
	}
}

func (w *children) setApproved(c *child, approved bool) {
	if c.approved {
		w.approved--
	}
	if c.approved = approved; approved {
		w.approved++
	}
}

func (s *State) nodeDispatched(n *node, f *journal.NodeDispatched) {
	if !f.Call.Replaces.IsZero() {
		s.childReplaced(n, &f.Call)
		return
	}
	w, more := n.wait.(*children)
	if !more {
		w = &children{byID: map[ids.Bound]*child{}}
	}
	c := &child{ChildCall: &f.Call, place: len(w.running), pauseChanges: s.pauseChanges}
	w.running, w.byID[c.RunID] = append(w.running, c), c
	if w.list != nil {
		w.list.started(c.ChildCall)
	} else {
		s.recheckRaces()
	}
	s.await(n, w)
}

func (s *State) childWaits(n *node, f *journal.ChildWaits) {
	w := n.wait.(*children)
	c := w.running[0]
	if !f.RunID.IsZero() {
		c = w.byID[f.RunID]
	}
	w.setOnPeople(c, f.OnPeople)
	w.setApproved(c, f.Approved)
	s.approved, n.childApproved = s.approved || f.Approved, f.Approved && w.list == nil
	s.await(n, w)
}

func (s *State) childReleased(n *node, f *journal.ChildReleased) {
	w := n.wait.(*children)
	w.release(f.RunID)
	s.await(n, w)
}

func (w *children) release(id ids.Bound) {
	c, last := w.byID[id], w.running[len(w.running)-1]
	w.settleCarried(c)
	w.setOnPeople(c, false)
	w.setApproved(c, false)
	w.running[c.place], last.place = last, c.place
	w.running = w.running[:len(w.running)-1]
	delete(w.byID, id)
}

// awaitedChild returns the node that waits for a child, and the child, or nils.
// The node's id may be empty, for a child whose log cannot be read.
func (s *State) awaitedChild(nodeID string, id ids.Bound) (*node, *child) {
	candidates := s.active
	if n := s.node(nodeID); n != nil {
		candidates = []*node{n}
	}
	for _, n := range candidates {
		if w, is := n.wait.(*children); is && w.byID[id] != nil {
			return n, w.byID[id]
		}
	}
	return nil, nil
}

// PassesCancelTo reports whether cancelling s cancels a run that it started.
func (s *State) PassesCancelTo(run *State) bool {
	_, c := s.awaitedChild(run.header.Parent.NodeID, run.id)
	return c != nil && c.PropagateCancel
}

// IsApprovedAbove reports whether the run is a child of one that held an approval when it started it.
func (s *State) IsApprovedAbove() bool { return s.header.Parent != nil && s.header.Parent.Since != 0 }

// BegunAt is when the run's family began if a run above holds an approval, and otherwise when this run did.
func (s *State) BegunAt() int64 {
	if s.IsApprovedAbove() {
		return s.header.Parent.Since
	}
	return s.begunAt
}

func (s *State) depth() int {
	if s.header.Parent == nil {
		return 0
	}
	return s.header.Parent.Depth
}

// LinkFrom is the Parent in the header of a child that the node starts.
func (s *State) LinkFrom(nodeID string) *journal.ParentLink {
	link := &journal.ParentLink{RunID: s.id, NodeID: nodeID, Root: s.Root(), Depth: s.depth() + 1}
	if n := s.node(nodeID); n != nil {
		link.Acts = n.LeadsToAction() || s.header.Parent != nil && s.header.Parent.Acts
		link.Lasting = n.Lasting(cmp.Or(s.header.Parent, &journal.ParentLink{}).Lasting)
		var above workflow.ParentReads
		if parent := s.header.Parent; parent != nil {
			above = workflow.ParentReads{Action: parent.Action, Paths: parent.Reads}
		}
		reads := n.AfterChild(above)
		link.Action, link.Reads = reads.Action, reads.Paths
		if call, is := n.Step.(nodes.SubWorkflow); is {
			link.Takes = call.Takes
		}
		for _, shown := range n.HandsOn(s.shownAbove()) {
			link.Shown = append(link.Shown, journal.ShownInput(shown))
		}
	}
	return link
}

// shownAbove lists the run's inputs that an approver in a run above it saw whole.
func (s *State) shownAbove() (all []workflow.Shown) {
	if parent := s.header.Parent; parent != nil {
		for _, shown := range parent.Shown {
			all = append(all, workflow.Shown(shown))
		}
	}
	return all
}

func (t *Turn) callChild(n *node, call nodes.Call) {
	switch {
	case t.IsReplay():
		t.awaitRecall(n)
	case t.depth() >= maxChildDepth:
		t.fail(n, failure(fault.RecursionLimitExceeded, fmt.Sprintf("child runs nest at most %d deep", maxChildDepth)), false)
	case 1+t.env.Family.Children >= MaxFamilyRuns:
		t.failRun(failure(fault.RecursionLimitExceeded,
			fmt.Sprintf("the run, its parents and their children together need more than %d runs", MaxFamilyRuns)), n.ID)
	default:
		find := FindChild{NodeID: n.ID, Call: call}
		if n.list != nil {
			find.Item = n.list.next
		}
		t.intend(find)
	}
}

// Dispatch answers a FindChild, and adds the child to those that the node waits for.
type Dispatch struct {
	FindChild
	// Workflow is nil if there is none of that id. Definition is the key that pins it.
	Workflow   *workflow.Workflow
	Definition int64
	// Refusal, if set, is why the tenant may start no run now.
	Refusal error
	// Traceparent places the child in a trace.
	Traceparent string
	// Since goes into the child's link.
	Since int64
}

func (c Dispatch) run(t *Turn) error {
	n, call := t.node(c.NodeID), c.Call
	if c.asking != nil {
		t.previewChild(n, c.asking, c.Workflow)
		return nil
	} else if c.Workflow == nil {
		t.childNotStarted(n, fault.New(fault.NodeConfigInvalid, fmt.Sprintf("the child workflow %q is not loaded", call.WorkflowID)))
		return nil
	}
	if t.stopsRepeat(n, c.Workflow) {
		return nil
	}
	if n.list != nil {
		if keyed := c.Workflow.KeyedAlikeForItems(); keyed != nil {
			t.childNotStarted(n, fault.New(fault.NodeConfigInvalid, fmt.Sprintf(
				"the businessKey of %s in %s is the same for every item, so only one would be sent; make it from the item, or make that call before the list", keyed.ID, c.Workflow.ID)))
			return nil
		}
		if c.Workflow.Takes(workflow.IndexVariable) {
			call.Inputs[workflow.IndexVariable] = expr.Int(int64(c.Item))
		}
	}
	start, err := FirstEvent(c.Workflow, t.start.Owner, call.Inputs)
	if err = cmp.Or(err, c.Refusal); err != nil {
		t.childNotStarted(n, err)
		return nil
	}
	for _, name := range call.Unset {
		delete(start.Private.Unlogged, name)
	}
	start.Tags = t.Tags()
	id := t.env.Host.NewID(t.id.Tenant)
	t.env.Family.Children++
	t.emit(n, &journal.NodeDispatched{ChildRunID: id, ChildWorkflowID: c.Workflow.ID, Call: journal.ChildCall{
		RunID: id, Item: c.Item, OutputMapping: call.OutputMapping, AbsorbFailure: call.AbsorbFailure, AbsorbRejection: call.AbsorbRejection, PropagateCancel: call.PropagateCancel,
		OnlyAsks: n.list == nil && c.Workflow.OnlyAsks(),
	}})
	parent := t.LinkFrom(n.ID)
	parent.Since = c.Since
	t.noteOccasion(parent, n, call)
	t.intend(StartChild{ID: id, Workflow: c.Workflow, Start: Start{Event: start, Header: &journal.Opened{
		Definition: c.Definition, CallbackURL: t.header.CallbackURL, CallbackReads: t.header.CallbackReads,
		Forkers: t.header.Forkers, Traceparent: c.Traceparent,
		Parent: parent,
	}}})
	return nil
}

func (t *Turn) childNotStarted(n *node, err error) {
	if n.list != nil {
		t.itemNotStarted(n, n.wait.(*children), err)
	} else {
		t.fail(n, describe(err), false)
	}
}

// ChildChanged tells a parent that a child has ended, been approved, or begun or ceased to wait for people.
type ChildChanged struct {
	RunID  ids.Bound
	NodeID string
	// Status is terminal for a child that has ended, and otherwise OnPeople or Approved is the news.
	Status             Status
	OnPeople, Approved bool

	Failure            *journal.Failure
	Variables, Outputs expr.Values
	SkippedTerminals   []string
	PassedRestricted   bool
	// UnroutedAction is a refine or an edit from which no edge of the child led on.
	UnroutedAction string
	// GivesEdit says that it was an edit, and that Outputs hold the edited artifact.
	GivesEdit bool
	// Refused is the outcome of one of the child's approvals that was not granted, whether or not it handled that.
	Refused gate.Outcome
	// CutOff says that it failed or was cancelled before one of its approvals was decided.
	CutOff bool
	// Shortfalls are the failures that it only reported, if it completed.
	Shortfalls []Shortfall
	// Deed is work that it has done, or may have.
	Deed *journal.Deed
}

// reportToParent tells of the net change since the parent last heard.
func (t *Turn) reportToParent() {
	link := t.header.Parent
	if link == nil || t.reportedEnd || !t.Ended() && t.reportedRunning == t.clockRuns() && t.reportedApproved == t.approved {
		return
	}
	t.reportedEnd, t.reportedRunning, t.reportedApproved = t.Ended(), t.clockRuns(), t.approved
	change := t.report()
	change.NodeID = link.NodeID
	t.intend(ReportToParent{Parent: link.RunID, Change: change})
}

func (s *State) report() ChildChanged {
	change := ChildChanged{RunID: s.id, Status: s.outcome, OnPeople: !s.clockRuns(), Approved: s.approved}
	if s.Ended() {
		if change.Deed = s.deed(); s.outcome == Completed {
			change.Shortfalls = s.shortfalls()
		}
		change.Failure, change.Variables, change.SkippedTerminals = s.failure, s.variables, s.skippedTerminals()
		change.Outputs, change.PassedRestricted, change.UnroutedAction = s.finalOutputs(), s.passedRestricted, s.unroutedAction
		if change.GivesEdit = s.givesEdit(change.Outputs); s.handsEditsBack() {
			change.UnroutedAction = ""
		}
		// Nobody said no to a gate that timed out or was sent back, if a later gate was then granted.
		if n := s.refusedNode(gate.Lapsed, gate.SentBack, gate.Failed); n != nil {
			change.Refused = n.outcome
		} else if s.outcome != Completed {
			change.CutOff = s.failureSkippedGate() || s.Approvals().Ahead != nil
		} else if s.failureSkippedGate() {
			change.Refused = gate.Failed
		}
	}
	return change
}

// givesEdit reports whether all that went unrouted is the edit of a last gate, whose artifact is among the outputs.
func (s *State) givesEdit(outputs expr.Values) bool {
	for i := range s.nodes {
		n := &s.nodes[i]
		if (n.outcome == gate.Edited || n.outcome == gate.SentBack) && !s.routed(n) &&
			(n.outcome == gate.SentBack || !n.isTerminal() || !isSame(n.outputs[gate.OutputArtifact], outputs[gate.OutputArtifact])) {
			return false
		}
	}
	return s.unroutedAction == gate.ActionEditAccept
}

// handsEditsBack reports whether all that went unrouted is edits that the parent takes with its outputMapping.
func (s *State) handsEditsBack() bool {
	if s.unroutedAction != gate.ActionEditAccept || s.header.Parent == nil {
		return false
	}
	for i := range s.nodes {
		if n := &s.nodes[i]; !s.routed(n) && (n.outcome == gate.SentBack || n.outcome == gate.Edited && !n.HandsEditBack(s.header.Parent.Takes)) {
			return false
		}
	}
	return true
}

func (c ChildChanged) run(t *Turn) error {
	n, awaited := t.awaitedChild(c.NodeID, c.RunID)
	if n == nil || t.Stopping() {
		return nil
	}
	// A child may be approved and end in one commit, and this run, or a list further up, must still hear of it.
	if !c.Status.Terminal() || c.Approved && (n.list == nil && !awaited.approved || !t.approved && t.header.Parent != nil) {
		t.emit(n, &journal.ChildWaits{RunID: c.RunID, OnPeople: c.OnPeople, Approved: c.Approved})
	}
	if c.Shortfalls != nil {
		if c.Failure = t.unheeded(n, awaited.ChildCall, c); c.Failure != nil {
			c.Status = Failed
		}
	}
	switch t.noteDeed(n, c); {
	case !c.Status.Terminal():
	case n.list != nil:
		t.childOfListEnded(n, awaited, c)
	default:
		t.childEnded(n, awaited, c)
	}
	return nil
}

// childEnded ends a node that has one child.
func (t *Turn) childEnded(n *node, awaited *child, c ChildChanged) {
	if why := c.failureOfParent(awaited.ChildCall); why != nil {
		t.fail(n, *why, c.PassedRestricted)
		return
	}
	done := result{
		outputs:          expr.Values{"childRunId": expr.String(c.RunID.String()), "childStatus": expr.String(string(c.Status))},
		variables:        expr.Values{},
		passedRestricted: c.PassedRestricted,
	}
	if awaited.AbsorbRejection {
		done.outputs["childRejected"] = expr.Bool(c.Refused != "" || c.CutOff)
	}
	if c.Status == Completed || c.Shortfalls != nil {
		for own, theirs := range awaited.OutputMapping {
			if value, ok := c.Variables[theirs]; ok {
				done.variables[own] = value
			}
		}
		if c.SkippedTerminals != nil {
			names := make([]expr.Value, len(c.SkippedTerminals))
			for i, name := range c.SkippedTerminals {
				names[i] = expr.String(name)
			}
			done.outputs["childSkippedTerminals"] = expr.Array(names)
		}
	}
	t.complete(n, done)
}

// failureOfParent is why a child's end fails the node that started it, or nil.
func (c ChildChanged) failureOfParent(call *journal.ChildCall) *journal.EventFailure {
	if c.CutOff {
		c.Refused = gate.Failed
	}
	switch {
	case c.Refused != "" && call.AbsorbRejection && (c.Status == Completed || c.Failure != nil && c.Failure.Code == fault.ApprovalRejected):
		return nil
	case (c.Status == Completed || c.Shortfalls != nil) && c.UnroutedAction != "":
		// The child's status would tell the parent that what it asked for was approved.
		why := fmt.Sprintf("the child run %s ended on the action %s, which does not approve what was asked", c.RunID, c.UnroutedAction)
		if c.UnroutedAction == gate.ActionEditAccept {
			why += "; to go on with an edit, show variables in the child's artifactData and take them back with outputMapping"
		}
		return new(failure(fault.ApprovalRejected, why))
	case c.Refused != "" && !call.AbsorbRejection && (c.Status == Completed || call.AbsorbFailure):
		return new(failure(fault.ApprovalRejected,
			fmt.Sprintf("an approval in the child run %s was not granted (%s); to go on regardless, set onChildRejection: absorb", c.RunID, c.Refused)))
	case c.Status == Completed || call.AbsorbFailure:
		return nil
	case c.Shortfalls != nil:
		return new(failure(c.Failure.Code, fmt.Sprintf("the child run %s completed, but %s; to go on regardless, set onChildFailure: absorb", c.RunID, c.Failure.Message)))
	case c.Failure != nil:
		return new(failure(c.Failure.Code, fmt.Sprintf("the child run %s failed: %s", c.RunID, c.Failure.Message)))
	default:
		return new(failure(fault.RunTerminal, fmt.Sprintf("the child run %s was cancelled", c.RunID)))
	}
}
