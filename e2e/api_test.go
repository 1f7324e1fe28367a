package e2e

import (
	"bufio"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/oidc"
)

const (
	apiQuick = `{id: quick, nodes: [{id: only, typeId: core.noop}]}`
	apiGated = `
id: gated
nodes:
  - {id: gate, typeId: core.approvalGate, config: {title: Ship it?, artifactData: {version: 7}}}
  - {id: ship, typeId: core.noop}
edges:
  - {sourceNodeId: gate, targetNodeId: ship}
`
	apiUnknownID = "acme~2F0123456789abcdef01234567"
)

var (
	apiStartQuick = hosttest.Object{"workflowId": "quick"}
	apiStartGated = hosttest.Object{"workflowId": "gated"}
	apiAccept     = hosttest.Object{"action": "accept"}
)

func startAPI(t *testing.T, configure ...func(*host.Config)) (*hosttest.Server, *hosttest.Client) {
	t.Helper()
	server := hosttest.Start(t, append(configure, hosttest.WithWorkflows(t, apiQuick, apiGated))...)
	return server, server.As("acme", "ana")
}

func wantHeader(t *testing.T, header http.Header, name, want string) {
	t.Helper()
	if got := header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

// eachDocumented visits every operation with a path whose ids are id.
func eachDocumented(t *testing.T, id string, visit func(method, path string, op *openapi3.Operation)) {
	document, err := api.Load()
	if err != nil {
		t.Fatal(err)
	}
	boundID, other := regexp.MustCompile(`\{(run|webhook|delivery|approval)Id\}`), regexp.MustCompile(`\{\w+\}`)
	for template, item := range document.Paths.Map() {
		for method, op := range item.Operations() {
			visit(method, other.ReplaceAllString(boundID.ReplaceAllString(template, id), "1"), op)
		}
	}
}

func TestEveryOperationIsRoutedAndGuardedAsDocumented(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t)
	stranger, admin := server.With(""), server.Admin("acme")
	lacking := map[string]*hosttest.Client{}
	for _, scope := range auth.AllScopes() {
		others := slices.DeleteFunc(auth.AllScopes(), func(held auth.Scope) bool {
			return auth.Principal{Scopes: []auth.Scope{held}}.Has(scope)
		})
		lacking[string(scope)] = server.As("acme", "ben", others...)
	}
	const foreignID = "globex~2F0123456789abcdef01234567"
	eachDocumented(t, foreignID, func(method, path string, op *openapi3.Operation) {
		anonymous := stranger.Do(method, path, nil)
		if !strings.Contains(server.Logs(), "operation="+op.OperationID+" ") {
			t.Errorf("%s %s did not reach %s", method, path, op.OperationID)
		}
		for _, requirement := range *op.Security {
			anonymous.WantError(http.StatusUnauthorized, "unauthenticated")
			wantHeader(t, anonymous.Header, "WWW-Authenticate", "Bearer")
			scopes := requirement["bearer"]
			for _, scope := range scopes {
				refused := lacking[scope].Do(method, path, nil)
				refused.WantError(http.StatusForbidden, "forbidden")
				wantHeader(t, refused.Header, "WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+strings.Join(scopes, " ")+`"`)
			}
		}
		if strings.Contains(path, foreignID) {
			refused := admin.Do(method, path, nil)
			refused.WantError(http.StatusForbidden, "id_tenant_mismatch")
			wantHeader(t, refused.Header, "WWW-Authenticate", "")
		}
		if isStamped := anonymous.Header.Get("OpenWOP-Version") != ""; isStamped != slices.Contains(op.Tags, api.ProtocolTag) {
			t.Errorf("%s: only the protocol's operations carry OpenWOP-Version", op.OperationID)
		}
	})
}

func TestWhatIsNotServedIsNotFound(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartQuick)
	for _, request := range []string{
		"GET /prompts", "GET " + run.Path + "/ancestry", "PUT /workflows/quick", "DELETE /runs", "POST /runsbulk-cancel",
		"POST " + run.Path + ":explode", "POST " + run.Path, "GET /runs/" + apiUnknownID, "GET /runs/" + apiUnknownID + "/events",
		"GET /.well-known/oauth-protected-resource", "OPTIONS /nowhere", "OPTIONS /runs", "DELETE /interrupts/junk",
		"GET /workflows/quick/versions", "GET /interrupts/junk/more", "GET " + run.Path + ":pause",
	} {
		method, path, _ := strings.Cut(request, " ")
		ana.Do(method, path, nil).WantError(http.StatusNotFound, "not_found")
	}
}

func TestVersionNegotiation(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	for _, test := range []struct{ path, version, code string }{
		{"/runs", "", ""}, {"/runs", "2", ""}, {"/runs", "2.0", ""}, {"/runs", "2.49", ""},
		{"/runs", "1", "protocol_version_unsupported"}, {"/runs", "3.0", "protocol_version_unsupported"},
		{"/runs", "20", "protocol_version_unsupported"}, {"/runs", "v2", "validation_error"}, {"/runs", "2.", "validation_error"},
		{"/v1/runs", "2.0", "protocol_version_mismatch"}, {"/v1/runs", "1", "not_found"}, {"/v1/runs", "", "not_found"},
	} {
		answer := ana.Do(http.MethodGet, test.path, nil, "OpenWOP-Version", test.version)
		if answer.Text("error") != test.code {
			t.Errorf("%s with version %q answered %s, want %q", test.path, test.version, answer.JSON, test.code)
		}
		wantHeader(t, answer.Header, "OpenWOP-Version", "2.0")
	}
	ana.Do(http.MethodGet, "/approvals", nil, "OpenWOP-Version", "1").Want(http.StatusOK)
}

func TestIDsInEverySpelling(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartGated)
	opaque := strings.TrimPrefix(run.ID, "acme/")
	for _, slash := range []string{"~2F", "%2F", "%2f", "%7E2F"} {
		path := "/runs/acme" + slash + opaque
		if got := ana.Get(path).Text("runId"); got != run.ID {
			t.Errorf("%s is the run %s", path, got)
		}
		ana.Post(path+":pause", nil).Want(http.StatusAccepted)
		ana.Post(path+":resume", nil).Want(http.StatusAccepted)
		ana.Get(path + ":diff?against=acme" + slash + opaque)
	}
	for _, id := range []string{opaque, "acme%252F" + opaque, "acme~7E2F" + opaque, "acme~2" + "G" + opaque, "acme~2Fshort", "acme~2F" + opaque + "%00"} {
		refusal := ana.Do(http.MethodGet, "/runs/"+id, nil).WantError(http.StatusBadRequest, "validation_error")
		if refusal.Text("details.field") != "runId" {
			t.Errorf("%s: %s", id, refusal)
		}
	}
	ana.Do(http.MethodGet, "/runs/anon:acme~2F"+opaque, nil).WantError(http.StatusForbidden, "id_tenant_mismatch")
	ana.Do(http.MethodGet, run.Path+":diff?against=globex/"+opaque, nil).WantError(http.StatusForbidden, "id_tenant_mismatch")
}

func TestETags(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(apiStartGated)
	tagOf := func(path string) string { return ana.Do(http.MethodGet, path, nil).Header.Get("ETag") }
	for _, path := range []string{"/.well-known/openwop", "/openapi.json", "/workflow.schema.json", "/workflows/gated", run.Path} {
		tag := tagOf(path)
		for _, held := range []string{tag, "*", `"other", W/` + tag} {
			answer := ana.Do(http.MethodGet, path, nil, "If-None-Match", held, "Cache-Control", "no-cache")
			answer.Want(http.StatusNotModified)
			wantHeader(t, answer.Header, "ETag", tag)
		}
		ana.Do(http.MethodGet, path, nil, "If-None-Match", `"other"`).Want(http.StatusOK)
		split := sendRaw(t, ana, "GET "+path, "If-None-Match: \"other\"\r\nIf-None-Match: "+tag+"\r\n\r\n")
		if answer, err := http.ReadResponse(bufio.NewReader(split), nil); err != nil || answer.StatusCode != http.StatusNotModified {
			t.Errorf("%s with a list on two lines: %v, %v", path, answer, err)
		}
	}
	waiting := tagOf(run.Path)
	run.Resolve("gate", apiAccept).Want(http.StatusOK)
	ana.Do(http.MethodGet, run.Path, nil, "If-None-Match", waiting).Want(http.StatusOK)
	ana.Do(http.MethodGet, "/runs/"+apiUnknownID, nil, "If-None-Match", "*").Want(http.StatusNotFound)
}

func TestCORSIsForListedOriginsOnly(t *testing.T) {
	t.Parallel()
	const listed = "https://app.example.com"
	server, _ := startAPI(t, func(c *host.Config) { c.CORSOrigins = []string{"https://App.example.com:443/"} })
	browser := server.With("")
	eachDocumented(t, apiUnknownID, func(method, path string, op *openapi3.Operation) {
		granted := browser.Do(http.MethodOptions, path, nil, "Origin", listed, "Access-Control-Request-Method", method).Header
		wantHeader(t, granted, "Access-Control-Allow-Origin", listed)
		wantHeader(t, granted, "Access-Control-Allow-Credentials", "")
		needed := []string{method, "Authorization", "Content-Type"}
		for _, parameter := range op.Parameters {
			if parameter.Value.In == "header" {
				needed = append(needed, parameter.Value.Name)
			}
		}
		allowed := strings.Split(granted.Get("Access-Control-Allow-Methods")+","+granted.Get("Access-Control-Allow-Headers"), ",")
		if slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(allowed, name) }) {
			t.Errorf("%s needs %v, and the preflight allows %v", op.OperationID, needed, allowed)
		}
	})
	for _, path := range []string{"/runs", "/nowhere"} {
		wantHeader(t, browser.Do(http.MethodGet, path, nil, "Origin", listed).Header, "Access-Control-Allow-Origin", listed)
	}
	wantHeader(t, browser.Do(http.MethodOptions, "/runs", nil, "Origin", listed+".example.net").Header, "Access-Control-Allow-Origin", "")

	_, closed := startAPI(t)
	wantHeader(t, closed.Do(http.MethodGet, "/runs", nil, "Origin", listed).Header, "Access-Control-Allow-Origin", "")
}

func TestDiscoveryFollowsTheConfiguration(t *testing.T) {
	t.Parallel()
	const issuer, metadata = "https://login.example.com", "/.well-known/oauth-protected-resource/flows"
	server, ana := startAPI(t, func(c *host.Config) {
		c.PublicURL, c.MaxInFlight, c.RetryAttempts, c.Retention = "https://example.com/flows", 50, 4, 30*24*time.Hour
		c.OIDC = oidc.Settings{Issuer: issuer, Audience: "wophost", Tenant: "acme", Scopes: []string{"runs:read"}}
	})
	document := ana.Get("/.well-known/openwop")
	for path, want := range map[string]string{
		"production.backpressure.inflightCap": "50", "production.retention.minWindowSeconds": "2592000", "replay.retention.days": "30",
		"webhooks.retryPolicy.maxAttempts": "4", "auth.lanes.1.issuers.0": issuer, "interrupt.callbackDelivery": "true", "fixtures": "",
		"subWorkflow.witness": "claims-check", "eventLog.witness": "claims-check", "auth.witness": "seam-gated", "replay.witness": "witnessable-gated",
	} {
		if got := document.Text(path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	stranger := server.With("")
	if got := stranger.Get(metadata); got.Text("resource") != "https://example.com/flows" || got.Text("authorization_servers.0") != issuer {
		t.Errorf("the resource metadata is %s", got)
	}
	const pointer = `resource_metadata="https://example.com` + metadata + `"`
	wantHeader(t, stranger.Do(http.MethodGet, "/runs", nil).Header, "WWW-Authenticate", "Bearer "+pointer)
	wantHeader(t, server.With("junk").Do(http.MethodGet, "/runs", nil).Header, "WWW-Authenticate", `Bearer error="invalid_token", `+pointer)
	if created := ana.Post("/runs", apiStartQuick); !strings.HasPrefix(created.Text("eventsUrl"), "/flows/runs/acme~2F") {
		t.Errorf("the link lacks the public prefix: %s", created.JSON)
	}
	ana.Get("/host/effect-seams")

	_, forgetful := startAPI(t, func(c *host.Config) { c.Retention = 48 * time.Hour })
	if document := forgetful.Get("/.well-known/openwop"); document.At("production") != nil || document.At("auth.lanes.1") != nil {
		t.Errorf("this claims too much: %s", document)
	}
}

func TestRequestLogsHoldNoCredential(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	const token, key = "ow2.hs256.kid.cGF5bG9hZA.bWFj", "an-idempotency-key-0123456789"
	refused := server.With("").Do(http.MethodGet, "/interrupts/"+token, nil)
	refused.WantError(http.StatusUnauthorized, "interrupt_token_invalid")
	ana.Do(http.MethodDelete, "/interrupts/"+token, nil).Want(http.StatusNotFound)
	ana.CreateRun(apiStartQuick, "Idempotency-Key", key)
	for _, private := range []string{token, key, ana.Key} {
		if strings.Contains(server.Logs(), private) {
			t.Errorf("the log holds %s", private)
		}
	}
}
