package webhooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func TestWebhookCarriesTheLoggedEventSigned(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusNoContent))
	sub := r.subscribe(acme, receiver.URL+"/hook?k=1")
	event := r.complete(acme, 1)

	got, delivery := receiver.next(), r.await(event, outbox.Delivered)
	equal(t, "request", got.Method+" "+got.RequestURI, "POST /hook?k=1")
	equal(t, "body", string(got.body), fmt.Sprintf(`{"runId":"%s","event":%s}`, event.RunID, event.JSON))
	for name, want := range map[string]string{
		"Content-Type": "application/json", "OpenWOP-Webhook-Id": sub.WebhookID.String(), "OpenWOP-Event-Type": "run.completed",
		"OpenWOP-Signature-Algorithm": "v1", "Wophost-Delivery-Id": delivery.DeliveryID.String(), "webhook-id": "", "webhook-signature": "",
	} {
		equal(t, name, got.Header.Get(name), want)
	}
	equal(t, "verification", errorOf(Verify(sub.Secret, got.Header, got.body, time.Now())), nil)
	equal(t, "logged status", delivery.Attempts[0].Status, http.StatusNoContent)
}

func TestOnlyMatchingSubscriptionsGetAnEventAndItIsStoredOnce(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusOK))
	r.subscribe(acme, receiver.URL+"/yes")
	r.subscribe(acme, receiver.URL+"/other-type", "run.failed")
	r.subscribe(globex, receiver.URL+"/other-tenant")
	for path, tags := range map[string][]string{"/yes": {"eu", "prod"}, "/other-tag": {"test"}} {
		must.Get(r.Register(r.ctx, acme, Registration{URL: receiver.URL + path, Events: []string{"run.completed"}, Tags: tags}, nil))
	}
	large := r.event(acme, "run.completed")
	large.JSON = []byte(`"` + strings.Repeat("x", 2*outbox.SmallBody) + `"`)
	var w store.Write
	must.Do(r.Publish(r.ctx, &w, []string{"prod"}, []outbox.Event{r.event(acme, "run.started"), large}))
	must.Do(r.db.Commit(r.ctx, &w))

	for range 2 {
		got := receiver.next()
		equal(t, "path", got.URL.Path, "/yes")
		equal(t, "has the whole event", strings.HasSuffix(string(got.body), string(large.JSON)+"}"), true)
	}
	equal(t, "deliveries", r.count("outbox"), 2)
	equal(t, "stored events", r.count("outbox_events"), 1)
}

func TestFailuresAreRetriedUnderOneIDAndThenDeadLettered(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t, retries(3, 40*time.Millisecond)).start(), newReceiver(t, status(http.StatusBadGateway))
	sub := r.subscribe(acme, receiver.URL)
	event := r.complete(acme, 1)

	dead := r.await(event, outbox.Dead)
	first, second, third := receiver.next(), receiver.next(), receiver.next()
	equal(t, "further requests", len(receiver.requests), 0)
	equal(t, "id of the retry", third.Header.Get(HeaderDeliveryID), first.Header.Get(HeaderDeliveryID))
	if second.at.Sub(first.at) < 35*time.Millisecond || third.at.Sub(second.at) < 71*time.Millisecond {
		t.Errorf("the gaps were %v and %v, want 40ms and 80ms", second.at.Sub(first.at), third.at.Sub(second.at))
	}
	letter := must.Get(r.outbox.DeadLetters(r.ctx, "acme", sub.WebhookID, "", 0)).Deliveries[0]
	kept := must.Get(time.Parse(time.RFC3339, letter.ExpiresAt)).Sub(must.Get(time.Parse(time.RFC3339, letter.DeadLetteredAt)))
	equal(t, "retention", kept, outbox.DefaultRetentionDays*24*time.Hour)
	equal(t, "dead letter", letter, outbox.DeadLetter{DeliveryID: dead.DeliveryID, WebhookID: sub.WebhookID, RunID: event.RunID,
		EventID: event.ID, EventType: event.Type, Attempts: 3, DeadLetteredAt: dead.EndedAt, ExpiresAt: letter.ExpiresAt,
		Reason: "retries_exhausted", LastStatus: http.StatusBadGateway})
}

