package machine

import (
	"context"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
)

// performer makes a node's attempts. A call that was queued before an upgrade is not
// started again, so this is where it meets a rule that has since found its node unsafe.
func (s *State) performer(n *node) nodes.Performer {
	if n.MayBeRefused() {
		if _, err := s.inputsOf(n, s); err != nil {
			why := describe(err)
			return refusal{&nodes.Failure{Code: why.Code, Message: why.Message}}
		}
	}
	return n.Step.(nodes.Performer)
}

// refusal fails an attempt without sending anything.
type refusal struct{ why *nodes.Failure }

func (r refusal) Perform(context.Context, nodes.Attempt) (expr.Values, error) { return nil, r.why }
