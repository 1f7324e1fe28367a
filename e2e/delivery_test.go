package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

const announcedWorkflow = `
id: announced
nodes:
  - {id: step, type: core.noop}
`

// deliveryHost is a host, a tenant's admin and a receiver.
type deliveryHost struct {
	*hosttest.Server
	admin    *hosttest.Client
	receiver *hosttest.Receiver
	t        *testing.T
}

func startDeliveryHost(t *testing.T, attempts int, base time.Duration) deliveryHost {
	t.Parallel()
	server := hosttest.Start(t, hosttest.WithWorkflows(t, announcedWorkflow, signOffWorkflow),
		func(c *host.Config) { c.RetryAttempts, c.RetryBase = attempts, base })
	return deliveryHost{server, server.Admin("acme"), hosttest.NewReceiver(t), t}
}

// subscribe returns the path of a new subscription to run.completed, and the answer.
func (h deliveryHost) subscribe(registration hosttest.Object) (path string, registered hosttest.JSON) {
	registration["events"] = []string{"run.completed"}
	registered = h.admin.Post("/webhooks", registration).Want(http.StatusCreated)
	return "/webhooks/" + url.PathEscape(registered.Text("webhookId")), registered
}

func (h deliveryHost) announce(tags ...string) hosttest.Run {
	return h.admin.CreateRun(hosttest.Object{"workflowId": "announced", "tags": tags})
}

// awaitDelivery returns the run's delivery once a member has the value.
func (h deliveryHost) awaitDelivery(run hosttest.Run, member, value string) (delivery hosttest.JSON) {
	h.t.Helper()
	hosttest.Eventually(h.t, "a delivery whose "+member+" is "+value, func() bool {
		delivery = h.admin.Get("/admin/deliveries?runId=" + url.QueryEscape(run.ID)).At("deliveries.0")
		return delivery.Text(member) == value
	})
	return delivery
}

func passesStandardWebhooks(t *testing.T, secret string, d hosttest.Delivery) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	return verifier.Verify(d.JSON, d.Header) == nil
}

