package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wophost/wophost/bench/peers/front"
)

// host is a wophost server. Its only settings beyond the defaults let it reach the receiver.
type host struct {
	*system
	bench *bench
	// storage is the environment that names the database.
	storage []string
}

func (b *bench) newHost(s *system, flags ...string) *host {
	h := &host{system: s, bench: b, storage: []string{"WOPHOST_DATA_DIR=" + filepath.Join(s.dir, "data")}}
	if s.database != nil {
		h.storage = []string{"WOPHOST_DATABASE_URL=" + s.database.URL, "WOPHOST_MASTER_KEY=" + randomKey()}
	}
	serve := append([]string{"serve", "--listen", s.address, "--egress-allow", b.receiver.origin, "--egress-ca", b.receiver.certificate}, flags...)
	s.launch = func(ctx context.Context) error { return s.spawn(ctx, h.storage, b.wophost, serve...) }
	return h
}

func randomKey() string {
	var key [32]byte
	rand.Read(key[:])
	return base64.StdEncoding.EncodeToString(key[:])
}

// withHost gives use a running host on a new database.
func (b *bench) withHost(ctx context.Context, engine string, use func(*host) error, flags ...string) error {
	return b.withSystem(ctx, "wophost, "+engineNames[engine], engine, func(s *system) error {
		h := b.newHost(s, flags...)
		if _, err := h.restart(ctx); err != nil {
			return err
		}
		return use(h)
	})
}

func (b *bench) prepareWophost(ctx context.Context, s *system) (func() (*target, error), error) {
	h := b.newHost(s)
	return func() (*target, error) { return h.newTarget(ctx) }, nil
}

// newTarget sets a running host up for every workload.
func (h *host) newTarget(ctx context.Context) (*target, error) {
	t, err := h.newTenant(ctx, "acme")
	if err != nil {
		return nil, err
	}
	s, err := h.openShop(ctx)
	return &target{system: h.system, tenant: t, shop: s, newDriver: newWaitingDriver, catchUp: catchUp}, err
}

// catchUp brings the audit chain and the search index up to date, as reading them does. Left alone, they fall behind a full load.
func catchUp(ctx context.Context, t *tenant) error {
	defer t.close()
	if _, err := t.get("/admin/audit?limit=1"); err != nil {
		return err
	}
	return until(ctx, "the search index", time.Millisecond, func() (bool, error) {
		answer, err := t.get("/admin/runs?limit=1&q=unused")
		return !gjson.GetBytes(answer, "indexing").Bool(), err
	})
}

// admin is the subject of a tenant's first key.
const admin = "ana"

// loadKeys is how many keys a load is spread over.
const loadKeys = 16

// tenant is all that a workload needs to know of a system. A peer's has no keys.
type tenant struct {
	// client has the admin's key.
	*client
	name, address  string
	keys           [loadKeys]string
	callbackSecret string
}

// newTenant makes keys and stores the workloads' workflows.
func (h *host) newTenant(ctx context.Context, name string) (*tenant, error) {
	key, err := output(command(ctx, h.storage, h.bench.wophost, "keys", "create", "--tenant", name, "--subject", admin, "--admin"))
	if err != nil {
		return nil, err
	}
	t := &tenant{client: newClient(h.address, key), name: name, address: h.address}
	for i := range t.keys {
		answer, err := t.post("/admin/keys", fmt.Sprintf(`{"subject":"client-%d"}`, i), http.StatusCreated)
		if err != nil {
			return nil, err
		}
		t.keys[i] = gjson.GetBytes(answer, "key").Str
	}
	answer, err := t.get("/admin/callback-secret")
	t.callbackSecret = gjson.GetBytes(answer, "secret").Str
	call := fmt.Sprintf(`type: core.openwop.http.fetch, config: {method: POST, url: "%s", body: %s}`, h.bench.receiver.calls.url, front.CallBody)
	return t, errors.Join(err,
		t.define(front.ThreeNodes, threeOf("type: core.noop")),
		t.define(front.ThreeCalls, threeOf(call)),
		t.define(front.Approval, "nodes: [{id: gate, type: core.approvalGate, config: {title: Ship it, timeout: 24h}}]\n"))
}

func threeOf(node string) string {
	return fmt.Sprintf("nodes: [{id: a, %s}, {id: b, %[1]s}, {id: c, %[1]s}]\nedges: [a -> b -> c]\n", node)
}

func (t *tenant) define(id, yaml string) error {
	_, err := t.do(request{
		method: http.MethodPut, path: "/admin/workflows/" + id,
		body: "id: " + id + "\n" + yaml, mediaType: "application/yaml", want: http.StatusOK,
	})
	return err
}

// clients returns n clients, each with a connection of its own.
func (t *tenant) clients(n int) []*client {
	clients := make([]*client, 0, n)
	for len(clients) < n {
		clients = append(clients, newClient(t.address, t.keys[len(clients)%loadKeys]))
	}
	return clients
}
