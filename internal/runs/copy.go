package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
)

// copyLog opens a run with the facts of a source that lie below a sequence, and folds the source to its end.
//
// A long log is stored as it is copied, a slice at a time, so that it is never
// whole in memory or in one write. Nobody sees those rows until the commit adds the run.
func (c *commit) copyLog(id ids.Bound, source *loader.Cursor, from int64, caller auth.Principal, request ForkRequest) (r *run, err error) {
	recording := &machine.Recording{}
	var inherit func(*loader.Cursor, journal.Entry) error
	err = source.FoldAll(c.ctx, func(s *machine.State, e journal.Entry) error {
		if s.Header() == nil {
			return nil
		}
		if r == nil {
			start, is := e.Fact.(*journal.RunStarted)
			if !is {
				return fmt.Errorf("%w: %s follows its header", journal.ErrDamaged, e.Kind)
			}
			header := s.ForkHeader(start, request.Mode, caller.Subject)
			header.Traceparent = telemetry.Requested(c.ctx)
			if err := overlay(caller.Tenant, header, s.Workflow(), request.Overlay); err != nil {
				return err
			}
			r = c.open(id, s.Workflow())
			inherit = c.copier(r)
			if _, err := r.Handle(machine.Fork{Header: header}); err != nil {
				return err
			}
		}
		if r.IsReplay() {
			r.Source = recording
			recording.Add(s, e)
		}
		// Private facts past the last event copied are decided afresh, open votes among them.
		if s.LastSequence()+1 >= from {
			return nil
		}
		return inherit(source, e)
	})
	if err == nil && from > source.State.LastSequence() {
		err = fault.New(fault.ForkPointInvalid, fmt.Sprintf("the source's log ends at sequence %d", source.State.LastSequence()))
	}
	return r, err
}

// copier returns a function that copies one fact into a fork.
func (c *commit) copier(r *run) func(*loader.Cursor, journal.Entry) error {
	pending := 0
	return func(source *loader.Cursor, e journal.Entry) error {
		if _, err := r.Handle(machine.Inherit{Entry: e}); err != nil {
			return err
		}
		if pending += e.Size; pending < sliceBytes {
			return nil
		}
		pending = 0
		source.Rest()
		return c.storeDraft(r)
	}
}

// discardDrafts is for a commit that failed. If this fails too, pruning finds them.
func (c *commit) discardDrafts() {
	for _, r := range c.runs {
		if r.drafted > 0 {
			_ = c.engine.deleteDraft(context.WithoutCancel(c.ctx), r.ID().Key())
		}
	}
}

// storeDraft commits the facts that a fork has copied so far.
func (c *commit) storeDraft(r *run) error {
	var w store.Write
	if r.drafted == 0 {
		w.Exec(`INSERT INTO run_drafts (id) VALUES ($1)`, r.ID().Key())
		c.write.MustChange(errDraftLost, `DELETE FROM run_drafts WHERE id = $1`, r.ID().Key())
	}
	r.drafted++
	c.engine.appendRow(&w, r.ID(), r.LastSequence(), r.drafted, r.Facts)
	r.Facts, r.Inherited = nil, 0
	return c.store(&w)
}

var errDraftLost = fault.New(fault.Unavailable, "the copy took too long; try again")

var errNoDraft = errors.New("the draft became a run, or is gone")

func (e *Engine) deleteDraft(ctx context.Context, key int64) error {
	var w store.Write
	w.MustChange(errNoDraft, `DELETE FROM run_drafts WHERE id = $1`, key)
	w.Exec(`DELETE FROM run_log WHERE run_id = $1`, key)
	if err := e.db.Commit(ctx, &w); !errors.Is(err, errNoDraft) {
		return err
	}
	return nil
}

func (e *Engine) pruneDrafts(ctx context.Context) error {
	abandoned, err := store.Collect(ctx, e.db, store.Column[int64], `SELECT id FROM run_drafts WHERE id < $1`, store.KeyAt(e.db.Now().Add(-time.Hour)))
	for _, key := range abandoned {
		err = errors.Join(err, e.deleteDraft(ctx, key))
	}
	return err
}