func TestRetryAfterIsHonouredUpToTheLongestGap(t *testing.T) {
	t.Parallel()
	r := newRig(t, retries(18, time.Second)).start()
	receiver := newReceiver(t, func(w http.ResponseWriter, got received) {
		w.Header().Set("Retry-After", got.URL.Query().Get("after"))
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for after, want := range map[string]time.Duration{"600": 10 * time.Minute, "99999999999999999999": 8 * time.Hour} {
		d := r.awaitAttempts(r.notify(acme, receiver.URL+"?after="+after).Event, 1)
		wait := must.Get(time.Parse(time.RFC3339, d.NextAttemptAt)).Sub(must.Get(time.Parse(time.RFC3339, d.Attempts[0].At)))
		if wait < want || wait > want+patience {
			t.Errorf("Retry-After: %s gave a wait of %v, want %v", after, wait, want)
		}
	}
}

func TestMaxElapsedHoldsEvenWhilePaused(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t, retries(5, time.Minute)).start(), newReceiver(t, status(http.StatusBadGateway))
	sub := r.subscribe(acme, receiver.URL)
	tried := r.complete(acme, 1)
	r.awaitAttempts(tried, 1)
	must.Get(r.Pause(r.ctx, acme, sub.WebhookID, nil))
	untried := r.complete(acme, 1)

	r.advance(time.Duration(r.Facet().RetryPolicy.MaxElapsedMs)*time.Millisecond - time.Second)
	dead := r.await(tried, outbox.Dead)
	equal(t, "attempts of the dead letter", dead.AttemptCount, 1)
	equal(t, "its reason", dead.Reason, outbox.ReasonPaused)
	equal(t, "why the other waits", r.await(untried, outbox.Pending).Reason, outbox.ReasonPaused)
	r.settle()
	equal(t, "attempts while paused", r.await(untried, outbox.Pending).AttemptCount, 0)

	must.Get(r.Resume(r.ctx, acme, sub.WebhookID, nil))
	r.awaitAttempts(untried, 1)
}

func TestNothingIsSentAfterUnregister(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t, retries(3, time.Minute)).start(), newReceiver(t, status(http.StatusInternalServerError))
	sub := r.subscribe(acme, receiver.URL)
	r.awaitAttempts(r.complete(acme, 1), 1)
	must.Get(r.Pause(r.ctx, acme, sub.WebhookID, nil))
	r.complete(acme, outbox.WriteBatch+10)

	must.Get(r.Unregister(r.ctx, acme, sub.WebhookID, nil))
	r.awaitCount("outbox WHERE state = 'withdrawn'", outbox.WriteBatch+11)
	equal(t, "requests", len(receiver.requests), 1)
	wantFault(t, errorOf(r.outbox.DeadLetters(r.ctx, "acme", sub.WebhookID, "", 0)), fault.NotFound, "")
}

func TestEachAttemptOfACallbackIsComposedAfreshAndItsURLStaysSecret(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusServiceUnavailable))
	dead := r.await(r.notify(acme, receiver.URL+"/hunter2").Event, outbox.Dead)

	first, second := receiver.next(), receiver.next()
	equal(t, "same body", string(first.body) == string(second.body), false)
	equal(t, "message id", second.Header.Get("webhook-id"), first.Header.Get("webhook-id"))
	equal(t, "webhook id", first.Header.Get("OpenWOP-Webhook-Id"), outbox.CallbackID("acme").String())
	equal(t, "kind and origin", dead.Kind+" "+dead.Origin, "callback "+receiver.URL)
	stored := must.Get(store.Column[[]byte](r.db.QueryRow(r.ctx, `SELECT address FROM outbox`)))
	if shown := fmt.Sprintf("%+v %s %s", dead, r.logs.String(), stored); strings.Contains(shown, "hunter2") {
		t.Errorf("the URL shows in %q", shown)
	}
}

func TestWithdrawal(t *testing.T) {
	t.Parallel()
	r := newRig(t, retries(3, time.Minute))
	r.composer = func(_ context.Context, n outbox.Notice) ([]byte, error) {
		if strings.HasSuffix(n.Address, "/closed") {
			return nil, outbox.ErrWithdrawn
		}
		return []byte(`{}`), nil
	}
	r.start()
	withdraw := func(n outbox.Notice) {
		var w store.Write
		r.outbox.Withdraw(&w, n.Subject)
		must.Do(r.db.Commit(r.ctx, &w))
	}
	statuses := make(chan int, 1)
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) { w.WriteHeader(<-statuses) })

	equal(t, "attempts after the composer's", r.await(r.notify(acme, receiver.URL+"/closed").Event, outbox.Withdrawn).AttemptCount, 0)
	for answer, want := range map[int]outbox.State{http.StatusOK: outbox.Delivered, http.StatusBadGateway: outbox.Withdrawn} {
		n := r.notify(acme, receiver.URL)
		receiver.next()
		withdraw(n)
		statuses <- answer
		equal(t, fmt.Sprint("state after a withdrawal in flight and a ", answer), r.awaitAttempts(n.Event, 1).State, want)
	}
	r.advance(time.Hour)
	r.settle()
	equal(t, "further requests", len(receiver.requests), 0)
}

func TestMail(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var greylisted atomic.Bool
	r.mailer = func(_ context.Context, n outbox.Notice) error {
		if n.Address == "mailto:nobody@example.com" {
			return fmt.Errorf("550 no such user: %w", outbox.ErrUndeliverable)
		}
		if !greylisted.Swap(true) {
			return errors.New("451 come back later, says mx1.internal")
		}
		return nil
	}
	r.start()
	sent := r.await(r.notify(acme, "mailto:ann@example.com").Event, outbox.Delivered)
	equal(t, "kind", sent.Kind, "email")
	equal(t, "what the tenant sees", sent.Attempts[0].Error, "the mail server did not take the message")
	equal(t, "attempts after a permanent refusal", r.await(r.notify(acme, "mailto:nobody@example.com").Event, outbox.Dead).AttemptCount, 1)
}

