package interrupt

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func (f *fixture) queued(g *gate.Gate) (count int) {
	f.t.Helper()
	f.check(f.db.QueryRow(f.t.Context(), `SELECT count(*) FROM outbox WHERE subject = $1 AND state = 'pending'`, g.ID.Key()).Scan(&count))
	return count
}

func TestCallbackTokenResolves(t *testing.T) {
	f := newFixture(t)
	f.deliver()
	g := f.openFor(key("starter"), approval(gate.Policy{}), f.receiver+"/hook?secret=1")
	body := f.nextNotice()
	if body.RunID != g.RunID || body.Intent != IntentResolve || body.Approver != (noticeRecipient{}) ||
		body.InterruptURL != "https://host.example/wop/interrupts/"+body.Token || body.ApprovalURL != "https://host.example/wop/approve/"+body.Token ||
		!strings.Contains(string(body.Event), string(must.Get(g.Payload()))) {
		t.Errorf("callback %+v", body)
	}
	claims := must.Get(f.VerifyToken(t.Context(), body.Token))
	f.vote(g, Actor{Token: &claims}, accept, gate.Approved)
}

func TestEachEligiblePersonGetsTheirOwnLink(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "starter", "author")
	f.put("ben", approvers.Profile{Name: "Ben", NotificationURL: f.receiver, Groups: finance.Groups})
	f.put("watcher", approvers.Profile{Email: "watcher@example.com"})
	f.put("bystander", approvers.Profile{Email: "bystander@example.com"})
	data := approvalData(expr.String("the artifact"))
	data["description"] = expr.String("Hi\rhttps://evil.example/approve/x")
	data["audience"] = expr.Plain([]byte(`{"subjects":["watcher"]}`))
	g := f.open(gate.Request{Kind: gate.Approval, Data: data.Object(), Timeout: time.Hour, Policy: gate.Policy{
		Approvers: []string{"ana", "no\x00body", strings.Repeat("x", 9000)}, Groups: finance.Groups, Required: 2, ForbidSelf: true, Exclude: []string{"author"},
	}})
	if got := f.queued(g); got != 3 {
		t.Fatalf("%d notices are queued, want those of ana, ben and watcher", got)
	}
	f.smtp.Refuse(1)
	f.deliver()

	message := f.smtp.Next(t, "ana@example.com")
	link, token := message.Link()
	if message.Subject != "Approval needed: Refund?" || !strings.HasPrefix(link, "https://host.example/wop/approve/") ||
		!strings.Contains(message.Body, "\n> https://evil.example") || strings.Contains(message.Body, "the artifact") {
		t.Errorf("mail %q:\n%s", message.Subject, message.Body)
	}
	f.vote(g, must.Get(f.readLink(token, nil)).Actor, accept, gate.Pending)
	_, token = f.smtp.Next(t, "watcher@example.com").Link()
	f.refuse(g, must.Get(f.readLink(token, nil)).Actor, accept, fault.Forbidden)
	body := f.nextNotice()
	if body.Approver != (noticeRecipient{ID: "ben", Name: "Ben"}) {
		t.Errorf("the notice is for %+v", body.Approver)
	}
	f.vote(g, must.Get(f.readLink(body.Token, nil)).Actor, accept, gate.Approved)
}

func TestNoticeIsJudgedAgainWhenSent(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben", "cy", "di")
	g := f.open(approval(finance))
	f.put("ana", approvers.Profile{Email: "ana@new.example.com", Groups: finance.Groups})
	f.put("ben", approvers.Profile{Email: "ben@example.com"})
	f.fire("cy")
	withdrawn := func(person string) {
		if err := f.Mail(t.Context(), noticeTo(g, person)); !errors.Is(err, outbox.ErrWithdrawn) {
			t.Errorf("mail to %q: %v", person, err)
		}
	}
	for _, person := range []string{"ana", "ben", "cy", ""} {
		withdrawn(person)
	}
	f.close(g, nil)
	withdrawn("di")
	if f.queued(g) != 0 || len(f.smtp.Unread()) != 0 {
		t.Errorf("%d queued, sent %v", f.queued(g), f.smtp.Unread())
	}
}

func TestReminderSkipsVotersAndFindsNewcomers(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	g := f.openFor(key("starter"), approval(gate.Policy{Groups: finance.Groups, Required: 2}), f.receiver)
	f.vote(g, as(key("ana")), accept, gate.Pending)
	f.hire("cy", "di")
	g.Request.Reminders = []time.Duration{time.Hour}
	before := f.queued(g)
	var w store.Write
	f.check(f.Remind(t.Context(), &w, g, g.Request.Reminders))
	f.check(f.db.Commit(t.Context(), &w))
	if got := f.queued(g) - before; got != 4 {
		t.Errorf("%d reminders, want those of ben, cy, di and the callback", got)
	}
}

func TestResend(t *testing.T) {
	f := newFixture(t)
	f.hire("ana", "ben")
	f.deliver()
	g := f.openFor(key("starter"), approval(finance), f.receiver)
	_, ana := f.smtp.Next(t, "ana@example.com").Link()
	_, ben := f.smtp.Next(t, "ben@example.com").Link()
	callback := f.nextNotice().Token
	wantCode(t, f.Resend(t.Context(), ana), fault.Validation)

	f.clock.Advance(PersonalLinkTTL)
	f.check(f.Resend(t.Context(), ana))
	wantCode(t, f.Resend(t.Context(), ana), fault.RateLimited)
	f.check(f.Resend(t.Context(), callback))
	if body := f.nextNotice(); body.Intent != IntentInspect {
		t.Errorf("the fresh callback is %+v", body)
	}
	f.put("ben", approvers.Profile{Email: "ben@example.com"})
	wantCode(t, f.Resend(t.Context(), ben), fault.Forbidden)
	f.clock.Advance(resendGap)
	f.check(f.Resend(t.Context(), callback))

	_, fresh := f.smtp.Next(t, "ana@example.com").Link()
	f.vote(g, must.Get(f.readLink(fresh, nil)).Actor, accept, gate.Approved)
	wantCode(t, f.Resend(t.Context(), ana), fault.InterruptAlreadyResolved)

	var w store.Write
	f.Forget(&w, g.RunID)
	f.check(f.db.Commit(t.Context(), &w))
	var left int
	f.check(f.db.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM interrupts) + (SELECT count(*) FROM interrupt_refs) + (SELECT count(*) FROM interrupt_resends)`).Scan(&left))
	if left != 0 {
		t.Errorf("%d rows outlive their run", left)
	}
}
