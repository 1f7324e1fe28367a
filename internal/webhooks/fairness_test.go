package webhooks

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func tenantNumber(n int) auth.Principal { return auth.Operator("tenant" + strconv.Itoa(n)) }

// patient keeps a hanging attempt from timing out while a test counts it.
func patient(o *rigOptions) { o.egress.Limits.Response = egress.MaxResponse }

// awaitInFlight checks that the attempts in flight reach a number and stay there.
func (r *rig) awaitInFlight(want int) {
	r.tb.Helper()
	r.eventually(fmt.Sprint(want, " attempts in flight"), func() bool { return must.Get(r.outbox.Stats(r.ctx)).InFlight >= want })
	r.settle()
	equal(r.tb, "attempts in flight", must.Get(r.outbox.Stats(r.ctx)).InFlight, want)
}

func TestHangingSubscriptionsDelayNoOther(t *testing.T) {
	t.Parallel()
	r, hanging, healthy := newRig(t, patient).start(), newReceiver(t, hang(t)), newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, hanging.URL)
	r.complete(acme, 2*outbox.EndpointSlots)
	r.awaitInFlight(outbox.EndpointSlots)

	r.subscribe(acme, hanging.URL)
	r.complete(acme, outbox.EndpointSlots)
	r.awaitInFlight(2 * outbox.EndpointSlots)
	for range 8 {
		r.subscribe(acme, hanging.URL)
	}
	r.complete(acme, 5)
	r.awaitInFlight(outbox.TenantSlots/2 + 10)

	r.subscribe(acme, healthy.URL, "run.failed")
	event := r.event(acme, "run.failed")
	r.publish(event)
	r.await(event, outbox.Delivered)
	r.await(r.notify(acme, healthy.URL).Event, outbox.Delivered)
}

func TestAHangingOriginIsParkedAndDelaysNoOtherCallback(t *testing.T) {
	t.Parallel()
	r, proceed := newRig(t, patient).start(), make(chan struct{})
	slow := newReceiver(t, func(http.ResponseWriter, received) {
		select {
		case <-proceed:
		case <-t.Context().Done():
		}
	})
	const backlog = 3 * outbox.EndpointSlots
	urls := make([]string, backlog)
	for i := range urls {
		urls[i] = fmt.Sprint(slow.URL, "/", i)
	}
	r.notify(acme, urls...)
	r.await(r.notify(acme, newReceiver(t, status(http.StatusOK)).URL).Event, outbox.Delivered)
	r.awaitInFlight(outbox.EndpointSlots)
	r.awaitCount("outbox WHERE queue = endpoint", backlog-outbox.EndpointSlots)

	close(proceed)
	r.awaitCount("outbox WHERE state = 'pending'", 0)
	equal(t, "requests", len(slow.requests), backlog)
}

