package webhooks

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func twoHosts(t *testing.T) (a, b *rig) {
	if !storetest.OnPostgres() {
		t.Skip("only PostgreSQL is shared between hosts")
	}
	t.Parallel()
	a = newRig(t, patient)
	return a, newRigOn(t, a.storage, a.clock, patient)
}

func TestTwoDispatchersSendEachDeliveryOnce(t *testing.T) {
	a, b := twoHosts(t)
	receiver := newReceiver(t, status(http.StatusOK))
	a.subscribe(acme, receiver.URL)
	const each = 400
	a.complete(acme, each)
	b.notify(acme, slices.Repeat([]string{receiver.URL}, each)...)
	a.start()
	b.start()

	a.awaitCount("outbox WHERE state = 'delivered' AND attempts = 1", 2*each)
	a.stop()
	b.stop()
	equal(t, "requests", len(receiver.requests), 2*each)
}

func TestALeaseIsRenewedAndAStalledHostIsFenced(t *testing.T) {
	a, b := twoHosts(t)
	var requests atomic.Int64
	proceed := make(chan struct{})
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) {
		if requests.Add(1) == 1 {
			<-proceed
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	a.start().subscribe(acme, receiver.URL)
	event := a.complete(acme, 1)
	receiver.next()
	leasedUntil := a.await(event, outbox.Pending).NextAttemptAt
	a.awaitThat(event, "to have its lease renewed", func(d outbox.Delivery) bool { return d.NextAttemptAt > leasedUntil })
	b.start().settle()
	equal(t, "requests while the lease holds", requests.Load(), 1)

	// To the others, a jump of the clock is the same as a host that stalled.
	b.eventually("the other host to take over", func() bool {
		b.advance(lease.Duration + time.Second)
		return requests.Load() == 2
	})
	b.await(event, outbox.Delivered)
	close(proceed)
	a.stop()
	d := b.await(event, outbox.Delivered)
	equal(t, "attempts", len(d.Attempts), 1)
	equal(t, "status", d.Attempts[0].Status, http.StatusOK)
}

func TestAHostSeesWhatAnotherRegistersAndRemoves(t *testing.T) {
	a, b := twoHosts(t)
	receiver := newReceiver(t, status(http.StatusOK))
	must.Get(b.start().List(b.ctx, "acme"))
	sub := a.subscribe(acme, receiver.URL)
	a.await(a.complete(acme, 1), outbox.Delivered)

	must.Get(a.Unregister(a.ctx, acme, sub.WebhookID, nil))
	if b.complete(acme, 1); b.count("outbox") > 1 {
		b.awaitCount("outbox WHERE state = 'withdrawn'", 1)
	}
	equal(t, "requests", len(receiver.requests), 1)
}

func TestACommitThatChecksTheCachesSendsNothingToWhatAnotherHostPaused(t *testing.T) {
	a, b := twoHosts(t)
	receiver := newReceiver(t, status(http.StatusOK))
	sub := a.start().subscribe(acme, receiver.URL)
	a.settle()
	complete := func() outbox.Event {
		event := a.event(acme, "run.completed")
		must.Do(a.db.WithFreshCaches(a.ctx, func(ctx context.Context) error {
			var w store.Write
			must.Do(a.Publish(ctx, &w, nil, []outbox.Event{event}))
			return a.db.Commit(ctx, &w)
		}))
		return event
	}
	// After enough reads that find nothing, a host leaves the check to its commits.
	for range 32 {
		must.Do(a.db.Refresh(a.ctx))
	}
	a.await(complete(), outbox.Delivered)
	must.Get(b.Pause(b.ctx, acme, sub.WebhookID, nil))
	held := complete()
	a.settle()
	a.await(held, outbox.Pending)
	equal(t, "requests", len(receiver.requests), 1)
}

func TestAHostSendsAgainOnceAnotherResumes(t *testing.T) {
	a, b := twoHosts(t)
	sub := a.start().subscribe(acme, newReceiver(t, status(http.StatusOK)).URL)
	must.Get(a.Pause(a.ctx, acme, sub.WebhookID, nil))
	event := a.complete(acme, 1)
	a.settle()

	must.Do(b.db.Refresh(b.ctx))
	must.Get(b.Resume(b.ctx, acme, sub.WebhookID, nil))
	a.await(event, outbox.Delivered)
}
