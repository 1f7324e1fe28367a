package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
)

var waitForRest = []string{"Prefer", "wait=30"}

// startWaits serves workflows whose last step is a call, so that no run ends in the commit that its request makes.
func startWaits(t *testing.T, service http.HandlerFunc) (*hosttest.Server, *hosttest.Client) {
	t.Helper()
	bank := httptest.NewServer(service)
	t.Cleanup(bank.Close)
	pay := `{id: pay, typeId: core.openwop.http.fetch, config: {url: "` + bank.URL + `", method: POST}}`
	server := hosttest.Start(t, hosttest.WithWorkflows(t, apiQuick,
		`{id: pays, nodes: [`+pay+`]}`,
		`{id: asks, triggers: [{id: direct, type: manual}], nodes: [{id: gate, typeId: core.approvalGate, config: {title: Pay}}, `+pay+`], edges: [{sourceNodeId: gate, targetNodeId: pay}]}`,
		`{id: parent, nodes: [`+pay+`, {id: child, typeId: core.subWorkflow, config: {workflowId: asks}}], edges: [{sourceNodeId: pay, targetNodeId: child}]}`,
	))
	return server, server.As("acme", "ana")
}

func paid(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte(`{"receipt":"r-1"}`))
}

func wantStanding(t *testing.T, answer hosttest.JSON, status, receipt string) {
	t.Helper()
	if answer.Text("status") != status || answer.Text("outputs.body.receipt") != receipt {
		t.Errorf("got %s, want %s with the receipt %q", answer, status, receipt)
	}
}

func TestACreateOrAResolveWaitsForItsRun(t *testing.T) {
	t.Parallel()
	_, ana := startWaits(t, paid)
	create := func(workflow string, headers ...string) hosttest.Response {
		return ana.Post("/runs", hosttest.Object{"workflowId": workflow}, headers...)
	}
	for header, applied := range map[string]string{
		"wait=30": "wait=30", `respond-async, WAIT = "9"; x=y, wait=1`: "wait=9", "wait=999999": "wait=60", "wait=0": "wait=0", "wait=5s": "", "wait=-1": "", "": "",
	} {
		answer, status := create("quick", "Prefer", header), "completed"
		if applied == "" {
			status = "running"
		}
		wantStanding(t, answer.Want(http.StatusCreated), status, "")
		wantHeader(t, answer.Header, "Preference-Applied", applied)
	}
	wantStanding(t, create("pays", waitForRest...).Want(http.StatusCreated), "completed", "r-1")
	wantStanding(t, create("parent", waitForRest...).Want(http.StatusCreated), "running", "")
	create("unknown", append(waitForRest, withKey...)...).Want(http.StatusNotFound)

	for action, status := range map[string]string{"accept": "completed", "reject": "failed"} {
		asked := create("asks", waitForRest...).Want(http.StatusCreated)
		wantStanding(t, asked, "waiting-approval", "")
		answer := ana.Post(asked.Text("statusUrl")+"/interrupts/gate", hosttest.Object{"resumeValue": hosttest.Object{"action": action}}, waitForRest...).Want(http.StatusOK)
		if action == "accept" {
			wantStanding(t, answer, status, "r-1")
		} else if answer.Text("status") != status || answer.Text("error.code") != "approval_rejected" {
			t.Errorf("a rejection was answered with %s", answer)
		}
	}
}

func TestAWaitEndsInTimeAndARepeatWaitsAgain(t *testing.T) {
	t.Parallel()
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	_, ana := startWaits(t, func(w http.ResponseWriter, r *http.Request) {
		<-held
		paid(w, r)
	})
	t.Cleanup(release)
	start := hosttest.Object{"workflowId": "pays"}
	first := ana.Post("/runs", start, append([]string{"Prefer", "wait=1"}, withKey...)...).Want(http.StatusCreated)
	wantStanding(t, first, "running", "")

	release()
	again := ana.Post("/runs", start, append(waitForRest, withKey...)...)
	wantStanding(t, again.Want(http.StatusCreated), "completed", "r-1")
	wantHeader(t, again.Header, replayHeader, "true")
	if plain := ana.Post("/runs", start, withKey...).Want(http.StatusCreated); plain.String() != first.String() || again.Text("runId") != first.Text("runId") {
		t.Errorf("the first answer was %s, and its repeats %s and %s", first, again.JSON, plain)
	}
}

func TestOutputsGoOnlyToThoseWhoMayReadTheRun(t *testing.T) {
	t.Parallel()
	server, ana := startWaits(t, paid)
	blind := server.As("acme", "ci", auth.RunsCreate, auth.ApprovalsRespond)
	accept := hosttest.Object{"resumeValue": apiAccept}
	wantStanding(t, blind.Post("/runs", hosttest.Object{"workflowId": "pays"}, waitForRest...).Want(http.StatusCreated), "completed", "")
	asked := ana.CreateRun(hosttest.Object{"workflowId": "asks"})
	wantStanding(t, blind.Post(asked.Path+"/interrupts/gate", accept, waitForRest...).Want(http.StatusOK), "completed", "")

	for starter, receipt := range map[*hosttest.Client]string{ana: "r-1", blind: ""} {
		receiver := hosttest.NewReceiver(t)
		starter.CreateRun(hosttest.Object{"workflowId": "asks", "callbackUrl": receiver.URL})
		wantStanding(t, server.With("").Post("/interrupts/"+receiver.Next().Text("token"), accept, waitForRest...).Want(http.StatusOK), "completed", receipt)
	}
}
