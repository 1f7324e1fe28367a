package webhooks

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func TestListsFilterAndPage(t *testing.T) {
	t.Parallel()
	r := newRig(t, retries(1, time.Second)).start()
	healthy, broken := newReceiver(t, status(http.StatusOK)), newReceiver(t, status(http.StatusNotFound))
	good, bad, paused := r.subscribe(acme, healthy.URL).WebhookID, r.subscribe(acme, broken.URL).WebhookID, r.subscribe(acme, healthy.URL).WebhookID
	must.Get(r.Pause(r.ctx, acme, paused, nil))
	run := r.complete(acme, 5).RunID
	r.notify(acme, healthy.URL, broken.URL)
	r.notify(globex, healthy.URL)
	r.awaitCount("outbox WHERE state = 'pending'", 5)

	for filter, want := range map[outbox.Filter]int{
		{}: 17, {State: outbox.Delivered}: 6, {State: outbox.Dead}: 6, {State: outbox.Pending}: 5, {State: outbox.Withdrawn}: 0,
		{WebhookID: good}: 5, {WebhookID: bad, State: outbox.Dead}: 5, {WebhookID: paused, State: outbox.Pending}: 5, {WebhookID: good, State: outbox.Pending}: 0,
		{WebhookID: outbox.CallbackID("acme")}: 2, {RunID: run}: 3, {RunID: run, State: outbox.Dead}: 1, {RunID: run, WebhookID: good}: 1,
		{RunID: run, State: outbox.Pending}: 1, {RunID: ids.New("acme", run.Key())}: 0,
	} {
		var keys []int64
		for f := filter; ; {
			f.Limit = 2
			page := must.Get(r.outbox.Deliveries(r.ctx, "acme", f))
			for _, d := range page.Deliveries {
				keys = append(keys, -d.DeliveryID.Key())
			}
			if f.Cursor = page.NextCursor; f.Cursor == "" {
				break
			}
		}
		if !slices.IsSorted(keys) || len(keys) != want || len(slices.Compact(keys)) != want {
			t.Errorf("%+v gave %v, want %d deliveries, newest first", filter, keys, want)
		}
	}
	wantFault(t, errorOf(r.outbox.Deliveries(r.ctx, "acme", outbox.Filter{State: "lost"})), fault.Validation, "state")

	first := must.Get(r.outbox.DeadLetters(r.ctx, "acme", bad, "", 3))
	rest := must.Get(r.outbox.DeadLetters(r.ctx, "acme", bad, first.NextCursor, 1_000_000))
	equal(t, "dead letters", [2]int{len(first.Deliveries), len(rest.Deliveries)}, [2]int{3, 2})
	equal(t, "cursor after the last page", rest.NextCursor, "")
	wantFault(t, errorOf(r.outbox.DeadLetters(r.ctx, "acme", good, first.NextCursor, 0)), fault.Validation, "cursor")
	equal(t, "pending", must.Get(r.outbox.Stats(r.ctx)).Pending, 5)
}

func TestRedeliveryStartsAFullScheduleAndKeepsTheHistory(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t, retries(2, time.Hour)).start(), newReceiver(t, status(http.StatusBadGateway))
	sub := r.subscribe(acme, receiver.URL)
	event := r.complete(acme, 1)
	id := r.awaitAttempts(event, 1).DeliveryID
	for attempts, want := range []outbox.State{outbox.Dead, outbox.Pending, outbox.Dead} {
		equal(t, "answer", must.Get(r.outbox.Redeliver(r.ctx, acme, id, nil)).State, outbox.Pending)
		d := r.awaitAttempts(event, attempts+2)
		equal(t, "state", d.State, want)
		equal(t, "history", len(d.Attempts), attempts+2)
		equal(t, "id", receiver.next().Header.Get(HeaderDeliveryID), id.String())
	}
	must.Get(r.Unregister(r.ctx, acme, sub.WebhookID, nil))
	wantFault(t, errorOf(r.outbox.Redeliver(r.ctx, acme, id, nil)), fault.NotFound, "")
}

func TestRedeliveryOfWhatDiesMeanwhile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.subscribe(acme, newReceiver(t, status(http.StatusOK)).URL)
	event := r.complete(acme, 1)
	must.Get(r.outbox.Redeliver(r.ctx, acme, r.await(event, outbox.Pending).DeliveryID, func(*store.Write, outbox.Delivery) error {
		return r.db.Exec(r.ctx, `UPDATE outbox SET state = 'dead', queue = NULL, dead_key = 1, ended_at = 1`)
	}))
	r.start().await(event, outbox.Delivered)
}

func TestRedeliveryOfATimeRange(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	r := newRig(t, retries(1, time.Millisecond)).start()
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) {
		if !mended.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	r.subscribe(acme, receiver.URL)
	var marks []time.Time
	for round := 1; round <= 3; round++ {
		marks = append(marks, r.db.Now())
		r.complete(acme, 2)
		r.notify(acme, receiver.URL)
		r.notify(globex, receiver.URL)
		r.awaitCount("outbox WHERE state = 'dead'", 4*round)
		r.clock.Advance(time.Hour)
	}
	mended.Store(true)
	wantFault(t, errorOf(r.outbox.RedeliverDead(r.ctx, acme, outbox.Redelivery{Since: marks[1], Until: marks[0]}, nil)), fault.Validation, "until")
	equal(t, "the middle round", must.Get(r.outbox.RedeliverDead(r.ctx, acme, outbox.Redelivery{Since: marks[1], Until: marks[2]}, nil)).Count, 3)
	equal(t, "the other callbacks", must.Get(r.outbox.RedeliverDead(r.ctx, acme, outbox.Redelivery{WebhookID: outbox.CallbackID("acme")}, nil)).Count, 2)
	r.awaitCount("outbox WHERE state = 'delivered'", 5)
	equal(t, "still dead", r.count("outbox WHERE state = 'dead'"), 7)
}

func TestPruneKeepsWhatIsPendingOrRecentAndItsEvent(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, receiver.URL)
	r.complete(acme, outbox.WriteBatch+5)
	paused := r.subscribe(acme, receiver.URL).WebhookID
	must.Get(r.Pause(r.ctx, acme, paused, nil))
	r.complete(acme, 1)
	r.awaitCount("outbox WHERE state = 'pending'", 1)
	r.stop() // or the survey would give up what has waited for the retention
	pruneAfter := func(d time.Duration) [2]int {
		r.clock.Advance(d)
		must.Do(r.outbox.Prune(r.ctx))
		return [2]int{r.count("outbox"), r.count("outbox_events")}
	}
	equal(t, "before the retention ends", pruneAfter(retention-time.Hour), [2]int{outbox.WriteBatch + 7, outbox.WriteBatch + 6})
	equal(t, "after it", pruneAfter(2*time.Hour), [2]int{1, 1})

	must.Get(r.Resume(r.ctx, acme, paused, nil))
	r.start().awaitCount("outbox WHERE ended_at > 0", 1)
	equal(t, "old but just ended", pruneAfter(0), [2]int{1, 1})
	equal(t, "at last", pruneAfter(retention+time.Hour), [2]int{0, 0})
}
