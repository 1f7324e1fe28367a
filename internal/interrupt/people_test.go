package interrupt

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

// named is a policy as a gate that names people gets it today.
func named(p gate.Policy) gate.Policy {
	p.ForbidSelf, p.SelfIfListed, p.AnySpelling, p.StandIns = true, true, true, true
	return p
}

func (f *fixture) commit(g *gate.Gate, change func(*store.Write) (gate.Verdict, error)) error {
	var w store.Write
	verdict, err := change(&w)
	if err == nil {
		f.check(f.db.Commit(f.t.Context(), &w))
		*g = *cmp.Or(verdict.Gate, g)
	}
	return err
}

func (f *fixture) reply(g *gate.Gate, a Actor, text string) error {
	return f.commit(g, func(w *store.Write) (gate.Verdict, error) { return f.Reply(f.t.Context(), w, g, a, text) })
}

func (f *fixture) reassign(g *gate.Gate, from string, to ...string) error {
	return f.commit(g, func(w *store.Write) (gate.Verdict, error) {
		return f.Reassign(f.t.Context(), w, g, auth.Operator("acme"), Handover{From: from, To: to, Reason: "has left"})
	})
}

// letter waits for a person's next mail, checks it, and returns the page behind its link.
func (f *fixture) letter(id, subject string, parts ...string) Link {
	f.t.Helper()
	message := f.smtp.Next(f.t, id+"@example.com")
	if message.Subject != subject+": Refund?" || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message.Body, part) }) {
		f.t.Fatalf("%s got %q, want %q with %q:\n%s", id, message.Subject, subject, parts, message.Body)
	}
	_, token := message.Link()
	return must.Get(f.readLink(token, nil))
}

func TestNamesMatchAsTypedOnlyAtGatesRaisedSo(t *testing.T) {
	f := newFixture(t)
	f.put("ana", approvers.Profile{Email: "ana@example.com", Groups: []string{"Économie"}, Roles: []string{"CFO"}})
	for _, policy := range []gate.Policy{{Approvers: []string{"ANA"}}, {Approvers: []string{"Ana@Example.com"}}, {Groups: []string{"économie"}}, {Roles: []string{"cfo"}}} {
		f.refuse(f.open(approval(policy)), as(key("ana")), accept, fault.Forbidden)
		g := f.open(approval(named(policy)))
		if inbox := must.Get(f.List(t.Context(), key("ana"), Filter{})).Approvals; len(inbox) != 1 || f.queued(g) != 1 {
			t.Errorf("%+v: the inbox has %d and %d notices wait", policy, len(inbox), f.queued(g))
		}
		f.vote(g, f.link(g, "ana"), accept, gate.Approved)
	}
}

func TestAnExclusionHoldsHoweverItIsSpelled(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	for exclude, voter := range map[string]string{
		"ana, bo": "ana", "Bo <bo@example.com>; Ana <ana@example.com>": "ana", "ana@example.com": "ANA", "ana": "ana@example.com", "zoe@example.com": "zoe",
	} {
		f.refuse(f.open(approval(gate.Policy{Exclude: []string{exclude}})), as(key(voter)), accept, fault.Forbidden)
	}
	f.vote(f.open(approval(gate.Policy{Exclude: []string{"ana@example.com"}})), as(key("zoe")), accept, gate.Approved)
}

