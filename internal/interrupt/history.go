package interrupt

import (
	"context"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/search"
)

// State picks a part of the caller's history.
type State string

// A request is decided, for someone, once it has closed or they have voted on it.
const (
	Open    State = "open"
	Decided State = "decided"
	All     State = "all"
)

// Filter picks a page of approvals. Without a State, it is the inbox: what waits for the caller's vote.
type Filter struct {
	State  State
	Search search.Query
	Cursor string
	Limit  int
}

// Page is part of a list, newest first. It may be short or empty and still have a NextCursor.
type Page struct {
	Approvals  []Summary `json:"approvals"`
	NextCursor string    `json:"nextCursor,omitempty"`
	// Indexing says that the search has not seen every request yet.
	Indexing bool `json:"indexing,omitzero"`
}

// lister is one call of List.
type lister struct {
	*Service
	Filter
	caller auth.Principal
	member identity.Member
}

// List returns the caller's inbox, or their history: what waits for them, what they
// responded to, what they asked for, and with audit:read everything.
func (s *Service) List(ctx context.Context, caller auth.Principal, filter Filter) (page Page, err error) {
	if !slices.Contains([]State{"", Open, Decided, All}, filter.State) {
		return page, fault.Invalid("state", "state is open, decided or all")
	} else if filter.State == "" {
		if err := caller.Require(auth.ApprovalsRespond); err != nil {
			return page, err
		}
	}
	list := "approvals " + caller.Tenant
	below, err := s.key.Position(list, filter.Cursor)
	if err != nil {
		return page, err
	}
	l := lister{Service: s, Filter: filter, caller: caller}
	if l.member, err = s.people.Identify(ctx, caller); err != nil {
		return page, err
	}
	if len(filter.Search.Words) > 0 || filter.State != "" {
		if page.Indexing, err = s.audit.PrepareSearch(ctx, caller.Tenant); err != nil {
			return page, err
		}
	}
	conditions, err := l.conditions(ctx)
	if err != nil {
		return page, err
	}
	listing := search.Listing[Summary]{
		Span: filter.Search.Span(below), Limit: limits.PageSize(filter.Limit, defaultPageSize, MaxPageSize),
		Conditions: conditions, Load: l.load, Key: func(s Summary) int64 { return s.ID.Key() },
	}
	if filter.State == "" {
		listing.MaxSkipped = maxNotTheirs
	}
	approvals, next, err := listing.Page(ctx)
	if err != nil {
		return page, err
	}
	if page.Approvals = approvals; next != 0 {
		page.NextCursor = s.key.Cursor(list, next)
	}
	return page, nil
}

func (l lister) seesEverything() bool { return l.State != "" && l.caller.Has(auth.AuditRead) }

func (l lister) mayRespond() bool {
	return l.caller.Kind != auth.KindWorkload && l.caller.Has(auth.ApprovalsRespond)
}

// conditions narrow the rows to read. It is belongs that decides.
func (l lister) conditions(ctx context.Context) (conditions []search.Condition, err error) {
	tenant, index := l.caller.Tenant, l.audit.Index()
	if clauses := l.Search.Clauses(); len(clauses) > 0 {
		for i, clause := range clauses {
			// Otherwise an approver could test guesses at inputs that they may not read.
			if l.caller.Has(auth.RunsRead) {
				clauses[i] = append(clause, ofRun+clause[0])
			}
		}
		conditions = append(conditions, index.Matching(tenant, search.Approvals, clauses...))
	}
	var ways []search.Condition
	selecting := func(where string) search.Condition {
		return search.Selecting(l.db, tenant, `SELECT id FROM interrupts WHERE tenant = $1 AND id < $2 `+where+` ORDER BY id DESC LIMIT $3`)
	}
	switch {
	case l.seesEverything() && l.State == Open:
		return append(conditions, search.Any(l.openToEveryone(tenant, 0), l.openToEveryone(tenant, 1))), nil
	case l.seesEverything() && conditions != nil:
		return conditions, nil
	case l.seesEverything() && l.State == All:
		return append(conditions, selecting("")), nil
	case l.seesEverything():
		ways = append(ways, selecting(`AND outcome <> 'pending'`))
	case l.State != Decided && l.mayRespond():
		if ways, err = l.waitingFor(ctx, tenant, l.member); err != nil {
			return nil, err
		}
	}
	if l.State != "" {
		var names search.Clause
		for _, ref := range l.member.Refs() {
			if name, is := strings.CutPrefix(string(ref), identity.PersonRef); is {
				names = append(names, search.Party(name))
			}
		}
		ways = append(ways, index.Matching(tenant, search.Approvals, names))
	}
	return append(conditions, search.Any(ways...)), nil
}

// load keeps only the summaries, as a row may be large.
func (l lister) load(ctx context.Context, keys []int64) (kept []Summary, err error) {
	for r, err := range l.listed(ctx, l.caller.Tenant, keys) {
		if err != nil {
			return nil, err
		}
		if !l.Search.Covers(r.RaisedAt) {
			continue
		}
		if belongs, err := l.belongs(ctx, r); err != nil {
			return nil, err
		} else if !belongs {
			continue
		}
		summary, err := l.summarize(ctx, r)
		if err != nil {
			return nil, err
		}
		kept = append(kept, summary)
	}
	return kept, nil
}

func (l lister) belongs(ctx context.Context, r *row) (bool, error) {
	decided := r.outcome != gate.Pending || r.VoteOf(l.member) != nil
	if l.State != All && decided != (l.State == Decided) {
		return false, nil
	}
	if l.seesEverything() {
		return true, nil
	}
	if l.State != "" {
		if party, err := r.isParty(l.member, l.env(ctx, r.tenant())); party || err != nil {
			return party, err
		}
	}
	if decided || !l.mayRespond() {
		return false, nil
	}
	viewer, err := l.standing(ctx, r, Actor{Principal: &l.caller})
	return viewer.refusal == "", err
}
