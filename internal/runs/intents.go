package runs

import (
	"fmt"

	"github.com/wophost/wophost/internal/runs/machine"
)

// carryOut adds to the commit what the machine has asked for.
func (c *commit) carryOut(r *run, intent machine.Intent) error {
	switch gates := c.engine.interrupts; i := intent.(type) {
	case machine.CheckGate:
		raise := machine.RaiseGate{Gate: i.Gate}
		if err := c.compute(func() (err error) {
			raise.Undecidable, err = gates.Undecidable(c.ctx, i.Gate)
			return err
		}); err != nil {
			return err
		}
		return c.handle(r, raise)
	case machine.OpenGate:
		return c.compute(func() error {
			return gates.Opened(c.ctx, &c.write, i.Gate, deliverable(r.ID(), i.Requested), r.Header().CallbackURL)
		})
	case machine.CloseGate:
		return gates.Closed(c.ctx, &c.write, i.Gate, i.Resolution)
	case machine.Remind:
		return c.compute(func() error { return gates.Remind(c.ctx, &c.write, i.Gate, i.Alarms) })
	case machine.FindChild:
		return c.findChild(r, i)
	case machine.StartChild:
		return c.handle(c.open(i.ID, i.Workflow), i.Start)
	case machine.CancelChild:
		return c.cancelChild(r, i.ID)
	case machine.PauseChild:
		return c.pauseChild(i)
	case machine.RetryChild:
		return c.retryChild(r, i)
	case machine.ReportToParent:
		return c.reportToParent(i)
	case machine.SendNote:
		return c.sendNote(r, i)
	case machine.Perform:
		c.queued = append(c.queued, queuedCall{r, i.NodeID})
	default:
		return fmt.Errorf("the intent %T has no case", intent)
	}
	return nil
}
