package schedules

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

var admin = auth.Operator("acme")

const (
	quick = "nodes: [{id: n, type: core.noop}]"
	slow  = "nodes: [{id: n, type: core.delay, config: {ms: 86400000}}]"
)

func job(config, rest string) string {
	return fmt.Sprintf("id: job\ntriggers: [{type: schedule, config: {%s}}]\n%s", config, rest)
}

type fixture struct {
	*Service
	t     *testing.T
	db    *store.DB
	clock storetest.Clock
}

// open starts at half past midnight, on the day before Berlin's clocks go back.
func open(t *testing.T, folder ...string) *fixture {
	f := &fixture{t: t}
	f.at("2038-10-30T00:30:00Z")
	options := storetest.Migrated(t)
	options.Clock = f.clock.Now
	f.db = storetest.OpenWith(t, options)
	f.restart(folder...)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) restart(folder ...string) {
	db, key, quiet, dir := f.db, seal.NewKey([seal.KeyBytes]byte{1}), slog.New(slog.DiscardHandler), f.t.TempDir()
	for _, definition := range folder {
		f.must(os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(definition), 0o600))
	}
	log := audit.New(audit.Options{DB: db, Key: key})
	limits, err := tenants.Open(f.t.Context(), tenants.Options{DB: db, Audit: log, Backlog: outbox.Backlog})
	f.must(err)
	workflows, err := registry.New(registry.Options{DB: db, Audit: log, Catalog: nodes.NewCatalog(), Folders: []string{dir}, OnChange: Track(db)})
	f.must(err)
	guard, err := egress.New(egress.Options{Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{}})
	f.must(err)
	deliveries := webhooks.New(webhooks.Options{Outbox: outbox.New(outbox.Options{DB: db, Key: key}), DB: db, Key: key, Egress: guard, Audit: log, Log: quiet})
	engine := runs.New(runs.Options{DB: db, Key: key, Audit: log, Workflows: workflows, Webhooks: deliveries, Tenants: limits})
	f.Service = New(Options{DB: db, Audit: log, Log: quiet, Workflows: workflows, Runs: engine, Tenants: limits})
	f.must(f.FollowFolders(f.t.Context()))
}

func (f *fixture) at(moment string) {
	then, err := time.Parse(time.RFC3339, moment)
	f.must(err)
	f.clock.Advance(then.Sub(f.clock.Now()))
}

// tick does all that is due at each moment.
func (f *fixture) tick(moments ...string) {
	f.t.Helper()
	for _, moment := range moments {
		f.at("2038-" + moment + "Z")
		for rest, err := time.Duration(0), error(nil); rest == 0; {
			rest, err = f.queue.Pass(f.t.Context())
			f.must(err)
			f.queue.Wait()
			select {
			case <-f.queue.Wake:
				rest = 0
			default:
			}
		}
	}
}

// claim leases every row that is due, as a host does that has yet to act on them.
func (f *fixture) claim(ctx context.Context) (claimed []row, err error) {
	keys, err := store.Collect(ctx, f.db, store.Column[int64], `SELECT id FROM schedules`)
	f.must(err)
	err = f.queue.Leases.Claim(ctx, keys, func(from store.Row) error {
		r, err := scanRow(from)
		claimed = append(claimed, r)
		return err
	})
	return claimed, err
}

func (f *fixture) push(definition string) {
	f.t.Helper()
	_, err := f.Workflows.Put(f.t.Context(), admin, "job", []byte(definition), nil)
	f.must(err)
}

func (f *fixture) get() Schedule {
	f.t.Helper()
	schedule, err := f.Get(f.t.Context(), "acme", "job", "schedule")
	f.must(err)
	return schedule
}

func (f *fixture) count(table string) int64 {
	n, err := store.Column[int64](f.db.QueryRow(f.t.Context(), `SELECT count(*) FROM `+table))
	f.must(err)
	return n
}

// want takes every firing, oldest first, and checks that there is a run for each start and no other.
func (f *fixture) want(firings ...string) {
	f.t.Helper()
	var got []string
	for _, firing := range slices.Backward(f.get().Firings) {
		got = append(got, firing.ScheduledFor[5:16]+" "+string(firing.Outcome))
	}
	if started := strings.Count(fmt.Sprint(got), "started"); !slices.Equal(got, firings) || f.count("runs") != int64(started) {
		f.t.Fatalf("got %q and %d runs, want %q: %+v", got, f.count("runs"), firings, f.get())
	}
}

