package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/oidc/oidctest"
)

func TestTwoOfThreeFromEmailToCompletion(t *testing.T) {
	for name, prefix := range map[string]string{"Direct": "", "BehindAProxy": "/tools/wophost"} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, prefix)
			b := startBrowser(t).withoutScripts()
			s.recordFinance()
			run, callbackLink := s.ask("refund", object{"order": "A-1042"})
			alice, bob := s.emailedLink("alice"), s.emailedLink("bob")

			b.open(alice)
			b.see("h1", "Refund 1250 EUR for order A-1042")
			b.see("#artifact", "Oak desk", "Dana Okafor", "[REDACTED]")
			b.see("#controls", "as Alice Moreau")
			b.inspect("approve-open")
			// By keyboard alone: the comment is the first stop and Approve the next.
			b.leave(chromedp.KeyEvent(kb.Tab + "Photos match." + kb.Tab + kb.Enter))
			b.see("#tally", "1 of 2")
			b.see("#votes", "Alice Moreau", "Photos match.")
			b.inspect("approve-voted")

			// Whoever started the run has the callback's link, and gets nowhere with it.
			b.open(callbackLink)
			b.miss("#decide")
			b.inspect("approve-sign-in")
			b.signIn(s.admin.Key)
			b.see("#refusal", "not one of the approvers")
			b.inspect("approve-refused")
			b.follow(".who button")

			// Alice's login is still Alice.
			s.issuer.SignInAs(oidctest.Claims{"sub": "login-alice", "tenant": "acme", "scope": "approvals:respond"})
			b.click("#provider")
			b.see("#recorded", "Your vote is in")
			b.click(".fold summary")
			b.follow("[value=accept]")
			b.see("#tally", "1 of 2")
			b.follow(".who button")
			run.Await("waiting-approval")

			b.open(bob)
			b.follow("[value=accept]")
			b.see("#outcome", "Approved")
			run.Await("completed")

			b.open(alice)
			b.see("#votes", "Alice Moreau", "Bob Tanaka")
			b.miss("#decide")
			b.inspect("approve-approved")
			if logs := s.Logs(); strings.Contains(logs, "ow2.") || strings.Contains(logs, "wop_") {
				t.Errorf("a secret was logged:\n%s", logs)
			}
		})
	}
}

