package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/workflow"
)

// cycle is the loop that the back edges to one node, its head, close.
//
// An edge out of a cycle fires on every pass that takes it. Its other signals
// are held until the last pass: a skip on the first would let a join further on
// run before the loop had reached its real exit.
type cycle struct {
	head    *node
	back    []*workflow.Edge
	holding []*workflow.Edge
	// body is worked out when first needed.
	body []membership
	// reopenedBy holds the back edges that carried outputs into this pass.
	reopenedBy []*workflow.Edge
}

func (s *State) findCycles() {
	for i := range s.nodes {
		c := &cycle{head: &s.nodes[i]}
		for _, e := range c.head.In {
			if e.Back {
				c.back = append(c.back, e)
			}
		}
		if len(c.back) == 0 {
			continue
		}
		c.head.heads = c
		s.cycles = append(s.cycles, c)
	}
}

type membership uint8

const (
	outside membership = iota
	belowHead
	returnsToHead
)

// body finds the nodes that follow the head and can lead back to it.
func (s *State) body(c *cycle) []membership {
	members := make([]membership, len(s.nodes))
	var descend, climb func(*workflow.Node)
	descend = func(n *workflow.Node) {
		members[n.Index] = belowHead
		for _, e := range n.Out {
			if !e.Back && members[e.Target.Index] == outside {
				descend(e.Target)
			}
		}
	}
	climb = func(n *workflow.Node) {
		members[n.Index] = returnsToHead
		for _, e := range n.In {
			if members[e.Source.Index] == belowHead {
				climb(e.Source)
			}
		}
	}
	descend(c.head.Node)
	climb(c.head.Node)
	return members
}

// leaves reports whether a forward edge leads out of a cycle. A list on each edge would take edges times cycles of memory.
func (s *State) leaves(e *workflow.Edge, c *cycle) bool {
	if c.body == nil {
		c.body = s.body(c)
	}
	return c.body[e.Source.Index] == returnsToHead && c.body[e.Target.Index] != returnsToHead
}

// fired reports whether the cycle is to go round again. A head that was skipped is never reopened.
func (s *State) fired(c *cycle) bool {
	return (c.head.phase == completed || c.head.phase == failed) &&
		slices.ContainsFunc(c.back, func(e *workflow.Edge) bool { return taken(e, s.edges[e.Index].signal) })
}

func (s *State) finished(c *cycle) bool {
	return c.head.phase.settled() && !s.fired(c) &&
		!slices.ContainsFunc(c.back, func(e *workflow.Edge) bool { return s.edges[e.Index].signal == silent })
}

// review follows up a change to a cycle's head or back edges.
func (s *State) review(c *cycle) {
	if s.fired(c) && !slices.Contains(s.repeating, c) {
		s.repeating = append(s.repeating, c)
	}
	if s.finished(c) {
		holding := c.holding
		c.holding = nil
		for _, e := range holding {
			if s.edges[e.Index].held {
				s.deliver(e)
			}
		}
	}
}

// reached lists the head and every node that has heard from it in this pass.
func (s *State) reached(head *node) []*node {
	pass := []*node{head}
	seen := map[*node]bool{head: true}
	for i := 0; i < len(pass); i++ {
		for _, e := range pass[i].Out {
			at, target := &s.edges[e.Index], &s.nodes[e.Target.Index]
			if !e.Back && at.signal != silent && !at.held && !seen[target] {
				seen[target] = true
				pass = append(pass, target)
			}
		}
	}
	return pass
}

// cycleToRepeat returns a cycle that has fired and whose pass is over: all that
// it started has settled, and no cycle inside it is to go round first.
func (s *State) cycleToRepeat() *cycle {
	for _, c := range s.repeating {
		busy := func(n *node) bool {
			return n.execution != nil || n != c.head && n.heads != nil && s.fired(n.heads)
		}
		if s.fired(c) && !slices.ContainsFunc(s.reached(c.head), busy) {
			return c
		}
	}
	return nil
}

// rearm makes nodes as if they had not run, but for their outputs, and starts again from head.
func (s *State) rearm(head *node, nodes []*node) {
	for _, n := range nodes {
		s.enter(n, idle)
		for _, e := range n.Out {
			s.withdraw(e)
		}
	}
	for _, n := range nodes {
		if n.heads != nil {
			n.heads.reopenedBy = nil
			n.heads.holding = slices.DeleteFunc(n.heads.holding, func(e *workflow.Edge) bool { return !s.edges[e.Index].held })
		}
	}
	s.repeating = slices.DeleteFunc(s.repeating, func(c *cycle) bool { return !s.fired(c) })
	s.consider(head)
}

// repeatCycle starts another pass of the cycle that the node heads.
func (s *State) repeatCycle(head *node) {
	carried := slices.DeleteFunc(slices.Clone(head.heads.back), func(e *workflow.Edge) bool {
		return s.edges[e.Index].signal != succeeded
	})
	s.rearm(head, s.reached(head))
	head.heads.reopenedBy = carried
}