func TestGateThatNobodyCouldDecide(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "starter")
	f.put("lee", approvers.Profile{Groups: []string{"legal", "tax"}})
	for want, policy := range map[string]gate.Policy{
		`group "finanse" (did you mean "finance"?)`:                   {Groups: []string{"finanse"}},
		`"anna" (did you mean "ana"?)`:                                {Approvers: []string{"anna", "lee"}, Computed: []string{"anna"}},
		`no key: [REDACTED]`:                                          {Approvers: []string{"anna"}, Computed: []string{"anna"}, Sensitive: true},
		"only 1 of the people it names may give one; whoever started": {Groups: []string{"finance"}, Required: 2},
		"names nobody who may decide":                                 {Approvers: []string{"starter"}, Computed: []string{"starter"}},
		"needs 2 approvals":                                           {Approvers: []string{"ana", "ANA", "ana@example.com"}, Required: 2},
		"a different person from each":                                {Approvers: []string{"ana"}, Groups: []string{"legal", "tax"}, Each: true},
		"":                                                            {Approvers: []string{"not-on-record"}, Required: 2, Escalations: []gate.Escalation{{After: time.Hour, Groups: []string{"legal"}}}},
	} {
		got := must.Get(f.Undecidable(t.Context(), f.open(approval(named(policy)))))
		if !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%+v: got %q, want %q", policy, got, want)
		}
	}
	f.logins = Logins{Accepted: true, Groups: true}
	if got := must.Get(f.Undecidable(t.Context(), f.open(approval(named(gate.Policy{Groups: []string{"asserted"}}))))); got != "" {
		t.Errorf("a group that logins may assert: %s", got)
	}
}

func TestAllHaveVotedWithoutAQuorum(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben", "starter")
	g := f.open(approval(named(gate.Policy{Groups: finance.Groups, Required: 2, Majority: true})))
	f.vote(g, as(key("ana")), `{"action":"reject","feedback":"fraud"}`, gate.Pending)
	verdict := f.vote(g, as(key("ben")), accept, gate.Rejected)
	if got := string(verdict.Outputs().Object().Real); !strings.HasPrefix(got, `{"approvedBy":[],"feedback":"fraud","outcome":"rejected","resumeValue":{"action":"reject"`) || f.view(g).Reason != "no-quorum" {
		t.Errorf("the outputs are %s", got)
	}
}

func TestQuestionReplyAndOutcome(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	f.put("starter", approvers.Profile{Name: "Sam", Email: "starter@example.com"})
	f.deliver()
	request := approval(named(finance))
	request.Timeout, request.RequireComment = 24*time.Hour, []string{gate.ActionReject}
	g := f.openFor(key("starter"), request, f.receiver)
	f.nextNotice()
	ana := f.letter("ana", "Approval needed", "Sam", "in 23 hours")
	wantCode(t, f.reply(g, as(key("starter")), "to nothing"), fault.Validation)

	woken := make(chan View)
	go func() {
		woken <- must.Get(f.Await(t.Context(), key("starter"), g.ID, Poll{Wait: MaxWait, AsksSeen: new(0)}))
	}()
	f.vote(g, ana.Actor, `{"action":"ask","question":"Any receipt?"}`, gate.Pending)
	if view := <-woken; len(view.Asks) != 1 || !view.CanReply || view.CanDecide {
		t.Errorf("the poll gave %+v", view)
	}
	callback := f.nextNotice()
	if callback.Notice != topicQuestion || callback.Message.Comment != "Any receipt?" {
		t.Errorf("the callback got %+v", callback)
	}
	sam := f.letter("starter", "Question about your request", "Any receipt?")
	f.refuse(g, sam.Actor, accept, fault.Forbidden)
	for _, outsider := range []Actor{as(key("eve")), f.link(g, "")} {
		wantCode(t, f.reply(g, outsider, "yes"), fault.Forbidden)
	}
	f.check(f.reply(g, sam.Actor, "It is lost"))
	f.letter("ana", "Reply", "Sam replies", "It is lost")

	f.clock.Advance(23 * time.Hour)
	token := f.token(g, "ana")
	f.refuse(g, ana.Actor, `{"action":"reject","feedback":" "}`, fault.Validation)
	f.vote(g, ana.Actor, `{"action":"reject","feedback":"No receipt"}`, gate.Rejected)
	f.letter("starter", "Rejected", "Rejected by", "No receipt")
	f.put("ana", approvers.Profile{Email: "ana@example.com"})
	f.clock.Advance(48 * time.Hour)
	if link := must.Get(f.readLink(token, nil)); link.Expired || link.View.Feedback != "No receipt" {
		t.Errorf("the voter later sees %+v", link)
	}
	f.clock.Advance(PersonalLinkTTL)
	if !must.Get(f.readLink(token, nil)).Expired {
		t.Error("the link shows the request for ever")
	}
}

