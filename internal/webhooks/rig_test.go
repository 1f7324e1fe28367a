package webhooks

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience  = 30 * time.Second
	retention = outbox.DefaultRetentionDays * 24 * time.Hour
)

var (
	acme   = auth.Operator("acme")
	globex = auth.Operator("globex")
)

// rig is one host's service on a real database. It connects only to loopback.
type rig struct {
	*Service
	tb      testing.TB
	ctx     context.Context
	storage store.Options
	clock   *storetest.Clock
	names   *egresstest.Resolver
	dialer  *egresstest.Dialer
	logs    lockedBuffer

	composer Composer
	mailer   outbox.Mailer
	stop     func()
}

type rigOptions struct {
	Options
	outbox outbox.Options
	egress egress.Options
}

// newRig returns a host whose dispatcher has not started.
func newRig(tb testing.TB, configure ...func(*rigOptions)) *rig {
	return newRigOn(tb, storetest.Migrated(tb), &storetest.Clock{}, configure...)
}

func newRigOn(tb testing.TB, storage store.Options, clock *storetest.Clock, configure ...func(*rigOptions)) *rig {
	storage.Clock = clock.Now
	r := &rig{tb: tb, ctx: tb.Context(), storage: storage, clock: clock, composer: composeToken,
		names: &egresstest.Resolver{}, dialer: &egresstest.Dialer{Loopback: true}}
	o := rigOptions{
		Options: Options{DB: storetest.OpenWith(tb, storage), Key: seal.NewKey([seal.KeyBytes]byte{1}),
			Log: slog.New(slog.NewTextHandler(&r.logs, nil))},
		outbox: outbox.Options{RetryBase: 10 * time.Millisecond, RetryAttempts: 3},
		egress: egress.Options{AllowPrivate: true, Resolver: r.names, Dialer: r.dialer},
	}
	for _, change := range configure {
		change(&o)
	}
	o.Egress = must.Get(egress.New(o.egress))
	tb.Cleanup(o.Egress.Close)
	o.Audit = audit.New(audit.Options{DB: o.DB, Key: o.Key})
	o.outbox.DB, o.outbox.Key, o.outbox.Audit, o.outbox.Log, o.outbox.AttemptTime = o.DB, o.Key, o.Audit, o.Log, o.Egress.Limits().Total()
	o.Outbox = outbox.New(o.outbox)
	r.Service = New(o.Options)
	r.outbox.Register(outbox.Callback, r.Callbacks(func(ctx context.Context, n outbox.Notice) ([]byte, error) { return r.composer(ctx, n) }))
	return r
}

func retries(attempts int, base time.Duration) func(*rigOptions) {
	return func(o *rigOptions) { o.outbox.RetryAttempts, o.outbox.RetryBase = attempts, base }
}

