package webhooks

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func (r *rig) health(id ids.Bound) outbox.SubscriptionHealth {
	return must.Get(r.Get(r.ctx, id.Tenant, id)).Health
}

func TestHealthOutlastsARestartAndAResume(t *testing.T) {
	t.Parallel()
	var answer atomic.Int64
	answer.Store(http.StatusBadGateway)
	r := newRig(t, retries(1, time.Second)).start()
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) { w.WriteHeader(int(answer.Load())) })
	id := r.subscribe(acme, receiver.URL).WebhookID
	r.await(r.complete(acme, 1), outbox.Dead)
	r.await(r.notify(acme, receiver.URL+"/hunter2").Event, outbox.Dead)
	r.stop()
	must.Do(r.db.Close())

	r = newRigOn(t, r.storage, r.clock, retries(1, time.Second), func(o *rigOptions) { o.egress.AllowPrivate = false }).start()
	must.Get(r.Pause(r.ctx, acme, id, nil))
	health := must.Get(r.Resume(r.ctx, acme, id, nil)).Health
	equal(t, "health", health.Status+": "+health.Problem, "failing: the receiver answered 502")
	origin := must.Get(r.outbox.Origins(r.ctx, "acme")).Origins[0]
	equal(t, "the callbacks' origin", origin.Origin+" "+origin.Health.Status, receiver.URL+" failing")
	equal(t, "another tenant's origins", len(must.Get(r.outbox.Origins(r.ctx, "globex")).Origins), 0)

	equal(t, "reason of a refusal", r.await(r.complete(acme, 1), outbox.Dead).Reason, outbox.ReasonEgressRefused)
	health = r.health(id)
	equal(t, "health after it", fmt.Sprint(health.ConsecutiveFailures, " ", health.Problem), "2 the URL must use https")
	equal(t, "the protocol's reason", must.Get(r.outbox.DeadLetters(r.ctx, "acme", id, "", 0)).Deliveries[0].Reason, outbox.ReasonExhausted)
	r.stop()
	must.Do(r.db.Close())

	r = newRigOn(t, r.storage, r.clock)
	answer.Store(http.StatusOK)
	must.Get(r.Ping(r.ctx, acme, id, nil))
	health = r.health(id)
	equal(t, "health after a good ping", health.Status+health.Problem, "ok")
}

func TestGoneDisablesAStandardSubscriptionUntilItIsResumed(t *testing.T) {
	t.Parallel()
	r, gone, moved := newRig(t).start(), newReceiver(t, status(http.StatusGone)), newReceiver(t, status(http.StatusOK))
	r.subscribe(globex, gone.URL)
	equal(t, "attempts without Standard Webhooks", r.await(r.complete(globex, 1), outbox.Dead).AttemptCount, 3)
	id := r.subscribe(acme, gone.URL).WebhookID
	r.update(id, Update{StandardHeaders: new(true)})
	first := r.complete(acme, 1)
	dead := r.await(first, outbox.Dead)
	equal(t, "attempts and reason", fmt.Sprint(dead.AttemptCount, " ", dead.Reason), "1 endpoint_gone")
	equal(t, "health", r.health(id).Status, "disabled")
	second := r.complete(acme, 1)
	r.settle()
	equal(t, "why the next waits", r.await(second, outbox.Pending).Reason, outbox.ReasonGone)
	equal(t, "requests", len(gone.requests), 4)

	r.update(id, Update{URL: &moved.URL})
	must.Get(r.Resume(r.ctx, acme, id, nil))
	r.await(second, outbox.Delivered)
	equal(t, "where the dead letter went", r.await(first, outbox.Dead).Origin, gone.URL)
	equal(t, "redelivered", must.Get(r.outbox.RedeliverDead(r.ctx, acme, outbox.Redelivery{WebhookID: id}, nil)).Count, 1)
	attempts := r.await(first, outbox.Delivered).Attempts
	equal(t, "where its attempts went", attempts[0].Origin+" "+attempts[1].Origin, gone.URL+" "+moved.URL)
}

