package triggers_test

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/triggers"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	definition = `
id: order
triggers: [webhook, {id: shop, type: webhook}, {id: retired, type: webhook, enabled: false}, manual]
variables: [{name: item, type: number, required: true}]
nodes: [{id: n, type: core.noop}]`
	message = `{"item": 9007199254740993}`
)

var (
	admin   = auth.Operator("acme")
	address = triggers.Address{Tenant: "acme", WorkflowID: "order", TriggerID: "webhook"}
)

type fixture struct {
	*triggers.Service
	t      *testing.T
	db     *store.DB
	engine *runs.Engine
	clock  *storetest.Clock
	secret string
}

func open(t *testing.T) *fixture {
	f := &fixture{t: t, clock: &storetest.Clock{}}
	options := storetest.Migrated(t)
	options.Clock = f.clock.Now
	f.db = storetest.OpenWith(t, options)
	key := seal.NewKey([seal.KeyBytes]byte{1})
	log := audit.New(audit.Options{DB: f.db, Key: key})
	workflows, err := registry.New(registry.Options{DB: f.db, Audit: log, Catalog: nodes.NewCatalog(), BuiltIn: [][]byte{[]byte(definition)}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := workflows.Put(t.Context(), admin, "event", []byte(realSenders), nil); err != nil {
		t.Fatal(err)
	}
	guard, err := egress.New(egress.Options{Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{}})
	if err != nil {
		t.Fatal(err)
	}
	deliveries := webhooks.New(webhooks.Options{Outbox: outbox.New(outbox.Options{DB: f.db, Key: key}), DB: f.db, Key: key, Egress: guard, Audit: log, Log: slog.New(slog.DiscardHandler)})
	f.engine = runs.New(runs.Options{DB: f.db, Key: key, Audit: log, Workflows: workflows, Webhooks: deliveries})
	f.Service = triggers.New(triggers.Options{DB: f.db, Key: key, Audit: log, Workflows: workflows, Runs: f.engine, PublicURL: "https://example.com/flows"})
	f.secret = f.hook(admin, "webhook").Secret
	return f
}

func (f *fixture) hook(caller auth.Principal, triggerID string) triggers.Hook {
	f.t.Helper()
	hook, err := f.Get(f.t.Context(), caller, "order", triggerID)
	if err != nil {
		f.t.Fatal(err)
	}
	return hook
}

func (f *fixture) rotate(overlapSeconds *int64) string {
	f.t.Helper()
	hook, err := f.Rotate(f.t.Context(), admin, "order", "webhook", triggers.Rotation{OverlapSeconds: overlapSeconds}, nil)
	if err != nil || hook != f.hook(admin, "webhook") {
		f.t.Fatalf("rotated to %+v: %v", hook, err)
	}
	return hook.Secret
}

func sign(secret, id string, at time.Time, body string) http.Header {
	header := http.Header{}
	webhooks.Sign(header, secret, id, at, []byte(body))
	return header
}

func (f *fixture) accept(header http.Header, body string) triggers.Receipt {
	f.t.Helper()
	receipt, err := f.Receive(f.t.Context(), address, header, []byte(body))
	if err != nil {
		f.t.Error(err)
	}
	return receipt
}

func (f *fixture) refuse(to triggers.Address, header http.Header, body string, code fault.Code) {
	f.t.Helper()
	if _, err := f.Receive(f.t.Context(), to, header, []byte(body)); !fault.Is(err, code) {
		f.t.Errorf("%.60q to %v: got %v, want %s", body, to, err, code)
	}
}

func (f *fixture) wantRows(table string, want int) {
	f.t.Helper()
	var got int
	if err := f.db.QueryRow(f.t.Context(), `SELECT count(*) FROM `+table).Scan(&got); err != nil || got != want {
		f.t.Errorf("%s has %d rows, want %d: %v", table, got, want, err)
	}
}

func TestAMessageStartsARunWithItsMembers(t *testing.T) {
	f := open(t)
	if url := f.hook(admin, "webhook").URL; url != "https://example.com/flows/hooks/acme/order/webhook" {
		t.Errorf("the URL is %s", url)
	}
	receipt := f.accept(sign(f.secret, "", f.clock.Now(), message), message)
	log, err := f.engine.Read(t.Context(), receipt.RunID, -1)
	if err != nil || receipt.Duplicate {
		t.Fatalf("%+v: %v", receipt, err)
	}
	for _, want := range []string{`"item":9007199254740993`, `"subjectId":"hook:webhook"`, `"kind":"workload"`} {
		if started := string(log.Events[0].JSON); !strings.Contains(started, want) {
			t.Errorf("%s lacks %s", started, want)
		}
	}
}

func TestRefusedMessagesStoreNothing(t *testing.T) {
	f := open(t)
	now := f.clock.Now()
	for _, header := range []http.Header{
		{},
		sign(f.secret, "m", now, `{"item": 1}`),
		sign(f.secret, "m", now.Add(-6*time.Minute), message),
		sign(f.secret, "", now.Add(6*time.Minute), message),
		sign(f.hook(admin, "shop").Secret, "m", now, message),
		sign(f.hook(auth.Operator("globex"), "webhook").Secret, "m", now, message),
	} {
		f.refuse(address, header, message, fault.Unauthenticated)
	}
	f.refuse(triggers.Address{Tenant: "\x00", WorkflowID: "none", TriggerID: "\xff"}, sign(f.secret, "", now, message), message, fault.Unauthenticated)
	f.refuse(triggers.Address{Tenant: "acme", WorkflowID: "order", TriggerID: "retired"},
		sign(f.hook(admin, "retired").Secret, "", now, message), message, fault.NotFound)

	for _, body := range []string{"", " \r\n", "{}", "{ }", "null", "[]", `""`} {
		f.refuse(address, sign(f.secret, "m", now, body), body, fault.EnvelopeInvalid)
	}
	deep := `{"item":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}"
	for _, body := range []string{"item=1", `{"item":1`, `{"item":1}{}`, `{"item":1,"item":2}`, "[1]", `{"item":"one"}`, `{"other":1}`, deep} {
		f.refuse(address, sign(f.secret, "m", now, body), body, fault.Validation)
	}
	f.wantRows("runs", 0)
	f.wantRows("hook_messages", 0)
}

