package slack_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/slack/slacktest"
)

type object = hosttest.Object

const (
	ana, ben, cy, stranger = "U0ANA", "U0BEN", "U0CY", "U0STRANGER"

	payment = `
id: payment
variables:
  - {name: note, type: string, defaultValue: chairs, input: true}
  - {name: card, type: string, sensitive: true, defaultValue: "4242-4242"}
nodes:
  - id: gate
    type: core.approvalGate
    config:
      title: Pay for ${note}
      artifactData: {amount: 1250, card: "${card}", lines: [{item: "${note}"}], tags: []}
      approverGroupRefs: [finance]
      requiredApprovals: 2
      forbidSelfApproval: true
      requireComment: [reject]
      actions: [accept, reject, edit-accept]
      slackChannel: "#approvals"
`
)

// office is a host whose tenant has connected the stand-in, with three approvers in finance.
type office struct {
	*hosttest.Server
	t     *testing.T
	slack *slacktest.Workspace
	admin *hosttest.Client
}

func startOffice(t *testing.T, credentials object) *office {
	t.Parallel()
	o := &office{t: t, slack: slacktest.Start(t, slacktest.Member{ID: stranger, Team: "T0OTHER"})}
	o.Server = hosttest.Start(t, hosttest.WithWorkflows(t, payment), func(c *host.Config) {
		c.SlackAPIURL, c.Egress.CAFiles = o.slack.URL+"/api/", []string{egresstest.CAFile(t, o.slack.Server)}
	})
	o.admin, o.slack.RequestURL = o.Admin("acme"), o.URL+"/hooks/acme/slack"
	credentials["botToken"] = slacktest.BotToken
	o.admin.Do(http.MethodPut, "/admin/slack", credentials).Want(http.StatusOK)
	for id, user := range map[string]string{"ana": ana, "ben": ben, "cy": cy} {
		o.slack.Set(slacktest.Member{ID: user, Email: id + "@example.com"})
		o.admin.Do(http.MethodPut, "/admin/approvers/"+id, object{"name": strings.ToUpper(id), "email": id + "@example.com", "groups": []string{"finance"}}).Want(http.StatusOK)
		o.admin.Do(http.MethodPut, "/admin/slack/people/"+id, object{}).Want(http.StatusOK)
	}
	return o
}

func byRequestURL() object { return object{"signingSecret": slacktest.SigningSecret} }

func (o *office) ask(requester, note string) hosttest.Run {
	return o.As("acme", requester).CreateRun(object{"workflowId": "payment", "inputs": object{"note": note}})
}

func (o *office) direct(user string, texts ...string) slacktest.Message {
	o.t.Helper()
	return o.slack.See(slacktest.DirectTo(user), texts...)
}

func (o *office) wantVotes(run hosttest.Run, want string) {
	o.t.Helper()
	var votes []string
	for _, vote := range o.admin.Get("/approvals/" + url.PathEscape(run.ID)).At("votes").Items() {
		votes = append(votes, strings.TrimSpace(fmt.Sprintln(vote.Text("voter"), vote.Text("action"), vote.Text("surface"), vote.Text("comment"))))
	}
	if got := strings.Join(votes, "; "); got != want {
		o.t.Errorf("the votes are %q, want %q", got, want)
	}
}

