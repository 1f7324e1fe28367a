package machine

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// State is what a run's facts add up to. Times are Unix milliseconds.
type State struct {
	id       ids.Bound
	workflow *workflow.Workflow
	header   *journal.Opened
	start    *journal.RunStarted

	lastSequence int64
	// applied counts the facts so far, and so is the place in the log of the next.
	applied  int
	logBytes int
	// droppedBytes is the part of logBytes of which nothing is in memory any more.
	droppedBytes int
	// digest is nil for a run that needs none.
	digest *journal.Digest
	writer journal.Writer

	variables expr.Values
	nodes     []node
	edges     []edge
	cycles    []*cycle
	// agenda holds nodes that have something to do at once, in order.
	agenda []*node
	// active holds nodes that have started and not settled, in order.
	active []*node
	// repeating holds cycles whose back edge may have fired.
	repeating  []*cycle
	executions int
	// races counts what may have left a gate outrun. It is zero until a join under any_success goes ahead or is vetoed.
	races int
	// lastAnswered is the gate that was resolved last.
	lastAnswered ids.Bound
	ledger       []Effect
	// doubts holds the calls whose outcome is unknown.
	doubts map[callSite]doubt

	paused bool
	// pausedByParent says that the pause ends with the parent's. pauseChanges counts pauses and resumes.
	pausedByParent bool
	pauseChanges   int
	// draining is a pause whose run.paused waits for the nodes in flight to end.
	draining *journal.DrainBegun
	// fatal is a failure that no edge takes. It ends the run as soon as the run may move.
	fatal *journal.RunFailed
	// ending is set while the run cancels its active nodes and cleans up, and nothing else may happen.
	ending  *journal.Ending
	outcome Status
	failure *journal.Failure
	// passedRestricted is set once a restricted gate was granted, here or in a child.
	passedRestricted bool
	// approved is set once any approval was granted, here or below.
	approved bool
	// unroutedAction is the refine or the edit of a gate from which no edge led on, if there was one.
	unroutedAction  string
	mayHoldApproval bool
	setbacks        setbacks
	cleanupFailures []CleanupFailure

	openedAt, now int64
	// begunAt is the time of run.started, which a fork or a retry copies.
	begunAt int64
	// spent is the time that counts toward the workflow's timeout.
	spent int64
	// onPeople counts the active nodes that wait for a person.
	onPeople int
}

type phase uint8

const (
	// idle has not yet heard enough from its sources to apply its trigger rule.
	idle phase = iota
	// skipping and ready are on the agenda, to be skipped and to be started.
	skipping
	ready
	// started lasts beyond a step only in a replay, for a node whose result is still to be copied.
	started
	// waiting has a wait.
	waiting
	completed
	failed
	skipped
	cancelled
)

func (p phase) settled() bool { return p >= completed }

// node is the state of one node of the graph.
type node struct {
	*workflow.Node
	phase phase
	// wait is nil unless the node is waiting.
	wait wait
	// onPeople says that State.onPeople counts this node.
	onPeople bool
	// shown is the snapshot's word for the node. Only events change it.
	shown   string
	inbound signalCounts
	// heads is the cycle that back edges to this node close, if any.
	heads   *cycle
	outputs expr.Values
	// factBytes is the size of the facts of its latest execution.
	factBytes int
	// ordinal counts executions that completed, failed or were outrun; visits counts interrupts raised.
	ordinal, visits int
	// cancellations counts executions that a loopback cut short.
	cancellations int
	// wasSent and hasSucceeded are about the calls of any of its executions.
	wasSent, hasSucceeded bool
	// unrefused counts the attempts at those that were not plainly refused, and so have taken effect or may have.
	unrefused int
	// deeds are those of the children of any of its executions.
	deeds deeds
	// wasAutoApproved says that nobody was asked the last time that its approval ended.
	wasAutoApproved bool
	// lastGate is the interrupt that the node raised last.
	lastGate ids.Bound
	// outcome is how its approval ended the last time, or that its child's was not granted.
	outcome gate.Outcome
	// childApproved says that its latest child had an approval granted, and withdrawn that it was last outrun.
	childApproved, withdrawn bool
	// veto is a refusal that keeps it from starting.
	veto veto
	// history holds the finished rounds of the loopback that leaves this gate.
	history []round
	// loopGate is the gate whose loopback returns to this node.
	loopGate *node
	// list is the latest of a for-each. It outlasts the execution, for a fork to go on with.
	list *list
	// execution is nil unless the node is active.
	*execution
}

// execution is one pass through a node, over all its attempts.
type execution struct {
	startedAt int64
	starts    int
	retries   int
	// lastError is the message of the failure that was last retried.
	lastError string
	// overwritten holds the earlier values of variables that it set.
	overwritten map[string]*expr.Value
	// action is what a gate was answered with.
	action string
	// refusal holds the outputs of an approval that was rejected or timed out.
	refusal expr.Values
	// effect is kept across attempts, which all send the same.
	effect *effect
	// sourceEffect is the one that a retry's source had got a result for.
	sourceEffect *effect
	// failing holds the places in the log of the facts that lead up to its failure.
	failing []int
}

// New returns the state of a run before its first fact.
func New(id ids.Bound, wf *workflow.Workflow) *State {
	s := &State{id: id, workflow: wf, lastSequence: -1, digest: newDigest(wf), nodes: make([]node, len(wf.Nodes))}
	s.buildGraph()
	return s
}

func (s *State) node(id string) *node {
	if definition := s.workflow.Node(id); definition != nil {
		return &s.nodes[definition.Index]
	}
	return nil
}