func TestOnlyAWebhookTriggerHasASecret(t *testing.T) {
	f := open(t)
	for _, name := range [][2]string{{"order", "manual"}, {"order", "other"}, {"none", "webhook"}} {
		_, readErr := f.Get(t.Context(), admin, name[0], name[1])
		_, rotateErr := f.Rotate(t.Context(), admin, name[0], name[1], triggers.Rotation{}, nil)
		if !fault.Is(readErr, fault.NotFound) || !fault.Is(rotateErr, fault.NotFound) {
			t.Errorf("%v: %v, %v", name, readErr, rotateErr)
		}
	}
}

func TestRepeatsAreKnownByWhatIsSigned(t *testing.T) {
	// A sending is a message id, which may be absent, and a second.
	type sending struct {
		id     string
		second int
	}
	for name, c := range map[string]struct {
		sendings []sending
		runs     int
	}{
		"ExactReplay":            {[]sending{{"", 0}, {"", 0}}, 1},
		"SameBodyLater":          {[]sending{{"", 0}, {"", 1}}, 2},
		"RetrySignedAfresh":      {[]sending{{"a", 0}, {"a", 1}}, 1},
		"TwoIDsInOneSecond":      {[]sending{{"a", 0}, {"b", 0}, {"b", 0}}, 2},
		"ReplayWithoutTheID":     {[]sending{{"a", 0}, {"", 0}}, 1},
		"RetryReplayedWithoutID": {[]sending{{"a", 0}, {"a", 1}, {"", 1}}, 1},
		"ReplayArrivesFirst":     {[]sending{{"", 0}, {"a", 0}, {"a", 1}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			start, seen := f.clock.Now(), map[string]bool{}
			for i, s := range c.sendings {
				header := sign(f.secret, s.id, start.Add(time.Duration(s.second)*time.Second), message)
				header.Set(webhooks.HeaderDeliveryID, strings.Repeat("x", i))
				receipt := f.accept(header, message)
				if receipt.Duplicate != seen[receipt.RunID.String()] {
					t.Errorf("sending %d: %+v", i, receipt)
				}
				seen[receipt.RunID.String()] = true
			}
			f.wantRows("runs", c.runs)
		})
	}
}

func TestRacingCopiesStartOneRun(t *testing.T) {
	f := open(t)
	now, receipts := f.clock.Now(), make([]triggers.Receipt, 16)
	var senders sync.WaitGroup
	for i := range receipts {
		senders.Go(func() { receipts[i] = f.accept(sign(f.secret, []string{"a", ""}[i%2], now, message), message) })
	}
	senders.Wait()
	for _, receipt := range receipts {
		if receipt.RunID != receipts[0].RunID {
			t.Errorf("got %v and %v", receipt, receipts[0])
		}
	}
	f.wantRows("runs", 1)
}

func TestPruneKeepsWhatCanStillBeRepeated(t *testing.T) {
	f := open(t)
	f.accept(sign(f.secret, "a", f.clock.Now().Add(4*time.Minute), message), message)
	for _, step := range []struct {
		after time.Duration
		left  int
	}{{9 * time.Minute, 2}, {29 * 24 * time.Hour, 1}, {24 * time.Hour, 0}} {
		f.clock.Advance(step.after)
		if err := f.Prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.wantRows("hook_messages", step.left)
	}
}

func TestRotation(t *testing.T) {
	f := open(t)
	works := func(secret string, want bool) {
		t.Helper()
		if _, err := f.Receive(t.Context(), address, sign(secret, "a", f.clock.Now(), message), []byte(message)); (err == nil) != want {
			t.Errorf("got %v", err)
		}
	}
	second := f.rotate(nil)
	works(f.secret, true)
	works(second, true)
	third := f.rotate(new(int64(60)))
	works(f.secret, false)
	works(second, true)
	f.clock.Advance(time.Minute)
	works(second, false)
	works(f.rotate(new(int64(0))), true)
	works(third, false)
	f.wantRows("runs", 1)

	if _, err := f.Rotate(t.Context(), admin, "order", "webhook", triggers.Rotation{OverlapSeconds: new(int64(-1))}, nil); !fault.Is(err, fault.Validation) {
		t.Errorf("a negative overlap: %v", err)
	}
}

func TestAnotherHostsProbesStartNoRun(t *testing.T) {
	f := open(t)
	for body, challenge := range map[string]string{`{"type":"openwop.webhook.verification","challenge":"c1"}`: "c1", `{"type":"wophost.ping"}`: ""} {
		if receipt := f.accept(sign(f.secret, "a", f.clock.Now(), body), body); receipt != (triggers.Receipt{Challenge: challenge}) {
			t.Errorf("%s: %+v", body, receipt)
		}
	}
	f.wantRows("runs", 0)
}
