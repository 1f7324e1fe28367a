package golden

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/hosttest"
)

type object = hosttest.Object

// manifest is what the release told its clients while it wrote a store.
type manifest struct {
	// StoppedAt is when the release was killed. Later builds start their clock there.
	StoppedAt time.Time `json:"stoppedAt"`
	MasterKey string    `json:"masterKey"`
	// Outside is the origin that stored URLs name.
	Outside string `json:"outside"`
	// Keys holds an API key for each subject.
	Keys map[string]string `json:"keys"`
	// Notes holds what each scenario kept for its second half.
	Notes map[string]map[string]string `json:"notes"`
	// Reads holds the admin's answer to a GET of each path.
	Reads map[string]jsontext.Value `json:"reads"`
	// Events holds the log of every run.
	Events map[string][]jsontext.Value `json:"events"`
}

// world is what one scenario works with, under the release or under this build.
type world struct {
	*testing.T
	*manifest
	name    string
	host    *hosttest.Instance
	outside *outside
}

// as calls the host with a subject's key, or with none for "".
func (w world) as(subject string) *hosttest.Client {
	client := w.host.With(w.Keys[subject]).In(w.T)
	// An old release need not fit today's contract.
	client.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return client
}

func (w world) keep(name, value string) { w.Notes[w.name][name] = value }
func (w world) kept(name string) string { return w.Notes[w.name][name] }

// url is an address of the outside world that only this scenario uses.
func (w world) url(behaviour string) string { return w.Outside + w.path(behaviour) }

func (w world) path(behaviour string) string { return "/" + behaviour + "/" + w.name }

// start begins the scenario's run, as sam.
func (w world) start(body object, headers ...string) hosttest.Run {
	w.Helper()
	if body["workflowId"] == nil {
		body["workflowId"] = w.name
	}
	run := w.as("sam").CreateRun(body, headers...)
	w.keep("run", run.ID)
	return run
}

// run is the scenario's run as a subject sees it.
func (w world) run(subject string) hosttest.Run { return w.as(subject).Run(w.kept("run")) }

func (w world) answer(subject, nodeID string, value any) {
	w.Helper()
	w.run(subject).Resolve(nodeID, value).Want(http.StatusOK)
}

func (w world) refused(subject, nodeID string) {
	w.Helper()
	w.run(subject).Resolve(nodeID, accept).Want(http.StatusForbidden)
}

func (w world) post(subject, suffix string, body object) {
	w.Helper()
	if answer := w.as(subject).Post(w.run(subject).Path+suffix, body); answer.Status >= http.StatusMultipleChoices {
		w.Fatalf("POST %s answered %s", suffix, answer.JSON)
	}
}

// awaitEvents waits until the run has that many events of a type, and gives the last.
func (w world) awaitEvents(eventType string, count int) hosttest.JSON {
	w.Helper()
	var events []hosttest.JSON
	hosttest.Eventually(w.T, eventType, func() bool {
		events = w.run("admin").Events(eventType)
		return len(events) >= count
	})
	return events[count-1]
}

// received waits for a request to one of the scenario's addresses, and gives the latest.
func (w world) received(behaviour string) hosttest.Delivery {
	w.Helper()
	var all []hosttest.Delivery
	hosttest.Eventually(w.T, "a request to "+w.path(behaviour), func() bool {
		all = w.outside.requestsTo(w.path(behaviour))
		return len(all) > 0
	})
	return all[len(all)-1]
}

func (w world) equal(what, got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("%s is %q, want %q", what, got, want)
	}
}

// outside plays every service and receiver. The first segment of a path says how
// it behaves until it is mended: ok, refuse (409), busy (503) or hang.
type outside struct {
	*httptest.Server
	mended chan struct{}

	mu       sync.Mutex
	requests []hosttest.Delivery
}

func newOutside(t *testing.T) *outside {
	o := &outside{mended: make(chan struct{})}
	o.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		o.mu.Lock()
		o.requests = append(o.requests, hosttest.Delivery{JSON: body, Method: r.Method, Target: r.URL.Path, Header: r.Header})
		o.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch behaviour, _, _ := strings.Cut(r.URL.Path[1:], "/"); {
		case behaviour == "refuse":
			w.WriteHeader(http.StatusConflict)
		case behaviour == "busy" && !o.isMended():
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(http.StatusServiceUnavailable)
		case behaviour == "hang":
			select {
			case <-o.mended:
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		}
		fmt.Fprint(w, `{"receipt":"r-1"}`)
	}))
	t.Cleanup(o.Close)
	return o
}

func (o *outside) isMended() bool {
	select {
	case <-o.mended:
		return true
	default:
		return false
	}
}

func (o *outside) requestsTo(path string) []hosttest.Delivery {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.requests), func(d hosttest.Delivery) bool { return d.Target != path })
}
