package runs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// ForkMode says whether a fork repeats history or makes its own.
type ForkMode string

// The protocol's fork modes.
const (
	Replay ForkMode = "replay"
	Branch ForkMode = "branch"
)

// ForkRequest is the body of POST /runs/{id}:fork.
type ForkRequest struct {
	Mode    ForkMode   `json:"mode"`
	FromSeq *int64     `json:"fromSeq,omitzero"`
	Overlay RunOptions `json:"runOptionsOverlay,omitzero"`
}

// Forked is the answer to a fork.
type Forked struct {
	RunID       ids.Bound `json:"runId"`
	SourceRunID ids.Bound `json:"sourceRunId"`
	FromSeq     int64     `json:"fromSeq"`
	Mode        ForkMode  `json:"mode"`
	Status      Status    `json:"status"`
	EventsURL   string    `json:"eventsUrl"`
}

// forkOrigin says where a fork came from, and holds the options that it runs with.
type forkOrigin struct {
	Source   ids.Bound      `json:"source"`
	Mode     ForkMode       `json:"mode"`
	Tags     []string       `json:"tags,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
}

func (request ForkRequest) check() (from int64, err error) {
	overlay := request.Overlay
	switch {
	case request.Mode != Replay && request.Mode != Branch:
		return 0, fault.Invalid("mode", "mode is replay or branch")
	case request.Mode == Replay && (overlay.Configurable != nil || overlay.Tags != nil || overlay.Metadata != nil):
		return 0, fault.Invalid("runOptionsOverlay", "a replay takes no overlay; use a branch")
	case request.FromSeq == nil && request.Mode == Replay:
		return 0, nil
	case request.FromSeq == nil || *request.FromSeq < 0:
		return 0, fault.Invalid("fromSeq", "fromSeq must be the sequence, 0 or more, of the first event to run again")
	}
	return *request.FromSeq, nil
}

// inherited is one fact that a fork copies.
type inherited struct {
	record
	fact fact
}

// Fork starts a run from the events of another that lie below a sequence.
func (e *Engine) Fork(ctx context.Context, caller auth.Principal, sourceID ids.Bound, request ForkRequest, ack store.Ack[Forked]) (Forked, error) {
	if err := sourceID.Within(caller.Tenant); err != nil {
		return Forked{}, err
	}
	from, err := request.check()
	if err != nil {
		return Forked{}, err
	}
	var prefix []inherited
	source, err := e.replayLog(ctx, sourceID, func(s *state, r record, f fact) error {
		// Private facts past the last event copied are decided afresh, open votes among them.
		if s.header != nil && s.lastSequence+1 < from {
			prefix = append(prefix, inherited{r, f})
		}
		return nil
	})
	if err != nil {
		return Forked{}, err
	}
	if from > source.lastSequence {
		return Forked{}, fault.New(fault.ForkPointInvalid, fmt.Sprintf("the source's log ends at sequence %d", source.lastSequence))
	}
	header, err := forkHeader(source, caller, request)
	if err != nil {
		return Forked{}, err
	}

	id := e.newRunID(caller.Tenant)
	defer e.locks.lock(id.Key())()
	w := e.newWork(ctx)
	var answer Forked
	err = w.finish(func() error {
		r := w.open(id, source.workflow, header)
		r.inherit(source, prefix)
		if err := r.authorizeBranch(caller); err != nil {
			return err
		}
		if err := w.settle(); err != nil {
			return err
		}
		created := r.created()
		answer = Forked{RunID: id, SourceRunID: sourceID, FromSeq: from, Mode: request.Mode, Status: created.Status, EventsURL: created.EventsURL}
		return ack.Add(&w.write, answer)
	})
	return answer, err
}

func forkHeader(source *state, caller auth.Principal, request ForkRequest) (*opened, error) {
	origin := &forkOrigin{Source: source.id, Mode: request.Mode, Tags: source.tags(), Metadata: source.metadata()}
	header := &opened{
		Definition: source.header.Definition, Forkers: source.header.Forkers,
		Configurable: source.header.Configurable, Limits: source.header.Limits, Fork: origin,
	}
	if !slices.Contains(header.Forkers, caller.Subject) {
		header.Forkers = append(slices.Clip(header.Forkers), caller.Subject)
	}
	if request.Mode == Replay {
		header.Identity = source.identity()
	}
	overlay := request.Overlay
	if overlay.Tags != nil {
		origin.Tags = overlay.Tags
	}
	if overlay.Metadata != nil {
		origin.Metadata = overlay.Metadata
	}
	if overlay.Configurable != nil {
		return header, header.configure(source.workflow, overlay.Configurable)
	}
	return header, nil
}

func (r *run) inherit(source *state, prefix []inherited) {
	if len(prefix) == 0 {
		start := *source.start
		start.Tags, start.Metadata = r.tags(), r.metadata()
		r.emit(nil, &start)
		return
	}
	for _, copied := range prefix {
		r.append(copied.record, copied.fact)
	}
	// The prefix is no work of this commit's, which still has its whole slice.
	r.work.bytes, r.work.began = 0, time.Now()
	r.emit(nil, &forked{})
}

// authorizeBranch keeps a branch from repeating what a gate let happen once,
// and from starting what a create would refuse.
func (r *run) authorizeBranch(caller auth.Principal) error {
	w := r.work
	var carried string
	switch {
	case w.err != nil || r.isReplay():
		return w.err
	case r.passedRestricted:
		carried = "an approval that only certain people could give"
	default:
		switch current, err := w.engine.workflows.Startable(w.ctx, r.id.Tenant, r.workflow.ID); {
		case fault.Is(err, fault.Unavailable):
			return err
		case err != nil:
			carried = "a workflow that cannot now be started directly"
		case current.Hash != r.workflow.Hash && slices.ContainsFunc(current.Nodes, mayAsk):
			carried = "an earlier definition, which may lack the approvals of the current one,"
		default:
			return nil
		}
	}
	if !caller.Has(auth.Admin) {
		return fault.New(fault.Forbidden, "this branch would carry "+carried+" into a new run, which needs the scope admin").
			With(fault.Details{RequiredScopes: []string{string(auth.Admin)}})
	}
	w.engine.audit.Record(&w.write, caller.Did("run.branch", r.id.String(), fmt.Sprintf("carries %s from %s", carried, r.header.Fork.Source)))
	return nil
}

func mayAsk(n *workflow.Node) bool {
	traits := n.Step.Traits()
	return traits.IsGate || traits.Calls != ""
}