func TestADailyJobFiresOnceWhenTheClocksGoBack(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "30 2 * * *", timezone: Europe/Berlin`, quick+"\nvariables: [{name: scheduledFor, type: string, required: true}]"))
	f.tick("10-31T00:29:00", "10-31T00:30:00", "10-31T01:30:00", "11-01T01:30:00")
	f.want("10-31T00:30 started", "11-01T01:30 started")
}

func TestHostsThatAllHoldATickStartOneRun(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 * * * *", overlap: allow`, slow))
	f.at("2038-10-30T01:00:00Z")
	var hosts sync.WaitGroup
	var claims []row
	for range 4 {
		// Each lease lapses before its holder acts.
		claimed, err := f.claim(t.Context())
		f.must(err)
		claims = append(claims, claimed...)
		f.clock.Advance(11 * time.Second)
	}
	if len(claims) != 4 {
		t.Fatalf("%d claims", len(claims))
	}
	for _, r := range claims {
		hosts.Go(func() {
			if err := f.handle(store.ForTenant(t.Context(), r.tenant), r); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
	f.tick("10-30T02:00:00")
	f.want("10-30T01:00 started", "10-30T02:00 started")
}

func TestATickIsSkippedWhileTheRunBeforeIsOpen(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 * * * *"`, slow))
	f.tick("10-30T01:00:00", "10-30T02:00:00", "10-30T03:00:00")
	f.must(f.Runs.CancelForOperator(t.Context(), f.get().LastFiring.RunID))
	f.tick("10-30T04:00:00")
	f.want("10-30T01:00 started", "10-30T02:00 skipped", "10-30T03:00 skipped", "10-30T04:00 started")
}

func TestDowntime(t *testing.T) {
	for policy, last := range map[string]string{"fire-once": "started", "skip": "missed"} {
		f := open(t)
		f.push(job(`cron: "0 * * * *", missedFirePolicy: `+policy, quick))
		f.at("2038-12-01T07:00:05Z")
		f.restart()
		f.tick("12-01T07:00:06", "12-01T08:00:30")
		f.want("10-30T01:00 missed", "12-01T07:00 "+last, "12-01T08:00 started")
	}
}

func TestAPauseOutlivesAPushAndIsNotMadeUpFor(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 * * * *"`, quick))
	f.at("2038-10-30T01:00:00Z")
	claimed, err := f.claim(t.Context())
	f.must(err)
	_, err = f.Pause(t.Context(), admin, "job", "schedule", nil)
	f.must(err)
	f.must(f.handle(store.ForTenant(t.Context(), "acme"), claimed[0]))
	f.push(job(`cron: "15 * * * *"`, quick))
	f.tick("10-30T02:20:00")
	_, err = f.Resume(t.Context(), admin, "job", "schedule", nil)
	f.must(err)
	f.tick("10-30T02:21:00")
	f.at("2038-10-30T03:15:01Z")
	f.push(job(`cron: "15 * * * *"`, quick+"\nname: A push keeps a tick that is due"))
	f.tick("10-30T03:15:02")
	f.push(job(`cron: "15 * * * *"`, quick+"\nisActive: false"))
	f.tick("10-30T04:15:00")
	f.want("10-30T03:15 started")

	_, err = f.Workflows.Delete(t.Context(), admin, "job", nil)
	f.must(err)
	if left := f.count("schedules") + f.count("schedule_firings"); left != 0 {
		t.Errorf("%d rows are left", left)
	}
}

func TestAFoldersWorkflowIsScheduledOnlyWhereItIsTurnedOn(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 * * * *"`, quick))
	f.restart(job(`cron: "0 * * * *"`, quick))
	f.tick("10-30T01:00:00")
	if status := f.get().Status; status != Off {
		t.Errorf("the schedule is %s", status)
	}
	_, err := f.Resume(t.Context(), admin, "job", "schedule", nil)
	f.must(err)
	f.tick("10-30T02:00:00")
	f.restart(job(`cron: "10 * * * *"`, quick))
	f.tick("10-30T02:01:00", "10-30T02:10:00")
	f.restart()
	f.tick("10-30T03:40:00")
	f.restart(job(`cron: "10 * * * *"`, quick))
	f.tick("10-30T03:41:00")
	f.want("10-30T02:00 started", "10-30T02:10 started", "10-30T03:10 started")
}

func TestASuspensionOrAQuotaHoldsATick(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 * * * *", overlap: allow`, slow))
	_, err := auth.NewKeys(auth.KeysOptions{DB: f.db, Key: seal.NewKey([seal.KeyBytes]byte{1}), Audit: f.Audit}).Create(t.Context(), admin, auth.KeyRequest{Subject: "ana"}, nil)
	f.must(err)
	f.must(f.Tenants.Suspend(t.Context(), "acme", ""))
	f.tick("10-30T01:00:00")
	f.want()
	f.must(f.Tenants.Resume(t.Context(), "acme"))
	limit := func(open int64) {
		_, err := f.Tenants.Limit(t.Context(), "acme", map[tenants.Resource]int64{tenants.OpenRuns: open})
		f.must(err)
		f.must(f.Tenants.Refresh(t.Context()))
	}
	limit(1)
	f.tick("10-30T01:10:00", "10-30T02:00:00")
	if problem := f.get().Problem; !strings.Contains(problem, "open runs") {
		t.Errorf("the problem is %q", problem)
	}
	limit(0)
	f.tick("10-30T02:05:00")
	f.want("10-30T01:00 started", "10-30T02:00 started")
}

func TestLateTicksAllFireAndOnlyTheLatestAreKept(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "* * * * * *"`, slow))
	f.tick("10-30T00:30:40", "10-30T00:31:20", "10-30T00:32:00")
	firings := f.get().Firings
	if len(firings) != keptFirings || slices.ContainsFunc(firings, func(f Firing) bool { return f.Outcome != Skipped }) {
		t.Errorf("%+v", firings)
	}
}

func TestMistakesAreRefusedAtLoad(t *testing.T) {
	f := open(t)
	const needsCount = "\nvariables: [{name: count, type: number, required: true}]"
	for definition, want := range map[string]string{
		job(`cron: "0 0 30 2 *"`, quick):                                  "line 2: triggers[0].config.cron: \"0 0 30 2 *\" names a date that never comes",
		job(`cron: "@daily", timezone: Berlin`, quick):                    "IANA",
		job(`cron: "@daily", missedFirePolicy: fire-all`, quick):          "fire-once",
		job(`cron: "@daily"`, quick+needsCount):                           "is required",
		job(`cron: "@daily", inputs: {count: many}`, quick+needsCount):    "number",
		job(`cron: "@daily", inputs: {count: 1, x: 1}`, quick+needsCount): `"x"`,
		job(`timezone: UTC`, quick):                                       "cron",
	} {
		if _, err := f.Workflows.Put(t.Context(), admin, "job", []byte(definition), nil); err == nil || !strings.Contains(fault.From(err).Message, want) {
			t.Errorf("%s: %v", definition, err)
		}
	}
}

func TestATickDoesNotOverlapARetryOfTheLastRun(t *testing.T) {
	f := open(t)
	reading := func(value string) string {
		return job(`cron: "0 * * * *", inputs: {text: ten}`, `variables: [{name: text, type: string}]
nodes: [{id: read, type: core.identity, inputs: {n: "${`+value+`}"}}, {id: n, type: core.delay, config: {ms: 86400000}}]
edges: [read -> n]`)
	}
	f.push(reading("int(text)"))
	f.tick("10-30T01:00:00")
	f.push(reading("text"))
	_, err := f.Runs.Retry(f.t.Context(), admin, f.get().Firings[0].RunID, runs.RetryRequest{Definition: runs.LatestDefinition}, nil)
	f.must(err)
	if f.tick("10-30T02:00:00"); f.get().Firings[0].Outcome != Skipped {
		t.Errorf("got %+v", f.get().Firings)
	}
}

func TestATenantsSlowTickHoldsUpNoOthers(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 1 * * *", inputs: {text: `+strings.Repeat("a", 2000)+`c}`, quick+`
variables: [{name: text, type: string, pattern: "[ab]{900}c"}]`))
	_, err := f.Workflows.Put(t.Context(), auth.Operator("globex"), "job", []byte(job(`cron: "1 1 * * *"`, quick)), nil)
	f.must(err)

	// The check of acme's input gets no turn at a processor.
	release := fairtest.Occupy()
	defer f.queue.Wait()
	defer release()
	for _, moment := range []string{"2038-10-30T01:00:59Z", "2038-10-30T01:01:00Z"} {
		f.at(moment)
		_, err := f.queue.Pass(t.Context())
		f.must(err)
	}
	for f.queue.Busy() > 1 {
		runtime.Gosched()
	}
	if acme, globex := f.count("runs WHERE tenant = 'acme'"), f.count("runs WHERE tenant = 'globex'"); acme != 0 || globex != 1 {
		t.Errorf("acme has %d runs, and globex %d", acme, globex)
	}
}

func TestTicksAreThrottledWhileTenantsCompete(t *testing.T) {
	f := open(t)
	f.push(job(`cron: "0 1 * * *"`, quick))
	if !fairtest.Throttled(&f.throttle, "acme", func() { f.tick("10-30T01:00:00") }) {
		t.Error("the tick was not counted")
	}
	f.want("10-30T01:00 started")
}
