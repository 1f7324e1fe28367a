package outbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %v, want %v", what, got, want)
	}
}

func hook(key int64) endpointRef   { return endpointRef{Webhook, key} }
func origin(key int64) endpointRef { return endpointRef{Callback, key} }

// offer says whether an attempt may start, and leaves it in flight.
func offer(s *schedule, tenant string, endpoint endpointRef, size int64) bool {
	s.announce(tenant, endpoint, 0)
	q := s.tenants[tenant].queues[endpoint.key]
	row := &delivery{key: int64(len(q.held)), endpoint: endpoint, size: size}
	start, _ := s.take(q, []*delivery{row}, never, time.Now())
	return len(start) == 1
}

func TestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	s := newSchedule(retryPolicy{base: time.Second}, nil)
	const size, tenants = 1 << 20, 10
	for n := range tenants {
		tenant, started := fmt.Sprint("tenant", n), 0
		for key := int64(-2); offer(s, tenant, origin(key), size); key-- {
			started++
		}
		want := TenantBytes / size
		if n >= hostBytes/TenantBytes {
			want = 1
		}
		equal(t, "large attempts of "+tenant, started, want)
		equal(t, "a small attempt starts", offer(s, tenant, origin(-1000), 500), true)
	}
}

func TestSubscriptionsThatBeginToHangLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	for size, hanging := range map[int64]int64{500: 255, 1 << 20: 8} {
		s := newSchedule(retryPolicy{base: time.Second}, nil)
		for key := int64(1); key <= hanging; key++ {
			s.idle.Add(endpointKey{"acme", key}, &endpoint{endpointRef: hook(key), slots: EndpointSlots, lastSucceeded: true})
			started := 0
			for offer(s, "acme", hook(key), size) {
				started++
			}
			equal(t, "a subscription has a slot", started > 0, true)
		}
		equal(t, fmt.Sprint("another subscription sends ", size), offer(s, "acme", hook(hanging+1), size), true)
		equal(t, fmt.Sprint("a callback sends ", size), offer(s, "acme", origin(-2), size), true)
	}
}

func TestQueuesOfATenantTakeTurns(t *testing.T) {
	t.Parallel()
	s := newSchedule(retryPolicy{}, nil)
	var order []string
	for key := range int64(3) {
		s.announce("acme", hook(key+1), 0)
	}
	for range 6 {
		r, _ := s.nextRead(s.tenants["acme"], nil, time.Now())
		order = append(order, fmt.Sprint(r.queue.key))
		s.announce("acme", r.queue.endpointRef, 0)
	}
	equal(t, "order", strings.Join(order, ""), "123123")
}

// This is what a host sees when another resumes the subscription, or when the
// resume commits between its own read of the settings and its use of them.
func TestAQueueComesBackToSettingsThatChangedUnannounced(t *testing.T) {
	t.Parallel()
	for name, sub := range map[string]Subscription{"paused": {Held: ReasonPaused}, "limited": {RateLimit: 0.001}} {
		sub.Key, sub.Revision = 1, 1
		s, now := newSchedule(retryPolicy{}, nil), time.Now()
		before := Subscriptions{sub}
		s.announce("acme", hook(1), 0)
		if r, found := s.nextRead(s.tenants["acme"], before, now); found {
			s.take(r.queue, []*delivery{{endpoint: hook(1)}}, 0, now)
		}
		_, found := s.nextRead(s.tenants["acme"], before, now)
		equal(t, "a "+name+" queue is read", found, false)

		_, found = s.nextRead(s.tenants["acme"], Subscriptions{{Key: 1, Revision: 2}}, now.Add(surveyEvery))
		equal(t, "a queue that is no longer "+name+" is read", found, true)
	}
}

func TestFindingWorkNeitherScansNorSortsABacklog(t *testing.T) {
	if storetest.OnPostgres() {
		t.Skip("this reads SQLite's query plans")
	}
	t.Parallel()
	db := storetest.Open(t)
	for query, index := range map[string]string{
		readQueue:    "outbox_due (tenant=? AND queue=? AND due_at>? AND due_at<?)",
		queueHeads:   "outbox_due (tenant=? AND queue>?)",
		pastDeadline: "outbox_expiring (deadline<?)",
		longOverdue:  "outbox_due (tenant=? AND queue=? AND due_at<?)",
	} {
		plan := strings.Join(must.Get(store.Collect(t.Context(), db, func(row store.Row) (step string, err error) {
			err = row.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, `EXPLAIN QUERY PLAN `+query, 1, 2, 3, 4, 5, 6, 7)), "\n") + "\n"
		if !strings.Contains(plan, index) || strings.Contains(plan, "TEMP B-TREE") || strings.Contains(plan, "SCAN d\n") {
			t.Errorf("the plan of %s\nshould seek %s, but is:\n%s", query, index, plan)
		}
	}
}
