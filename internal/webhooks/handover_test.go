package webhooks

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// handingOver returns a host whose dispatcher is known to be running.
func handingOver(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t, patient).start()
	r.settle()
	return r
}

// queue adds a callback to w.
func (r *rig) queue(w *store.Write, url string) outbox.Notice {
	n := outbox.Notice{Subject: r.db.NewKey(), Event: r.event(acme, "interrupt.requested"), Channel: outbox.Callback, Address: url, Snapshot: []byte("new")}
	must.Do(r.outbox.Notify(w, n))
	return n
}

const leased = `outbox WHERE holder <> 0 AND ended_at = 0`

func TestDeliveriesHandedOverAndReadAreEachSentOnce(t *testing.T) {
	r := handingOver(t)
	receiver := newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, receiver.URL)
	const writers, rounds, each = 4, 3, 20
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range rounds {
				r.complete(acme, each)
				r.notify(acme, slices.Repeat([]string{receiver.URL}, each)...)
				must.Get(r.outbox.Survey(r.ctx))
			}
		})
	}
	writing.Wait()
	const all = 2 * writers * rounds * each
	r.awaitCount("outbox WHERE tenant = 'acme' AND state = 'delivered' AND attempts = 1", all)
	r.stop()
	equal(t, "requests", len(receiver.requests), all)
}

func TestWhatWaitsInMemoryIsGivenBack(t *testing.T) {
	r := handingOver(t)
	hanging, answer := context.WithCancel(t.Context())
	defer answer()
	receiver := newReceiver(t, func(http.ResponseWriter, received) { <-hanging.Done() })
	for n := range outbox.EndpointSlots {
		r.notify(acme, fmt.Sprint(receiver.URL, "/", n))
		receiver.next()
	}
	r.notify(acme, receiver.URL, receiver.URL)
	r.advance(2 * time.Second)
	r.settle()
	r.awaitCount("outbox WHERE holder = 0 AND ended_at = 0 AND due_at = created_at", 2)
	answer()
	r.awaitCount("outbox WHERE tenant = 'acme' AND state = 'delivered' AND attempts = 1", outbox.EndpointSlots+2)
}

func TestAPausedSubscriptionKeepsNoLease(t *testing.T) {
	r := handingOver(t)
	receiver := newReceiver(t, status(http.StatusOK))
	must.Get(r.Pause(r.ctx, acme, r.subscribe(acme, receiver.URL).WebhookID, nil))
	r.complete(acme, 2)
	r.awaitCount("outbox WHERE holder = 0 AND ended_at = 0 AND due_at = created_at", 2)
	equal(t, "requests", len(receiver.requests), 0)
}

func TestANoticeWithdrawnInItsOwnWriteIsNotSent(t *testing.T) {
	r := handingOver(t)
	receiver := newReceiver(t, status(http.StatusOK))
	var w store.Write
	withdrawn := r.queue(&w, receiver.URL)
	r.outbox.Withdraw(&w, withdrawn.Subject)
	later := withdrawn
	later.Event = r.event(acme, "interrupt.requested")
	must.Do(r.outbox.Notify(&w, later))
	must.Do(r.db.Commit(r.ctx, &w))
	r.await(later.Event, outbox.Delivered)
	r.awaitCount("outbox WHERE holder <> 0", 0)
	equal(t, "attempts", r.await(withdrawn.Event, outbox.Withdrawn).AttemptCount, 0)
	equal(t, "requests", len(receiver.requests), 1)
}

func TestAWithdrawalThatIsNotCommittedLosesNoNotice(t *testing.T) {
	r := handingOver(t)
	var w, abandoned store.Write
	n := r.queue(&w, newReceiver(t, status(http.StatusOK)).URL)
	r.outbox.Withdraw(&abandoned, n.Subject)
	must.Do(r.db.Commit(r.ctx, &w))
	r.awaitCount(leased, 0)
	r.advance(2 * time.Second)
	r.await(n.Event, outbox.Delivered)
}

func TestACommitThatOutlastsItsLeaseIsSentOnceAndWithNoSnapshot(t *testing.T) {
	for _, stall := range []time.Duration{500 * time.Millisecond, 2 * time.Second, 2 * lease.Duration} {
		t.Run(fmt.Sprint(stall), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.composer = func(_ context.Context, n outbox.Notice) ([]byte, error) { return n.Snapshot, nil }
			r.start().settle()
			receiver := newReceiver(t, status(http.StatusOK))
			var w store.Write
			n := r.queue(&w, receiver.URL)
			r.clock.Advance(stall)
			must.Do(r.db.Commit(r.ctx, &w))
			equal(t, "attempts", r.await(n.Event, outbox.Delivered).AttemptCount, 1)
			equal(t, "snapshot", string(receiver.next().body), "")
			r.stop()
			equal(t, "further requests", len(receiver.requests), 0)
		})
	}
}

func TestWhatADeadHostHeldIsSent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	n := r.notify(acme, newReceiver(t, status(http.StatusOK)).URL)
	must.Do(r.db.Exec(r.ctx, `UPDATE outbox SET holder = 7, due_at = $1`, r.db.Now().Add(lease.Duration).UnixMilli()))
	if storetest.OnPostgres() {
		r.clock.Advance(lease.Duration)
	}
	r.start().await(n.Event, outbox.Delivered)
	if !storetest.OnPostgres() {
		equal(t, "the lease was ended, not waited for", r.count("outbox WHERE due_at < created_at + 9000"), 1)
	}
}