func TestAFailingPathHoldsUpNoOtherOnItsOrigin(t *testing.T) {
	t.Parallel()
	r := newRig(t, retries(18, time.Hour)).start()
	receiver := newReceiver(t, func(w http.ResponseWriter, got received) {
		w.WriteHeader(map[string]int{"/revoked": http.StatusNotFound, "/broken": http.StatusServiceUnavailable, "/good": http.StatusOK}[got.URL.Path])
	})
	for i, path := range []string{"/revoked", "/broken"} {
		r.notify(acme, slices.Repeat([]string{receiver.URL + path}, 40)...)
		r.awaitCount("outbox WHERE state = 'pending' AND attempts = 1", 40*(i+1))
		r.await(r.notify(acme, receiver.URL+"/good").Event, outbox.Delivered)
	}
}

func TestTheBacklogOfADeadSubscriptionEndsAndIsPruned(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t, retries(3, time.Minute)).start(), newReceiver(t, status(http.StatusBadGateway))
	id := r.subscribe(acme, receiver.URL).WebhookID
	r.complete(acme, outbox.FailuresToProbe)
	r.awaitCount("outbox WHERE attempts = 1", outbox.FailuresToProbe)
	last := r.complete(acme, outbox.WriteBatch+10)
	must.Get(r.Pause(r.ctx, globex, r.subscribe(globex, receiver.URL).WebhookID, nil))
	held := r.complete(globex, 1)

	r.advance(r.outbox.Bounds().MaxElapsed)
	r.eventually("the backlog to end", func() bool { return r.count("outbox WHERE tenant = 'acme' AND state = 'pending'") <= 1 })
	equal(t, "reason", r.await(last, outbox.Dead).Reason, outbox.ReasonExpired)
	equal(t, "attempts in the protocol's record", must.Get(r.outbox.DeadLetters(r.ctx, "acme", id, "", 0)).Deliveries[0].Attempts, 1)
	r.await(held, outbox.Pending)

	r.advance(retention)
	equal(t, "reason of what was paused", r.await(held, outbox.Dead).Reason, outbox.ReasonPaused)
	// A probe may have taken one delivery, which then had its own deadline.
	r.awaitCount("outbox WHERE state = 'pending'", 0)
	r.advance(retention + time.Hour)
	must.Do(r.outbox.Prune(r.ctx))
	equal(t, "rows", r.count("outbox")+r.count("outbox_events"), 0)
}

func TestAWriteDoesNotGrowWithTheSubscriptions(t *testing.T) {
	t.Parallel()
	const subscriptions, events = 140, 3
	r, receiver := newRig(t), newReceiver(t, status(http.StatusOK))
	var last ids.Bound
	for range subscriptions {
		last = r.subscribe(acme, receiver.URL).WebhookID
	}
	event := r.complete(acme, events)
	equal(t, "rows of the write", r.count("outbox")+r.count("outbox_events")+r.count("outbox_fanouts"), events)
	equal(t, "backlog", must.Get(outbox.Backlog(r.ctx, r.db, "acme")), subscriptions*events)
	must.Get(r.Unregister(r.ctx, acme, last, nil))
	r.subscribe(acme, receiver.URL+"/too-late")

	r.start().awaitCount("outbox WHERE state = 'delivered'", (subscriptions-1)*events)
	r.awaitCount("outbox WHERE reason = 'endpoint_deleted'", events)
	equal(t, "requests", len(receiver.requests), (subscriptions-1)*events)
	equal(t, "events still to fan out", r.count("outbox_fanouts"), 0)
	page := must.Get(r.outbox.Deliveries(r.ctx, "acme", outbox.Filter{RunID: event.RunID, Limit: outbox.MaxPageSize}))
	equal(t, "deliveries of one run", len(page.Deliveries), subscriptions)
}

