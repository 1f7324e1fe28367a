package interrupt

import (
	"slices"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func (f *fixture) inbox(caller auth.Principal, limit int) (listed []ids.Bound, pages int) {
	for filter := (Filter{Limit: limit}); ; {
		page := must.Get(f.List(f.t.Context(), caller, filter))
		for _, summary := range page.Approvals {
			listed = append(listed, summary.ID)
		}
		if filter.Cursor, pages = page.NextCursor, pages+1; filter.Cursor == "" {
			return listed, pages
		}
	}
}

func TestInboxHoldsWhatWaitsForTheCaller(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	var want []ids.Bound
	for _, policy := range []gate.Policy{{}, finance, {Approvers: []string{"ana"}, Groups: finance.Groups}, {Required: 2}} {
		want = slices.Insert(want, 0, f.open(approval(policy)).ID)
	}
	foreigner := key("ana")
	foreigner.Tenant = "other"
	f.openFor(foreigner, approval(finance), "")
	f.openFor(key("ana"), approval(gate.Policy{ForbidSelf: true}), "")
	f.open(approval(gate.Policy{Groups: []string{"legal"}}))
	f.open(approval(gate.Policy{Groups: finance.Groups, Exclude: []string{"ana"}}))
	f.open(gate.Request{Kind: gate.ExternalEvent, Data: expr.Plain([]byte(`{"eventType":"paid","correlation":{}}`))})
	f.vote(f.open(approval(gate.Policy{Required: 2})), as(key("ana")), accept, gate.Pending)
	f.close(f.open(approval(finance)), nil)

	for limit, wantPages := range map[int]int{0: 1, 1: 4, 2: 2, 4: 1} {
		if got, pages := f.inbox(key("ana"), limit); !slices.Equal(got, want) || pages != wantPages {
			t.Errorf("limit %d: %v in %d pages, want %v in %d", limit, got, pages, want, wantPages)
		}
	}
	if got, _ := f.inbox(service("ana"), 0); len(got) != 0 {
		t.Errorf("a service key is shown %v", got)
	}
	if stats := must.Get(f.Stats(t.Context())); stats.Open != 10 {
		t.Errorf("%d are open", stats.Open)
	}
}

func TestInboxPagesPastManyGatesThatAreNotTheCallers(t *testing.T) {
	f := newFixture(t)
	oldest := f.open(approval(gate.Policy{}))
	var w store.Write
	const hidden = 2 * maxNotTheirs
	for range hidden {
		f.raise(&w, key("ana"), approval(gate.Policy{ForbidSelf: true}), "")
	}
	f.check(f.db.Commit(t.Context(), &w))
	if got, pages := f.inbox(key("ana"), 0); !slices.Equal(got, []ids.Bound{oldest.ID}) || pages != 2 {
		t.Errorf("%v in %d pages", got, pages)
	}
	if got, _ := f.inbox(key("ben"), MaxPageSize); len(slices.Compact(got)) != hidden+1 {
		t.Errorf("ben is shown %d", len(got))
	}
}

func TestGetChecksTheCaller(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	g := f.open(approval(finance))
	approver, stranger, foreigner := key("ana"), key("zoe"), key("ana")
	approver.Scopes, stranger.Scopes, foreigner.Tenant = []auth.Scope{auth.ApprovalsRespond}, []auth.Scope{auth.ApprovalsRespond}, "other"
	if view := must.Get(f.Get(t.Context(), approver, g.RunID, 0)); view.ID != g.ID {
		t.Errorf("the run's id gives %+v", view)
	}
	for _, test := range []struct {
		caller auth.Principal
		id     ids.Bound
		code   fault.Code
	}{
		{stranger, g.ID, fault.Forbidden},
		{foreigner, g.ID, fault.TenantMismatch},
		{foreigner, ids.Bound{Tenant: "other", Opaque: g.ID.Opaque}, fault.NotFound},
		{foreigner, ids.Bound{Tenant: "other", Opaque: g.RunID.Opaque}, fault.NotFound},
		{approver, ids.New("acme", g.ID.Key()), fault.NotFound},
	} {
		_, err := f.Get(t.Context(), test.caller, test.id, 0)
		wantCode(t, err, test.code)
	}
}

func TestLongPoll(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	if view := must.Get(f.Get(t.Context(), key("starter"), g.RunID, time.Millisecond)); view.Outcome != gate.Pending {
		t.Errorf("a wait that ran out gives %s", view.Outcome)
	}
	outcome := make(chan gate.Outcome)
	go func() { outcome <- must.Get(f.Get(t.Context(), key("starter"), g.RunID, MaxWait)).Outcome }()
	f.close(g, nil)
	if got := <-outcome; got != gate.Cancelled {
		t.Errorf("the wait gives %s", got)
	}
}

func TestRunStandsForTheGateThatClosedLast(t *testing.T) {
	f := newFixture(t)
	first := f.open(approval(gate.Policy{}))
	beside := *first
	beside.ID = ids.New("acme", f.db.NewKey())
	var w store.Write
	f.announceGate(&w, &beside, "")
	f.check(f.db.Commit(t.Context(), &w))
	outcome := func() gate.Outcome { return must.Get(f.Get(t.Context(), key("starter"), first.RunID, 0)).Outcome }

	f.vote(&beside, as(key("ana")), accept, gate.Approved)
	f.clock.Advance(time.Second)
	waiting := outcome()
	f.vote(first, as(key("ben")), reject, gate.Rejected)
	if waiting != gate.Pending || outcome() != gate.Rejected {
		t.Errorf("the run reads as %s, then as %s", waiting, outcome())
	}
}
