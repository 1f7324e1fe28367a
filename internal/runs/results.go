package runs

import (
	"context"
	"fmt"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/machine"
)

// PostResult gives a call that awaits its result the JSON that a service has posted to its resume
// URL. A second result, or one after the wait has ended, gets fault.InterruptAlreadyResolved.
func (e *Engine) PostResult(ctx context.Context, token string, body []byte) error {
	id, effect, ok := machine.ReadResumeToken(e.key.Derive, token)
	if !ok {
		return fault.New(fault.NotFound, "there is no such resume URL")
	}
	if len(body) > machine.MaxResultBytes {
		return fault.New(fault.PayloadTooLarge, fmt.Sprintf("a result is at most %d KiB; the call still waits for one", machine.MaxResultBytes>>10))
	}
	posted, err := expr.ReadJSON(body)
	if err != nil {
		return fault.New(fault.Validation, "a result must be JSON, and this one "+err.Error())
	}
	if id, err = e.latestRetry(ctx, id); err != nil {
		return err
	}
	return e.change(ctx, id, func(c *commit, r *run) error {
		call, err := r.AwaitedCall(effect)
		if err != nil {
			return err
		}
		result, err := call.Receiver.Receive(c.ctx, call.Attempt, posted)
		if err != nil {
			return err
		}
		return c.handle(r, machine.PostResult{NodeID: call.NodeID, EffectID: effect, Result: result})
	})
}
