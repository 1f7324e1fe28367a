package console_test

import (
	"crypto/rand"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

var hiddenField = regexp.MustCompile(`<input type="(?:hidden|checkbox)" name="([^"]+)" value="([^"]*)"(?:>| checked>)`)

// filled is the form of a page that holds the marker, with what a browser adds and with typed.
func filled(t *testing.T, page answer, marker, typed string) string {
	t.Helper()
	for _, markup := range strings.Split(page.body, "<form ")[1:] {
		if markup, _, _ = strings.Cut(markup, "</form>"); strings.Contains(markup, marker) {
			sent := url.Values{}
			for _, field := range hiddenField.FindAllStringSubmatch(markup, -1) {
				if strings.Contains(field[0], `"hidden"`) || strings.HasSuffix(field[0], "checked>") {
					sent.Add(html.UnescapeString(field[1]), html.UnescapeString(field[2]))
				}
			}
			more, _ := url.ParseQuery(typed)
			maps.Copy(sent, more)
			return sent.Encode()
		}
	}
	t.Fatalf("no form has %s:\n%s", marker, page.body)
	return ""
}

func (v *visitor) submit(address, form string) answer {
	return v.send(http.MethodPost, address, form, nil)
}

// twice sends a form twice at once, and returns where both were led.
func (v *visitor) twice(address, form string) string {
	v.t.Helper()
	var answers [2]answer
	var sending sync.WaitGroup
	for i := range answers {
		sending.Go(func() { answers[i] = (&visitor{t: v.t, client: v.client}).submit(address, form) })
	}
	sending.Wait()
	v.want(answers[0], http.StatusSeeOther, "")
	v.want(answers[1], http.StatusSeeOther, "")
	if first, second := answers[0].header.Get("Location"), answers[1].header.Get("Location"); first != second {
		v.t.Errorf("one led to %s and the other to %s", first, second)
	}
	return answers[0].header.Get("Location")
}

func TestAFormSentTwiceActsOnce(t *testing.T) {
	s := startSite(t, "")
	v, start := newVisitor(t), s.URL+"/console/workflows/review"
	signIn := filled(t, v.get(start), `id="sign-in"`, "key="+s.admin.Key)
	for range 2 {
		v.want(v.submit(s.URL+"/console/sign-in", signIn), http.StatusSeeOther, "")
	}
	form := filled(t, v.get(start), `id="start"`, "callbackUrl="+s.callback.URL)
	page := s.URL + v.twice(start, form)
	v.want(v.submit(start, form+"&inputs.title=Other"), http.StatusConflict, "already sent")
	link := s.callback.Next().Text("approvalUrl")
	v.twice(page+"/pause", filled(t, v.get(page), "/pause", ""))
	v.twice(page+"/resume", filled(t, v.get(page), "/resume", ""))

	holder := newVisitor(t)
	holder.twice(link, filled(t, holder.get(link), `id="decide"`, "action=accept"))
	v.twice(page+"/fork", filled(t, v.get(page), "/fork", "mode=replay&from=0"))
	if runs := s.admin.Get("/admin/runs").At("runs").Items(); len(runs) != 2 {
		t.Errorf("want the run and its fork: %s", runs)
	}

	s.admin.Post("/webhooks", object{"url": s.callback.URL, "events": []string{"run.started"}}).Want(http.StatusCreated)
	s.admin.CreateRun(object{"workflowId": "event"})
	s.callback.Next()
	hosttest.Eventually(t, "the delivery", func() bool { return s.admin.Get("/admin/deliveries").Text("deliveries.0.state") == "delivered" })
	delivery := s.URL + "/console/deliveries/" + url.PathEscape(s.admin.Get("/admin/deliveries").Text("deliveries.0.deliveryId"))
	v.twice(delivery+"/redeliver", filled(t, v.get(delivery), "/redeliver", ""))
	if trail := s.admin.Get("/admin/audit").String(); strings.Count(trail, `"delivery.redeliver"`) != 1 {
		t.Errorf("want one redelivery: %s", trail)
	}
}

func TestAStartFormNeverSendsWhatWasNotMeant(t *testing.T) {
	s := startSite(t, "")
	push := func(variables ...object) {
		node := object{"id": "same", "type": "core.identity", "inputs": object{"right": `${key == "BEGIN\nk3y"}`}}
		variables = append(variables, object{"name": "key", "type": "string", "sensitive": true, "defaultValue": "none"}, object{"name": "amount", "type": "number"})
		s.admin.Do(http.MethodPut, "/admin/workflows/move", object{"id": "move", "variables": variables, "nodes": []object{node}}).Want(http.StatusOK)
	}
	from, to := object{"name": "from", "type": "string"}, object{"name": "to", "type": "string"}
	push(from, to)
	v, start := s.signIn(s.admin.Key), s.URL+"/console/workflows/move"
	const typed = "inputs.from=A&inputs.to=B&inputs.amount="
	page := v.get(start)
	v.want(v.submit(start, filled(t, page, `id="start"`, "inputs.form=A")), http.StatusBadRequest, "has no input")

	page = v.submit(start, filled(t, page, `id="start"`, typed+"1.200&inputs.key=BEGIN%0D%0Ak3y"))
	v.want(page, http.StatusBadRequest, "write 1200 or 1.2")
	push(to, from)
	page = v.submit(start, filled(t, page, `id="start"`, typed+"1 200"))
	v.want(page, http.StatusConflict, "was changed while")
	if strings.Contains(page.body, ">BEGIN") || strings.Contains(page.body, "k3y<") {
		t.Errorf("the page shows the sensitive value:\n%s", page.body)
	}

	v.want(v.submit(start, filled(t, page, `id="start"`, typed+"1 200")), http.StatusSeeOther, "")
	inputs := s.admin.Get("/runs").At("runs.0.inputs")
	if inputs.Text("from") != "A" || inputs.Text("to") != "B" || inputs.At("amount").String() != "1200" || inputs.At("key") == nil {
		t.Errorf("started with %s", inputs)
	}
}

func TestTypedTextOutlivesItsSessionAndItsLink(t *testing.T) {
	s := startSite(t, "")
	b := startBrowser(t).withoutScripts()
	gate := object{"id": "gate", "type": "core.approvalGate", "config": object{"title": "Renew the lease", "timeout": "7d"}}
	s.admin.Do(http.MethodPut, "/admin/workflows/lease", object{"id": "lease", "nodes": []object{gate}}).Want(http.StatusOK)
	run, link := s.ask("lease", object{})

	b.open(link)
	b.fill("#decide textarea", "Only for a year.\nAsk again then.")
	s.Clock.Advance(time.Hour)
	b.follow("[value=accept]")
	b.see("#unsent", "is kept")
	b.inspect("approve-unsent")
	b.follow("#resend")
	b.open(s.callback.Next().Text("approvalUrl"))
	b.see("#restored", "not been sent")
	if got := b.value("#decide textarea"); got != "Only for a year.\nAsk again then." {
		t.Errorf("after a fresh link the comment is %q", got)
	}

	key := s.Key("acme", "alice")
	b.open(s.URL + "/console/approvals/" + url.PathEscape(run.ID))
	b.signIn(key)
	b.fill("#decide textarea", "Too dear.")
	s.Clock.Advance(13 * time.Hour)
	b.follow("[value=reject]")
	b.signIn(key)
	b.see("h1", "Renew the lease")
	run.Await("waiting-approval")
	b.follow("[value=reject]")
	b.see("#votes", "Too dear.")
}

func TestADraftTooLongForACookieIsShownToCopy(t *testing.T) {
	s, v := startSite(t, ""), newVisitor(t)
	_, link := s.ask("review", object{})
	var essay string
	for range 250 {
		essay += rand.Text()
	}
	form := filled(t, v.get(link), `id="decide"`, "action=accept&comment="+essay)
	s.Clock.Advance(time.Hour)
	v.want(v.submit(link, form), http.StatusGone, essay)
}

func TestOnlyWhatIsRequiredHoldsAResponseBack(t *testing.T) {
	s, v := startSite(t, ""), newVisitor(t)
	s.push("survey", object{"nodes": []object{{"id": "ask", "type": "core.clarificationGate", "config": object{"questions": []object{
		{"id": "mail", "question": "Your address?", "schema": object{"type": "string", "format": "email"}},
		{"id": "more", "question": "Anything else?", "optional": true},
	}}}}})
	_, link := s.ask("survey", object{})
	v.get(link)
	v.want(v.post(link, "answer.1=No"), http.StatusBadRequest, "“Your address?” is required")
	v.want(v.post(link, "answer.0=ana"), http.StatusBadRequest, "must be a valid email")
	v.want(v.post(link, "answer.0=ana@example.com"), http.StatusSeeOther, "")

	schema := object{"required": []string{"ticket"}, "properties": object{"ticket": object{"type": "integer"}}}
	s.push("change", object{"nodes": []object{{"id": "gate", "type": "core.approvalGate", "config": object{"resumeSchema": schema}}}})
	run, link := s.ask("change", object{})
	v.want(v.post(link, "action=reject&revision=0&extra.0=soon"), http.StatusSeeOther, "")
	run.Await("failed")
}

func TestALaterApproverStartsFromTheStandingAnswer(t *testing.T) {
	s := startSite(t, "")
	s.recordFinance()
	s.admin.Do(http.MethodPut, "/admin/workflows/limit", object{"id": "limit", "nodes": []object{{"id": "gate", "type": "core.approvalGate", "config": object{
		"approverGroupRefs": []string{"finance"}, "requiredApprovals": 2,
		"resumeSchema": object{"properties": object{"amount": object{"type": "number"}}},
	}}}})
	run, _ := s.ask("limit", object{})
	v, alice, bob := newVisitor(t), s.emailedLink("alice"), s.emailedLink("bob")
	const agrees = "action=accept&extra.0=200"
	stale := map[string]answer{"action=accept": v.get(bob), "action=accept&extra.0=900": v.get(bob)}
	v.want(v.submit(alice, filled(t, v.get(alice), `id="decide"`, agrees)), http.StatusSeeOther, "")
	for typed, page := range stale {
		v.want(v.submit(bob, filled(t, page, `id="decide"`, typed)), http.StatusConflict, "for another answer")
	}
	page := v.get(bob)
	v.want(page, http.StatusOK, "Answer so far")
	v.want(page, http.StatusOK, `value="200"`)
	box := regexp.MustCompile(`name="replacesAnswer" value="(\w+)"`).FindStringSubmatch(page.body)
	const differs = "action=accept&extra.0=900"
	v.want(v.submit(bob, filled(t, page, `id="decide"`, differs+"&replacesAnswer="+box[1])), http.StatusSeeOther, "")
	v.want(v.submit(alice, filled(t, v.get(alice), `id="decide"`, differs)), http.StatusSeeOther, "")
	run.Await("completed")
}