func TestAQuorumDecidesInSlackAndEveryCopyShowsIt(t *testing.T) {
	o := startOffice(t, byRequestURL())
	run := o.ask("rita", "chairs")
	asked := o.direct(ana, "Approval needed", "Pay for chairs", "amount: 1250", "lines › 0 › item: chairs", "tags: (empty)", "Requested by: rita", "0 of 2")
	posted := o.slack.See(slacktest.Channel, "Pay for chairs")
	o.direct(cy, "Pay for chairs")
	if strings.Contains(asked.Text+posted.Text, "4242") {
		t.Errorf("a sensitive value was sent: %s", asked.Text)
	}
	const open = "Open the request"
	if !strings.Contains(asked.Buttons[open].URL, "/approve/") || !strings.Contains(posted.Buttons[open].URL, "/console/approvals/") {
		t.Errorf("a person's link is %s, and the channel's %s", asked.Buttons[open].URL, posted.Buttons[open].URL)
	}

	o.slack.Click(ana, asked, open)
	o.slack.Click(ana, asked, "Approve")
	o.slack.Click(ana, posted, "Approve")
	if now := o.direct(ana, "1 of 2", "ANA approved"); len(now.Buttons) != 1 {
		t.Errorf("after voting she has the buttons %v", now.Buttons)
	}
	o.wantVotes(run, "ana accept slack")

	o.slack.Click(ben, posted, "Approve with a comment")
	if problem := o.slack.Submit(ben, o.slack.NextDialog(), "Fine by me"); problem != "" {
		t.Fatal(problem)
	}
	run.Await("completed")
	for _, channel := range []string{slacktest.Channel, slacktest.DirectTo(ana), slacktest.DirectTo(cy)} {
		if now := o.slack.See(channel, "Approved\n", "Pay for chairs", "BEN approved: Fine by me"); len(now.Buttons) != 1 {
			t.Errorf("the copy in %s has the buttons %v", channel, now.Buttons)
		}
	}
	o.slack.Click(cy, posted, "Approve")
	o.slack.SeeTold(cy, "did not count")
	o.wantVotes(run, "ana accept slack; ben accept slack Fine by me")
}

func TestOnlyALinkedFullMemberWhoMayDecideCounts(t *testing.T) {
	o := startOffice(t, byRequestURL())
	run := o.ask("cy", "desks")
	posted, asked := o.slack.See(slacktest.Channel, "desks"), o.direct(ana, "desks")
	o.direct(ben, "desks")

	o.slack.Click(stranger, posted, "Approve")
	o.slack.SeeTold(stranger, "not linked to an approver")
	o.slack.Click(cy, posted, "Approve")
	o.slack.SeeTold(cy, "did not count")
	o.slack.Click(ben, asked, "Approve")
	o.slack.SeeTold(ben, "sent to someone else")
	unknown := posted
	unknown.Timestamp = "1.2"
	o.slack.Click(ben, unknown, "Approve")
	o.slack.SeeTold(ben, "cannot decide the request")
	for why, member := range map[string]slacktest.Member{
		"a guest": {Flags: []string{"is_restricted"}}, "a bot": {Flags: []string{"is_bot"}}, "deactivated": {Flags: []string{"deleted"}},
		"outside the workspace": {Team: "T0OTHER"},
	} {
		member.ID = ben
		o.slack.Set(member)
		o.slack.Click(ben, posted, "Approve")
		o.slack.SeeTold(ben, why)
	}

	o.slack.Click(ana, asked, "Reject")
	dialog := o.slack.NextDialog()
	o.slack.Set(slacktest.Member{ID: ben})
	o.slack.Submit(ben, dialog, "with her dialog")
	o.admin.Do(http.MethodDelete, "/admin/slack/people/ana", nil).Want(http.StatusNoContent)
	if problem := o.slack.Submit(ana, dialog, "no"); !strings.Contains(problem, "not linked") {
		t.Errorf("once unlinked she is told %q", problem)
	}
	o.wantVotes(run, "")

	probe := url.Values{"ssl_check": {"1"}}
	for name, c := range map[string]struct {
		secret string
		age    time.Duration
		want   int
	}{"a probe": {slacktest.SigningSecret, 0, 200}, "another secret": {"another", 0, 401}, "an old request": {slacktest.SigningSecret, 6 * time.Minute, 401}} {
		if status, reply := o.slack.Post(probe, c.secret, time.Now().Add(-c.age)); status != c.want {
			t.Errorf("%s was answered %d %s", name, status, reply)
		}
	}
}

