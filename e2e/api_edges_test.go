package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestAnUnknownQueryParameterIsRefusedOnlyOnOurOwnRoutes(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t)
	ana := server.Admin("acme")
	for path, want := range map[string]string{
		"/admin/runs?workflow_id=quick": "workflow_id is not a known query parameter; did you mean workflowId?",
		"/admin/keys?page=2":            "the parameters are ",
		"/admin/secrets?limit=2":        "this operation takes none",
	} {
		wantHolds(t, ana.Do(http.MethodGet, path, nil).WantError(http.StatusBadRequest, "validation_error").Text("message"), want)
	}
	for _, path := range []string{"/admin/runs?workflowId=quick", "/runs?later=1", "/healthz?from=balancer"} {
		ana.Get(path)
	}
}

func TestACancelTakesALongReason(t *testing.T) {
	t.Parallel()
	ana := hosttest.Start(t, hosttest.WithWorkflows(t, "id: wait\nnodes: [{id: gate, type: core.approvalGate, config: {title: Go}}]")).Admin("acme")
	run, reason := ana.CreateRun(hosttest.Object{"workflowId": "wait"}), strings.Repeat("why ", 1000)
	ana.Post(run.Path+"/cancel", hosttest.Object{"reason": reason}).Want(http.StatusOK)
	run.Await("cancelled")
	if got := run.Events("run.cancelled")[0].Text("payload.reason"); got != reason {
		t.Errorf("the reason is %d characters long", len(got))
	}
}

func TestOptionsServesHealthChecksAndPreflights(t *testing.T) {
	t.Parallel()
	const origin = "https://app.example.com"
	server, _ := startAPI(t, func(c *host.Config) { c.CORSOrigins = []string{origin} })
	stranger := server.With("")
	for _, path := range []string{"/healthz", "/readyz"} {
		stranger.Do(http.MethodOptions, path, nil).Want(http.StatusOK)
	}
	granted := stranger.Do(http.MethodOptions, "/runs", nil, "Origin", origin, "Access-Control-Request-Method", "POST").Header
	wantHolds(t, granted.Get("Access-Control-Allow-Headers"), "Accept-Language", "traceparent")
}

func TestAPollJoinsLargeAndSmallEvents(t *testing.T) {
	t.Parallel()
	ana := hosttest.Start(t, hosttest.WithWorkflows(t, `
id: echo
variables: [{name: text, type: string, required: true}]
nodes: [{id: a, type: core.identity, inputs: {text: "${text}"}}, {id: b, type: core.identity, inputs: {text: "${text}"}}]
edges: [a -> b]`)).Admin("acme")
	text := strings.Repeat("a", 200<<10)
	run := startWith(ana, "echo", hosttest.Object{"text": text})
	run.Await("completed")
	if events := ana.Get(run.Path + "/events/poll").At("events").Items(); len(events) != 6 || events[4].Text("payload.outputs.text") != text {
		t.Errorf("the poll gave %d events", len(events))
	}
}
