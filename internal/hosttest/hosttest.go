// Package hosttest runs a whole host for a test, in process or as the real
// binary, on the database engine under test.
package hosttest

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/httpapi/apitest"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// Patience is how long any wait lasts before it fails the test.
const Patience = 30 * time.Second

// Instance is what a Server and a Process have in common.
type Instance struct {
	// URL is where the host listens. It survives a restart.
	URL     string
	Storage host.Storage

	tb     testing.TB
	output Output
	// keys is the host's own service, while it runs in this process.
	keys atomic.Pointer[auth.Keys]
}

func storageOf(options store.Options) host.Storage {
	storage := host.Storage{DataDir: options.DataDir, DatabaseURL: options.DatabaseURL}
	if storage.DatabaseURL != "" {
		storage.MasterKey = MasterKey
	}
	return storage
}

// MasterKey seals the PostgreSQL databases of tests.
const MasterKey = "dGhpcyBrZXkgaXMgb25seSBmb3IgdGhlIHRlc3RzISE="

// Logs gives everything that the host has written, restarts included.
func (in *Instance) Logs() string { return in.output.String() }

func (in *Instance) showLogsOnFailure() {
	in.tb.Cleanup(func() {
		if in.tb.Failed() {
			in.tb.Logf("the host at %s wrote:\n%s", in.URL, in.Logs())
		}
	})
}

// Key makes an API key. Without scopes it has all of the protocol's.
func (in *Instance) Key(tenant, subject string, scopes ...auth.Scope) string {
	in.tb.Helper()
	request := auth.KeyRequest{Subject: subject}
	for _, scope := range scopes {
		request.Scopes = append(request.Scopes, string(scope))
	}
	return in.NewKey(tenant, request)
}

// NewKey makes any API key. For a Process or a stopped Server, it opens the data as `wophost keys create` does.
func (in *Instance) NewKey(tenant string, request auth.KeyRequest) string {
	in.tb.Helper()
	keys := in.keys.Load()
	if keys == nil {
		data, err := in.Storage.Open(in.tb.Context())
		if err != nil {
			in.tb.Fatal(err)
		}
		defer data.DB.Close()
		keys = data.Keys
	}
	key, err := keys.Create(store.ForTenant(in.tb.Context(), tenant), auth.Operator(tenant), request, nil)
	if err != nil {
		in.tb.Fatal(err)
	}
	return key.Secret
}

// As calls the host with a new key. Without scopes it has all of the protocol's.
func (in *Instance) As(tenant, subject string, scopes ...auth.Scope) *Client {
	in.tb.Helper()
	return in.With(in.Key(tenant, subject, scopes...))
}

// Admin calls the host as the subject "admin", with every scope.
func (in *Instance) Admin(tenant string) *Client {
	in.tb.Helper()
	return in.As(tenant, "admin", auth.AllScopes()...)
}

// With calls the host with the given key or token, or with none if it is empty.
// Every answer is held against the API's contract.
func (in *Instance) With(key string) *Client {
	// No connection is kept, so none can be stale after a restart.
	transport := apitest.Transport(in.tb, &http.Transport{DisableKeepAlives: true})
	return &Client{URL: in.URL, Key: key, HTTP: &http.Client{Transport: transport}, tb: in.tb}
}

// Server is a host inside the test's process.
type Server struct {
	Instance
	// Config may be changed between Stop and Restart.
	Config host.Config
	// Names is the host's whole DNS. It starts with localhost.
	Names *egresstest.Resolver
	// Dialer records the host's outgoing connections, and makes them only on loopback.
	Dialer *egresstest.Dialer
	// Clock is the host's time. Background work notices an Advance within a second.
	Clock *storetest.Clock

	stop func()
}

// Start runs a host until the test ends. It differs from the defaults in that
// it may deliver to loopback over http, and first retries after 50 ms.
func Start(tb testing.TB, configure ...func(*host.Config)) *Server {
	tb.Helper()
	s := &Server{
		Instance: Instance{tb: tb},
		Config:   host.Defaults(),
		Names:    &egresstest.Resolver{},
		Dialer:   &egresstest.Dialer{Loopback: true},
		Clock:    &storetest.Clock{},
		stop:     func() {},
	}
	s.Names.Set("localhost", "127.0.0.1")
	c := &s.Config
	c.Listen, c.Storage, c.Clock, c.RetryBase = "127.0.0.1:0", storageOf(storetest.Migrated(tb)), s.Clock.Now, 50*time.Millisecond
	c.Egress.AllowPrivate, c.Egress.Resolver, c.Egress.Dialer = true, s.Names, s.Dialer
	c.Log = slog.New(slog.NewTextHandler(&s.output, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for _, change := range configure {
		change(c)
	}
	s.showLogsOnFailure()
	tb.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Stop shuts the host down in order.
func (s *Server) Stop() { s.stop() }

// Restart stops the host if it is running, and starts it on the same address and data.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	h, err := host.Open(s.tb.Context(), s.Config)
	if err != nil {
		s.tb.Fatal(err)
	}
	s.URL, s.Storage, s.Config.Listen = h.ListenURL(), s.Config.Storage, h.Addr()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- h.Serve(ctx) }()
	s.keys.Store(h.Keys)
	s.stop = sync.OnceFunc(func() {
		s.keys.Store(nil)
		cancel()
		if err := <-served; err != nil {
			s.tb.Error(err)
		}
	})
}

// WithWorkflows gives a host YAML or JSON definitions that every tenant may run.
func WithWorkflows(tb testing.TB, definitions ...string) func(*host.Config) {
	dir := WorkflowDir(tb, definitions...)
	return func(c *host.Config) { c.Workflows = append(c.Workflows, dir) }
}

// WorkflowDir writes YAML or JSON definitions to a new folder.
func WorkflowDir(tb testing.TB, definitions ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	for i, definition := range definitions {
		file := filepath.Join(dir, strconv.Itoa(i)+".yaml")
		if err := os.WriteFile(file, []byte(definition), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// Eventually waits until done reports true, for what no event announces.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Output collects what a running program writes.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
