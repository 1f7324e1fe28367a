package interrupt

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
)

func TestAnyChangeToATokenVoidsIt(t *testing.T) {
	f := newFixture(t)
	token := f.token(f.open(approval(gate.Policy{})), "")
	if !regexp.MustCompile(`^ow2\.hs256\.k1\.[\w-]+\.[0-9a-f]{64}$`).MatchString(token) {
		t.Fatalf("token %s", token)
	}
	bad := []string{"", token[4:], token + ".", token + "00", strings.Replace(token, "hs256", "none", 1), strings.Repeat(token, 100)}
	for i := range len(token) {
		bad = append(bad, token[:i], token[:i]+string(token[i]^1)+token[i+1:], token[:i]+string(token[i]^0x20)+token[i+1:])
	}
	for _, text := range bad {
		_, err := f.Inspect(t.Context(), text)
		wantCode(t, err, fault.InterruptTokenInvalid)
	}
}

func TestTokenLifetime(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	token := f.token(g, "")
	if got, want := must.Get(f.Inspect(t.Context(), token)), must.Get(g.Payload()); string(got) != string(want) {
		t.Errorf("inspection gives %s, want %s", got, want)
	}
	f.close(g, nil)
	_, err := f.Inspect(t.Context(), token)
	wantCode(t, err, fault.InterruptAlreadyResolved)
	f.clock.Advance(DefaultTokenTTL)
	_, err = f.Inspect(t.Context(), token)
	wantCode(t, err, fault.InterruptExpired)

	request := approval(gate.Policy{})
	request.Timeout = time.Minute
	g = f.open(request)
	if got := f.link(g, "").Token.ExpiresAt; got.UnixMilli() != g.Deadline().UnixMilli() {
		t.Errorf("the token outlives its gate: %s", got)
	}
}

func TestRotationOrphansNoToken(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	old := f.token(g, "")
	forged := must.Get(sign(must.Get(f.keyring.Get(t.Context(), struct{}{}))[0],
		Claims{RunID: g.RunID, InterruptID: g.ID, Intent: IntentResolve, ExpiresAt: f.db.Now().AddDate(1, 0, 0)}))
	must.Get(RotateTokenKey(t.Context(), f.db, f.key))
	kid := must.Get(RotateTokenKey(t.Context(), f.db, f.key))
	fresh := f.token(g, "")
	if kid != "k3" || !strings.HasPrefix(fresh, "ow2.hs256.k3.") {
		t.Errorf("kid %s, token %s", kid, fresh)
	}
	for _, token := range []string{old, fresh} {
		_, err := f.VerifyToken(t.Context(), token)
		f.check(err)
	}
	f.clock.Advance(DefaultTokenTTL + rotationLag)
	_, err := f.VerifyToken(t.Context(), forged)
	wantCode(t, err, fault.InterruptExpired)
}

func TestLink(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	g := f.open(approval(gate.Policy{Groups: finance.Groups, Required: 2}))
	callback, personal := f.token(g, ""), f.token(g, "ana")
	ben, stranger := key("ben"), key("zoe")

	if link := must.Get(f.readLink(callback, nil)); link.View.CanDecide || link.View.Refusal == "" || link.View.Artifact == nil {
		t.Errorf("the callback's link: %+v", link)
	}
	if link := must.Get(f.readLink(callback, &ben)); !link.View.CanDecide || link.Actor.Principal != &ben {
		t.Errorf("the callback's link, signed in: %+v", link)
	}
	link := must.Get(f.readLink(personal, &stranger))
	f.vote(g, link.Actor, accept, gate.Pending)
	if view := must.Get(f.readLink(personal, nil)).View; view.Viewer != "ana" || view.YourVote != gate.ActionAccept || view.Accepts != 1 {
		t.Errorf("after the vote: %+v", view)
	}

	f.vote(g, as(ben), accept, gate.Approved)
	f.clock.Advance(2 * PersonalLinkTTL)
	link = must.Get(f.readLink(personal, nil))
	shown := string(must.Get(json.Marshal(link.View)))
	if !link.Expired || link.View.Outcome != gate.Approved || link.View.CanDecide || regexp.MustCompile(`Refund|amount|"ben"`).MatchString(shown) {
		t.Errorf("an expired link shows %s", shown)
	}
	f.fire("ana")
	_, err := f.readLink(personal, nil)
	wantCode(t, err, fault.Forbidden)
}

func TestLeavingTheGroupHidesTheRequest(t *testing.T) {
	f := newFixture(t)
	f.hire("ana")
	token := f.token(f.open(approval(finance)), "ana")
	f.put("ana", approvers.Profile{Email: "ana@example.com"})
	_, err := f.readLink(token, nil)
	wantCode(t, err, fault.Forbidden)
	_, err = f.Inspect(t.Context(), token)
	wantCode(t, err, fault.Forbidden)
}

func (f *fixture) readLink(token string, viewer *auth.Principal) (Link, error) {
	claims, err := f.ReadToken(f.t.Context(), token)
	if err != nil {
		return Link{}, err
	}
	return f.Link(f.t.Context(), claims, viewer)
}
