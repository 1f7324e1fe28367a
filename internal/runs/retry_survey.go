package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// RetryPreview is the answer to GET /admin/runs/{id}/retry: a run's links, and what a retry would do.
type RetryPreview struct {
	RunID     ids.Bound `json:"runId"`
	RetryOf   ids.Bound `json:"retryOf,omitzero"`
	RetriedAs ids.Bound `json:"retriedAs,omitzero"`
	Retryable bool      `json:"retryable"`
	// Reason says why not.
	Reason string `json:"reason,omitempty"`
	// SourceRunID is as in Retried.
	SourceRunID ids.Bound `json:"sourceRunId"`
	// Nodes are those that would go on, each as workflow/node.
	Nodes   []string `json:"nodes,omitempty"`
	Changes []string `json:"changes,omitempty"`
}

// PreviewRetry changes nothing.
func (e *Engine) PreviewRetry(ctx context.Context, caller auth.Principal, id ids.Bound, request RetryRequest) (preview RetryPreview, err error) {
	ctx = store.ForTenant(ctx, caller.Tenant)
	target, err := e.findRetrySource(ctx, caller, id, request)
	if err != nil {
		return preview, err
	}
	asked, top := target.asked, target.top
	preview.RunID, preview.SourceRunID = id, top.ID()
	if asked.IsRetry() {
		preview.RetryOf = asked.Header().Fork.Source
	}
	if preview.RetriedAs, err = e.retriedAs(ctx, id); err != nil {
		return preview, err
	}
	switch earlier, err := e.retriedAs(ctx, top.ID()); {
	case err != nil:
		return preview, err
	case !earlier.IsZero():
		preview.Reason = fmt.Sprintf("the run %s has been retried already, as %s", top.ID(), earlier)
		return preview, nil
	}
	family, err := e.surveyFamily(ctx, caller, target, request)
	if fault.Is(err, fault.RunStateConflict) || fault.Is(err, fault.Forbidden) {
		preview.Reason = fault.From(err).Message
		return preview, nil
	} else if err != nil {
		return preview, err
	}
	slices.Sort(family.nodes)
	preview.Retryable, preview.Nodes, preview.Changes = true, slices.Compact(family.nodes), family.changes()
	return preview, nil
}

// retryTarget is the run that was asked for, and the one that is retried for it.
type retryTarget struct {
	asked, top *machine.State
	// list, if set, is the completed run of which top is an item that may go on alone.
	list *machine.State
}

// findRetrySource has a child go on only within its family, unless nobody else is concerned:
// as with its cleanup, or with an item whose failure a list has merely collected.
func (e *Engine) findRetrySource(ctx context.Context, caller auth.Principal, id ids.Bound, request RetryRequest) (target retryTarget, err error) {
	switch err := id.Within(caller.Tenant); {
	case err != nil:
		return target, err
	case request.Definition != "" && request.Definition != LatestDefinition:
		return target, fault.Invalid("definition", "definition is latest, or is left out")
	case request.Definition != "" && !caller.Has(auth.Admin):
		return target, needsAdmin("a retry under the latest definition")
	}
	target.asked, err = e.fold(ctx, id)
	if target.top = target.asked; err != nil || len(target.asked.CleanupFailures()) > 0 {
		return target, err
	}
	for !target.top.Caller().IsZero() {
		switch parent, err := e.fold(ctx, target.top.Caller()); {
		case fault.Is(err, fault.NotFound):
			return target, nil
		case err != nil:
			return target, err
		case parent.OnlyCollected(target.top.Workflow().ID):
			target.list = parent
			return target, nil
		default:
			target.top = parent
		}
	}
	return target, nil
}

func needsAdmin(what string) error {
	return fault.New(fault.Forbidden, what+" needs the scope admin").With(fault.Details{RequiredScopes: []string{string(auth.Admin)}})
}

// fold reads a run apart from the cache, so that no family's lock is needed.
func (e *Engine) fold(ctx context.Context, id ids.Bound) (*machine.State, error) {
	cursor := e.loader.Open(id)
	defer cursor.Close()
	err := cursor.FoldAll(ctx, nil)
	if loader.IsQuarantined(err) {
		err = fault.New(fault.RunStateConflict, loader.QuarantineMessage).Because(err)
	}
	return cursor.State, err
}

// retrySource is a run that has ended, and how it is to go on.
type retrySource struct {
	*machine.State
	// plan is nil for a child that has completed.
	plan     *machine.RetryPlan
	workflow *workflow.Workflow
	changes  []string
}

// retryFamily is the runs that one retry goes on with, each parent before its children.
type retryFamily struct {
	members          []*retrySource
	nodes            []string
	latest, approved bool
}