func TestSocketModeOutlastsARecycledConnection(t *testing.T) {
	o := startOffice(t, object{"appToken": slacktest.AppToken})
	o.slack.AwaitSocket(true)
	if status, _ := o.slack.Post(url.Values{"ssl_check": {"1"}}, "", time.Now()); status != http.StatusUnauthorized {
		t.Errorf("with no signing secret, the request URL answers %d", status)
	}
	run := o.ask("rita", "lamps")
	o.slack.Click(ana, o.direct(ana, "lamps"), "Reject")
	dialog := o.slack.NextDialog()
	o.slack.RecycleSocket()
	if problem := o.slack.Submit(ana, dialog, " "); dialog.Optional || problem == "" {
		t.Errorf("a comment that the gate requires was left out: %+v, %q", dialog, problem)
	}
	o.slack.Submit(ana, dialog, "Too dear")
	run.Await("failed")
	o.direct(ana, "Rejected\n", "ANA rejected: Too dear")
	if state := o.admin.Get("/admin/slack").Text("socket"); state != "connected" {
		t.Errorf("the socket is %q", state)
	}
	o.admin.Do(http.MethodDelete, "/admin/slack", nil).Want(http.StatusNoContent)
	o.slack.AwaitSocket(false)
}

func TestAClickCountsOnlyForWhatItsMessageShowed(t *testing.T) {
	o := startOffice(t, byRequestURL())
	run := o.ask("rita", "sofas")
	stale := o.direct(ana, "amount: 1250")
	o.As("acme", "ben").Run(run.ID).Resolve("gate", object{"action": "edit-accept", "editedArtifactData": object{
		"amount": 9000, "card": o.admin.Get("/approvals/" + url.PathEscape(run.ID)).Text("artifact.card"), "lines": []object{{"item": "sofas"}}, "tags": []string{},
	}}).Want(http.StatusOK)
	o.slack.Click(ana, stale, "Approve")
	o.slack.SeeTold(ana, "has been edited")
	o.slack.Click(ana, o.direct(ana, "amount: 9000", "has been edited"), "Approve")
	run.Await("completed")

	const hostile = "<!channel> <https://evil.example|*click*> &amp; :ok:\namount: 1\u202e"
	o.ask("rita", hostile)
	o.direct(cy, "item: <!channel> <https://evil.example|*click*> &amp; :ok: ↵ amount: 1\ufffd")
	o.ask("rita", strings.Repeat("<😀", 900))
	if long := o.direct(cy, "too long to show"); len(long.Buttons) != 2 || long.Buttons["Reject"].ActionID == "" {
		t.Errorf("a request that is cut short has the buttons %v", long.Buttons)
	}
}

func TestAButtonCannotSetAnAnswerAside(t *testing.T) {
	o := startOffice(t, byRequestURL())
	o.admin.Do(http.MethodPut, "/admin/workflows/limit", object{"id": "limit", "nodes": []object{{"id": "gate", "type": "core.approvalGate", "config": object{
		"approverGroupRefs": []string{"finance"}, "requiredApprovals": 2, "resumeSchema": object{"properties": object{"amount": object{"type": "number"}}},
	}}}})
	run := o.As("acme", "rita").CreateRun(object{"workflowId": "limit"})
	stale := o.direct(ana, "0 of 2")
	for _, amount := range []int{200, 300} {
		o.As("acme", "ben").Run(run.ID).Resolve("gate", object{"action": "accept", "amount": amount}).Want(http.StatusOK)
		if now := o.direct(ana, fmt.Sprint("amount: ", amount), "Open it to agree"); len(now.Buttons) != 2 || now.Buttons["Reject"].ActionID == "" {
			t.Errorf("while an answer stands the buttons are %v", now.Buttons)
		}
	}
	o.slack.Click(ana, stale, "Approve")
	o.slack.SeeTold(ana, "approved with an answer")
	o.wantVotes(run, "ben accept api")
}