func TestEveryControlOfTheApprovalPage(t *testing.T) {
	s := startSite(t, "")
	b := startBrowser(t).withoutScripts()
	step := func(name string, test func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			b.t = t
			test(t)
		})
	}

	step("AskThenSendBackThenEdit", func(t *testing.T) {
		run, link := s.ask("review", object{})
		b.open(link)
		b.click("#ask summary")
		b.fill("#ask textarea", "Is it really twice?")
		b.follow("[value=ask]")
		b.see("#conversation", "Asked", "Is it really twice?")
		b.inspect("approve-actions")
		b.click("#refine summary")
		b.fill("#refine textarea", "Shorter,\nplease")
		b.follow("[value=refine]")
		b.see("#outcome", "Sent back")
		b.inspect("approve-sent-back")
		if text := resumeValue(run).Text("refineFeedback.text"); text != "Shorter,\nplease" {
			t.Errorf("sent back with %q", text)
		}

		b.open(s.callback.Next().Text("approvalUrl"))
		b.see(".kicker", "round 2")
		b.click("#edit summary")
		b.fill(`[name="edit.0"]`, "Quicker search")
		if perform(b, chromedp.Evaluate[bool](`document.querySelector("[value=accept]").checkVisibility()`)) {
			t.Error("the button that would discard the edit is showing")
		}
		b.inspect("approve-edit")
		b.follow("[value=edit-accept]")
		b.see("#outcome", "Approved with edits")
		b.see("#artifact", "Quicker search", "9007199254740993")
		b.see("#edits .old", "Faster search")
		b.see("#edits .new", "Quicker search")
		b.inspect("approve-edited")
		const want = `{"headline":"Quicker search","body":"Search is now twice as fast.\nIt also finds words in attachments.","edition":9007199254740993,"pinned":false}`
		if got := resumeValue(run).At("editedArtifactData").String(); got != want {
			t.Errorf("approved %s", got)
		}
	})

	step("UsersTextStaysTextAndARejectionKeepsItsComment", func(t *testing.T) {
		const markup = `</textarea><img src=x onerror=alert(1)>{{.CSRF}}`
		draft := object{markup: markup, "file": "report\u202efdp.exe\u200b\U000e0041", "long": strings.Repeat("W", 200), "deep": jsontext.Value(`[[[[[1.10]]]]]`), "none": ""}
		run, link := s.ask("review", object{"title": markup, "draft": draft})
		b.open(link)
		b.see("h1", markup)
		b.see("#artifact", markup, "report‹U+202E›fdp.exe‹U+200B›‹U+E0041›", "1.10")
		b.fill("#decide textarea", markup)
		b.follow("[value=reject]")
		b.see("#votes", "Rejected", markup)
		b.miss("main img")
		b.inspect("approve-rejected")
		run.Await("failed")
	})

	step("QuestionsKeepTheirAnswersBesideAnError", func(t *testing.T) {
		run, link := s.ask("questions", object{})
		b.open(link)
		b.fill(`[name="answer.0"]`, "A new office")
		b.follow("#send")
		b.see("[role=alert]", "“Which region?” is required")
		b.click(`[name="answer.1"][value*=Asia]`)
		b.fill(`[name="answer.2"]`, "0")
		b.click(`[name="answer.3"][value*=Support]`)
		b.click(`[name="answer.4.1"][value=false]`)
		b.follow("#send")
		b.see("[role=alert]", "“How many seats?” must be at least 1", "“Name” is required")
		b.see(`[id="field-answer.2"]`, "A whole number, at least 1", "must be at least 1")
		b.fill(`[name="answer.4.0"]`, "Dana")
		b.inspect("approve-questions")
		b.fill(`[name="answer.2"]`, "12")
		b.follow("#send")
		b.see("#answer", "Which region?", "Asia")
		b.inspect("approve-answered")
		const want = `{"answers":[{"id":"why","answer":"A new office"},{"id":"region","answer":"Asia"},{"id":"seats","answer":12},` +
			`{"id":"extras","answer":["Support"]},{"id":"contact","answer":{"name":"Dana","urgent":false}}]}`
		if got := resumeValue(run).String(); got != want {
			t.Errorf("answered %s", got)
		}
	})

	step("AnEventTakesJSON", func(t *testing.T) {
		run, link := s.ask("event", object{})
		b.open(link)
		b.inspect("approve-event")
		b.fill("textarea", `{"weight": 2.50}`)
		b.follow("#send")
		if got := resumeValue(run).String(); got != `{"weight":2.50}` {
			t.Errorf("sent %s", got)
		}
	})

	step("CancelledAndBrokenLinks", func(*testing.T) {
		run, link := s.ask("review", object{})
		s.admin.Post(run.Path+"/cancel", object{}).Want(http.StatusOK)
		b.open(link)
		b.see("#outcome", "Cancelled")
		b.inspect("approve-cancelled")
		b.open(link[:len(link)-2])
		b.see("h1", "This link does not work")
		b.inspect("approve-broken")
	})

	step("AnExpiredLinkSendsAFreshOneAndRevealsNothing", func(t *testing.T) {
		run, link := s.ask("review", object{})
		s.Clock.Advance(time.Hour)
		b.open(link)
		b.inspect("approve-expired")
		b.follow("#resend")
		b.see("[role=status]", "on its way")
		b.inspect("approve-resent")
		fresh := s.callback.Next()
		if html := b.source(); strings.Contains(html, "Faster search") || strings.Contains(html, "release notes") || strings.Contains(html, fresh.Text("token")) {
			t.Errorf("the page reveals too much:\n%s", html)
		}
		b.open(link)
		b.follow("#resend")
		b.see("[role=status]", "on its way")
		b.open(fresh.Text("approvalUrl"))
		b.see("#artifact", "Faster search")

		s.Clock.Advance(2 * time.Hour)
		run.Await("failed")
		b.open(link)
		b.see("#outcome", "Timed out")
		b.miss("#resend")
		b.inspect("approve-expired-settled")
	})
}

func TestAnExpiredLinkDoesNotPromiseWhatHasBounced(t *testing.T) {
	s, v := startSite(t, ""), newVisitor(t)
	_, link := s.ask("review", object{})
	s.callback.Answer(http.StatusInternalServerError)
	s.Clock.Advance(time.Hour)
	v.get(link)
	v.want(v.post(link+"/resend", ""), http.StatusSeeOther, "")
	hosttest.Eventually(t, "the dead letter", func() bool {
		s.Clock.Advance(5 * time.Second)
		return s.admin.Get("/admin/deliveries?state=dead").At("deliveries.0") != nil
	})
	v.want(v.get(link+"?sent"), http.StatusOK, "did not arrive")
}