func TestNoticesKeepTheirTopicAndTimeAndBouncesCanBeFound(t *testing.T) {
	t.Parallel()
	r, topics := newRig(t), make(chan string, 4)
	r.mailer = func(_ context.Context, n outbox.Notice) error {
		if n.Recipient == "ben" {
			return outbox.ErrUndeliverable
		}
		topics <- n.Topic
		return nil
	}
	subject := r.db.NewKey()
	var w store.Write
	notify := func(person, topic string, notBefore time.Time) outbox.Event {
		event := r.event(acme, "interrupt.requested")
		must.Do(r.outbox.Notify(&w, outbox.Notice{Subject: subject, Event: event, Channel: outbox.Email,
			Address: "mailto:" + person + "@example.com", Recipient: person, Topic: topic, NotBefore: notBefore}))
		return event
	}
	asked := notify("ann", "asked", time.Time{})
	r.outbox.Withdraw(&w, subject)
	later, bounced := notify("ann", "outcome", r.db.Now().Add(time.Hour)), notify("ben", "outcome", time.Time{})
	must.Do(r.db.Commit(r.ctx, &w))

	r.start().await(bounced, outbox.Dead)
	equal(t, "reason of the withdrawal", r.await(asked, outbox.Withdrawn).Reason, outbox.ReasonClosed)
	equal(t, "mail before its time", len(topics), 0)
	r.advance(time.Hour)
	r.await(later, outbox.Delivered)
	equal(t, "topic", <-topics, "outcome")
	dead := must.Get(r.outbox.Undelivered(r.ctx, "acme", subject))
	equal(t, "undelivered", fmt.Sprint(len(dead), " ", dead[0].Address, " ", dead[0].Reason), "1 mailto:ben@example.com bounced")
	equal(t, "another tenant's view", len(must.Get(r.outbox.Undelivered(r.ctx, "globex", subject))), 0)
	equal(t, "subjects", slices.Equal(must.Get(r.outbox.UndeliveredSubjects(r.ctx, "acme", outbox.Email, 9)), []int64{subject}), true)
}

func TestWhatAnOlderHostLeavesIsTakenOver(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t), newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, receiver.URL)
	event := r.complete(acme, 1)
	must.Do(r.db.Exec(r.ctx, `INSERT INTO deliveries (id, tenant, opaque, event, webhook, endpoint, queue, due_at, created_at)
		SELECT id, tenant, opaque, event, endpoint, endpoint, endpoint, due_at, created_at FROM outbox`))
	must.Do(r.db.Exec(r.ctx, `DELETE FROM outbox`))
	r.clock.Advance(time.Minute)
	r.start().await(event, outbox.Delivered)
	equal(t, "rows left behind", r.count("deliveries"), 0)
}

func TestAnySubscriptionCanRotateAndSendStandardHeaders(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusNoContent))
	id := must.Get(r.Register(r.ctx, acme, Registration{URL: receiver.URL, Events: []string{"run.completed"}, Secret: "plain"}, nil)).WebhookID
	wantFault(t, errorOf(r.Update(r.ctx, acme, id, Update{StandardHeaders: new(true)}, nil)), fault.Validation, "standardHeaders")
	secret := must.Get(r.RotateAnySecret(r.ctx, acme, id, Rotation{}, nil)).Secret
	r.update(id, Update{StandardHeaders: new(true)})
	r.complete(acme, 1)
	got := receiver.next()
	equal(t, "in the overlap", fmt.Sprint(passesV1("plain", got), passesLibrary(secret, got)), "true true")
	equal(t, "Standard Webhooks signatures", len(strings.Fields(got.Header.Get(HeaderStandardSignature))), 1)
	r.clock.Advance(DefaultSecretOverlap)
	r.complete(acme, 1)
	equal(t, "after it", passesV1(secret, receiver.next()), true)
}

func TestAQueryIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t), newReceiver(t, status(http.StatusOK))
	id := r.subscribe(acme, receiver.URL+"/in?key=hunter2").WebhookID
	shown := must.Get(r.Get(r.ctx, "acme", id)).URL
	equal(t, "URL", shown, receiver.URL+"/in?xxxxx")
	r.update(id, Update{URL: &shown})
	wantFault(t, errorOf(r.Update(r.ctx, acme, id, Update{URL: new(receiver.URL + "/other?xxxxx")}, nil)), fault.Validation, "url")
	must.Get(r.Ping(r.ctx, acme, id, nil))
	equal(t, "request", receiver.next().RequestURI, "/in?key=hunter2")
}
