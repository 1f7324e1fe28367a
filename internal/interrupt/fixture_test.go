package interrupt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/mail/mailtest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/webhooks"
)

const (
	accept = `{"action":"accept"}`
	reject = `{"action":"reject"}`
)

// fixture is a Service on real parts, and plays the engine's role.
type fixture struct {
	*Service
	hooks *webhooks.Service
	t     *testing.T
	clock *storetest.Clock
	smtp  *mailtest.Server
	// receiver takes callbacks and personal notices.
	receiver string
	received chan noticeBody
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, clock: &storetest.Clock{}, smtp: mailtest.Start(t), received: make(chan noticeBody, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var body noticeBody
		if raw, err := io.ReadAll(request.Body); err == nil && json.Unmarshal(raw, &body) == nil {
			f.received <- body
		}
	}))
	t.Cleanup(server.Close)
	f.receiver = server.URL

	options := storetest.Migrated(t)
	options.Clock = f.clock.Now
	db, key := storetest.OpenWith(t, options), seal.NewKey([seal.KeyBytes]byte{1})
	log := audit.New(audit.Options{DB: db, Key: key})
	client := must.Get(egress.New(egress.Options{AllowPrivate: true, Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{Loopback: true}}))
	deliveries := outbox.New(outbox.Options{DB: db, Key: key, Audit: log, RetryBase: 10 * time.Millisecond})
	f.hooks = webhooks.New(webhooks.Options{DB: db, Key: key, Egress: client, Audit: log, Outbox: deliveries})
	f.Service = New(Options{
		DB: db, Key: key, Audit: log, Outbox: deliveries, PublicURL: "https://host.example/wop/",
		Approvers: approvers.New(approvers.Options{DB: db, Key: key, Audit: log, Webhooks: f.hooks}),
		Mail:      must.Get(mail.New(mail.Options{URL: f.smtp.URL, From: "approvals@example.com"})),
	})
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

