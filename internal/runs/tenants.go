package runs

import (
	"context"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// admitRun holds a place under the tenant's quotas for a run that the commit is
// to open, until the commit is over. Every new run needs one.
func (c *commit) admitRun() error {
	done, err := c.engine.tenants.AdmitRun(c.ctx, c.tenant)
	if done != nil {
		c.admitted = append(c.admitted, done)
	}
	return err
}

func (c *commit) releaseAdmissions() {
	for _, done := range c.admitted {
		done()
	}
	c.admitted = nil
}

// CancelForOperator implements tenants.CancelFunc. A suspended tenant's timers
// stand still, so it sees a cancel that takes many commits through by itself.
func (e *Engine) CancelForOperator(ctx context.Context, id ids.Bound) error {
	answer, err := e.Cancel(ctx, auth.Operator(id.Tenant), id, ControlRequest{Reason: "the host's operator cancelled all of the tenant's runs"}, nil)
	// This is also the answer for a run that is on its way to failing.
	isEnding := fault.Is(err, fault.RunTerminal)
	if isEnding || fault.Is(err, fault.NotFound) {
		err = nil
	}
	for more := isEnding || answer.Status == Cancelling; more && err == nil && e.tenants.Suspended(id.Tenant); {
		err = e.changeInTurn(ctx, id, func(c *commit, r *run) error {
			c.move(r)
			err := c.advance()
			more = !r.Ended() && len(r.Facts) > 0
			return err
		})
	}
	if err != nil || !isEnding && answer.Status != Cancelling {
		return err
	}
	// Cleanup may take days, or wait for a suspension to end. The operator's order does not wait for it.
	return e.changeInTurn(ctx, id, func(c *commit, r *run) error {
		if r.CleansUp() {
			c.write.Exec(`UPDATE runs SET cleans_up = 1 WHERE id = $1`, id.Key())
		}
		return nil
	})
}