func (f *retryFamily) changes() (all []string) {
	for _, member := range f.members {
		for _, change := range member.changes {
			all = append(all, member.workflow.ID+": "+change)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// surveyFamily refuses a retry that any run in it could not make, before anything starts.
func (e *Engine) surveyFamily(ctx context.Context, caller auth.Principal, target retryTarget, request RetryRequest) (*retryFamily, error) {
	asked, top := target.asked, target.top
	plan, err := top.PlanRetry()
	if err != nil {
		return nil, err
	}
	isChild := !top.Caller().IsZero()
	if isChild && !plan.CleanupOnly && target.list == nil {
		return nil, top.RefuseRetry("its parent is no longer kept")
	}
	family := &retryFamily{members: []*retrySource{{State: top, plan: plan, workflow: top.Workflow()}}, latest: request.Definition != "", approved: isChild}
	for i := 0; i < len(family.members); i++ {
		if err := e.surveyMember(ctx, family, family.members[i]); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(family.members, func(member *retrySource) bool { return member.ID() == asked.ID() }) {
		return nil, asked.RefuseRetry("its parent went on without it")
	}
	for i := 0; family.latest && i < len(family.members); i++ {
		if err := e.useLatest(ctx, family.members[i], family.approved); err != nil {
			return nil, err
		}
	}
	if plan.CleanupOnly || caller.Has(auth.Admin) {
		return family, nil
	}
	if _, err = e.workflows.Startable(ctx, caller.Tenant, cmp.Or(target.list, top).Workflow().ID); err != nil && !fault.Is(err, fault.Unavailable) {
		err = needsAdmin("a retry of a workflow that can no longer be started")
	}
	return family, err
}

// surveyMember makes a run's copy in memory, to see where it would go on, and adds the children that would.
func (e *Engine) surveyMember(ctx context.Context, family *retryFamily, source *retrySource) error {
	scratch := machine.New(source.ID(), source.Workflow())
	if err := scratch.Apply(journal.Entry{Fact: source.Header(), Record: journal.Record{Kind: ".opened"}}); err != nil {
		return err
	}
	if err := e.readCopied(ctx, source, func(_ *loader.Cursor, entry journal.Entry) error { return scratch.Apply(entry) }); err != nil {
		return err
	}
	family.approved = family.approved || scratch.MayHoldApproval()
	for _, nodeID := range scratch.ActiveNodes() {
		family.nodes = append(family.nodes, source.Workflow().ID+"/"+nodeID)
	}
	for _, id := range scratch.Children() {
		child, err := e.surveyChild(ctx, id)
		switch {
		case err != nil:
			return err
		case child.plan == nil:
			family.approved = true
		default:
			family.members = append(family.members, child)
		}
	}
	return nil
}

// surveyChild reads a child or, if its cleanup has been retried, the last of those retries.
func (e *Engine) surveyChild(ctx context.Context, id ids.Bound) (*retrySource, error) {
	s, err := e.fold(ctx, id)
	if fault.Is(err, fault.NotFound) {
		return nil, fault.New(fault.RunStateConflict, fmt.Sprintf("the run cannot be retried: its child %s is no longer kept", id))
	} else if err != nil {
		return nil, err
	}
	switch next, err := e.retriedAs(ctx, id); {
	case err != nil:
		return nil, err
	case !next.IsZero():
		return e.surveyChild(ctx, next)
	case len(s.CleanupFailures()) > 0:
		return nil, fault.New(fault.RunStateConflict, fmt.Sprintf("the cleanup of the child run %s failed; retry that run first", id))
	case s.Status() == Completed:
		return &retrySource{State: s}, nil
	}
	plan, err := s.PlanRetry()
	return &retrySource{State: s, plan: plan, workflow: s.Workflow()}, err
}

// useLatest moves a source to today's definition, if that can take its place.
func (e *Engine) useLatest(ctx context.Context, source *retrySource, approved bool) error {
	latest, err := e.workflows.Get(ctx, source.ID().Tenant, source.Workflow().ID)
	if fault.Is(err, fault.NotFound) {
		return source.RefuseRetry("its workflow has been deleted, so there is no latest definition")
	} else if err != nil {
		return err
	}
	if source.changes, err = latest.Succeeds(source.Workflow(), approved); err != nil {
		return source.RefuseRetry(err.Error())
	}
	source.workflow = latest
	return nil
}

// readCopied passes on each fact that a source's retry inherits.
func (e *Engine) readCopied(ctx context.Context, source *retrySource, take func(*loader.Cursor, journal.Entry) error) error {
	cursor := e.loader.Open(source.ID())
	defer cursor.Close()
	return cursor.FoldAll(ctx, func(then *machine.State, entry journal.Entry) error {
		if !source.plan.Copies(then, entry) {
			return nil
		}
		return take(cursor, entry)
	})
}
