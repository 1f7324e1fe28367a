package interrupt

import (
	"testing"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
)

func TestWhoMayDecide(t *testing.T) {
	f := newFixture(t)
	f.put("ana", approvers.Profile{Email: "Ana@example.com", Groups: []string{"finance"}, Roles: []string{"cfo"}, OIDCSubject: "sub-ana"})
	f.hire("ben", "bot")
	foreigner, unscoped := key("ana"), key("ana")
	foreigner.Tenant, unscoped.Scopes = "other", []auth.Scope{auth.RunsRead, auth.Admin}
	named := func(id string) gate.Policy { return gate.Policy{Approvers: []string{id}} }
	excluding := func(who string) gate.Policy { return gate.Policy{Exclude: []string{who}} }
	notSelf := gate.Policy{ForbidSelf: true}

	for name, test := range map[string]struct {
		policy         gate.Policy
		starter, voter auth.Principal
		admitted       bool
	}{
		"AnyoneAtAnOpenGate":      {gate.Policy{}, key("ana"), key("ana"), true},
		"ServiceKeyAtAnOpenGate":  {gate.Policy{}, key("x"), service("bot"), false},
		"ServiceKeyInTheGroup":    {finance, key("x"), service("bot"), false},
		"OtherTenant":             {finance, key("x"), foreigner, false},
		"AdminWithoutTheScope":    {finance, key("x"), unscoped, false},
		"ListedWithoutARecord":    {named("zoe"), key("x"), key("zoe"), true},
		"NotListed":               {named("zoe"), key("x"), key("ana"), false},
		"ListOfAnEmptyName":       {named(""), key("x"), login("sub-zoe"), false},
		"LoginWithAListedKeysID":  {named("zoe"), key("x"), login("zoe"), false},
		"ListedLogin":             {named("oidc:zoe"), key("x"), login("zoe"), true},
		"LinkedLogin":             {named("ana"), key("x"), login("sub-ana"), true},
		"RecordedGroup":           {finance, key("x"), key("ben"), true},
		"AssertedGroup":           {finance, key("x"), login("sub-zoe", "finance"), true},
		"Role":                    {gate.Policy{Roles: []string{"cfo"}}, key("x"), key("ana"), true},
		"GroupIsNotARole":         {gate.Policy{Roles: []string{"finance"}}, key("x"), key("ana"), false},
		"ExcludedByID":            {excluding("ana"), key("x"), login("sub-ana"), false},
		"ExcludedAsAuthor":        {excluding("Ana B <ana@EXAMPLE.com>"), key("x"), key("ana"), false},
		"ExcludedByLogin":         {excluding("oidc:sub-ana"), key("x"), key("ana"), false},
		"AnotherIsExcluded":       {excluding("ana"), key("x"), key("ben"), true},
		"MightBeTheExcluded":      {excluding("ben"), key("x"), login("sub-zoe"), false},
		"Self":                    {notSelf, key("zoe"), key("zoe"), false},
		"SelfByLogin":             {notSelf, key("ana"), login("sub-ana"), false},
		"SelfByKey":               {notSelf, login("sub-ana"), key("ana"), false},
		"MightBeSelfByLogin":      {notSelf, key("ben"), login("sub-ben"), false},
		"MightBeSelfByKey":        {notSelf, login("sub-ben"), key("ben"), false},
		"KnownNotToBeSelf":        {notSelf, key("ana"), login("sub-zoe"), true},
		"LoginAfterAServiceStart": {notSelf, service("agent"), login("sub-zoe"), true},
	} {
		t.Run(name, func(t *testing.T) {
			g := f.openFor(test.starter, approval(test.policy), "")
			view, viewErr := f.Get(t.Context(), test.voter, g.ID, 0)
			_, err := f.respond(g, as(test.voter), accept)
			if test.admitted && err != nil {
				t.Error(err)
			} else if !test.admitted {
				wantCode(t, err, fault.Forbidden)
			}
			if view.CanDecide != test.admitted {
				t.Errorf("the view disagrees: %+v, %v", view, viewErr)
			}
		})
	}
}