func TestACallbackFitsThePublishedSchemaAndItsSecretRotates(t *testing.T) {
	h := startDeliveryHost(t, 3, time.Second)
	old := h.admin.Get("/admin/callback-secret").Text("secret")
	fresh := h.admin.Post("/admin/callback-secret/rotate", nil).Want(http.StatusOK).Text("secret")
	h.admin.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": h.receiver.URL})

	callback := h.receiver.Next()
	if !callback.SignedWith(old) || !passesStandardWebhooks(t, old, callback) || !passesStandardWebhooks(t, fresh, callback) {
		t.Errorf("in the overlap, the headers are %v", callback.Header)
	}
	body, err := jsonschema.UnmarshalJSON(strings.NewReader(callback.String()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.MustCompile("../spec/callback.schema.json").Validate(body); err != nil {
		t.Error(err)
	}
	h.As("acme", "ana").Do(http.MethodGet, "/admin/callback-secret", nil).WantError(http.StatusForbidden, "forbidden")
}

func TestACallbackIsWithdrawnWhenItsRunIsCancelled(t *testing.T) {
	h := startDeliveryHost(t, 3, time.Hour)
	h.receiver.Answer(http.StatusBadGateway)
	run := h.admin.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": h.receiver.URL + "/in-the-url"})
	h.awaitDelivery(run, "attemptCount", "1")
	h.admin.Post(run.Path+"/cancel", hosttest.Object{}).Want(http.StatusOK)

	delivery := h.awaitDelivery(run, "state", "withdrawn")
	if delivery.Text("origin") != h.receiver.URL || strings.Contains(delivery.String(), "in-the-url") {
		t.Errorf("the admin sees %s", delivery)
	}
	h.admin.Post("/admin/deliveries/"+url.PathEscape(delivery.Text("deliveryId"))+"/redeliver", nil).
		WantError(http.StatusConflict, "interrupt_already_resolved")
}

func TestADeadLetterIsFoundAndRedelivered(t *testing.T) {
	h := startDeliveryHost(t, 2, 10*time.Millisecond)
	path, registered := h.subscribe(hosttest.Object{"url": h.receiver.URL, "tags": []string{"prod"}})
	h.receiver.Answer(http.StatusServiceUnavailable)
	h.announce("test")
	run := h.announce("prod")

	dead := h.awaitDelivery(run, "state", "dead")
	letters := h.admin.Get(path + "/dead-letters").At("deliveries").Items()
	if len(letters) != 1 || letters[0].Text("runId") != run.ID || letters[0].Text("lastStatus") != "503" || dead.Text("attempts.1.status") != "503" {
		t.Errorf("the dead letters are %s, and the admin sees %s", letters, dead)
	}
	h.receiver.Next()
	h.receiver.Next()

	h.receiver.Answer(http.StatusOK)
	h.Restart()
	since := hosttest.Object{"since": dead.Text("createdAt"), "webhookId": registered.Text("webhookId")}
	if answer := h.admin.Post("/admin/deliveries/redeliver", since).Want(http.StatusAccepted); answer.Text("redelivered") != "1" {
		t.Errorf("redelivery answered %s", answer)
	}
	again := h.receiver.Next()
	if again.Header.Get("Wophost-Delivery-Id") != dead.Text("deliveryId") || !again.SignedWith(registered.Text("secret")) ||
		again.At("event").String() != run.Events("run.completed")[0].String() {
		t.Errorf("the redelivery is %s with %v", again, again.Header)
	}
	h.awaitDelivery(run, "state", "delivered")

	h.admin.Do(http.MethodDelete, path, nil).Want(http.StatusNoContent)
	h.admin.Do(http.MethodGet, path+"/dead-letters", nil).WantError(http.StatusNotFound, "not_found")
}

func TestEndpointSettingsPauseAndPing(t *testing.T) {
	h := startDeliveryHost(t, 3, time.Second)
	path, _ := h.subscribe(hosttest.Object{"url": h.receiver.URL})
	path = "/admin" + path
	for _, bad := range []string{
		`{"method":"DELETE"}`, `{"headers":{"Host":"x"}}`, `{"headers":{"X-Count":1}}`, `{"responseTimeoutMs":60001}`, `{"secret":"x"}`,
	} {
		h.admin.Do(http.MethodPatch, path, bad).WantError(http.StatusBadRequest, "validation_error")
	}
	h.admin.Do(http.MethodPatch, path, `{"method":"put","headers":{"X-Key":"s3cret"},"rateLimit":50}`).Want(http.StatusOK)
	h.admin.Post(path+"/pause", nil).Want(http.StatusOK)
	run := h.announce()
	run.Await("completed")

	pinged, ping := h.admin.Post(path+"/ping", nil).Want(http.StatusOK), h.receiver.Next()
	if pinged.Text("delivered") != "true" || ping.Text("type") != "wophost.ping" {
		t.Errorf("the ping was %s and answered %s", ping, pinged)
	}
	listed := h.admin.Get("/admin/webhooks").At("webhooks.0")
	if listed.Text("health.status") != "paused" || listed.Text("health.pending") != "1" || strings.Contains(listed.String(), "s3cret") {
		t.Errorf("the list shows %s", listed)
	}
	h.Admin("globex").Do(http.MethodGet, path, nil).WantError(http.StatusForbidden, "id_tenant_mismatch")

	h.admin.Post(path+"/resume", nil).Want(http.StatusOK)
	if got := h.receiver.Next(); got.Method != http.MethodPut || got.Header.Get("X-Key") != "s3cret" || got.Text("runId") != run.ID {
		t.Errorf("after resuming came %s %s with %v", got.Method, got, got.Header)
	}
}

func TestAStandardWebhooksEndpointIsChallengedOnceAndRotates(t *testing.T) {
	h := startDeliveryHost(t, 3, time.Second)
	requests := make(chan hosttest.Delivery, 8)
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- hosttest.Delivery{JSON: body, Header: r.Header}
		fmt.Fprintf(w, `{"challenge":%q}`, hosttest.JSON(body).Text("challenge"))
	}))
	t.Cleanup(echoing.Close)
	old, fresh := "whsec_"+strings.Repeat("b2xk", 8), "whsec_"+strings.Repeat("bmV3", 8)
	registration := hosttest.Object{"url": h.receiver.URL, "events": []string{"run.completed"}, "secret": old,
		"signatureAlgorithms": []string{"v1", "standard-webhooks-1"}}
	h.admin.Post("/webhooks", registration).WantError(http.StatusBadRequest, "webhook_endpoint_unverified")

	registration["url"] = echoing.URL
	path, _ := h.subscribe(registration)
	h.admin.Post(path+"/rotate-secret", hosttest.Object{"secret": fresh}).Want(http.StatusOK)
	h.awaitDelivery(h.announce(), "state", "delivered")
	if len(requests) != 2 {
		t.Fatalf("the endpoint got %d requests, want a challenge and a delivery", len(requests))
	}
	challenge, delivery := <-requests, <-requests
	if !passesStandardWebhooks(t, old, challenge) || !passesStandardWebhooks(t, old, delivery) || !passesStandardWebhooks(t, fresh, delivery) {
		t.Errorf("the challenge had %v and the delivery %v", challenge.Header, delivery.Header)
	}
}

func TestAHangingSubscriptionDelaysNoOtherAtTheSameOrigin(t *testing.T) {
	h := startDeliveryHost(t, 3, time.Second)
	shared := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-t.Context().Done()
		}
	}))
	t.Cleanup(shared.Close)
	for range 20 {
		h.subscribe(hosttest.Object{"url": shared.URL + "/hang", "tags": []string{"slow"}})
	}
	h.subscribe(hosttest.Object{"url": shared.URL, "tags": []string{"quick"}})
	for range 20 {
		h.announce("slow")
	}
	h.awaitDelivery(h.announce("quick"), "state", "delivered")
	if failed := h.admin.Get("/admin/webhooks").Text("webhooks.20.health.consecutiveFailures"); failed != "0" {
		t.Errorf("the delivery waited until %s hanging attempts had timed out", failed)
	}
}
