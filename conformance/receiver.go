package conformance

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A receiver is the runner's own server. Each inbox has a path that cannot be guessed.
type receiver struct {
	url    string
	server *http.Server
	mux    *http.ServeMux
	issuer *issuer
}

func startReceiver(listener net.Listener, url string) *receiver {
	r := &receiver{url: url, mux: http.NewServeMux()}
	r.issuer = newIssuer(r.mux, url)
	r.server = &http.Server{Handler: r.mux, ReadHeaderTimeout: DefaultWait}
	go r.server.Serve(listener) //nolint:errcheck // ends when Run closes the server; a dead receiver shows as missing deliveries
	return r
}

// A delivery is one request that the host made to an inbox.
type delivery struct {
	reply
	at time.Time
	// attempt counts, from 1, the requests with this body and subscription.
	attempt int
}

func (d delivery) subscription() string { return d.header.Get("OpenWOP-Webhook-Id") }

func (d delivery) isVerification() bool { return d.json().at("challenge").exists() }

// A responder answers a delivery.
type responder func(http.ResponseWriter, *http.Request, delivery)

// acknowledge takes every delivery and passes endpoint verification.
func acknowledge(w http.ResponseWriter, _ *http.Request, d delivery) {
	if !d.isVerification() {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, object(`"challenge":`+d.json().at("challenge").String())) // the host reports a lost answer
}

// failFirst answers the first n attempts of each delivery with a status.
func failFirst(n, status int) responder {
	return func(w http.ResponseWriter, r *http.Request, d delivery) {
		if d.attempt <= n && !d.isVerification() {
			w.WriteHeader(status)
			return
		}
		acknowledge(w, r, d)
	}
}

func redirectTo(target *inbox) responder {
	return func(w http.ResponseWriter, r *http.Request, _ delivery) {
		http.Redirect(w, r, target.url, http.StatusTemporaryRedirect)
	}
}

// An inbox is one URL on the receiver, and what has arrived there.
type inbox struct {
	p   *probe
	url string
	// tag keeps other checks' runs away from the inbox's subscriptions.
	tag string

	mu       sync.Mutex
	received []delivery
}

func (p *probe) inbox(respond responder) *inbox {
	p.blockedUnless(p.receiver != nil, "needs a receiver URL that the host can reach")
	path := "/in/" + rand.Text()
	in := &inbox{p: p, url: p.receiver.url + path, tag: fixturePrefix + rand.Text()}
	p.receiver.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		e := &exchange{method: r.Method, path: "from the host to the runner's receiver", header: r.Header.Clone(), body: body}
		respond(w, r, in.keep(delivery{reply{e, p}, time.Now(), 1}))
	})
	return in
}

func (in *inbox) keep(d delivery) delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, earlier := range in.received {
		if earlier.subscription() == d.subscription() && earlier.json().at("event.eventId").str() == d.json().at("event.eventId").str() {
			d.attempt++
		}
	}
	in.received = append(in.received, d)
	return d
}

func (in *inbox) tags() string { return `"tags":[` + encode(in.tag) + `]` }

func (in *inbox) all() []delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.received)
}

func (in *inbox) where(wanted func(delivery) bool) []delivery {
	return slices.DeleteFunc(in.all(), func(d delivery) bool { return !wanted(d) })
}

func about(r run) func(delivery) bool {
	return func(d delivery) bool { return d.json().at("runId").str() == r.id }
}

// await waits for n deliveries: the usual time for one, a retry schedule's for more.
func (in *inbox) await(n int, wanted func(delivery) bool) []delivery {
	limit := in.p.Wait
	if n > 1 {
		limit = in.p.RetryWait
	}
	var got []delivery
	in.p.within(limit, func() bool {
		got = in.where(wanted)
		return len(got) >= n
	})
	if 0 < len(got) && len(got) < n {
		in.p.needsWholeSchedule()
	}
	in.p.require(len(got) >= n, "the receiver got %d requests in %s, want %d", len(got), limit, n)
	return got
}

// quietPeriod is how long the runner watches for something that must not come.
const quietPeriod = 1500 * time.Millisecond

func (in *inbox) neverGets(what string, unwanted func(delivery) bool) {
	in.p.sleep(quietPeriod)
	for _, d := range in.where(unwanted) {
		d.require(false, "the receiver got %s", what)
	}
}

func anything(delivery) bool { return true }

// reaches blocks the check if the host's guard refuses the receiver, as it may.
func (in *inbox) reaches(r reply) reply {
	refused := r.code() == "webhook_url_rejected" || r.json().at("details.field").str() == "callbackUrl"
	in.p.blockedUnless(!refused, "the host refuses the receiver's URL; allow its origin, or give it a public https URL")
	return r
}