func (r *rig) start() *rig {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	if r.mailer != nil {
		r.outbox.Register(outbox.Email, r.mailer)
	}
	running.Go(func() { r.outbox.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.tb.Cleanup(r.stop)
	return r
}

// advance moves the clock and surveys at once, in place of waiting for the next survey.
func (r *rig) advance(d time.Duration) {
	r.clock.Advance(d)
	must.Get(r.outbox.Survey(r.ctx))
}

func (r *rig) subscribe(caller auth.Principal, url string, events ...string) Registered {
	if events == nil {
		events = []string{"run.completed"}
	}
	return must.Get(r.Register(r.ctx, caller, Registration{URL: url, Events: events}, nil))
}

func (r *rig) update(id ids.Bound, u Update) {
	must.Get(r.Update(r.ctx, auth.Operator(id.Tenant), id, u, nil))
}

func (r *rig) event(caller auth.Principal, eventType string) outbox.Event {
	id := rand.Text()
	return outbox.Event{RunID: ids.New(caller.Tenant, r.db.NewKey()), ID: id, Type: eventType,
		JSON: fmt.Appendf(nil, `{"eventId":%q,"type":%q,"payload":{"big":9007199254740993}}`, id, eventType)}
}

func (r *rig) publish(events ...outbox.Event) {
	var w store.Write
	must.Do(r.Publish(r.ctx, &w, nil, events))
	must.Do(r.db.Commit(r.ctx, &w))
}

// complete publishes run.completed for new runs and returns the last event.
func (r *rig) complete(caller auth.Principal, runs int) outbox.Event {
	events := make([]outbox.Event, runs)
	for i := range events {
		events[i] = r.event(caller, "run.completed")
	}
	r.publish(events...)
	return events[runs-1]
}

// notify queues a callback to each URL and returns the last.
func (r *rig) notify(caller auth.Principal, urls ...string) (n outbox.Notice) {
	var w store.Write
	for _, url := range urls {
		n = outbox.Notice{Subject: r.db.NewKey(), Event: r.event(caller, "interrupt.requested"), Channel: outbox.Callback, Address: url}
		if strings.HasPrefix(url, "mailto:") {
			n.Channel = outbox.Email
		}
		must.Do(r.outbox.Notify(&w, n))
	}
	must.Do(r.db.Commit(r.ctx, &w))
	return n
}

// await returns the one delivery of an event once it is in the state.
func (r *rig) await(event outbox.Event, state outbox.State) outbox.Delivery {
	r.tb.Helper()
	return r.awaitThat(event, "to be "+string(state), func(d outbox.Delivery) bool { return d.State == state })
}

func (r *rig) awaitAttempts(event outbox.Event, attempts int) outbox.Delivery {
	r.tb.Helper()
	return r.awaitThat(event, fmt.Sprintf("to have %d attempts", attempts), func(d outbox.Delivery) bool { return d.AttemptCount == attempts })
}

func (r *rig) awaitThat(event outbox.Event, what string, holds func(outbox.Delivery) bool) (d outbox.Delivery) {
	r.tb.Helper()
	r.eventually("the delivery "+what, func() bool {
		found := must.Get(r.outbox.Deliveries(r.ctx, event.RunID.Tenant, outbox.Filter{RunID: event.RunID})).Deliveries
		if len(found) == 0 {
			return false
		}
		d = found[0]
		return holds(d)
	})
	return d
}

func (r *rig) count(from string) int {
	return must.Get(store.Column[int](r.db.QueryRow(r.ctx, `SELECT count(*) FROM `+from)))
}

func (r *rig) awaitCount(from string, want int) {
	r.tb.Helper()
	r.eventually(fmt.Sprintf("%d rows in %s", want, from), func() bool { return r.count(from) == want })
}

func (r *rig) eventually(what string, done func() bool) {
	r.tb.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.tb.Fatalf("gave up waiting for %s; the log says:\n%s", what, r.logs.String())
		}
	}
}

// settle returns once the dispatcher has looked at everything queued before the
// call, by passing a delivery of another tenant through it.
func (r *rig) settle() {
	r.tb.Helper()
	r.await(r.notify(auth.Operator("marker"), newReceiver(r.tb, status(http.StatusOK)).URL).Event, outbox.Delivered)
}

// composeToken stands in for the interrupt service: each body is new.
func composeToken(_ context.Context, n outbox.Notice) ([]byte, error) {
	return fmt.Appendf(nil, `{"runId":%q,"token":%q}`, n.Event.RunID, rand.Text()), nil
}

type received struct {
	*http.Request
	body []byte
	at   time.Time
}

type receiver struct {
	*httptest.Server
	tb       testing.TB
	requests chan received
}

type answer func(http.ResponseWriter, received)

func status(code int) answer { return func(w http.ResponseWriter, _ received) { w.WriteHeader(code) } }

// hang answers only when the test ends.
func hang(tb testing.TB) answer {
	return func(_ http.ResponseWriter, got received) {
		select {
		case <-got.Context().Done():
		case <-tb.Context().Done():
		}
	}
}

// echo passes a challenge, because the body holds it.
func echo(w http.ResponseWriter, got received) { _, _ = w.Write(got.body) }

func newReceiver(tb testing.TB, respond answer) *receiver {
	r := &receiver{tb: tb, requests: make(chan received, 4096)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		got := received{request, body, time.Now()}
		r.requests <- got
		respond(w, got)
	}))
	tb.Cleanup(r.Close)
	return r
}

func (r *receiver) next() received {
	r.tb.Helper()
	select {
	case got := <-r.requests:
		return got
	case <-time.After(patience):
		r.tb.Fatal("gave up waiting for a request")
		return received{}
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantFault(tb testing.TB, err error, code fault.Code, field string) {
	tb.Helper()
	if !fault.Is(err, code) || fault.From(err).Details.Field != field {
		tb.Errorf("got the error %#v, want %s on the field %q", err, code, field)
	}
}
