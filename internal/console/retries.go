package console

import (
	"fmt"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

// readRetry finds out whether a run that went wrong can go on, or has already.
func (c *console) readRetry(v *visit, run *runDetail) (err error) {
	wentWrong := run.Status == runs.Failed || run.Status == runs.Cancelled && (!run.CalledBy.IsZero() || len(run.CleanupFailures) > 0)
	if !wentWrong || run.Quarantined {
		return nil
	}
	preview, err := c.Runs.PreviewRetry(v.Context(), *v.viewer, run.RunID, runs.RetryRequest{})
	if fault.Is(err, fault.RunStateConflict) {
		return nil // an ancestor's log cannot be read
	}
	run.Retry = &preview
	return err
}

func (c *console) retryRun(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	retried, err := once(c, v, func(ack store.Ack[runs.Retried]) (runs.Retried, error) {
		return c.Runs.Retry(v.Context(), *v.viewer, id, runs.RetryRequest{}, ack)
	})
	if err != nil {
		return err
	}
	return c.redirect(v, itemPath("runs", retried.RunID))
}

// retryOutcome has a Refusal, or else the retry.
type retryOutcome struct {
	runs.Retried
	Asked   ids.Bound
	Refusal string
}

// retryRuns needs no once: a run is retried at most once by itself.
func (c *console) retryRuns(v *visit) error {
	selected := v.PostForm["run"]
	if v.PostForm.Has("all") {
		selected = v.PostForm["listed"]
	}
	if len(selected) == 0 || len(selected) > runs.MaxPageSize {
		return fault.Invalid("run", fmt.Sprintf("tick the runs to retry, at most %d", runs.MaxPageSize))
	}
	outcomes := make([]retryOutcome, len(selected))
	for i, text := range selected {
		id, err := ids.Parse(text)
		if err != nil {
			return err
		}
		outcomes[i].Asked = id
		if outcomes[i].Retried, err = c.Runs.Retry(v.Context(), *v.viewer, id, runs.RetryRequest{}, nil); err == nil {
			continue
		} else if fault.From(err).Code.Status() >= 500 {
			return err
		}
		outcomes[i].Refusal = fault.From(err).Message
	}
	return c.render(v, page{Template: "retried", Title: "Retries", Data: outcomes})
}

// CanRetry reports whether the list offers the run for a retry.
func (r runRow) CanRetry() bool {
	return r.Status == runs.Failed && r.RetriedAs.IsZero() && !r.Quarantined
}

// Retryable lists the runs on the page that it offers for a retry.
func (l runList) Retryable() (failed []ids.Bound) {
	for _, row := range l.Runs {
		if row.CanRetry() {
			failed = append(failed, row.RunID)
		}
	}
	return failed
}
