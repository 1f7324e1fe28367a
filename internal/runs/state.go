package runs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/workflow"
)

// state is the fold of a run's facts. Times are Unix milliseconds.
type state struct {
	id       ids.Bound
	workflow *workflow.Workflow
	header   *opened
	start    *runStarted

	version      int64 // commits so far
	lastSequence int64
	logBytes     int

	variables expr.Values
	nodes     []node
	edges     []edge
	// agenda holds nodes that have something to do at once, in order.
	agenda []*node
	// active holds nodes that have started and not settled, in order.
	active []*node
	// repeating holds cycles whose back edge may have fired.
	repeating  []*cycle
	executions int
	ledger     []Effect

	paused bool
	// doom is a failure that nothing routes. It ends the run as soon as the run may move.
	doom    *runFailed
	outcome Status
	failure *Failure
	// passedRestricted is set once a restricted gate was granted, here or in a child.
	passedRestricted bool
	// unheeded is the refine or the edit of a gate from which no edge led on, if there was one.
	unheeded string

	openedAt, now int64
	// spent is the time that counts toward the workflow's timeout.
	spent int64
	// onPeople counts the active nodes that wait for a person.
	onPeople int
}

type phase uint8

const (
	idle phase = iota
	skipping
	ready
	started
	sleeping
	retrying
	asking
	// recalling is a replay's gate whose answer is still to be copied from the source.
	recalling
	answered
	calling
	queued
	performing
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
	// shown is the snapshot's word for the node. Only events change it.
	shown   string
	inbound tally
	// heads is the cycle that back edges to this node close, if any.
	heads   *cycle
	outputs expr.Values
	// ordinal counts executions that completed or failed; visits counts interrupts raised.
	ordinal, visits int
	// cancellations counts executions that a loopback cut short.
	cancellations int
	// history holds the finished rounds of the loopback that leaves this gate.
	history []round
	// loopGate is the gate whose loopback returns to this node.
	loopGate *node
	// execution is nil unless the node is active.
	*execution
}

// execution is one pass through a node, over all its attempts.
type execution struct {
	startedAt int64
	starts    int
	retries   int
	// until ends a sleep, a pause before a retry, or an attempt's lease.
	until int64
	// pending is what the node will output when its sleep ends or its answer is taken.
	pending expr.Values
	// overwritten holds the earlier values of variables that it set.
	overwritten map[string]*expr.Value

	gate       *interrupt.Gate
	reminders  int
	resolution interrupt.Resolution
	child      *childCall
	childWaits bool
	effect     *effectQueued
	attempt    attempt
}

func newState(id ids.Bound, wf *workflow.Workflow) *state {
	s := &state{id: id, workflow: wf, lastSequence: -1, nodes: make([]node, len(wf.Nodes))}
	s.buildGraph()
	return s
}

// apply is the one way that state changes.
func (s *state) apply(r record, f fact) error {
	var n *node
	if r.nodeID != "" {
		if n = s.node(r.nodeID); n == nil {
			return fmt.Errorf("%w: the workflow has no node %q", errDamaged, r.nodeID)
		}
	}
	if r.at > s.now {
		if s.header != nil && s.clockRuns() {
			s.spent += r.at - s.now
		}
		s.now = r.at
	}
	if r.isEvent() {
		s.lastSequence++
	}
	s.logBytes += len(r.payload) + len(r.sealed)
	f.apply(s, n)
	for len(s.agenda) > 0 && !s.agenda[0].hasWork() {
		s.agenda = s.agenda[1:]
	}
	return nil
}

func (n *node) hasWork() bool {
	return n.phase == ready || n.phase == skipping || n.phase == answered
}

func (s *state) node(id string) *node {
	if definition := s.workflow.Node(id); definition != nil {
		return &s.nodes[definition.Index]
	}
	return nil
}

// enter moves a node to a phase, and keeps the lists and counts that follow from phases.
func (s *state) enter(n *node, p phase) {
	if n.waitsOnPeople() {
		s.onPeople--
	}
	n.phase = p
	if n.waitsOnPeople() {
		s.onPeople++
	}
	if n.hasWork() {
		s.agenda = append(s.agenda, n)
	}
	if n.execution != nil && (p == idle || p.settled()) {
		at := slices.Index(s.active, n)
		s.active = slices.Delete(s.active, at, at+1)
		n.execution = nil
	}
}

func (n *node) waitsOnPeople() bool {
	return n.phase == asking || n.phase == calling && n.childWaits
}

// clockRuns reports whether time counts toward the workflow's timeout.
func (s *state) clockRuns() bool {
	onlyPeople := s.onPeople > 0 && s.onPeople == len(s.active) && len(s.agenda) == 0
	return !s.paused && !onlyPeople
}

func (s *state) ended() bool { return s.outcome != "" }

// waitingAt returns the gate that has waited longest, or nil.
func (s *state) waitingAt() *node {
	if at := slices.IndexFunc(s.active, func(n *node) bool { return n.phase == asking }); at >= 0 {
		return s.active[at]
	}
	return nil
}

func (s *state) status() Status {
	if s.ended() {
		return s.outcome
	}
	if s.paused {
		return Paused
	}
	n := s.waitingAt()
	switch {
	case n == nil:
		return Running
	case n.gate.Request.Kind == interrupt.Clarification:
		return WaitingInput
	case n.gate.Request.Kind == interrupt.ExternalEvent:
		return WaitingExternal
	default:
		return WaitingApproval
	}
}

func (s *state) isReplay() bool { return s.header.Fork != nil && s.header.Fork.Mode == Replay }

// identity is the id that expressions and interrupt keys see. A replay keeps
// its source's, so that what is computed from it comes out the same.
func (s *state) identity() ids.Bound { return cmp.Or(s.header.Identity, s.id) }

// Variable implements expr.Scope.
func (s *state) Variable(name string) (expr.Value, bool) {
	value, ok := s.variables[name]
	return value, ok
}

// Outputs implements expr.Scope.
func (s *state) Outputs(nodeID string) (expr.Values, bool) {
	n := s.node(nodeID)
	if n == nil || n.outputs == nil {
		return nil, false
	}
	return n.outputs, true
}

// Run implements expr.Scope.
func (s *state) Run() expr.Run {
	return expr.Run{ID: s.identity().String(), Tenant: s.id.Tenant, WorkflowID: s.workflow.ID, StartedBy: s.start.Owner.Subject.ID}
}
