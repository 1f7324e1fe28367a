//go:build unix

package soak

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/store/storetest"
)

var subscribedTypes = append([]string{"run.started", "interrupt.requested", "interrupt.resolved"}, terminalTypes...)

// cluster is the hosts, their database, and the clients and receivers around them.
type cluster struct {
	t     *testing.T
	hosts []*hosttest.Process
	// postgres and network are nil on SQLite.
	postgres *storetest.Postgres
	network  *storetest.Proxy

	urls     []string
	turn     atomic.Int64
	key      string
	client   *http.Client
	receiver string

	// answers counts requests that have had one. lastFault is in Unix milliseconds.
	answers, lastFault atomic.Int64

	mu      sync.Mutex
	history history
	// callbacks and canaries are keyed by order.
	callbacks, canaries sync.Map
}

func startCluster(t *testing.T, hosts int) *cluster {
	c := &cluster{t: t, history: history{Created: map[string]string{}, Charges: map[string][]string{}}}
	// A request to a frozen host is given up and sent elsewhere, and then takes effect late.
	c.client = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: maxOrdersInFlight}}
	receiver := httptest.NewServer(c.receivers())
	t.Cleanup(receiver.Close)
	c.receiver = receiver.URL

	storage := host.Storage{DataDir: t.TempDir()}
	if storetest.OnPostgres() {
		// A crash of the server loses its own buffers and not the system's, so syncs would only cost time.
		c.postgres = storetest.RequirePostgres(t, "fsync=off")
		c.network = storetest.NewProxy(t, c.postgres.URL)
		storage.DatabaseURL, storage.MasterKey = c.network.URL, hosttest.MasterKey
	}
	folder := hosttest.WorkflowDir(t, strings.Split(strings.ReplaceAll(workflows+waitWorkflows, "RECEIVER", c.receiver), "\n---\n")...)
	for range hosts {
		p := hosttest.StartProcessOn(t, storage, "--workflows", folder, "--egress-allow", c.receiver,
			"--retry-base", "100ms", "--retry-attempts", "4", "--log-level", "warn")
		c.hosts, c.urls = append(c.hosts, p), append(c.urls, p.URL)
	}
	c.key = c.hosts[0].Key("acme", "admin", auth.AllScopes()...)
	c.send(request{method: http.MethodPut, path: "/admin/approvers/clerk", body: hosttest.Object{"notificationUrl": c.receiver + "/note"}, want: []int{http.StatusOK}})
	c.post("/webhooks", hosttest.Object{"url": c.receiver + "/webhook", "events": subscribedTypes}, http.StatusCreated)
	return c
}

type request struct {
	method, path string
	body         hosttest.Object
	want         []int
	// host is empty for a request that any host may take.
	host string
	// anonymous leaves the API key out.
	anonymous bool
}

type answer struct {
	status   int
	body     hosttest.JSON
	replayed bool
}

func (c *cluster) post(path string, body hosttest.Object, want ...int) answer {
	return c.send(request{method: http.MethodPost, path: path, body: body, want: want})
}

// send is a careful client behind a load balancer with no stickiness: it repeats
// a request, under one idempotency key, until it has an answer other than 503.
func (c *cluster) send(r request) answer {
	idempotencyKey := rand.Text()
	began, anyHost := time.Now(), r.host == ""
	for try := 0; c.t.Context().Err() == nil; try++ {
		if anyHost {
			r.host = c.urls[c.turn.Add(1)%int64(len(c.urls))]
		}
		got, err := c.try(r, idempotencyKey)
		switch {
		case c.overdue(began):
			c.surprise("%s %s had no answer in time: %v %s", r.method, r.path, err, got.body)
			return answer{}
		case err != nil || got.status == http.StatusServiceUnavailable:
			time.Sleep(time.Duration(min(try+1, 10)) * 20 * time.Millisecond)
			continue
		case !slices.Contains(r.want, got.status):
			c.surprise("%s %s answered %d %s", r.method, r.path, got.status, got.body)
		}
		c.answers.Add(1)
		c.note(func(h *history) {
			if try > 0 {
				h.Retried++
			}
			if got.replayed {
				h.Replayed++
			}
		})
		return got
	}
	return answer{}
}

// overdue reports whether a wait has lasted too long. Progress is owed only once the faults stop.
func (c *cluster) overdue(began time.Time) bool {
	return min(time.Since(began), time.Since(time.UnixMilli(c.lastFault.Load()))) > 2*hosttest.Patience
}

func (c *cluster) try(r request, idempotencyKey string) (got answer, err error) {
	header := http.Header{"Openwop-Version": {"2"}}
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body, json.Deterministic(true)); err != nil {
			return got, err
		}
		header.Set("Content-Type", "application/json")
		header.Set("Idempotency-Key", idempotencyKey)
	}
	if !r.anonymous {
		header.Set("Authorization", "Bearer "+c.key)
	}
	outgoing, err := http.NewRequestWithContext(c.t.Context(), r.method, r.host+r.path, bytes.NewReader(body))
	if err != nil {
		return got, err
	}
	outgoing.Header = header
	response, err := c.client.Do(outgoing)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "" {
		c.surprise("%s %s answered 503 without Retry-After", r.method, r.path)
	}
	got.status, got.replayed = response.StatusCode, response.Header.Get("OpenWOP-Idempotent-Replay") == "true"
	got.body, err = io.ReadAll(response.Body)
	return got, err
}
