package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

// sample is the id of the workflow that is as large as its fixture.
const sample = "sample"

// fixture is a tenant of one size, and makes what a probe uses up. Its methods
// keep their first error in err, so that the probes can be written as tables.
type fixture struct {
	*tenant
	size
	ctx  context.Context
	host *host
	err  error
	// cleanups undo what a probe has set up, once it has been timed.
	cleanups  []func() error
	workspace *workspace

	inputs  string
	browser *session
	// echo answers a challenge, flaky fails every second time, and tokens has the admin's link to each run's gate.
	echo, flaky *endpoint
	tokens      sync.Map

	// The probes share these, and leave them as they are.
	waitingRun, endedRun, otherEndedRun, webhook, delivery string
}

func newFixture(ctx context.Context, h *host, slack *workspace, name string, s size) (*fixture, error) {
	t, err := h.newTenant(ctx, name)
	if err != nil {
		return nil, err
	}
	f := &fixture{tenant: t, size: s, ctx: ctx, host: h, workspace: slack, inputs: `{"data":` + records(s.kilobytes*1000) + `}`}
	f.openEndpoints()
	// This checks no signature, because a probe rotates the secret.
	notices := h.bench.receiver.open("", func(c *fasthttp.RequestCtx) {
		f.tokens.Store(gjson.GetBytes(c.PostBody(), "runId").Str, gjson.GetBytes(c.PostBody(), "token").Str)
	})
	f.put("/admin/approvers/"+admin, fmt.Sprintf(`{"groups":["approvers"],"notificationUrl":%q}`, notices.url))
	f.check(f.define(sample, f.definition()))
	f.webhook = f.subscription(f.flaky, "flaky")
	f.waitingRun, f.endedRun, f.otherEndedRun = f.newRun(), f.newEndedRun(), f.newEndedRun()
	f.gatherCrowd()
	f.delivery = f.read("/admin/deliveries?state=delivered&webhookId="+inURL(f.webhook), "deliveries.0.deliveryId")
	f.browser, err = t.signIn()
	return f, cmp.Or(f.err, err)
}

func (f *fixture) openEndpoints() {
	f.echo = f.host.bench.receiver.open("", func(c *fasthttp.RequestCtx) {
		c.SuccessString("application/json", fmt.Sprintf(`{"challenge":%q}`, gjson.GetBytes(c.PostBody(), "challenge").Str))
	})
	// An endpoint that always failed would be probed slowly, and leave few dead letters.
	var attempts atomic.Int64
	f.flaky = f.host.bench.receiver.open("", func(c *fasthttp.RequestCtx) {
		if attempts.Add(1)%2 == 0 {
			c.SetStatusCode(http.StatusInternalServerError)
		}
	})
}

func (f *fixture) gatherCrowd() {
	// The probes need room under a tenant's limit of 1,000 workflows and 1,000 secrets.
	const mostKept = 900
	gather := func(n int, add func()) {
		for i := 0; i < n && f.err == nil; i++ {
			add()
		}
	}
	gather(f.crowd, func() { f.create(`{"workflowId":"` + front.Approval + `","tags":["flaky"]}`) })
	gather(f.crowd, func() {
		f.submit("/runs/"+inURL(f.endedRun)+"/annotations", annotation, http.StatusCreated, "annotationId")
	})
	f.settle()
	gather(f.crowd, func() { f.subscription(f.echo, "fan-out") })
	gather(f.crowd, func() { f.newApprover() })
	gather(f.crowd, func() { f.newKey() })
	gather(min(f.crowd, mostKept), func() { f.newSecret() })
	gather(min(f.crowd, mostKept), func() { f.check(f.define(newName(f), threeOf("type: core.noop"))) })
}

// records returns a JSON object of many small values, just under the given size.
func records(bytes int) string {
	var rows []string
	for used := 100; used < bytes; used += len(rows[len(rows)-1]) + 1 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"name":"item %[1]d","price":%d.5,"inStock":true}`, len(rows), len(rows)%97))
	}
	return `{"rows":[` + strings.Join(rows, ",") + `]}`
}

// definition is a chain of nodes, a loop and a call, then a gate that shows the
// input. It differs each time, so storing it is never a repeat.
func (f *fixture) definition() string {
	const fixedNodes = 4
	var nodes, edges strings.Builder
	previous := "count"
	for i := range max(1, f.nodes-fixedNodes) {
		fmt.Fprintf(&nodes, "  - {id: step%d, type: core.noop}\n", i)
		fmt.Fprintf(&edges, "  - step%d -> %s\n", i, previous)
		previous = fmt.Sprint("step", i)
	}
	return fmt.Sprintf(`name: Sample %s
triggers: [manual, webhook]
variables:
  - {name: data, type: object, defaultValue: {}}
  - {name: passes, type: number, defaultValue: 0, input: true}
nodes:
%s  - {id: count, type: core.setVariable, config: {name: passes, value: "${passes + 1}"}}
  - {id: again, type: core.noop}
  - {id: call, type: core.openwop.http.fetch, config: {url: %q}}
  - {id: gate, type: core.approvalGate, config: {artifactData: "${data}", actions: [accept, reject, ask], approversList: [ana], approverGroupRefs: [approvers], forbidSelfApproval: false, timeout: 24h}}
