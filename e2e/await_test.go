package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

const slowWorkflow = `
id: slow
nodes:
  - id: render
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://api.example.com/jobs
      query: {notify: "${resumeUrl}"}
      headers: {X-Key: "${secrets.KEY}"}
      body: {job: {callback: "${resumeUrl}"}}
      retry: {initialDelayMs: 1}
      await: {timeout: WAIT}
  - {id: use, type: core.identity, inputs: {pages: "${nodes.render.result.pages}"}}
edges: [render -> use]`

func startSlow(t *testing.T, wait string, answer func(anyone *hosttest.Client, path string, call backendCall) int) (*hosttest.Server, hosttest.Run, chan string) {
	paths := make(chan string, 3)
	var server *hosttest.Server
	server = (&backend{answer: func(call backendCall) (int, string) {
		address := call.Text("job.callback")
		if got := must.Get(url.Parse(call.Path)).Query().Get("notify"); got != address {
			t.Errorf("the query has %s, and the body %s", got, address)
		}
		path := must.Get(url.Parse(address)).Path
		status := answer(server.With(""), path, call)
		paths <- path
		return status, call.String()
	}}).start(t, hosttest.WithWorkflows(t, strings.Replace(slowWorkflow, "WAIT", wait, 1)))
	admin := server.Admin("acme")
	storeSecret(admin, "KEY", "sk-0123456789", "api.example.com")
	return server, startWith(admin, "slow", nil), paths
}

func TestASlowServicePostsOneResultAfterARestart(t *testing.T) {
	t.Parallel()
	server, run, paths := startSlow(t, "1d", func(_ *hosttest.Client, _ string, call backendCall) int {
		return map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusAccepted}[call.Number == 1]
	})
	path := <-paths
	if again := <-paths; again != path {
		t.Fatal("a retry sent another URL")
	}
	server.Restart()
	run, anyone := server.Admin("acme").Run(run.ID), server.With("")
	anyone.Post(path+"x", "{}").WantError(http.StatusNotFound, "not_found")
	anyone.Post(path, "pages=3").WantError(http.StatusBadRequest, "validation_error")
	anyone.Post(path, `"`+strings.Repeat("x", 800<<10)+`"`).Want(http.StatusRequestEntityTooLarge)
	anyone.Post(path, hosttest.Object{"pages": 3, "to": path, "key": "sk-0123456789"}).Want(http.StatusOK)
	anyone.Post(path, hosttest.Object{"pages": 4}).Want(http.StatusConflict)
	run.Await("completed")
	if got := run.Events("run.completed")[0].At("payload.outputs.pages").String(); got != "3" {
		t.Errorf("got %s pages", got)
	}
	shown := server.Logs()
	for _, event := range run.Events() {
		shown += event.String()
	}
	if strings.Contains(shown, path[strings.LastIndex(path, ".")+1:]) || strings.Contains(shown, "sk-0123") {
		t.Errorf("a secret is shown in %s", shown)
	}
}

func TestAResultMayComeBeforeItsCallIsAnswered(t *testing.T) {
	t.Parallel()
	_, run, _ := startSlow(t, "1d", func(anyone *hosttest.Client, path string, _ backendCall) int {
		anyone.Post(path, hosttest.Object{"pages": 3})
		return http.StatusAccepted
	})
	run.Await("completed")
}

func TestAResultThatNeverComesFailsTheNode(t *testing.T) {
	t.Parallel()
	server, run, paths := startSlow(t, "10ms", func(*hosttest.Client, string, backendCall) int { return http.StatusAccepted })
	if got := run.Await("failed").Text("error.code"); got != "interrupt_expired" {
		t.Errorf("got %s", got)
	}
	server.With("").Post(<-paths, "{}").Want(http.StatusConflict)
}

func TestAwaitAndTheResumeURLNeedEachOther(t *testing.T) {
	t.Parallel()
	admin := hosttest.Start(t).Admin("acme")
	for config, want := range map[string]string{
		`body: {to: "${resumeUrl}"}`:                                                 "that has await",
		`await: {timeout: 1d}, body: {to: "${resumeUrl + '?a'}"}`:                    "written exactly",
		`await: {timeout: 1d}`:                                                       "put ${resumeUrl} in the request",
		`await: {}, body: {to: "${resumeUrl}"}`:                                      "duration with its unit",
		`await: {timeout: 1d}, body: {to: "${resumeUrl}"}, businessKey: "${run.id}"`: "never get a result",
	} {
		definition := "id: slow\nnodes: [{id: a, type: core.openwop.http.fetch, config: {method: POST, url: 'https://api.example.com/', " + config + "}}]"
		got := admin.Do(http.MethodPut, "/admin/workflows/slow", definition, "Content-Type", "application/yaml").Want(http.StatusBadRequest)
		if !strings.Contains(got.String(), want) {
			t.Errorf("%s: got %s", config, got)
		}
	}
}