func TestSlacksTroublesAreWaitedOutOrReported(t *testing.T) {
	o := startOffice(t, byRequestURL())
	for _, id := range []string{"ben", "cy"} {
		o.admin.Do(http.MethodDelete, "/admin/approvers/"+id, nil).Want(http.StatusNoContent)
	}
	o.admin.Do(http.MethodPut, "/admin/approvers/gus", object{"groups": []string{"finance"}, "slack": object{"team": slacktest.Team, "user": "U0GUS"}}).Want(http.StatusOK)
	o.slack.Set(slacktest.Member{ID: "U0GUS", Flags: []string{"is_ultra_restricted"}})
	o.slack.FailNext("chat.postMessage", "internal_error")
	o.slack.FailNext("chat.update", "ratelimited", "message_not_found")
	run := o.ask("rita", "rugs")
	o.slack.See(slacktest.Channel, "rugs")
	o.direct(ana, "rugs")
	hosttest.Eventually(t, "the guest's message to be given up", func() bool {
		return o.admin.Get("/admin/deliveries?state=dead").Text("deliveries.0.attempts.0.error") == "the Slack account is a guest"
	})

	o.admin.Post("/runs/"+url.PathEscape(run.ID)+"/cancel", object{})
	o.direct(ana, "Cancelled\n")
	hosttest.Eventually(t, "every delivery to end", func() bool { return o.admin.Get("/admin/deliveries?state=pending").At("deliveries.0") == nil })
	if count := o.slack.Count(slacktest.DirectTo("U0GUS")); count != 0 {
		t.Errorf("the guest got %d messages", count)
	}
	if origin := o.admin.Get("/admin/origins").At("origins.0"); origin.Text("channel") != "slack" || origin.Text("health.status") != "ok" {
		t.Errorf("Slack's health is %s", origin)
	}
}

func TestConnectingAndLinkingSayWhatIsWrong(t *testing.T) {
	o := startOffice(t, byRequestURL())
	refused := func(c *hosttest.Client, path string, body object, want string) {
		t.Helper()
		if got := c.Do(http.MethodPut, path, body).WantError(http.StatusBadRequest, "validation_error").Text("message"); !strings.Contains(got, want) {
			t.Errorf("%s %v is refused with %q, want %q", path, body, got, want)
		}
	}
	refused(o.admin, "/admin/slack", object{"botToken": "xoxb-wrong", "signingSecret": slacktest.SigningSecret}, "invalid_auth")
	refused(o.admin, "/admin/slack", object{"botToken": slacktest.BotToken, "appToken": "xapp-wrong"}, "appToken could not be checked")
	refused(o.admin, "/admin/slack", object{"botToken": slacktest.BotToken}, "give one of them")
	refused(o.Admin("globex"), "/admin/slack", object{"botToken": slacktest.BotToken, "signingSecret": slacktest.SigningSecret}, "another tenant")
	refused(o.admin, "/admin/slack/people/ana", object{"user": ben}, "slack")
	refused(o.admin, "/admin/slack/people/ana", object{"user": stranger}, "outside the workspace")
	o.slack.Set(slacktest.Member{ID: ana, Email: "ana@example.com", Flags: []string{"unconfirmed"}})
	refused(o.admin, "/admin/slack/people/ana", object{}, "has not confirmed")
	o.slack.Set(slacktest.Member{ID: ana})
	refused(o.admin, "/admin/slack/people/ana", object{}, "no active member")

	shown := o.admin.Get("/admin/slack").String() + o.admin.Get("/admin/audit").String() + o.Logs()
	if strings.Contains(shown, slacktest.BotToken) || strings.Contains(shown, slacktest.SigningSecret) {
		t.Error("a credential is shown")
	}
	if settings := o.admin.Get("/admin/slack/manifest").At("settings"); settings.Text("socket_mode_enabled") != "true" || settings.Text("interactivity.is_enabled") != "true" {
		t.Errorf("a host that Slack cannot reach gets the settings %s", settings)
	}
	o.admin.Do(http.MethodGet, "/admin/slack/manifest?mode=request-url", nil).WantError(http.StatusBadRequest, "validation_error")
	computed := strings.Replace(payment, `"#approvals"`, `"${note}"`, 1)
	if answer := o.admin.Do(http.MethodPut, "/admin/workflows/payment", computed, "Content-Type", "application/yaml"); !strings.Contains(answer.Want(http.StatusBadRequest).String(), "cannot be computed") {
		t.Errorf("a computed channel gives %v", answer)
	}
}
