package golden

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestEveryReleasedStoreGoesOn(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		storage, m := restore(t, release, engineUnderTest())
		goOn(t, storage, m, nil)
	})
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	releases, err := os.ReadDir("testdata")
	check(t, err)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			t.Parallel()
			test(t, release.Name())
		})
	}
}

// restore gives a copy of a golden store.
func restore(t *testing.T, release, engine string) (host.Storage, *manifest) {
	dir := filepath.Join("testdata", release, engine)
	var m manifest
	check(t, json.Unmarshal(readZipped(t, filepath.Join(dir, manifestFile)), &m))
	stored := readZipped(t, filepath.Join(dir, storeFile))
	storage := host.Storage{DataDir: t.TempDir()}
	if engine == "sqlite" {
		check(t, os.WriteFile(filepath.Join(storage.DataDir, store.SQLiteFile), stored, 0o600))
		check(t, os.WriteFile(filepath.Join(storage.DataDir, seal.KeyFile), []byte(m.MasterKey), 0o600))
		return storage, &m
	}
	storage.DatabaseURL, storage.MasterKey = storetest.Options(t).DatabaseURL, m.MasterKey
	conn, err := pgx.Connect(t.Context(), storage.DatabaseURL)
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), string(stored))
	check(t, err)
	return storage, &m
}

func readZipped(t *testing.T, file string) []byte {
	unzipper, err := gzip.NewReader(bytes.NewReader(readFile(t, file)))
	check(t, err)
	content, err := io.ReadAll(unzipper)
	check(t, err)
	return content
}

// clock stands still at the moment that the release stopped, whatever the date, until it is set going.
type clock struct {
	stoppedAt time.Time
	origin    atomic.Pointer[time.Time]
}

func (c *clock) now() time.Time {
	if origin := c.origin.Load(); origin != nil {
		return c.stoppedAt.Add(time.Since(*origin))
	}
	return c.stoppedAt
}

func (c *clock) runFrom(ahead time.Duration) { c.origin.Store(new(time.Now().Add(-ahead))) }

// goOn serves a store with this build, and sees all of its work through. If there
// is a midway, it is called once this build has written too, and the host is then restarted.
func goOn(t *testing.T, storage host.Storage, m *manifest, midway func(*hosttest.Server)) {
	outside, clock := newOutside(t), &clock{stoppedAt: m.StoppedAt}
	server := hosttest.Start(t, func(c *host.Config) {
		c.Storage, c.Clock, c.OnUnnamed = storage, clock.now, wantTenantNamed(t)
		c.Egress.Dialer.(*egresstest.Dialer).Route(strings.TrimPrefix(m.Outside, "http://"), outside.Server)
	})
	w := world{T: t, manifest: m, host: &server.Instance, outside: outside}
	stage := func(name string, act func(world, scenario)) {
		for _, s := range scenarios {
			if _, written := m.Notes[s.name]; written {
				t.Run(name+"/"+s.name, func(t *testing.T) {
					w := w
					w.T, w.name = t, s.name
					act(w, s)
				})
			}
		}
		if t.Failed() {
			t.FailNow()
		}
	}

	w.matchReads()
	clock.runFrom(0)
	stage("after", func(w world, s scenario) {
		if s.after != nil {
			s.after(w)
		}
	})
	if midway != nil {
		midway(server)
		server.Restart()
	}
	close(outside.mended)
	clock.runFrom(2 * time.Hour)
	stage("end", func(w world, s scenario) {
		if s.status != "" {
			w.run("admin").Await(s.status)
		}
		if s.end != nil {
			s.end(w)
		}
	})
	w.wantNothingLeft()
}

// wantTenantNamed fails a statement that is about the tenant, and does not take its turn.
func wantTenantNamed(t *testing.T) func(query string, args []any) {
	var reported sync.Map
	return func(query string, args []any) {
		if !slices.Contains(args, any("acme")) {
			return
		}
		if _, again := reported.LoadOrStore(query, true); !again {
			t.Errorf("call store.ForTenant where this work begins, or store.ForJob if it is for many tenants: %.90s", query)
		}
	}
}

func (w world) matchReads() {
	admin := w.as("admin")
	for path, then := range w.Reads {
		if lost := difference(then, jsontext.Value(admin.Get(path))); lost != "" {
			w.Errorf("GET %s: %s", path, lost)
		}
	}
	for id, then := range w.Events {
		// A call that was in flight is sent again at once, so a log may have grown.
		now := admin.Run(id).Events()
		if len(now) < len(then) {
			w.Fatalf("%s has %d events, and had %d", id, len(now), len(then))
		}
		for i := range then {
			if lost := difference(then[i], jsontext.Value(now[i])); lost != "" {
				w.Errorf("event %d of %s: %s", i, id, lost)
			}
		}
	}
}

// difference names what now no longer says of then, or gives "". An object may have gained members.
func difference(then, now jsontext.Value) string {
	var thenMembers, nowMembers map[string]jsontext.Value
	var thenItems, nowItems []jsontext.Value
	switch {
	case bytes.Equal(then, now):
	case then.Kind() == '{' && json.Unmarshal(then, &thenMembers) == nil && json.Unmarshal(now, &nowMembers) == nil:
		for name, member := range thenMembers {
			if lost := difference(member, nowMembers[name]); lost != "" {
				return "." + name + lost
			}
		}
	case json.Unmarshal(then, &thenItems) == nil && json.Unmarshal(now, &nowItems) == nil && len(thenItems) == len(nowItems) && then.Kind() == now.Kind():
		for i := range thenItems {
			if lost := difference(thenItems[i], nowItems[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
	default:
		return fmt.Sprintf(" was %.300s, and is %.300s", then, now)
	}
	return ""
}

func (w world) wantNothingLeft() {
	admin := w.as("admin")
	for id := range w.Events {
		hosttest.Eventually(w.T, id+" to end", func() bool {
			return slices.Contains([]string{"completed", "failed", "cancelled"}, admin.Get(admin.Run(id).Path).Text("status"))
		})
	}
	hosttest.Eventually(w.T, "every delivery to end", func() bool {
		return admin.Get("/admin/deliveries?state=pending").At("deliveries.0") == nil
	})
	w.equal("the dead letters", admin.Get("/admin/deliveries?state=dead").Text("deliveries"), "[]")
	w.equal("chainValid", admin.Get("/audit/verify?fromSeq=0&toSeq=1000000").Text("chainValid"), "true")
	w.as("gone").Do(http.MethodGet, "/runs", nil).WantError(http.StatusUnauthorized, "credential_revoked")
	if logs := w.host.Logs(); strings.Contains(logs, "level=ERROR") {
		w.Error("the host logged an error")
	}
}
