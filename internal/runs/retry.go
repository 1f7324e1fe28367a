package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
)

// LatestDefinition, as a request's Definition, retries under today's definitions.
const LatestDefinition = "latest"

// RetryRequest is the body of POST /admin/runs/{id}/retry.
type RetryRequest struct {
	Definition string `json:"definition,omitempty"`
}

// Retried is the answer to a retry.
type Retried struct {
	RunID ids.Bound `json:"runId"`
	// SourceRunID is the run that was asked for or, if that is a child, the top of its family.
	SourceRunID    ids.Bound `json:"sourceRunId"`
	AlreadyRetried bool      `json:"alreadyRetried"`
	// Changes lists what the latest definitions do differently.
	Changes []string `json:"changes,omitempty"`
}

var errRetried = errors.New("the run has been retried already")

// Retry starts a run that goes on from where another failed. A run is retried
// once: whoever asks later is told of the same retry.
func (e *Engine) Retry(ctx context.Context, caller auth.Principal, id ids.Bound, request RetryRequest, ack store.Ack[Retried]) (Retried, error) {
	ctx = store.ForTenant(ctx, caller.Tenant)
	target, err := e.findRetrySource(ctx, caller, id, request)
	if err != nil {
		return Retried{}, err
	}
	top := target.top
	earlier, err := e.retriedAs(ctx, top.ID())
	if err == nil && earlier.IsZero() {
		answer, failed := e.retry(ctx, caller, target, request, ack)
		if failed == nil {
			return answer, nil
		}
		// Someone who got there first may be the cause, whatever the error.
		if earlier, err = e.retriedAs(ctx, top.ID()); err == nil && earlier.IsZero() {
			err = failed
		}
	}
	if err != nil {
		return Retried{}, err
	}
	return ack.Commit(ctx, e.db, &store.Write{}, Retried{RunID: earlier, SourceRunID: top.ID(), AlreadyRetried: true})
}

func (e *Engine) retry(ctx context.Context, caller auth.Principal, target retryTarget, request RetryRequest, ack store.Ack[Retried]) (answer Retried, err error) {
	family, err := e.surveyFamily(ctx, caller, target, request)
	if err != nil {
		return answer, err
	}
	source := family.members[0]
	header := source.plan.Header(caller.Subject)
	header.Traceparent = telemetry.Requested(ctx)
	header.Fork.Retry.Latest, header.Fork.Retry.Approved = family.latest, family.approved

	c := e.newCommit(ctx, caller.Tenant)
	answer = Retried{RunID: c.NewID(caller.Tenant), SourceRunID: source.ID(), Changes: family.changes()}
	defer e.loader.LockNew(answer.RunID)()
	err = c.finish(func() error {
		if err := cmp.Or(e.tenants.CheckActive(caller.Tenant), c.admitRun()); err != nil {
			return err
		}
		c.rejoinScope(answer.RunID, header.Scope)
		if err := c.openRetry(answer.RunID, source, header); err != nil {
			return err
		}
		// The copying is no part of the slice.
		c.begin()
		return ack.Add(&c.write, answer)
	})
	if err != nil {
		c.discardDrafts()
	}
	return answer, err
}

// rejoinScope is refused while a run that was started with deduplication has the scopeId: that one replaces the source.
func (c *commit) rejoinScope(id ids.Bound, scope []byte) {
	if scope != nil {
		active := &fault.Error{Code: fault.RunAlreadyActive, Message: "another run with this run's scopeId is active", RetryAfter: time.Second}
		c.write.MustChange(active, `INSERT INTO run_scopes (scope, seat, run_id) SELECT $1, $2, $2
			WHERE NOT EXISTS (SELECT 1 FROM run_scopes WHERE scope = $1 AND seat = 0)`, scope, id.Key())
	}
}

