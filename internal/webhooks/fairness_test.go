package webhooks

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func tenantNumber(n int) auth.Principal { return auth.Operator("tenant" + strconv.Itoa(n)) }

// patient keeps a hanging attempt from timing out while a test counts it.
func patient(o *rigOptions) { o.egress.Limits.Response = egress.MaxResponse }

// awaitInFlight checks that the attempts in flight reach a number and stay there.
func (r *rig) awaitInFlight(want int) {
	r.tb.Helper()
	r.eventually(fmt.Sprint(want, " attempts in flight"), func() bool { return r.schedule.inFlight() >= want })
	r.settle()
	equal(r.tb, "attempts in flight", r.schedule.inFlight(), want)
}

func TestHangingSubscriptionsDelayNoOther(t *testing.T) {
	t.Parallel()
	r, hanging, healthy := newRig(t, patient).start(), newReceiver(t, hang(t)), newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, hanging.URL)
	r.complete(acme, 2*endpointSlots)
	r.awaitInFlight(endpointSlots)

	r.subscribe(acme, hanging.URL)
	r.complete(acme, endpointSlots)
	r.awaitInFlight(2 * endpointSlots)
	for range 8 {
		r.subscribe(acme, hanging.URL)
	}
	r.complete(acme, 5)
	r.awaitInFlight(tenantSlots/2 + 10)

	r.subscribe(acme, healthy.URL, "run.failed")
	event := r.event(acme, "run.failed")
	r.publish(event)
	r.await(event, Delivered)
	r.await(r.notify(acme, healthy.URL).Event, Delivered)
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
	const backlog = 3 * endpointSlots
	r.notify(acme, slices.Repeat([]string{slow.URL}, backlog)...)
	r.await(r.notify(acme, newReceiver(t, status(http.StatusOK)).URL).Event, Delivered)
	r.awaitInFlight(endpointSlots)
	r.awaitCount("deliveries WHERE queue = endpoint", backlog-endpointSlots)

	close(proceed)
	r.awaitCount("deliveries WHERE state = 'pending'", 0)
	equal(t, "requests", len(slow.requests), backlog)
}

func TestManyOriginsWinATenantNoMoreCapacity(t *testing.T) {
	t.Parallel()
	r, hanging := newRig(t, patient).start(), newReceiver(t, hang(t))
	urls := make([]string, tenantSlots+50)
	for i := range urls {
		name := fmt.Sprintf("origin%d.example.com", i)
		r.names.Set(name, "127.0.0.1")
		urls[i] = "http://" + name + ":" + must.Get(url.Parse(hanging.URL)).Port()
	}
	r.notify(acme, urls...)
	r.awaitInFlight(tenantSlots)
	equal(t, "queues", r.count("(SELECT DISTINCT queue FROM deliveries WHERE tenant = 'acme') AS queues"), 1)

	r.subscribe(acme, newReceiver(t, status(http.StatusOK)).URL)
	r.await(r.complete(acme, 1), Delivered)
}

// offer says whether an attempt may start, and leaves it in flight.
func offer(s *schedule, tenant string, endpoint, size int64) bool {
	s.announce(tenant, endpoint, 0)
	q := s.tenants[tenant].queues[endpoint]
	row := &delivery{key: int64(len(q.held)), endpoint: endpoint, size: size}
	start, _ := s.admit(q, []*delivery{row}, never, time.Now())
	return len(start) == 1
}

func TestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	s := newSchedule(retryPolicy{base: time.Second})
	const size, tenants = 1 << 20, 10
	for n := range tenants {
		tenant, started := tenantNumber(n).Tenant, 0
		for origin := int64(-2); offer(s, tenant, origin, size); origin-- {
			started++
		}
		want := tenantBytes / size
		if n >= hostBytes/tenantBytes {
			want = 1
		}
		equal(t, "large attempts of "+tenant, started, want)
		equal(t, "a small attempt starts", offer(s, tenant, -1000, 500), true)
	}
}

func TestSubscriptionsThatBeginToHangLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	for size, hanging := range map[int64]int64{500: DefaultMaxSubscriptions - 1, 1 << 20: 8} {
		s := newSchedule(retryPolicy{base: time.Second})
		for key := int64(1); key <= hanging; key++ {
			s.idle.Add(endpointKey{"acme", key}, &endpoint{key: key, healthy: true})
			started := 0
			for offer(s, "acme", key, size) {
				started++
			}
			equal(t, "a subscription has a slot", started > 0, true)
		}
		equal(t, fmt.Sprint("another subscription sends ", size), offer(s, "acme", hanging+1, size), true)
		equal(t, fmt.Sprint("a callback sends ", size), offer(s, "acme", -2, size), true)
	}
}

