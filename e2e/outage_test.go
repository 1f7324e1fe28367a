package e2e

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/store/storetest"
)

// outage holds one host to the rules for storage that fails and comes back.
type outage struct {
	t        *testing.T
	admin    *hosttest.Client
	receiver *hosttest.Receiver
	// waiting are the acknowledged runs.
	waiting    []hosttest.Run
	refusedKey string
}

var signOff = hosttest.Object{"workflowId": "sign-off"}

func prepareOutage(t *testing.T, admin *hosttest.Client) *outage {
	o := &outage{t: t, admin: admin, receiver: hosttest.NewReceiver(t)}
	admin.Post("/webhooks", hosttest.Object{"url": o.receiver.URL, "events": []string{"run.completed"}}).Want(http.StatusCreated)
	o.waiting = append(o.waiting, admin.CreateRun(signOff))
	return o
}

func wantTryAgain(t *testing.T, response hosttest.Response) {
	t.Helper()
	if response.WantError(http.StatusServiceUnavailable, "service_unavailable"); response.Header.Get("Retry-After") == "" {
		t.Errorf("a 503 has no Retry-After: %v", response.Header)
	}
}

// begins creates runs until one is refused.
func (o *outage) begins() {
	o.t.Helper()
	hosttest.Eventually(o.t, "a create to be refused", func() bool {
		o.refusedKey = rand.Text()
		response := o.admin.Post("/runs", signOff, "Idempotency-Key", o.refusedKey)
		if response.Status == http.StatusCreated {
			o.waiting = append(o.waiting, o.admin.Run(response.Text("runId")))
			return false
		}
		wantTryAgain(o.t, response)
		return true
	})
	wantTryAgain(o.t, o.admin.Do(http.MethodGet, "/readyz", nil))
	o.admin.Get("/healthz")
}

// ends checks that the host recovers by itself, with each acknowledged run and no other.
func (o *outage) ends() {
	o.t.Helper()
	hosttest.Eventually(o.t, "the host to be ready", func() bool { return o.admin.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
	o.waiting = append(o.waiting, o.admin.Run(onceAvailable(o.t, func() hosttest.Response {
		return o.admin.Post("/runs", signOff, "Idempotency-Key", o.refusedKey)
	}).Want(http.StatusCreated).Text("runId")))

	undelivered := map[string]bool{}
	for _, run := range o.waiting {
		undelivered[run.ID] = true
		onceAvailable(o.t, func() hosttest.Response { return o.admin.Post(run.Path+"/interrupts/gate", acceptByToken) }).Want(http.StatusOK)
	}
	for len(undelivered) > 0 {
		delete(undelivered, o.receiver.Next().Text("runId"))
	}
	listed := onceAvailable(o.t, func() hosttest.Response { return o.admin.Do(http.MethodGet, "/runs?limit=100", nil) })
	if runs := listed.At("runs").Items(); len(runs) != len(o.waiting) {
		o.t.Errorf("%d runs were acknowledged, and %d exist", len(o.waiting), len(runs))
	}
}

// onceAvailable repeats a request while it gets 503, as each pooled connection that has died gives one.
func onceAvailable(t *testing.T, send func() hosttest.Response) (response hosttest.Response) {
	t.Helper()
	hosttest.Eventually(t, "an answer other than 503", func() bool {
		response = send()
		return response.Status != http.StatusServiceUnavailable
	})
	return response
}

// onlyOnPostgres runs a test in the PostgreSQL half of the suite, and only there.
func onlyOnPostgres(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("runs with the tests on PostgreSQL")
	}
	t.Parallel()
}

// throughProxy puts a network that can fail between a host and its database.
func throughProxy(t *testing.T, network **storetest.Proxy) func(*host.Config) {
	return func(c *host.Config) {
		*network = storetest.NewProxy(t, c.DatabaseURL)
		c.DatabaseURL = (*network).URL
	}
}

func TestAHostOutlastsItsDatabaseCrashing(t *testing.T) {
	onlyOnPostgres(t)
	postgres := storetest.RequirePostgres(t, "fsync=off")
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) { c.DatabaseURL = postgres.URL })
	o := prepareOutage(t, server.Admin("acme"))
	if err := postgres.Crash(); err != nil {
		t.Fatal(err)
	}
	o.begins()
	wantTryAgain(t, o.waiting[0].Resolve("gate", hosttest.Object{"action": "reject"}))
	if err := postgres.Start(); err != nil {
		t.Fatal(err)
	}
	o.ends()
}

func TestADatabaseThatFallsSilentGives503(t *testing.T) {
	onlyOnPostgres(t)
	var network *storetest.Proxy
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), throughProxy(t, &network))
	o := prepareOutage(t, server.Admin("acme"))
	network.LoseAnswers()
	o.begins()
	network.Cut()
	o.ends()
}

// A failover can leave a host talking to a server that takes no writes. New
// sessions then reach one that does, and the old ones never find out.
func TestAHostDoesNotStayOnAReadOnlyServer(t *testing.T) {
	onlyOnPostgres(t)
	var network *storetest.Proxy
	var direct string
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) { direct = c.DatabaseURL }, throughProxy(t, &network))
	o := prepareOutage(t, server.Admin("acme"))
	operator, err := pgx.Connect(t.Context(), direct)
	if err != nil {
		t.Fatal(err)
	}
	defer operator.Close(t.Context())
	setReadOnly := func(value string) {
		if _, err := operator.Exec(t.Context(), "ALTER DATABASE "+operator.Config().Database+" SET default_transaction_read_only = "+value); err != nil {
			t.Fatal(err)
		}
	}
	setReadOnly("on")
	network.Cut()
	// Enough refusals to replace every pooled connection.
	for range 20 {
		o.begins()
	}
	setReadOnly("off")
	o.ends()
}
