package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const patience = 30 * time.Second

// rig is an engine with its real neighbours. Timers fire only when a test calls pass or serve.
type rig struct {
	*Engine
	t       testing.TB
	ctx     context.Context
	clock   *storetest.Clock
	options Options
}

func person(name string, scopes ...auth.Scope) auth.Principal {
	return auth.Principal{
		Subject: auth.Subject{Issuer: auth.KeyIssuer, ID: name, Tenant: "acme", Lane: auth.LaneAPIKey, Kind: auth.KindUser},
		Scopes:  append(scopes, auth.ApprovalsRespond),
	}
}

var ada = person("ada")

// newRig's engine may reach only the given origins, which are the test's own servers.
func newRig(t testing.TB, origins ...string) *rig {
	clock := &storetest.Clock{}
	storage := storetest.Migrated(t)
	storage.Clock = clock.Now
	db, key := storetest.OpenWith(t, storage), seal.NewKey([32]byte{7})
	log := audit.New(audit.Options{DB: db, Key: key})
	client := must.Get(egress.New(egress.Options{Allow: origins}))
	deliveries := outbox.New(outbox.Options{DB: db, Key: key, Audit: log})
	hooks := webhooks.New(webhooks.Options{Outbox: deliveries, DB: db, Key: key, Egress: client, Audit: log})
	catalog := nodes.NewCatalog(fetch.Type(fetch.Options{Egress: client, Secrets: secrets.New(secrets.Options{DB: db, Key: key, Audit: log})}))
	options := Options{
		DB: db, Key: key, Audit: log, Webhooks: hooks,
		Workflows: must.Get(registry.New(registry.Options{DB: db, Audit: log, Catalog: catalog})),
		Interrupts: interrupt.New(interrupt.Options{
			DB: db, Key: key, Audit: log, Outbox: deliveries, PublicURL: "http://127.0.0.1", TokenTTL: time.Hour,
			Approvers: approvers.New(approvers.Options{DB: db, Key: key, Audit: log, Webhooks: hooks}),
		}),
	}
	return (&rig{t: t, ctx: t.Context(), clock: clock, options: options}).another()
}

// another returns a second engine on the same store, which remembers nothing.
func (g *rig) another() *rig {
	other := *g
	other.Engine = New(g.options)
	g.t.Cleanup(func() { other.effects.Close(0) })
	return &other
}

func (g *rig) serve() {
	ctx, stop := context.WithCancel(g.ctx)
	var running sync.WaitGroup
	running.Go(func() { g.Run(ctx) })
	g.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// pass moves the clock and fires every timer that is then due.
func (g *rig) pass(d time.Duration) {
	g.clock.Advance(d)
	g.drain(g.timers)
	must.Get(g.effects.Queue.Pass(g.ctx))
}

func (g *rig) drain(queue *due.Queue) {
	for {
		rest := must.Get(queue.Pass(g.ctx))
		passed := time.Now()
		queue.Wait()
		select {
		case <-queue.Wake:
		default:
			// A row that the pass has already planned for sends no wake-up. The shortest rest is for one that is due.
			if rest > max(time.Since(passed), time.Millisecond) {
				return
			}
		}
	}
}

func (g *rig) define(id, body string) {
	g.t.Helper()
	if _, err := g.workflows.Put(g.ctx, ada, id, []byte("id: "+id+"\nversion: 1\n"+body), nil); err != nil {
		g.t.Fatalf("%v\n%v\n%s", err, fault.From(err).Details.Problems, body)
	}
}

func (g *rig) start(workflowID, inputs string) ids.Bound {
	g.t.Helper()
	created, err := g.Create(g.ctx, ada, CreateRequest{WorkflowID: workflowID, Inputs: jsontext.Value(inputs)}, nil)
	if err != nil {
		g.t.Fatal(err)
	}
	return created.RunID
}

func (g *rig) answer(by auth.Principal, id ids.Bound, nodeID, resumeValue string) error {
	_, err := g.Resolve(g.ctx, ResolveRequest{
		RunID: id, NodeID: nodeID, Actor: interrupt.Actor{Principal: &by}, ResumeValue: jsontext.Value(resumeValue),
	}, nil)
	return err
}

func (g *rig) decide(id ids.Bound, nodeID, action string) {
	g.t.Helper()
	if err := g.answer(ada, id, nodeID, `{"action":"`+action+`"}`); err != nil {
		g.t.Fatal(err)
	}
}

func (g *rig) fork(by auth.Principal, id ids.Bound, mode ForkMode, from int64) (ids.Bound, error) {
	fork, err := g.Fork(g.ctx, by, id, ForkRequest{Mode: mode, FromSeq: &from}, nil)
	return fork.RunID, err
}

func (g *rig) events(id ids.Bound) []Event { return must.Get(g.Read(g.ctx, id, -1)).Events }

// find returns a run's events of one type.
func (g *rig) find(id ids.Bound, kind string) []Event {
	return slices.DeleteFunc(g.events(id), func(e Event) bool { return e.Type != kind })
}

// nodesOf lists the nodes of a run's events of one type.
func (g *rig) nodesOf(id ids.Bound, kind string) string {
	var names []string
	for _, event := range g.find(id, kind) {
		names = append(names, event.NodeID)
	}
	return strings.Join(names, " ")
}

// await follows a run until it has an event of the type.
func (g *rig) await(id ids.Bound, kind string) Event {
	g.t.Helper()
	follower := g.Follow(id)
	defer follower.Close()
	for after := int64(-1); ; {
		log := must.Get(follower.Next(g.ctx, after, patience))
		if len(log.Events) == 0 {
			g.t.Fatalf("no %s in\n%s", kind, g.dump(id))
		}
		for _, event := range log.Events {
			if after = event.Sequence; event.Type == kind {
				return event
			}
		}
	}
}

func (g *rig) dump(id ids.Bound) string {
	var text strings.Builder
	for _, event := range g.events(id) {
		fmt.Fprintf(&text, "%d %s %s\n", event.Sequence, event.Type, event.Payload)
	}
	return text.String()
}

// expect checks a run's status, and its error code if it failed.
func (g *rig) expect(id ids.Bound, status Status, code ...fault.Code) Snapshot {
	g.t.Helper()
	snapshot := must.Get(g.Get(g.ctx, id))
	if snapshot.Status != status || len(code) > 0 && snapshot.Error.Code != code[0] {
		g.t.Fatalf("the run is %s, want %s %v\n%s", snapshot.Status, status, code, g.dump(id))
	}
	return snapshot
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func refused(t testing.TB, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func contains(t testing.TB, got jsontext.Value, part string) {
	t.Helper()
	if !strings.Contains(string(got), part) {
		t.Fatalf("%s lacks %s", got, part)
	}
}
