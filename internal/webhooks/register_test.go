package webhooks

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

var bothAlgorithms = []string{AlgorithmV1, AlgorithmStandard}

func optIn(url, secret string) Registration {
	return Registration{URL: url, Events: []string{"run.completed"}, Secret: secret, SignatureAlgorithms: bothAlgorithms}
}

// passesLibrary asks the Standard Webhooks project's own verifier.
func passesLibrary(secret string, got received) bool {
	return must.Get(standardwebhooks.NewWebhook(secret)).VerifyIgnoringTimestamp(got.body, got.Header) == nil
}

func passesV1(secret string, got received) bool {
	return got.Header.Get(HeaderSignature) == "sha256="+signV1(secret, got.Header.Get(HeaderTimestamp), got.body)
}

func TestBadRegistrationsAreRefusedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *rigOptions) { o.egress.AllowPrivate = false })
	r.dialer.Loopback = false
	for field, changes := range map[string][]func(*Registration){
		"events": {
			func(g *Registration) { g.Events = nil },
			func(g *Registration) { g.Events = []string{"*"} },
			func(g *Registration) { g.Events = []string{"run.complete"} },
		},
		"tags": {
			func(g *Registration) { g.Tags = make([]string, limits.Tags+1) },
			func(g *Registration) { g.Tags = []string{strings.Repeat("t", limits.TagLength+1)} },
		},
		"signatureAlgorithms": {
			func(g *Registration) { g.SignatureAlgorithms = []string{} },
			func(g *Registration) { g.SignatureAlgorithms = []string{AlgorithmStandard} },
			func(g *Registration) { g.SignatureAlgorithms = []string{"v1", "v1"} },
			func(g *Registration) { g.SignatureAlgorithms = []string{"v1", "v2"} },
		},
		"secret": {
			func(g *Registration) { g.Secret = "" },
			func(g *Registration) { g.Secret = strings.TrimPrefix(g.Secret, "whsec_") },
			func(g *Registration) { g.Secret += "\n" },
			func(g *Registration) { g.Secret = spellSecret(make([]byte, 23)) },
			func(g *Registration) { g.Secret = spellSecret(make([]byte, 65)) },
			func(g *Registration) { g.Secret, g.SignatureAlgorithms = strings.Repeat("s", MaxSecretLength+1), nil },
		},
	} {
		for _, change := range changes {
			registration := optIn("https://example.com/", NewSecret())
			change(&registration)
			wantFault(t, errorOf(r.Register(r.ctx, acme, registration, nil)), fault.Validation, field)
		}
	}
	for _, url := range []string{"", "http://example.com/", "https://127.0.0.1/", "mailto:ann@example.com"} {
		wantFault(t, errorOf(r.Register(r.ctx, acme, optIn(url, NewSecret()), nil)), fault.WebhookURLRejected, "url")
		wantFault(t, r.CheckCallbackURL(r.ctx, "acme", url), fault.Validation, "callbackUrl")
	}
	equal(t, "stored", r.count("webhooks"), 0)
	equal(t, "connections", len(r.dialer.Dialed()), 0)
}

func TestRacingRegistrationsCannotPassTheLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *rigOptions) { o.MaxSubscriptions = 3 })
	var racers sync.WaitGroup
	for range 12 {
		racers.Go(func() {
			if _, err := r.Register(r.ctx, acme, Registration{URL: "http://127.0.0.1:9/", Events: []string{"run.failed"}}, nil); err != nil {
				wantFault(t, err, fault.StorageLimitExceeded, "")
			}
		})
	}
	racers.Wait()
	equal(t, "stored", r.count("webhooks"), 3)
	r.subscribe(globex, "http://127.0.0.1:9/")
}

func TestAnOptInMustEchoTheChallenge(t *testing.T) {
	t.Parallel()
	r, secret, good := newRig(t), NewSecret(), newReceiver(t, echo)
	for _, respond := range []answer{
		func(w http.ResponseWriter, _ received) { fmt.Fprint(w, `{}`) },
		func(w http.ResponseWriter, _ received) { fmt.Fprint(w, `{"challenge":"another"}`) },
		func(w http.ResponseWriter, got received) { w.WriteHeader(http.StatusBadRequest); echo(w, got) },
		func(w http.ResponseWriter, got received) {
			http.Redirect(w, got.Request, good.URL, http.StatusTemporaryRedirect)
		},
	} {
		bad := newReceiver(t, respond)
		wantFault(t, errorOf(r.Register(r.ctx, acme, optIn(bad.URL, secret), nil)), fault.WebhookEndpointUnverified, "url")
		equal(t, "requests", len(bad.requests), 1)
	}
	equal(t, "stored", r.count("webhooks"), 0)

	registered := must.Get(r.Register(r.ctx, acme, optIn(good.URL, secret), nil))
	got := good.next()
	equal(t, "the library's verdict", must.Get(standardwebhooks.NewWebhook(secret)).Verify(got.body, got.Header), nil)
	equal(t, "event type", got.Header.Get(HeaderEventType), "")
	equal(t, "echoed secret", registered.Secret, "")
	equal(t, "echoed algorithms", slices.Equal(registered.SignatureAlgorithms, bothAlgorithms), true)

	moved := Update{URL: &newReceiver(t, status(http.StatusOK)).URL}
	wantFault(t, errorOf(r.Update(r.ctx, acme, registered.WebhookID, moved, nil)), fault.WebhookEndpointUnverified, "url")
}