// deliver runs the outbox until the test ends.
func (f *fixture) deliver() {
	ctx, cancel := context.WithCancel(context.Background())
	f.outbox.Register(outbox.Callback, f.hooks.Callbacks(f.Compose))
	f.outbox.Register(outbox.Email, outbox.Mailer(f.Mail))
	var running sync.WaitGroup
	running.Go(func() { f.outbox.Run(ctx) })
	f.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func (f *fixture) nextNotice() noticeBody {
	f.t.Helper()
	select {
	case body := <-f.received:
		return body
	case <-time.After(30 * time.Second):
		f.t.Fatal("no notice arrived")
		return noticeBody{}
	}
}

func key(subject string) auth.Principal {
	return auth.Principal{
		Subject: auth.Subject{Issuer: auth.KeyIssuer, ID: subject, Tenant: "acme", Lane: auth.LaneAPIKey, Kind: auth.KindUser},
		Scopes:  auth.ProtocolScopes(),
		Surface: audit.SurfaceAPI,
	}
}

func login(sub string, groups ...string) auth.Principal {
	p := key(sub)
	p.Lane, p.Groups = auth.LaneOIDC, groups
	return p
}

func service(subject string) auth.Principal {
	p := key(subject)
	p.Kind = auth.KindWorkload
	return p
}

func as(p auth.Principal) Actor { return Actor{Principal: &p} }

func (f *fixture) put(id string, profile approvers.Profile) {
	f.t.Helper()
	_, err := f.people.Put(f.t.Context(), key("admin"), id, profile, nil)
	f.check(err)
}

// hire records people in the finance group, each with the address id@example.com.
func (f *fixture) hire(people ...string) {
	f.t.Helper()
	for _, id := range people {
		f.put(id, approvers.Profile{Email: id + "@example.com", Groups: []string{"finance"}})
	}
}

func (f *fixture) fire(id string) {
	f.t.Helper()
	_, err := f.people.Delete(f.t.Context(), key("admin"), id, nil)
	f.check(err)
}

var finance = gate.Policy{Groups: []string{"finance"}}

func approvalData(artifact expr.Value) expr.Values {
	return expr.Values{
		"title": expr.String("Refund?"), "artifactId": expr.String("gate"), "artifactType": expr.String("approval"),
		"actions": expr.Plain([]byte(`["accept","reject","refine","edit-accept","ask"]`)), "artifactData": artifact,
	}
}

func approval(policy gate.Policy) gate.Request {
	return gate.Request{Kind: gate.Approval, Policy: policy, Data: approvalData(expr.Plain([]byte(`{"amount":9007199254740993}`))).Object()}
}

func (f *fixture) open(request gate.Request) *gate.Gate {
	f.t.Helper()
	return f.openFor(key("starter"), request, "")
}

func (f *fixture) openFor(starter auth.Principal, request gate.Request, callbackURL string) *gate.Gate {
	f.t.Helper()
	var w store.Write
	g := f.raise(&w, starter, request, callbackURL)
	f.check(f.db.Commit(f.t.Context(), &w))
	return g
}

func (f *fixture) raise(w *store.Write, starter auth.Principal, request gate.Request, callbackURL string) *gate.Gate {
	f.t.Helper()
	g := &gate.Gate{
		RunID: ids.New(starter.Tenant, f.db.NewKey()), ID: ids.New(starter.Tenant, f.db.NewKey()), WorkflowID: "refund", NodeID: "gate", Key: "gate:0",
		Request: request, RaisedAt: f.db.Now(), Starters: []auth.Subject{starter.Subject}, HasCallback: callbackURL != "",
	}
	f.announceGate(w, g, callbackURL)
	return g
}

func (f *fixture) announceGate(w *store.Write, g *gate.Gate, callbackURL string) {
	f.t.Helper()
	event := outbox.Event{
		RunID: g.RunID, ID: g.ID.Opaque, Type: "interrupt.requested", Sequence: 2,
		JSON: fmt.Appendf(nil, `{"type":"interrupt.requested","payload":%s}`, must.Get(g.Payload())),
	}
	f.check(f.Opened(f.t.Context(), w, g, event, callbackURL))
}

// respond commits one response and updates g by way of JSON, as a run's log does.
func (f *fixture) respond(g *gate.Gate, a Actor, value string) (gate.Verdict, error) {
	f.t.Helper()
	var w store.Write
	verdict, err := f.Decide(f.t.Context(), &w, g, a, jsontext.Value(value), Run{})
	if err != nil {
		return verdict, err
	}
	if verdict.Resolution != nil {
		f.check(f.Closed(f.t.Context(), &w, verdict.Gate, verdict.Resolution))
	}
	f.check(f.db.Commit(f.t.Context(), &w))
	var kept stored.Gate
	f.check(json.Unmarshal(must.Get(json.Marshal(stored.FromGate(*cmp.Or(verdict.Gate, g)))), &kept, stored.Strict))
	*g = must.Get(kept.Live())
	return verdict, nil
}

// vote gives a response that must be taken and must lead to the outcome.
func (f *fixture) vote(g *gate.Gate, a Actor, value string, want gate.Outcome) gate.Verdict {
	f.t.Helper()
	verdict, err := f.respond(g, a, value)
	f.check(err)
	if got := f.view(g).Outcome; got != want || (verdict.Resolution == nil) != (want == gate.Pending) {
		f.t.Fatalf("after %s the outcome is %s (%+v), want %s", value, got, verdict.Resolution, want)
	}
	return verdict
}

func (f *fixture) refuse(g *gate.Gate, a Actor, value string, code fault.Code) {
	f.t.Helper()
	_, err := f.respond(g, a, value)
	wantCode(f.t, err, code)
}

func (f *fixture) close(g *gate.Gate, r *gate.Resolution) {
	f.t.Helper()
	var w store.Write
	f.check(f.Closed(f.t.Context(), &w, g, r))
	f.check(f.db.Commit(f.t.Context(), &w))
}

func (f *fixture) view(g *gate.Gate) View {
	f.t.Helper()
	view, err := f.Get(f.t.Context(), key("reader"), g.ID, 0)
	f.check(err)
	return view
}

func noticeTo(g *gate.Gate, person string) outbox.Notice {
	return outbox.Notice{Subject: g.ID.Key(), Recipient: person, Channel: outbox.Email, Address: "mailto:" + person + "@example.com"}
}

// token is what a notice to the person would carry now; with no person, the callback's.
func (f *fixture) token(g *gate.Gate, person string) string {
	f.t.Helper()
	in, err := f.invite(f.t.Context(), noticeTo(g, person))
	f.check(err)
	return in.token
}

func (f *fixture) link(g *gate.Gate, person string) Actor {
	f.t.Helper()
	claims, err := f.VerifyToken(f.t.Context(), f.token(g, person))
	f.check(err)
	return Actor{Token: &claims, Surface: "token"}
}