edges:
%s  - {from: count, to: again, condition: passes < %d}
  - again -> count
  - {from: count, to: call, condition: passes >= %[5]d}
  - call -> gate
`, rand.Text(), &nodes, f.echo.url, &edges, f.passes)
}

func (f *fixture) check(err error) { f.err = cmp.Or(f.err, err) }

// member returns one member of an answer, which must have it.
func (f *fixture) member(r request, name string) string {
	answer, err := f.do(r)
	value := gjson.GetBytes(answer, name)
	if f.check(err); !value.Exists() {
		f.check(fmt.Errorf("the answer to %s %.60s has no %s", r.method, r.path, name))
	}
	return value.String()
}

func (f *fixture) read(path, member string) string {
	return f.member(request{method: http.MethodGet, path: path, want: http.StatusOK}, member)
}

func (f *fixture) submit(path, body string, want int, member string) string {
	return f.member(request{method: http.MethodPost, path: path, body: body, want: want}, member)
}

func (f *fixture) put(path, body string) {
	_, err := f.do(request{method: http.MethodPut, path: path, body: body, want: http.StatusOK})
	f.check(err)
}

// settle waits out the work that earlier requests left going.
func (f *fixture) settle() {
	f.check(f.awaitEmpty(f.ctx, "/runs?status=running&limit=1", "runs"))
	f.check(f.awaitEmpty(f.ctx, "/admin/deliveries?state=pending&limit=1", "deliveries"))
}

func (f *fixture) creation() string {
	return `{"workflowId":"` + sample + `","inputs":` + f.inputs + `}`
}

func (f *fixture) create(body string) string {
	return f.submit("/runs", body, http.StatusCreated, "runId")
}

// newRun returns a run that waits at its gate.
func (f *fixture) newRun() string {
	run := f.create(f.creation())
	_, err := f.await(run, "", waiting)
	f.check(err)
	return run
}

func (f *fixture) newEndedRun() string {
	run := f.newRun()
	f.check(f.accept(run, gatePath(run)))
	return run
}

func (f *fixture) newPausedRun() string {
	return f.submit("/runs/"+inURL(f.newRun())+":pause", "{}", http.StatusAccepted, "runId")
}

func (f *fixture) lastSequence(run string) string {
	return f.read("/runs/"+inURL(run)+"/events/poll", "lastSequence")
}

func (f *fixture) token(run string) string { return f.awaitStored("a notice", &f.tokens, run) }

func newSigningSecret() string { return "whsec_" + randomKey() }

func registration(e *endpoint, tag string) string {
	return fmt.Sprintf(`{"url":%q,"events":["run.started"],"tags":[%q]}`, e.url, tag)
}

func (f *fixture) subscription(e *endpoint, tag string) string {
	return f.submit("/webhooks", registration(e, tag), http.StatusCreated, "webhookId")
}

// newWebhook returns a Standard Webhooks subscription that gets no events.
func (f *fixture) newWebhook() string {
	const body = `{"url":%q,"events":["run.failed"],"tags":["unused"],"signatureAlgorithms":["v1","standard-webhooks-1"],"secret":%q}`
	return f.submit("/webhooks", fmt.Sprintf(body, f.echo.url, newSigningSecret()), http.StatusCreated, "webhookId")
}

func (f *fixture) newPausedWebhook() string {
	return f.submit("/admin/webhooks/"+inURL(f.newWebhook())+"/pause", "", http.StatusOK, "webhookId")
}

const (
	annotation = `{"signal":{"kind":"rating","rating":4},"note":"Looks right"}`
	profile    = `{"name":"A colleague","groups":["approvers"]}`
	secretBody = `{"value":"a value to keep sealed","hosts":["api.example.com"]}`
)

func (f *fixture) newApprover() string {
	id := newName(f)
	f.put("/admin/approvers/"+id, profile)
	return id
}

func (f *fixture) newKey() string {
	return f.submit("/admin/keys", `{"subject":"colleague"}`, http.StatusCreated, "keyId")
}

func (f *fixture) newSecret() string {
	name := newName(f)
	f.put("/admin/secrets/"+name, secretBody)
	return name
}

func (f *fixture) newProvider() string {
	name := newName(f)
	f.put("/admin/oauth/"+name, f.provider())
	return name
}

func (f *fixture) provider() string {
	return fmt.Sprintf(`{"tokenUrl":%q,"clientId":"bench","clientSecret":"a secret to keep sealed","hosts":["api.example.com"]}`, f.echo.url)
}

func (f *fixture) newWorkflow() string {
	id := newName(f)
	f.check(f.define(id, f.definition()))
	return id
}

// newPath returns a path at which nothing exists.
func (f *fixture) newPath() string { return filepath.Join(f.host.dir, rand.Text()) }

func (f *fixture) newFile(extension, content string) string {
	path := f.newPath() + extension
	f.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}
