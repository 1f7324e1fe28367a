package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/mail/mailtest"
	"github.com/wophost/wophost/internal/oidc/oidctest"
)

const twoOfThreeWorkflow = `
id: two-of-three
name: Two of three
version: "1"
nodes:
  - id: gate
    typeId: core.approvalGate
    config:
      title: Pay the invoice?
      artifactData: {amount: 900}
      actions: [accept, reject, edit-accept]
      approverGroupRefs: [finance]
      requiredApprovals: 2
      forbidSelfApproval: true
      timeout: 3d
      reminders: [1d]
  - id: pay
    typeId: core.identity
    inputs:
      paid: {type: connection, nodeId: gate, outputKey: artifact}
edges:
  - {sourceNodeId: gate, targetNodeId: pay}
`

const anyonesGateWorkflow = `
id: anyones-gate
name: Anyone's gate
version: "1"
nodes:
  - {id: gate, typeId: core.approvalGate, config: {title: Go ahead?}}
`

// financeTeam is a host whose finance group holds ana, ben and cy, and also
// the run's creator and a service, neither of whom may vote.
type financeTeam struct {
	*hosttest.Server
	t        *testing.T
	smtp     *mailtest.Server
	issuer   *oidctest.Issuer
	receiver *hosttest.Receiver
	admin    *hosttest.Client
}

func startFinanceTeam(t *testing.T) *financeTeam {
	team := &financeTeam{t: t, smtp: mailtest.Start(t), issuer: oidctest.Start(t), receiver: hosttest.NewReceiver(t)}
	team.Server = hosttest.Start(t, hosttest.WithWorkflows(t, twoOfThreeWorkflow, anyonesGateWorkflow), func(c *host.Config) {
		c.SMTP.URL, c.SMTP.From, c.OIDC = team.smtp.URL, "approvals@example.com", team.issuer.Settings()
	})
	team.admin = team.Admin("acme")
	for _, id := range []string{"ana", "ben", "cy", "creator", "service"} {
		profile := hosttest.Object{"email": id + "@example.com", "groups": []string{"finance"}, "oidcSubject": "sub-" + id}
		if id == "service" {
			profile = hosttest.Object{"groups": []string{"finance"}}
		}
		team.admin.Do(http.MethodPut, "/admin/approvers/"+id, profile).Want(http.StatusOK)
	}
	return team
}

// ask starts a run as "creator", and gives the token that its callback got.
func (team *financeTeam) ask(workflowID string) (run hosttest.Run, callbackToken string) {
	run = team.As("acme", "creator").CreateRun(hosttest.Object{"workflowId": workflowID, "callbackUrl": team.receiver.URL})
	return run, team.receiver.Next().Text("token")
}

func (team *financeTeam) emailedToken(id string) string {
	_, token := team.smtp.Next(team.t, id+"@example.com").Link()
	return token
}

func (team *financeTeam) loginToken(tenant, sub string) string {
	return team.issuer.Token(oidctest.Claims{"sub": sub, "tenant": tenant, "scope": "approvals:respond runs:read"})
}

func (team *financeTeam) approval(run hosttest.Run) hosttest.JSON {
	return team.admin.Get("/approvals/" + url.PathEscape(run.ID))
}

func (team *financeTeam) wantAccepts(run hosttest.Run, accepts string) {
	team.t.Helper()
	if approval := team.approval(run); approval.Text("outcome") != "pending" || approval.Text("accepts") != accepts {
		team.t.Fatalf("want a pending approval with %s accepts, got %s", accepts, approval)
	}
}

func actionBody(action string) hosttest.Object {
	return hosttest.Object{"resumeValue": hosttest.Object{"action": action, "voter": "cy", "decidedBy": "cy"}}
}

func (team *financeTeam) acceptByBearer(run hosttest.Run, bearer string) hosttest.Response {
	return team.With(bearer).Post(run.Path+"/interrupts/gate", actionBody("accept"))
}

func (team *financeTeam) acceptByToken(token string) hosttest.Response {
	return team.With("").Post("/interrupts/"+token, actionBody("accept"))
}

var csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// acceptByForm signs in with the key, if there is one, and posts the accept
// form to path whether or not the page offered it. It gives the last status.
func (team *financeTeam) acceptByForm(key, path string) int {
	t := team.t
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	browser := &http.Client{Jar: jar, Timeout: hosttest.Patience}
	defer browser.CloseIdleConnections()
	read := func(response *http.Response, err error) (status int, page string) {
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return response.StatusCode, string(body)
	}
	post := func(path string, form url.Values) (status int) {
		_, page := read(browser.Get(team.URL + "/console"))
		csrf := csrfField.FindStringSubmatch(page)
		if csrf == nil {
			t.Fatalf("no form on the console's first page:\n%s", page)
		}
		form.Set("csrf", csrf[1])
		status, _ = read(browser.PostForm(team.URL+path, form))
		return status
	}
	if key != "" {
		if status := post("/console/sign-in", url.Values{"key": {key}}); status != http.StatusOK {
			return status
		}
	}
	return post(path, url.Values{"action": {"accept"}, "revision": {"0"}})
}

func TestOnlyTwoApproversPassATwoOfThreeGate(t *testing.T) {
	t.Parallel()
	team := startFinanceTeam(t)
	run, callback := team.ask("two-of-three")
	inConsole := "/console/approvals/" + url.PathEscape(team.approval(run).Text("approvalId"))
	ana, anasLink := team.Key("acme", "ana"), team.emailedToken("ana")
	team.acceptByBearer(run, ana).Want(http.StatusOK)

	// With one vote in, any of these that counted would pass the gate.
	for name, key := range map[string]string{
		"the creator":    team.Key("acme", "creator", auth.AllScopes()...),
		"a service key":  team.NewKey("acme", auth.KeyRequest{Subject: "service", Service: true}),
		"a stranger":     team.Key("acme", "stranger"),
		"another tenant": team.Key("other", "ben"),
	} {
		for surface, status := range map[string]int{
			"the run":           team.acceptByBearer(run, key).Status,
			"the token":         team.With(key).Post("/interrupts/"+callback, actionBody("accept")).Status,
			"the approval page": team.acceptByForm(key, "/approve/"+callback),
			"the console":       team.acceptByForm(key, inConsole),
		} {
			if status != http.StatusForbidden {
				t.Errorf("%s got %d through %s", name, status, surface)
			}
		}
	}
	for _, login := range [][2]string{{"acme", "sub-creator"}, {"acme", "sub-stranger"}, {"acme", "ben"}, {"other", "sub-ben"}} {
		team.acceptByBearer(run, team.loginToken(login[0], login[1])).Want(http.StatusForbidden)
	}
	team.acceptByToken(callback).WantError(http.StatusForbidden, "forbidden")
	team.wantAccepts(run, "1")

	for surface, status := range map[string]int{
		"a second key":      team.acceptByBearer(run, team.Key("acme", "ana")).Status,
		"a login":           team.acceptByBearer(run, team.loginToken("acme", "sub-ana")).Status,
		"the link's token":  team.acceptByToken(anasLink).Status,
		"the approval page": team.acceptByForm("", "/approve/"+anasLink),
		"the console":       team.acceptByForm(ana, inConsole),
	} {
		if status != http.StatusOK {
			t.Errorf("ana's repeated vote got %d through %s", status, surface)
		}
	}
	team.wantAccepts(run, "1")

	cysLink := team.emailedToken("cy")
	team.admin.Do(http.MethodDelete, "/admin/approvers/cy", nil).Want(http.StatusNoContent)
	team.acceptByToken(cysLink).WantError(http.StatusForbidden, "forbidden")

	bensLink := team.emailedToken("ben")
	team.Restart()
	last := team.With("").Post("/interrupts/"+bensLink, hosttest.Object{"resumeValue": apiAccept}, waitForRest...).Want(http.StatusOK)
	if last.Text("status") != "completed" || last.At("outputs") != nil {
		t.Errorf("a person's link, which may not read the run, was answered with %s", last)
	}
	if approval := team.approval(run); approval.Text("outcome") != "approved" ||
		approval.Text("votes.0.voter") != "ana" || approval.Text("votes.1.voter") != "ben" {
		t.Errorf("the approval reads %s", approval)
	}
	if resolved := run.Events("interrupt.resolved"); len(resolved) != 1 || resolved[0].At("payload.resolvedBy") != nil {
		t.Errorf("resolved as %s", resolved)
	}
	if unread := team.smtp.Unread(); slices.ContainsFunc(unread, func(m mailtest.Message) bool {
		return m.To[0] == "creator@example.com" && !strings.HasPrefix(m.Subject, "Approved:")
	}) {
		t.Error("the creator was sent more than the outcome")
	}
	for _, token := range []string{callback, anasLink, bensLink} {
		if strings.Contains(team.Logs(), token) {
			t.Error("a token is in the log")
		}
	}
}