func (n *node) hasWork() bool {
	return n.phase == ready || n.phase == skipping || n.wait != nil && n.wait.due() == atOnce
}

// enter moves a node to a phase other than waiting.
func (s *State) enter(n *node, p phase) {
	n.phase, n.wait = p, nil
	s.track(n)
	if n.execution != nil && (p == idle || p.settled()) {
		at := slices.Index(s.active, n)
		s.active = slices.Delete(s.active, at, at+1)
		n.execution = nil
	}
}

// await gives a node its wait. Call it again after changing a wait in place.
func (s *State) await(n *node, w wait) {
	n.phase, n.wait = waiting, w
	s.track(n)
}

// track keeps the agenda and the count of nodes that wait for people.
func (s *State) track(n *node) {
	if n.onPeople {
		s.onPeople--
	}
	if n.onPeople = n.wait != nil && n.wait.onPeople(); n.onPeople {
		s.onPeople++
	}
	if n.hasWork() {
		s.agenda = append(s.agenda, n)
	}
}

// clockRuns reports whether time counts toward the workflow's timeout.
func (s *State) clockRuns() bool {
	onlyPeople := s.onPeople > 0 && s.onPeople == len(s.active) && len(s.agenda) == 0
	return !s.paused && !onlyPeople
}

// ID is the run's id.
func (s *State) ID() ids.Bound { return s.id }

// Workflow is the exact definition that the run started with.
func (s *State) Workflow() *workflow.Workflow { return s.workflow }

// Header is the run's first fact. It must not be changed.
func (s *State) Header() *journal.Opened { return s.header }

// LastSequence is that of the latest event, or -1.
func (s *State) LastSequence() int64 { return s.lastSequence }

// LogBytes is about the size of the run's log.
func (s *State) LogBytes() int { return s.logBytes }

// Bytes is about the memory that the state takes, its workflow aside. A long loop
// has a large log and a small state, and is the run that is dearest to fold again.
func (s *State) Bytes() int {
	const perRun, perNode, perEdge, perAttempt = 1024, 256, 16, 160
	graph := len(s.nodes)*(perNode+len(s.cycles)) + len(s.edges)*perEdge
	return perRun + graph + len(s.ledger)*perAttempt + s.logBytes - max(s.droppedBytes-s.writer.Bytes(), 0)
}

// countBytes adds a fact to the sizes. A node's next execution replaces what it
// held but its outputs, unless a loopback keeps its rounds.
func (s *State) countBytes(e *journal.Entry, n *node) {
	if s.logBytes += e.Size; n == nil {
		return
	}
	if n.execution == nil && n.Loopback == nil && n.loopGate == nil {
		kept := min(sizeOf(n.outputs), n.factBytes)
		s.droppedBytes, n.factBytes = s.droppedBytes+n.factBytes-kept, kept
	}
	n.factBytes += e.Size
}

// Times returns when the run's first and latest facts happened.
func (s *State) Times() (opened, latest int64) { return s.openedAt, s.now }

// Ended reports whether the run has its last event.
func (s *State) Ended() bool { return s.outcome != "" }

// Stopping reports whether the run has ended, or is cancelling its nodes in order to.
func (s *State) Stopping() bool { return s.Ended() || s.ending != nil }

// Failure is why the run failed, or nil.
func (s *State) Failure() *journal.Failure { return s.failure }

// PassedRestricted reports whether a restricted gate was granted, here or in a child.
func (s *State) PassedRestricted() bool { return s.passedRestricted }

// Status is where the run stands.
func (s *State) Status() Status {
	switch {
	case s.Ended():
		return s.outcome
	case s.ending != nil && s.ending.Cancelled != nil:
		return Cancelling
	case s.ending != nil:
		return Running
	case s.paused:
		return Paused
	}
	switch open := s.oldestGate(); {
	case open == nil:
		return Running
	case open.Request.Kind == gate.Clarification:
		return WaitingInput
	case open.Request.Kind == gate.ExternalEvent:
		return WaitingExternal
	default:
		return WaitingApproval
	}
}

// IsReplay reports whether the run repeats another's history.
func (s *State) IsReplay() bool { return s.header.Fork != nil && s.header.Fork.Mode == journal.Replay }

// Tags are the run's own, which for a fork may differ from those in its first event.
func (s *State) Tags() []string {
	if s.header.Fork != nil {
		return s.header.Fork.Tags
	}
	return s.start.Tags
}

func (s *State) metadata() jsontext.Value {
	if s.header.Fork != nil {
		return s.header.Fork.Metadata
	}
	return s.start.Metadata
}

// identity is the id that expressions and interrupt keys see. A replay or a retry keeps
// its source's, so that what is computed from it comes out the same.
func (s *State) identity() ids.Bound { return cmp.Or(s.header.Identity, s.id) }

// Variable implements expr.Scope.
func (s *State) Variable(name string) (expr.Value, bool) {
	value, ok := s.variables[name]
	return value, ok
}

// Outputs implements expr.Scope.
func (s *State) Outputs(nodeID string) (expr.Values, bool) {
	n := s.node(nodeID)
	if n == nil || n.outputs == nil {
		return nil, false
	}
	return n.outputs, true
}

// Run implements expr.Scope.
func (s *State) Run() expr.Run {
	outcome, errorCode := s.endingFacts()
	return expr.Run{
		ID: s.identity().String(), Tenant: s.id.Tenant, WorkflowID: s.workflow.ID, StartedBy: s.start.Owner.Subject.ID,
		Outcome: string(outcome), ErrorCode: errorCode, BegunAt: s.begunAt,
	}
}