func TestAHangingPathLeavesSlotsForTheRestOfItsOrigin(t *testing.T) {
	t.Parallel()
	r, proceed := newRig(t, patient).start(), make(chan struct{})
	receiver := newReceiver(t, func(_ http.ResponseWriter, got received) {
		if got.URL.Path == "/hangs" {
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
	})
	const backlog = 2 * outbox.EndpointSlots
	r.notify(acme, slices.Repeat([]string{receiver.URL + "/hangs"}, backlog)...)
	r.await(r.notify(acme, receiver.URL+"/good").Event, outbox.Delivered)
	equal(t, "attempts spent", r.count("outbox WHERE attempts > 0"), 1)

	close(proceed)
	r.eventually("the backlog to be sent", func() bool {
		r.advance(time.Second)
		return r.count("outbox WHERE state = 'delivered' AND attempts = 1") == backlog+1
	})
}

func TestManyOriginsWinATenantNoMoreCapacity(t *testing.T) {
	t.Parallel()
	r, hanging := newRig(t, patient).start(), newReceiver(t, hang(t))
	urls := make([]string, outbox.TenantSlots+50)
	for i := range urls {
		name := fmt.Sprintf("origin%d.example.com", i)
		r.names.Set(name, "127.0.0.1")
		urls[i] = "http://" + name + ":" + must.Get(url.Parse(hanging.URL)).Port()
	}
	r.notify(acme, urls...)
	r.awaitInFlight(outbox.TenantSlots)
	equal(t, "queues", r.count("(SELECT DISTINCT queue FROM outbox WHERE tenant = 'acme') AS queues"), 1)

	r.subscribe(acme, newReceiver(t, status(http.StatusOK)).URL)
	r.await(r.complete(acme, 1), outbox.Delivered)
}

func TestLargeCallbacksCountTowardTheBytesInFlight(t *testing.T) {
	t.Parallel()
	r, hanging := newRig(t, patient).start(), newReceiver(t, hang(t))
	const size = 1 << 20
	event := r.event(acme, "interrupt.requested")
	event.JSON = make([]byte, size)
	var w store.Write
	for range outbox.TenantBytes / size {
		must.Do(r.outbox.Notify(&w, outbox.Notice{Subject: r.db.NewKey(), Event: event, Channel: outbox.Callback, Address: hanging.URL}))
	}
	must.Do(r.db.Commit(r.ctx, &w))
	r.awaitInFlight(outbox.TenantBytes / 2 / size)
	equal(t, "stored envelopes", r.count("outbox_events WHERE envelope IS NOT NULL"), 0)
	r.await(r.notify(acme, newReceiver(t, status(http.StatusOK)).URL).Event, outbox.Delivered)
}

func TestAFailingEndpointIsProbedSlowlyAndNothingIsDropped(t *testing.T) {
	t.Parallel()
	const failures = outbox.FailuresToProbe
	r := newRig(t, retries(18, time.Hour)).start()
	var mended atomic.Bool
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	// This origin is down for as long as its name does not resolve.
	callback := "http://down.example.com:" + must.Get(url.Parse(receiver.URL)).Port()
	sub := r.subscribe(acme, receiver.URL)
	r.complete(acme, failures)
	r.notify(acme, slices.Repeat([]string{callback}, failures)...)
	r.awaitCount("outbox WHERE attempts = 1", 2*failures)
	r.complete(acme, 30)
	r.notify(acme, slices.Repeat([]string{callback}, 30)...)
	r.awaitCount("outbox WHERE channel = 'callback' AND queue = endpoint", 30)
	equal(t, "attempts before a probe is due", r.count("outbox WHERE attempts > 0"), 2*failures)
	health := r.health(sub.WebhookID)
	equal(t, "health", fmt.Sprint(health.Status, health.ConsecutiveFailures, health.Pending), fmt.Sprint("probing", failures, failures+30))

	r.advance(5 * time.Minute)
	r.awaitCount("outbox WHERE attempts = 1", 2*failures+2)
	r.settle()
	equal(t, "attempts after one probe each", r.count("outbox WHERE tenant = 'acme' AND attempts > 0"), 2*failures+2)

	mended.Store(true)
	r.names.Set("down.example.com", "127.0.0.1")
	r.advance(2 * time.Hour)
	r.awaitCount("outbox WHERE tenant = 'acme' AND state = 'delivered'", 2*(failures+30))
	health = r.health(sub.WebhookID)
	equal(t, "health", fmt.Sprint(health.Status, health.ConsecutiveFailures, health.Pending), "ok0 0")
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusOK))
	r.update(r.subscribe(acme, receiver.URL).WebhookID, Update{RateLimit: new(0.01)})
	r.complete(acme, 3)
	for sent := 1; sent <= 3; sent++ {
		r.awaitCount("outbox WHERE tenant = 'acme' AND state = 'delivered'", sent)
		r.settle()
		equal(t, "requests", len(receiver.requests), sent)
		r.advance(100 * time.Second)
	}
}

func TestDeliveriesDoNotWaitBehindAnotherTenantsReads(t *testing.T) {
	r, endpoint := newRig(t), newReceiver(t, status(http.StatusOK))
	busy, neighbour := tenantNumber(1), tenantNumber(2)
	// Enough to go through the fan-out pass, which serves the busy tenant first.
	const subscriptions = 8
	for i := range subscriptions {
		r.subscribe(busy, endpoint.URL+"/busy/"+strconv.Itoa(i))
		r.subscribe(neighbour, endpoint.URL+"/neighbour/"+strconv.Itoa(i))
	}
	r.complete(busy, 1)
	r.notify(busy, endpoint.URL+"/callback")
	r.complete(neighbour, 1)
	storetest.OccupyReads(t, r.db, busy.Tenant)
	r.start()
	r.awaitCount("outbox WHERE tenant = '"+neighbour.Tenant+"' AND state = 'delivered'", subscriptions)
}
