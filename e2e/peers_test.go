package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// startTogether starts hosts at the same moment on one empty database.
func startTogether(t *testing.T, count int) []*hosttest.Server {
	database, workflows := storetest.Options(t).DatabaseURL, hosttest.WithWorkflows(t, signOffWorkflow)
	hosts := make([]*hosttest.Server, count)
	var starting sync.WaitGroup
	for i := range hosts {
		starting.Go(func() { hosts[i] = hosttest.Start(t, workflows, func(c *host.Config) { c.DatabaseURL = database }) })
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	return hosts
}

func TestCreateOnOneHostStreamFromASecondResolveOnAThird(t *testing.T) {
	onlyOnPostgres(t)
	hosts, receiver := startTogether(t, 3), hosttest.NewReceiver(t)
	first := hosts[0].Admin("acme")
	second, third := hosts[1].With(first.Key), hosts[2].With(first.Key)
	request := hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL}
	run := first.CreateRun(request, withKey...)
	if again := third.CreateRun(request, withKey...); again.ID != run.ID {
		t.Errorf("one idempotency key made %s and %s", run.ID, again.ID)
	}
	stream := openStream(t, second, run.Path+"/events")
	stream.until("node.suspended")

	// Hosts that raced to make the tenant's secret and the token key must have ended with the same.
	callback := receiver.Next()
	for _, client := range []*hosttest.Client{first, second, third} {
		client.Get("/interrupts/" + callback.Text("token"))
		if !callback.SignedWith(client.Get("/admin/callback-secret").Text("secret")) {
			t.Errorf("%s has another callback secret", client.URL)
		}
	}
	hosts[2].With("").Post("/interrupts/"+callback.Text("token"), acceptByToken).Want(http.StatusOK)
	if status := first.Get(run.Path).Text("status"); status != "completed" {
		t.Errorf("after the third host's answer, the first says %s", status)
	}
	if frames := stream.rest(); len(frames) == 0 || frames[len(frames)-1].name != "run.completed" {
		t.Errorf("the second host streamed %v", frames)
	}
}

func TestAHostStalledInATransactionBlocksNoPeerAndCannotCommit(t *testing.T) {
	onlyOnPostgres(t)
	workflows := hosttest.WithWorkflows(t, signOffWorkflow)
	peer := hosttest.Start(t, workflows)
	var network *storetest.Proxy
	stalling := hosttest.Start(t, workflows, func(c *host.Config) { c.Storage = peer.Storage }, throughProxy(t, &network))
	admin := peer.Admin("acme")
	run := admin.CreateRun(signOff)

	const reason = "a reason that must not be logged"
	stalled, resume := network.StallCommit(reason)
	cancelled := make(chan hosttest.Response, 1)
	go func() {
		defer close(cancelled)
		cancelled <- stalling.With(admin.Key).Post(run.Path+"/cancel", hosttest.Object{"reason": reason})
	}()
	select {
	case <-stalled:
	case response := <-cancelled:
		t.Fatalf("the cancel did not stall: %s", response)
	}
	db := storetest.OpenWith(t, store.Options{DatabaseURL: peer.Storage.DatabaseURL})
	hosttest.Eventually(t, "the stalled transaction to lock the run", func() bool {
		free, err := store.Collect(t.Context(), db, store.Column[int64], `SELECT id FROM runs {skip locked}`)
		return err == nil && len(free) == 0 || len(cancelled) > 0
	})

	onceAvailable(t, func() hosttest.Response { return run.Resolve("gate", hosttest.Object{"action": "accept"}) }).Want(http.StatusOK)
	resume()
	wantTryAgain(t, <-cancelled)
	if run.Await("completed"); len(run.Events("run.cancelled")) > 0 {
		t.Errorf("the stalled cancel committed: %s", run.Events())
	}
}
