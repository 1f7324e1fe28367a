package runs

import (
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

var errTryAgain = &fault.Error{Code: fault.Unavailable, Message: "another host is working on this run; try again", RetryAfter: time.Second}

// cancelQuarantined cancels a run whose log cannot be folded, and tells its parent.
func (e *Engine) cancelQuarantined(ctx context.Context, id ids.Bound, cancel machine.Cancel, ack store.Ack[Controlled]) (Controlled, error) {
	answer := Controlled{RunID: id, Status: Cancelled}
	end := func(c *commit) error {
		if err := c.endQuarantined(id, cancel); err != nil {
			return err
		}
		return ack.Add(&c.write, answer)
	}
	row, err := e.loader.Row(ctx, id)
	if err != nil {
		return answer, err
	}
	if !row.Parent.IsZero() {
		err = e.changeNow(ctx, row.Parent, func(c *commit, parent *run) error {
			if err := end(c); err != nil {
				return err
			}
			return c.handle(parent, machine.ChildChanged{RunID: id, Status: Cancelled})
		})
		if !loader.IsQuarantined(err) {
			return answer, err
		}
	}
	c := e.newCommit(ctx, id.Tenant)
	if err = c.finish(func() error { return end(c) }); errors.Is(err, errOvertaken) {
		err = errTryAgain
	}
	return answer, err
}

// endQuarantined adds a run.cancelled to the commit, and frees what the run holds, by rows alone.
func (c *commit) endQuarantined(id ids.Bound, cancel machine.Cancel) error {
	e, w, now := c.engine, &c.write, c.env.Now
	row, err := e.loader.Row(c.ctx, id)
	switch {
	case err != nil:
		return err
	case row.Format > journal.Format:
		return errTryAgain
	case row.Status.Terminal():
		return fault.New(fault.RunTerminal, "the run has already ended").With(fault.Details{RunStatus: string(row.Status)})
	}
	// The event holds no value that could be shared, so its writer need not know the log.
	last, err := new(journal.Writer).NewEntry(now, "", &journal.RunCancelled{
		Reason: cancel.Reason, CancelledBy: cancel.By, ParentRunID: cancel.Parent, DurationMs: max(now-row.StartedAt, 0),
	})
	if err != nil {
		return err
	}
	sequence := row.LastSequence + 1
	w.MustChange(errOvertaken, `UPDATE runs SET status = 'cancelled', version = version + 1, last_sequence = $1, ended_at = $2, wake_at = NULL, format = $3
		WHERE id = $4 AND version = $5`, sequence, now, journal.Format, id.Key(), row.Version)
	e.appendRow(w, id, sequence, row.Version+1, []journal.Entry{last})
	w.Exec(`DELETE FROM run_scopes WHERE run_id = $1`, id.Key())
	// Each child that wakes sees that its parent is cancelled.
	w.Exec(`UPDATE runs SET wake_at = $1 WHERE tenant = $2 AND parent_id = $3
		AND status IN ('running', 'paused', 'waiting-approval', 'waiting-input', 'waiting-external')`, now, id.Tenant, id.Key())
	w.Signal(id.Opaque)
	w.AfterCommit(func() { e.timers.Expect(now) })
	if err := e.interrupts.CancelAll(c.ctx, w, id); err != nil {
		return err
	}
	return e.webhooks.Publish(c.ctx, w, nil, []outbox.Event{deliverable(id, last.Event(id, sequence))})
}