func TestAnInvalidRowFailsOnlyItself(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t), newReceiver(t, status(http.StatusOK))
	spoilWebhook := func(eventType, statement string, args ...any) outbox.Event {
		key := r.subscribe(acme, receiver.URL, eventType).WebhookID.Key()
		event := r.event(acme, eventType)
		r.publish(event)
		var w store.Write
		w.Invalidate(store.EveryTenant)
		w.Exec(statement, append([]any{key}, args...)...)
		must.Do(r.db.Commit(r.ctx, &w))
		return event
	}
	cases := map[string]outbox.Event{
		"cannot be read; register": spoilWebhook("run.started", `UPDATE webhooks SET sealed = $2 WHERE id = $1`, []byte("junk")),
		"register it again":        spoilWebhook("run.failed", `UPDATE webhooks SET settings = $2 WHERE id = $1`, []byte("{")),
		"method must be": spoilWebhook("run.paused", `UPDATE webhooks SET settings = $2 WHERE id = $1`,
			[]byte(`{"events":["run.paused"],"signatureAlgorithms":["v1"],"method":"TRACE"}`)),
		"address cannot be read":      r.notify(acme, receiver.URL).Event,
		"must use https":              r.notify(globex, "ftp://127.0.0.1/").Event,
		"not set up to send by email": r.notify(globex, "mailto:ann@example.com").Event,
	}
	must.Do(r.db.Exec(r.ctx, `UPDATE outbox SET address = $1, log = 'junk
' WHERE tenant = 'acme' AND channel = 'callback'`, []byte("junk")))
	spoilWebhook("run.resumed", `DELETE FROM outbox_events WHERE id IN (SELECT event FROM outbox WHERE endpoint = $1)`)
	r.subscribe(acme, receiver.URL)
	sound := r.complete(acme, 1)
	r.start()

	r.await(sound, outbox.Delivered)
	for problem, event := range cases {
		if attempts := r.await(event, outbox.Dead).Attempts; len(attempts) != 1 || !strings.Contains(attempts[0].Error, problem) {
			t.Errorf("got the attempts %+v, want one that says %q", attempts, problem)
		}
	}
	r.awaitCount("outbox WHERE state = 'dead' AND reason = 'payload_unprojectable'", 2)
	equal(t, "requests", len(receiver.requests), 1)
	equal(t, "health", must.Get(r.List(r.ctx, "acme")).Webhooks[2].Health.Status, "invalid")
}

func TestANameThatTurnsRefusedIsDeadAtOnceAndAFailedLookupIsRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *rigOptions) { o.egress.AllowPrivate = false })
	r.dialer.Loopback = false
	r.names.Set("rebound.example.com", "93.184.216.34")
	r.subscribe(acme, "https://rebound.example.com/")
	r.names.Set("rebound.example.com", "10.1.2.3")
	r.start()

	dead := r.await(r.complete(acme, 1), outbox.Dead)
	equal(t, "attempts", dead.AttemptCount, 1)
	equal(t, "what the tenant sees", dead.Attempts[0].Error, "the destination is not allowed")
	equal(t, "attempts at an unknown name", r.await(r.notify(acme, "https://unknown.example.com/").Event, outbox.Dead).AttemptCount, 3)
	equal(t, "connections", len(r.dialer.Dialed()), 0)
}

func TestAResultThatCannotBeRecordedIsKeptAndNotSentAgain(t *testing.T) {
	t.Parallel()
	r, proceed := newRig(t).start(), make(chan struct{})
	receiver := newReceiver(t, func(http.ResponseWriter, received) { <-proceed })
	r.subscribe(acme, receiver.URL)
	event := r.complete(acme, 1)
	receiver.next()
	must.Do(r.db.Exec(r.ctx, `ALTER TABLE outbox RENAME COLUMN reason TO hidden`))
	close(proceed)
	r.eventually("recording to fail", func() bool { return strings.Contains(r.logs.String(), `work="record deliveries"`) })

	r.advance(0)
	must.Do(r.db.Exec(r.ctx, `ALTER TABLE outbox RENAME COLUMN hidden TO reason`))
	equal(t, "attempts", r.await(event, outbox.Delivered).AttemptCount, 1)
	equal(t, "further requests", len(receiver.requests), 0)
}

func TestAnAttemptCutShortByShutdownIsSentAgainAndNotCounted(t *testing.T) {
	t.Parallel()
	var answered atomic.Bool
	r := newRig(t).start()
	receiver := newReceiver(t, func(w http.ResponseWriter, got received) {
		if !answered.Swap(true) {
			hang(t)(w, got)
		}
	})
	r.subscribe(acme, receiver.URL)
	event := r.complete(acme, 1)
	receiver.next()
	r.stop()
	must.Do(r.db.Close())

	r.clock.Advance(time.Second)
	restarted := newRigOn(t, r.storage, r.clock).start()
	equal(t, "attempts", restarted.await(event, outbox.Delivered).AttemptCount, 1)
}