func TestCallbackTokenPassesNoRestrictedGate(t *testing.T) {
	f := newFixture(t)
	for _, policy := range []gate.Policy{
		finance, {Approvers: []string{"ana"}}, {Roles: []string{"cfo"}}, {Required: 2}, {ForbidSelf: true}, {Exclude: []string{"x"}}, {RequireAuth: true},
	} {
		g := f.open(approval(policy))
		holder := f.link(g, "")
		if holder.Token.Intent != IntentInspect {
			t.Errorf("%+v: the callback's intent is %s", policy, holder.Token.Intent)
		}
		f.refuse(g, holder, accept, fault.Forbidden)
		holder.Token.Intent = IntentResolve
		f.refuse(g, holder, accept, fault.Forbidden)
	}
	g, other := f.open(approval(gate.Policy{})), f.open(approval(gate.Policy{}))
	f.refuse(g, Actor{}, accept, fault.Forbidden)
	f.refuse(g, f.link(other, ""), accept, fault.InterruptAlreadyResolved)
	if r := f.vote(g, f.link(g, ""), accept, gate.Approved).Resolution; r.ResolvedBy != nil {
		t.Errorf("a token is recorded as %+v", r.ResolvedBy)
	}
}

func TestOnePersonCountsOnce(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	g := f.open(approval(gate.Policy{Groups: finance.Groups, Required: 2}))
	f.vote(g, as(key("ana")), accept, gate.Pending)
	f.vote(g, f.link(g, "ana"), `{"action":"accept","voter":"ben"}`, gate.Pending)
	f.refuse(g, as(login("sub-ana", "finance")), accept, fault.Forbidden)
	f.put("ana", approvers.Profile{Groups: finance.Groups, OIDCSubject: "sub-ana"})
	f.vote(g, as(login("sub-ana", "finance")), `{"action":"accept","feedback":"again"}`, gate.Pending)
	f.vote(g, f.link(g, "ben"), accept, gate.Approved)
	if votes := f.view(g).Votes; len(votes) != 2 || votes[0].Voter != "ana" || votes[1].Voter != "ben" {
		t.Errorf("votes are %+v", votes)
	}
}

func TestLoginLinkedAfterItsVoteCountsOnce(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{Required: 2}))
	f.vote(g, as(login("sub-ana")), accept, gate.Pending)
	f.refuse(g, as(key("ana")), accept, fault.Forbidden)
	f.put("ana", approvers.Profile{OIDCSubject: "sub-ana"})
	f.vote(g, as(key("ana")), accept, gate.Pending)
	f.vote(g, as(login("sub-ben")), accept, gate.Approved)
}

func TestMembershipIsReadAtTheVote(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben", "cy")
	g := f.open(approval(finance))
	moved, removed, readdressed := f.link(g, "ana"), f.link(g, "ben"), f.link(g, "cy")
	f.put("ana", approvers.Profile{Email: "ana@example.com"})
	f.fire("ben")
	f.put("cy", approvers.Profile{Email: "cy@new.example.com", Groups: finance.Groups})
	for _, actor := range []Actor{moved, removed, readdressed, as(key("ana")), as(key("ben"))} {
		f.refuse(g, actor, accept, fault.Forbidden)
	}
	f.hire("ben", "di")
	f.refuse(g, removed, accept, fault.Forbidden)
	f.vote(g, as(key("di")), accept, gate.Approved)
}

func TestRequiredAuthenticationRefusesPersonalLinks(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	g := f.open(approval(gate.Policy{Groups: finance.Groups, RequireAuth: true}))
	f.refuse(g, f.link(g, "ana"), accept, fault.Forbidden)
	f.vote(g, as(key("ana")), accept, gate.Approved)
}