// openRetry adds the retry of one run to the commit, which succeeds only if it is the first.
func (c *commit) openRetry(id ids.Bound, source *retrySource, header *journal.Opened) (err error) {
	e, terms := c.engine, header.Fork.Retry
	if terms.Latest {
		if header.Definition, err = e.workflows.Pin(c.ctx, source.workflow); err != nil {
			return err
		}
		detail := fmt.Sprintf("retries %s under the latest definition of %s; changed: %s",
			source.ID(), source.workflow.ID, cmp.Or(strings.Join(source.changes, "; "), "nothing"))
		e.audit.Record(&c.write, auth.Principal{Subject: terms.By}.Did("run.retry", id.String(), detail))
	}
	c.write.MustChange(errRetried, `UPDATE runs SET retried_as = $1 WHERE id = $2 AND retried_as IS NULL`, id.Opaque, source.ID().Key())

	r := c.open(id, source.workflow)
	if _, err := r.Handle(machine.Fork{Header: header}); err != nil {
		return err
	}
	if err := e.readCopied(c.ctx, source, c.copier(r)); err != nil {
		return err
	}
	return c.handle(r, machine.Retry{Plan: source.plan})
}

// retryChild goes on with one child of a retry's source. Whatever stands in
// its way arose after the family was surveyed, and fails the parent's node.
func (c *commit) retryChild(parent *run, asked machine.RetryChild) error {
	terms := *parent.Header().Fork.Retry
	source, err := c.engine.surveyChild(c.ctx, asked.ID)
	if err == nil && source.plan == nil {
		return c.handle(parent, source.Result(asked))
	}
	if err == nil && terms.Latest {
		err = c.engine.useLatest(c.ctx, source, terms.Approved)
	}
	if err == nil {
		err = c.admitRun()
	}
	if err != nil && fault.From(err).Code.Status() >= 500 {
		return err
	} else if err != nil {
		return c.handle(parent, machine.ReplaceChild{RetryChild: asked, Refusal: err})
	}
	id := c.NewID(c.tenant)
	if err := c.handle(parent, machine.ReplaceChild{RetryChild: asked, With: id, WorkflowID: source.workflow.ID}); err != nil {
		return err
	}
	header := source.plan.Header(terms.By)
	header.Fork.Retry, header.Parent = &terms, parent.LinkFrom(asked.NodeID)
	link, was := header.Parent, source.Header().Parent
	link.Since, link.Approved, link.List, link.Item = was.Since, was.Approved, was.List, was.Item
	header.Traceparent = c.engine.tracing.nodeTraceparent(parent, asked.NodeID)
	return c.openRetry(id, source, header)
}

// retriedAs returns the retry of a run, or zero if it has none.
func (e *Engine) retriedAs(ctx context.Context, id ids.Bound) (ids.Bound, error) {
	opaque, err := store.Column[*string](e.db.QueryRow(ctx, `SELECT retried_as FROM runs WHERE id = $1`, id.Key()))
	if opaque == nil || err != nil {
		return ids.Bound{}, err
	}
	return ids.Bound{Tenant: id.Tenant, Opaque: *opaque}, nil
}

// latestRetry returns the last of a run's retries, or the run itself.
func (e *Engine) latestRetry(ctx context.Context, id ids.Bound) (ids.Bound, error) {
	for {
		switch next, err := e.retriedAs(ctx, id); {
		case errors.Is(err, store.ErrNoRows), err == nil && next.IsZero():
			return id, nil
		case err != nil:
			return id, err
		default:
			id = next
		}
	}
}

// StillOpen returns a run, or the retry that goes on from it, if that has yet to end, and otherwise zero.
func (e *Engine) StillOpen(ctx context.Context, id ids.Bound) (none ids.Bound, err error) {
	if id, err = e.latestRetry(ctx, id); err != nil {
		return none, err
	}
	open, err := store.Column[int64](e.db.QueryRow(ctx, `SELECT count(*) FROM runs WHERE id = $1 AND ended_at IS NULL`, id.Key()))
	if err != nil || open == 0 {
		return none, err
	}
	return id, nil
}