func TestAnEditAsksEarlierVotersAgain(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	f.deliver()
	g := f.open(approval(named(gate.Policy{Groups: finance.Groups, Required: 2})))
	f.vote(g, f.letter("ana", "Approval needed").Actor, accept, gate.Pending)
	f.vote(g, as(key("ben")), `{"action":"edit-accept","editedArtifactData":{"amount":5}}`, gate.Pending)
	view := f.letter("ana", "Changed since your vote", "Edited by").View
	if len(view.Superseded) != 1 || view.YourVote != "" || string(view.OriginalArtifact) != `{"amount":9007199254740993}` || string(view.Artifact) != `{"amount":5}` {
		t.Errorf("ana sees %+v", view)
	}
}

func TestAnotherAnswerAsksEarlierApproversAgainAndKeepsRejections(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben", "cy")
	f.deliver()
	request := approval(named(gate.Policy{Groups: finance.Groups, Required: 2, Majority: true}))
	request.ResumeSchema = []byte(`{"properties":{"rollout":{"enum":["canary","full"]}}}`)
	g := f.open(request)
	f.vote(g, f.letter("ana", "Approval needed").Actor, `{"action":"accept","rollout":"canary"}`, gate.Pending)
	f.vote(g, as(key("cy")), `{"action":"reject"}`, gate.Pending)
	f.vote(g, as(key("ben")), `{"action":"accept","rollout":"full"}`, gate.Pending)
	view := f.letter("ana", "Changed since your vote", "another answer").View
	if len(view.Superseded) != 1 || len(view.Votes) != 2 || view.YourVote != "" || string(view.Answer) != `{"rollout":"full"}` {
		t.Errorf("ana sees %+v", view)
	}
}

func TestEscalationStandInNewcomerAndReassignment(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	for id, groups := range map[string][]string{"head": {"heads"}, "dee": nil, "rae": nil, "starter": nil} {
		f.put(id, approvers.Profile{Email: id + "@example.com", Groups: groups})
	}
	f.deliver()
	g := f.open(approval(named(gate.Policy{Groups: finance.Groups, Required: 4, Escalations: []gate.Escalation{{After: time.Hour, Groups: []string{"heads"}}}})))
	f.hire("new")
	f.letter("new", "Approval needed")

	leave := func(id, delegate string) {
		must.Get(f.people.SetAway(t.Context(), key(id), &approvers.Away{Until: "2099-01-01", Delegate: delegate}, nil))
	}
	leave("ana", "starter")
	f.refuse(g, as(key("starter")), accept, fault.Forbidden)
	leave("ana", "Dee@example.com")
	leave("dee", "rae")
	f.refuse(g, as(key("rae")), accept, fault.Forbidden)
	if inbox := must.Get(f.List(t.Context(), key("dee"), Filter{})).Approvals; len(inbox) != 1 {
		t.Errorf("the stand-in's inbox is %+v", inbox)
	}
	f.vote(g, f.letter("dee", "Approval needed (standing in)", "ana").Actor, accept, gate.Pending)

	wantCode(t, f.reassign(g, "ana", "rae"), fault.Validation)
	wantCode(t, f.reassign(g, "ben", "starter"), fault.Validation)
	f.check(f.reassign(g, "ben", "rae"))
	f.refuse(g, as(key("ben")), accept, fault.Forbidden)
	f.vote(g, f.letter("rae", "Reassigned: Approval needed", "has left").Actor, accept, gate.Pending)
	f.vote(g, as(key("new")), accept, gate.Pending)

	f.refuse(g, as(key("head")), accept, fault.Forbidden)
	f.clock.Advance(time.Hour)
	f.check(f.commit(g, func(w *store.Write) (gate.Verdict, error) {
		return gate.Verdict{}, f.Remind(t.Context(), w, g, g.Request.Alarms())
	}))
	f.vote(g, f.letter("head", "Escalated: Approval needed").Actor, accept, gate.Approved)
	f.letter("starter", "Approved", "dee (for ana), rae, new, head")
}
