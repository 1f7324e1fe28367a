package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/ids"
)

// NextToCancel lists some running children, in the order in which a cancel reaches them.
func (s *State) NextToCancel(limit int) (next []ids.Bound) {
	for _, n := range s.active {
		w, is := n.wait.(*children)
		if !is {
			continue
		}
		for _, c := range slices.Backward(w.running) {
			if len(next) == limit {
				return next
			}
			if c.PropagateCancel && !c.carried {
				next = append(next, c.RunID)
			}
		}
	}
	return next
}