func TestLargeCallbacksCountTowardTheBytesInFlight(t *testing.T) {
	t.Parallel()
	r, hanging := newRig(t, patient).start(), newReceiver(t, hang(t))
	const size = 1 << 20
	event := r.event(acme, "interrupt.requested")
	event.JSON = make([]byte, size)
	var w store.Write
	for range tenantBytes / size {
		must.Do(r.Notify(r.ctx, &w, Notice{Subject: r.db.NewKey(), Event: event, URL: hanging.URL}))
	}
	must.Do(r.db.Commit(r.ctx, &w))
	r.awaitInFlight(tenantBytes / 2 / size)
	equal(t, "stored envelopes", r.count("outbox_events WHERE envelope IS NOT NULL"), 0)
	r.await(r.notify(acme, newReceiver(t, status(http.StatusOK)).URL).Event, Delivered)
}

func TestAFailingEndpointIsProbedSlowlyAndNothingIsDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, retries(18, time.Hour)).start()
	var mended atomic.Bool
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	sub := r.subscribe(acme, receiver.URL)
	r.complete(acme, failuresToProbe)
	r.notify(acme, slices.Repeat([]string{receiver.URL}, failuresToProbe)...)
	r.awaitCount("deliveries WHERE attempts = 1", 2*failuresToProbe)
	r.complete(acme, 30)
	r.notify(acme, slices.Repeat([]string{receiver.URL}, 30)...)
	r.awaitCount("deliveries WHERE webhook = 0 AND queue = endpoint", 30)
	equal(t, "requests before a probe is due", len(receiver.requests), 2*failuresToProbe)
	equal(t, "health", must.Get(r.Get(r.ctx, "acme", sub.WebhookID)).Health,
		Health{Status: "probing", ConsecutiveFailures: failuresToProbe, Pending: failuresToProbe + 30})

	r.advance(maxProbeGap)
	r.awaitCount("deliveries WHERE attempts = 1", 2*failuresToProbe+2)
	r.settle()
	equal(t, "requests after one probe each", len(receiver.requests), 2*failuresToProbe+2)

	mended.Store(true)
	r.advance(2 * time.Hour)
	r.awaitCount("deliveries WHERE tenant = 'acme' AND state = 'delivered'", 2*(failuresToProbe+30))
	equal(t, "health", must.Get(r.Get(r.ctx, "acme", sub.WebhookID)).Health, Health{Status: "ok"})
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusOK))
	r.update(r.subscribe(acme, receiver.URL).WebhookID, Update{RateLimit: new(0.01)})
	r.complete(acme, 3)
	for sent := 1; sent <= 3; sent++ {
		r.awaitCount("deliveries WHERE tenant = 'acme' AND state = 'delivered'", sent)
		r.settle()
		equal(t, "requests", len(receiver.requests), sent)
		r.advance(100 * time.Second)
	}
}

func TestFindingWorkNeitherScansNorSortsABacklog(t *testing.T) {
	if storetest.OnPostgres() {
		t.Skip("this reads SQLite's query plans")
	}
	t.Parallel()
	r := newRig(t)
	for query, index := range map[string]string{
		readQueue:  "deliveries_due (tenant=? AND queue=? AND due_at>? AND due_at<?)",
		queueHeads: "deliveries_due (tenant=? AND queue>?)",
		overdue:    "deliveries_expiring (deadline>? AND deadline<?)",
	} {
		plan := strings.Join(must.Get(store.Collect(r.ctx, r.db, func(row store.Row) (step string, err error) {
			err = row.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, `EXPLAIN QUERY PLAN `+query, 1, 2, 3, 4, 5, 6, 7)), "\n") + "\n"
		if !strings.Contains(plan, index) || strings.Contains(plan, "TEMP B-TREE") || strings.Contains(plan, "SCAN d\n") {
			t.Errorf("the plan of %s\nshould seek %s, but is:\n%s", query, index, plan)
		}
	}
}

func TestQueuesOfATenantTakeTurns(t *testing.T) {
	t.Parallel()
	s := newSchedule(retryPolicy{})
	var order []string
	for key := range int64(3) {
		s.announce("acme", key, 0)
	}
	for range 6 {
		r, _ := s.nextRead(s.tenants["acme"], nil, time.Now())
		order = append(order, fmt.Sprint(r.queue.key))
		s.announce("acme", r.queue.key, 0)
	}
	equal(t, "order", strings.Join(order, ""), "012012")
}

// This is what a host sees when another resumes the subscription, or when the
// resume commits between its own read of the settings and its use of them.
func TestAQueueComesBackToSettingsThatChangedUnannounced(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]Settings{"paused": {Paused: true}, "limited": {RateLimit: MinRateLimit}} {
		s, now := newSchedule(retryPolicy{}), time.Now()
		before := subscriptions{{key: 1, revision: 1, Settings: settings}}
		s.announce("acme", 1, 0)
		if r, found := s.nextRead(s.tenants["acme"], before, now); found {
			s.admit(r.queue, []*delivery{{endpoint: 1}}, 0, now)
		}
		_, found := s.nextRead(s.tenants["acme"], before, now)
		equal(t, "a "+name+" queue is read", found, false)

		_, found = s.nextRead(s.tenants["acme"], subscriptions{{key: 1, revision: 2}}, now.Add(surveyEvery))
		equal(t, "a queue that is no longer "+name+" is read", found, true)
	}
}
