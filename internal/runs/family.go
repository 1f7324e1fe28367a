package runs

import (
	"errors"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

func (r *run) hasFamily() bool { return r.Header().Parent != nil || len(r.Workflow().Calls) > 0 }

// joinFamily prepares a commit for a stored run: it reads the family's budget,
// and stops the run if an ancestor's cancel or pause is on its way.
func (c *commit) joinFamily(r *run) error {
	if !r.hasFamily() || r.Ended() {
		return nil
	}
	err := c.engine.db.QueryRow(c.ctx, `SELECT children, executions, log_bytes FROM run_families WHERE root = $1`, r.Root()).
		Scan(&c.familyBefore.Children, &c.familyBefore.Executions, &c.familyBefore.LogBytes)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return err
	}
	c.env.Family = c.familyBefore
	if err := c.followAncestors(r); err != nil {
		return err
	}
	return c.followPause(r)
}

// saveFamily adds what the commit has used. The condition fails only if another host has used the rest meanwhile.
func (c *commit) saveFamily(r *run) {
	if now, before := c.env.Family, c.familyBefore; r.hasFamily() && now != before {
		c.write.MustChange(errOvertaken, `INSERT INTO run_families (root, children, executions, log_bytes) VALUES ($1, $2, $3, $6)
			ON CONFLICT (root) DO UPDATE SET children = run_families.children + $2, executions = run_families.executions + $3,
				log_bytes = run_families.log_bytes + $6
			WHERE run_families.children + $2 < $4 AND run_families.executions + $3 <= $5`,
			r.Root(), now.Children-before.Children, now.Executions-before.Executions, machine.MaxFamilyRuns, machine.MaxFamilyExecutions,
			now.LogBytes-before.LogBytes)
	}
}

// followAncestors stops a descendant that a cancel has not yet reached. A cancel
// goes down a large family in many commits, but nothing may start after the first.
func (c *commit) followAncestors(r *run) error {
	var line []*run
	for r.Header().Parent != nil && !r.Stopping() {
		line = append(line, r)
		parent, err := c.load(r.Header().Parent.RunID)
		stopping := false
		switch {
		case fault.Is(err, fault.NotFound):
			return nil
		case loader.IsQuarantined(err):
			row, err := c.engine.loader.Row(c.ctx, r.Header().Parent.RunID)
			if stopping = row.Status == Cancelled; !stopping {
				return err
			}
		case err != nil:
			return err
		case !parent.PassesCancelTo(r.State):
			return nil
		default:
			stopping = parent.Stopping() || parent.IsSendingBack(r.State)
		}
		if stopping {
			// From the top down, so that no parent takes its child's end for a failure to handle.
			for _, below := range slices.Backward(line) {
				if err := c.handle(below, machine.ParentCancelled(below.Header().Parent.RunID)); err != nil {
					return err
				}
			}
			return nil
		}
		r = parent
	}
	return nil
}

func (c *commit) findChild(r *run, find machine.FindChild) error {
	dispatch := machine.Dispatch{FindChild: find}
	approved, err := c.holdsApproval(r)
	if err != nil {
		return err
	} else if approved {
		dispatch.Since = r.BegunAt()
	}
	wf, err := c.childWorkflow(r, find.Call.WorkflowID, dispatch.Since)
	if err == nil {
		dispatch.Workflow = wf
		dispatch.Definition, err = c.engine.workflows.Pin(c.ctx, wf)
	}
	if err != nil && !fault.Is(err, fault.NotFound) {
		return err
	}
	if dispatch.Workflow != nil && !find.OnlyLooks() {
		dispatch.Refusal, dispatch.Traceparent = c.admitRun(), c.engine.tracing.nodeTraceparent(r, find.NodeID)
	}
	return c.handle(r, dispatch)
}

// holdsApproval reports whether a gate may have been granted in the run, above it, or in a child that has ended.
func (c *commit) holdsApproval(r *run) (bool, error) {
	if r.IsApprovedAbove() || r.PassedRestricted() {
		return true, nil
	} else if !r.MayHoldApproval() {
		return false, nil
	}
	for _, id := range r.Workflow().Calls {
		if child, err := c.engine.workflows.Get(c.ctx, c.tenant, id); err != nil && !fault.Is(err, fault.NotFound) {
			return false, err
		} else if err == nil && slices.ContainsFunc(child.Nodes, mayAsk) {
			return true, nil
		}
	}
	return slices.ContainsFunc(r.Workflow().Nodes, func(n *workflow.Node) bool { return n.Step.Traits().IsGate }), nil
}

// childWorkflow keeps a push from changing what an approval does. A retry under the latest definitions may still mend the way to a service.
func (c *commit) childWorkflow(r *run, id string, since int64) (*workflow.Workflow, error) {
	wf, err := c.engine.workflows.AsOf(c.ctx, c.tenant, id, since)
	if err != nil || !r.IsRetry() || !r.Header().Fork.Retry.Latest {
		return wf, err
	}
	latest, err := c.engine.workflows.Get(c.ctx, c.tenant, id)
	if err != nil {
		return nil, err
	}
	if _, differs := latest.Succeeds(wf, true); differs == nil {
		wf = latest
	}
	return wf, nil
}

// cancelChild goes depth first, so that a slice leaves few runs half cancelled.
func (c *commit) cancelChild(parent *run, id ids.Bound) error {
	cancel := machine.ParentCancelled(parent.ID())
	if err := c.readSiblings(parent, id); err != nil {
		return err
	}
	child, err := c.load(id)
	switch {
	case fault.Is(err, fault.NotFound):
		return nil
	case loader.IsQuarantined(err):
		if err := c.endQuarantined(id, cancel); !fault.Is(err, fault.RunTerminal) {
			return err
		}
		return nil
	case err != nil || child.Stopping():
		return err
	}
	if err := c.handle(child, cancel); err != nil {
		return err
	}
	return c.advanceRun(child)
}

// readSiblings reads a child together with those that are to be cancelled next. A round trip for each would be half of a cancel's time.
func (c *commit) readSiblings(parent *run, child ids.Bound) error {
	if _, tried := c.readAhead[child]; tried || !c.engine.db.Shared() {
		return nil
	}
	const together = 32
	next := append(parent.NextToCancel(together), child)
	if len(next) == 1 {
		return nil
	}
	read, err := c.engine.loader.ReadSmall(c.ctx, next)
	if c.readAhead == nil {
		c.readAhead = map[ids.Bound]*loader.Run{}
	}
	for _, id := range next {
		c.readAhead[id] = read[id]
	}
	return err
}

func (c *commit) reportToParent(report machine.ReportToParent) error {
	parent, err := c.load(report.Parent)
	if fault.Is(err, fault.NotFound) || loader.IsQuarantined(err) {
		return nil
	} else if err != nil {
		return err
	}
	return c.handle(parent, report.Change)
}