func TestRotationOverlapsForWebhooksAndCallbacksAlike(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, echo)
	first := NewSecret()
	id := must.Get(r.Register(r.ctx, acme, optIn(receiver.URL, first), nil)).WebhookID
	receiver.next()

	for _, kind := range []struct {
		first  string
		send   func()
		rotate func(Rotation) (Rotated, error)
	}{
		{first, func() { r.complete(acme, 1) }, func(to Rotation) (Rotated, error) { return r.RotateSecret(r.ctx, acme, id, to, nil) }},
		{must.Get(r.CallbackSecret(r.ctx, "acme")).Secret, func() { r.notify(acme, receiver.URL) },
			func(to Rotation) (Rotated, error) { return r.RotateCallbackSecret(r.ctx, acme, to, nil) }},
	} {
		secrets := []string{kind.first, NewSecret(), NewSecret()}
		expect := func(when string, v1 int, standard ...int) {
			kind.send()
			got := receiver.next()
			for i, secret := range secrets {
				equal(t, fmt.Sprint(when, ": OpenWOP-Signature by secret ", i), passesV1(secret, got), i == v1)
				equal(t, fmt.Sprint(when, ": webhook-signature by secret ", i), passesLibrary(secret, got), slices.Contains(standard, i))
			}
		}
		expect("at first", 0, 0)
		wantFault(t, errorOf(kind.rotate(Rotation{"short"})), fault.Validation, "secret")
		equal(t, "echoed secret", must.Get(kind.rotate(Rotation{secrets[1]})).Secret, "")
		expect("in the overlap", 0, 0, 1)
		must.Get(kind.rotate(Rotation{secrets[2]}))
		expect("after a second rotation", 1, 1, 2)
		r.clock.Advance(DefaultSecretOverlap)
		expect("after the overlap", 2, 2)
	}

	made := must.Get(r.RotateCallbackSecret(r.ctx, acme, Rotation{}, nil))
	equal(t, "callback secret", must.Get(r.CallbackSecret(r.ctx, "acme")), CallbackSecret{made.Secret, made.PreviousSecretExpiresAt})
	plain := r.subscribe(acme, receiver.URL).WebhookID
	wantFault(t, errorOf(r.RotateSecret(r.ctx, acme, plain, Rotation{NewSecret()}, nil)), fault.Validation, "signatureAlgorithms")
}

func TestTenantsAreApart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.subscribe(acme, "http://127.0.0.1:9/").WebhookID
	event := r.complete(acme, 1)
	delivery := r.await(event, outbox.Pending).DeliveryID
	for code, tenant := range map[fault.Code]string{fault.TenantMismatch: "acme", fault.NotFound: "globex"} {
		webhook, delivery := ids.Bound{Tenant: tenant, Opaque: id.Opaque}, ids.Bound{Tenant: tenant, Opaque: delivery.Opaque}
		for _, err := range []error{
			errorOf(r.Get(r.ctx, "globex", webhook)),
			errorOf(r.Unregister(r.ctx, globex, webhook, nil)),
			errorOf(r.Pause(r.ctx, globex, webhook, nil)),
			errorOf(r.Ping(r.ctx, globex, webhook, nil)),
			errorOf(r.outbox.DeadLetters(r.ctx, "globex", webhook, "", 0)),
			errorOf(r.outbox.Deliveries(r.ctx, "globex", outbox.Filter{WebhookID: webhook})),
			errorOf(r.outbox.RedeliverDead(r.ctx, globex, outbox.Redelivery{WebhookID: webhook}, nil)),
			errorOf(r.outbox.Redeliver(r.ctx, globex, delivery, nil)),
		} {
			wantFault(t, err, code, "")
		}
	}
	renamed := outbox.Filter{RunID: ids.Bound{Tenant: "globex", Opaque: event.RunID.Opaque}}
	equal(t, "deliveries of the run", len(must.Get(r.outbox.Deliveries(r.ctx, "globex", renamed)).Deliveries), 0)
	equal(t, "same callback secret", must.Get(r.CallbackSecret(r.ctx, "acme")) == must.Get(r.CallbackSecret(r.ctx, "globex")), false)
}