func TestOfRacingResolvesExactlyOneWins(t *testing.T) {
	t.Parallel()
	team := startFinanceTeam(t)
	ana, holder := team.As("acme", "ana"), team.With("")
	for range 5 {
		run, token := team.ask("anyones-gate")
		actions := []string{"accept", "reject", "reject", "accept", "accept", "reject"}
		statuses := make([]int, len(actions))
		var racing sync.WaitGroup
		for i, action := range actions {
			client, path := ana, run.Path+"/interrupts/gate"
			if i%2 == 1 {
				client, path = holder, "/interrupts/"+token
			}
			racing.Go(func() { statuses[i] = client.Post(path, actionBody(action)).Status })
		}
		racing.Wait()
		if !slices.Equal(slices.Sorted(slices.Values(statuses)), []int{200, 409, 409, 409, 409, 409}) {
			t.Fatalf("the statuses are %v", statuses)
		}
		winner, resolved := actions[slices.Index(statuses, http.StatusOK)], run.Events("interrupt.resolved")
		if votes := team.approval(run).At("votes").Items(); len(resolved) != 1 || resolved[0].Text("payload.action") != winner ||
			len(votes) != 1 || votes[0].Text("action") != winner {
			t.Fatalf("%s won, yet the log has %s and the votes are %s", winner, resolved, votes)
		}
	}
}

func TestRacingVotesAreAllCounted(t *testing.T) {
	t.Parallel()
	team := startFinanceTeam(t)
	run, _ := team.ask("two-of-three")
	keys := []string{team.Key("acme", "ana"), team.Key("acme", "ben"), team.Key("acme", "cy")}
	statuses := make([]int, len(keys))
	var racing sync.WaitGroup
	for i, key := range keys {
		racing.Go(func() { statuses[i] = team.acceptByBearer(run, key).Status })
	}
	racing.Wait()
	if slices.Sort(statuses); !slices.Equal(statuses, []int{200, 200, 409}) {
		t.Errorf("the statuses are %v", statuses)
	}
	run.Await("completed")
}

func TestReminderLeadsToTheEditedArtifact(t *testing.T) {
	t.Parallel()
	team := startFinanceTeam(t)
	run, _ := team.ask("two-of-three")
	ana, ben := team.As("acme", "ana"), team.As("acme", "ben")
	first := team.emailedToken("ben")
	ana.Run(run.ID).Resolve("gate", hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"amount": 450}}).Want(http.StatusOK)
	if hers, his := ana.Get("/approvals").At("approvals").Items(), ben.Get("/approvals").At("approvals").Items(); len(hers) != 0 || len(his) != 1 {
		t.Errorf("ana's inbox is %s and ben's is %s", hers, his)
	}

	team.Clock.Advance(24 * time.Hour)
	team.acceptByToken(first).WantError(http.StatusConflict, "version_conflict")
	fresh := team.emailedToken("ben")
	team.acceptByToken(fresh).WantError(http.StatusConflict, "version_conflict")
	ben.Run(run.ID).Resolve("gate", hosttest.Object{"action": "accept", "revision": 1}).Want(http.StatusOK)
	run.Await("completed")
	if paid := run.Events("run.completed")[0].Text("payload.outputs.paid"); paid != `{"amount":450}` {
		t.Errorf("paid %s", paid)
	}
	if approval := team.approval(run); approval.Text("outcome") != "edited" || approval.Text("artifact.amount") != "450" {
		t.Errorf("the approval reads %s", approval)
	}
}
