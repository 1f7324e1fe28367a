package machine

import (
	"fmt"
	"slices"
	"strings"
)

// Fingerprint spells out all of a state that steers the run.
func (s *State) Fingerprint() string {
	var text strings.Builder
	fmt.Fprintln(&text, s.Status(), s.lastSequence, s.executions, s.paused, s.fatal != nil, s.ending != nil, s.spent, s.now, s.onPeople, s.logBytes, s.ledger)
	fmt.Fprintf(&text, "%s\n", s.variables.Object())
	for i := range s.nodes {
		n := &s.nodes[i]
		fmt.Fprintf(&text, "%s %v %s %T %s\n", n.ID, []int{int(n.phase), n.ordinal, n.visits, slices.Index(s.active, n), slices.Index(s.agenda, n), n.inbound.heard},
			n.shown, n.wait, n.outputs.Object())
		if n.wait != nil {
			fmt.Fprintln(&text, n.startedAt, n.starts, n.retries, n.action, n.wait.due())
		}
	}
	for _, e := range s.edges {
		text.WriteByte('0' + byte(e.signal))
	}
	return text.String()
}

// Undecided names a node that has neither run nor been skipped, if there is one.
func (s *State) Undecided() string {
	for i := range s.nodes {
		if !s.nodes[i].phase.settled() {
			return s.nodes[i].ID
		}
	}
	return ""
}