func TestEndpointSettings(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t).start(), newReceiver(t, status(http.StatusOK))
	sub := r.subscribe(acme, receiver.URL+"/hunter2")
	id := sub.WebhookID
	header := func(name, value string) Update { return Update{Headers: &map[string]string{name: value}} }
	for field, updates := range map[string][]Update{
		"method": {{Method: new("GET")}, {Method: new("")}, {Method: new("poſt")}},
		"headers": {header("Host", "x"), header("content-LENGTH", "1"), header("Content-Type", "x"), header("Connection", "close"),
			header("Transfer-Encoding", "x"), header("OpenWOP-Signature", "x"), header("webhook-id", "x"), header("Wophost_Signature", "x"),
			header("X Y", "x"), header("X-Key", "a\r\nX-Injected: 1"), header("X-Key", strings.Repeat("x", MaxHeaderBytes)),
			{Headers: &map[string]string{"X-Key": "1", "x-key": "2"}}},
		"connectTimeoutMs":  {{ConnectTimeoutMs: new(int64(30_001))}, {ConnectTimeoutMs: new(int64(-1))}},
		"responseTimeoutMs": {{ResponseTimeoutMs: new(int64(60_001))}, {ResponseTimeoutMs: new(int64(1 << 62))}},
		"maxResponseBytes":  {{MaxResponseBytes: new(int64(11 << 20))}},
		"rateLimit":         {{RateLimit: new(-1.0)}, {RateLimit: new(1e-300)}},
		"events":            {{Events: &[]string{}}},
	} {
		for _, u := range updates {
			wantFault(t, errorOf(r.Update(r.ctx, acme, id, u, nil)), fault.Validation, field)
		}
	}

	var racers sync.WaitGroup
	racers.Go(func() { r.update(id, Update{Method: new("pAtCh")}) })
	racers.Go(func() { r.update(id, header("authorization", "Bearer s3cret")) })
	racers.Wait()
	r.complete(acme, 1)
	got := receiver.next()
	equal(t, "method and header", got.Method+" "+got.Header.Get("Authorization"), "PATCH Bearer s3cret")
	shown := must.Get(r.Get(r.ctx, "acme", id))
	equal(t, "header names", strings.Join(shown.HeaderNames, ","), "authorization")
	var settings, sealed []byte
	must.Do(r.db.QueryRow(r.ctx, `SELECT settings, sealed FROM webhooks`).Scan(&settings, &sealed))
	for _, secret := range []string{"s3cret", "hunter2", sub.Secret} {
		equal(t, secret+" is stored in the clear", strings.Contains(string(settings)+string(sealed), secret), false)
	}

	must.Get(change(r.ctx, r.Service, "acme", id, nil, func(_ *store.Write, sub *subscription) (bool, error) {
		sub.Headers = map[string]string{"Webhook-Id": "forged", "Content-Type": "text/plain", "Host": "elsewhere"}
		return true, nil
	}))
	r.complete(acme, 1)
	got = receiver.next()
	equal(t, "reserved headers that were stored", got.Header.Get("Webhook-Id")+got.Header.Get("Content-Type")+" http://"+got.Host, "application/json "+receiver.URL)
}

func TestAPasswordInTheURLIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	r, receiver := newRig(t), newReceiver(t, status(http.StatusOK))
	id := r.subscribe(acme, strings.Replace(receiver.URL, "//", "//ana:hunter2@", 1)).WebhookID
	equal(t, "URL", must.Get(r.Pause(r.ctx, acme, id, nil)).URL, strings.Replace(receiver.URL, "//", "//ana:xxxxx@", 1))
	must.Get(r.Ping(r.ctx, acme, id, nil))
	_, password, _ := receiver.next().BasicAuth()
	equal(t, "password", password, "hunter2")
}

func TestPingIsSignedReportedAndBounded(t *testing.T) {
	t.Parallel()
	r, proceed := newRig(t, patient), make(chan struct{})
	receiver := newReceiver(t, func(w http.ResponseWriter, _ received) {
		<-proceed
		w.WriteHeader(http.StatusTeapot)
	})
	sub := r.subscribe(acme, receiver.URL)
	var pings sync.WaitGroup
	for range directCallsPerTenant {
		pings.Go(func() {
			pinged := must.Get(r.Ping(r.ctx, acme, sub.WebhookID, nil))
			equal(t, "result", fmt.Sprint(pinged.Delivered, pinged.Status), "false 418")
		})
		got := receiver.next()
		equal(t, "type", got.Header.Get(HeaderEventType), TypePing)
		equal(t, "verification", errorOf(Verify(sub.Secret, got.Header, got.body, time.Now())), nil)
	}
	wantFault(t, errorOf(r.Ping(r.ctx, acme, sub.WebhookID, nil)), fault.RateLimited, "")
	close(proceed)
	pings.Wait()
	equal(t, "deliveries", r.count("outbox"), 0)
}
