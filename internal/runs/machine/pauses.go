package machine

import (
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
)

// PauseChild asks the driver to give a child a FollowParent.
type PauseChild struct {
	ID     ids.Bound
	Follow FollowParent
}

func (PauseChild) intent() {}

// FollowParent pauses a child along with its parent, or ends such a pause. A pause of the child's own stands.
type FollowParent struct {
	Paused bool
}

const parentPaused = "parent-paused"

func (c FollowParent) run(t *Turn) error {
	switch {
	case t.Stopping():
	case c.Paused && !t.paused:
		t.pause(Pause{Reason: parentPaused}, true)
	case !c.Paused && t.paused && t.pausedByParent:
		return Resume{Reason: "parent-resumed"}.run(t)
	}
	return nil
}

// Awaits reports whether s still waits for a run that it started.
func (s *State) Awaits(run *State) bool {
	_, c := s.awaitedChild(run.header.Parent.NodeID, run.id)
	return c != nil && !s.Stopping()
}

// Children lists the runs that the run's nodes are waiting for.
func (s *State) Children() (running []ids.Bound) {
	for _, n := range s.active {
		if w, is := n.wait.(*children); is {
			for _, c := range w.running {
				running = append(running, c.RunID)
			}
		}
	}
	return running
}

func (s *State) setPaused(paused bool) {
	if s.paused != paused {
		s.paused = paused
		s.pauseChanges++
	}
}

// untoldChild returns a child that has not heard of the run's latest pause or resume, and its node.
func (s *State) untoldChild() (*node, *child) {
	if s.pauseChanges == 0 {
		return nil, nil
	}
	for _, n := range s.active {
		if w, is := n.wait.(*children); is {
			for _, c := range w.running {
				if c.pauseChanges != s.pauseChanges && !c.carried {
					return n, c
				}
			}
		}
	}
	return nil, nil
}

// tellChild takes one step for each child, since a node may have thousands.
func (t *Turn) tellChild(n *node) {
	_, c := t.untoldChild()
	t.emit(n, &journal.ChildTold{RunID: c.RunID})
	t.intend(PauseChild{ID: c.RunID, Follow: FollowParent{Paused: t.paused}})
}
