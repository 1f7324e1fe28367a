package machine

import (
	"cmp"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Cancel stops a run, its gates and its children. It changes nothing in a run that is already being cancelled.
type Cancel struct {
	Reason string
	// By is the id of whoever asked, and Parent is set instead when a parent's cancel is passed on.
	By     string
	Parent ids.Bound
}

// ParentCancelled is the Cancel that a child gets from its parent.
func ParentCancelled(parent ids.Bound) Cancel {
	return Cancel{Reason: "parent-cancelled", Parent: parent}
}

func (c Cancel) run(t *Turn) error {
	switch {
	case t.Status() == Cancelling:
	case t.Stopping():
		return t.alreadyEnded()
	default:
		t.end(&journal.Ending{Cancelled: &journal.RunCancelled{Reason: c.Reason, CancelledBy: c.By, ParentRunID: c.Parent}})
	}
	return nil
}

// Abort fails a run that the host cannot go on with.
type Abort struct{}

func (Abort) run(t *Turn) error {
	if !t.Stopping() {
		t.failRun(failure(fault.Internal, "the host could not go on with this run; its log has the cause"), "")
	}
	return nil
}

// Pause keeps a run and its children from starting nodes. Its gates still take answers and time out.
type Pause struct {
	Reason      string
	DrainPolicy journal.DrainPolicy
}

func (c Pause) run(t *Turn) error {
	switch {
	case t.Stopping():
		return t.alreadyEnded()
	case t.paused:
		return t.conflict(fault.RunStateConflict, "the run is already paused")
	case t.logBytes > maxLogBytes:
		return fault.New(logFull.Code, logFull.Message)
	}
	t.pause(c, false)
	return nil
}

func (t *Turn) pause(c Pause, byParent bool) {
	pause := &journal.RunPaused{Reason: c.Reason, DrainPolicy: cmp.Or(c.DrainPolicy, journal.DrainCurrentNode)}
	pause.Private.ByParent = byParent
	if pause.DrainPolicy == journal.DrainCurrentNode && slices.ContainsFunc(t.active, (*node).inFlight) {
		t.emit(nil, &journal.DrainBegun{Reason: c.Reason, ByParent: byParent})
		return
	}
	if at := slices.IndexFunc(t.active, (*node).interruptible); at >= 0 && pause.DrainPolicy == journal.Immediate {
		pause.InterruptedNodeID, pause.InterruptedAttempt = t.active[at].ID, t.active[at].starts
	}
	t.emit(nil, pause)
}

// inFlight reports whether the node will go on to its end by itself, in a paused run too.
func (n *node) inFlight() bool {
	switch n.wait.(type) {
	case nil, *gateWait, *backoff, *queued:
		return false
	default:
		return n.wait.due() != atOnce && !n.wait.onPeople()
	}
}

func (t *Turn) endDrain(*node) {
	pause := &journal.RunPaused{Reason: t.draining.Reason, DrainPolicy: journal.DrainCurrentNode}
	pause.Private.ByParent = t.draining.ByParent
	t.emit(nil, pause)
}

func (n *node) interruptible() bool { return n.wait != nil && n.wait.restartsAt(immediatePause) }

func (s *State) runPaused(f *journal.RunPaused) {
	s.setPaused(true)
	s.draining, s.pausedByParent = nil, f.Private.ByParent
	if f.DrainPolicy == journal.Immediate {
		for _, n := range s.active {
			if n.interruptible() {
				s.restart(n)
			}
		}
	}
}

// Resume lets a paused run go on.
type Resume struct {
	Reason string
}

func (c Resume) run(t *Turn) error {
	switch {
	case t.Stopping():
		return t.alreadyEnded()
	case !t.paused:
		return t.conflict(fault.RunStateConflict, "the run is not paused")
	}
	if t.draining != nil {
		t.endDrain(nil)
	}
	t.emit(nil, &journal.RunResumed{Reason: c.Reason})
	// A driver drops the effects that it was not allowed to begin.
	for _, n := range t.active {
		if _, is := n.wait.(*queued); is {
			t.intend(Perform{NodeID: n.ID})
		}
	}
	return nil
}

func (s *State) alreadyEnded() error {
	if !s.Ended() {
		return s.conflict(fault.RunTerminal, "the run is already ending")
	}
	return s.conflict(fault.RunTerminal, "the run has already ended")
}

func (s *State) conflict(code fault.Code, message string) error {
	return fault.New(code, message).With(fault.Details{RunStatus: string(s.Status())})
}
