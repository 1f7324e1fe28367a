//go:build unix

package soak

import (
	"hash/crc32"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

// notice is the body of a webhook or a callback.
type notice struct {
	Event event  `json:"event"`
	Token string `json:"token"`
	RunID string `json:"runId"`
}

// lingering keeps attempts in flight for long enough that faults hit some.
const lingering = 20 * time.Millisecond

func (c *cluster) receivers() http.Handler {
	var attempts atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charge/{order}", func(w http.ResponseWriter, r *http.Request) {
		order := r.PathValue("order")
		c.note(func(h *history) { h.Charges[order] = append(h.Charges[order], r.Header.Get("Idempotency-Key")) })
		c.linger(w, r, "fetch")
	})
	mux.HandleFunc("POST /callback/{order}", withNotice(func(w http.ResponseWriter, r *http.Request, n notice) {
		c.note(func(h *history) { h.Callbacks = append(h.Callbacks, n.Event) })
		offer(c.callbackOf(r.PathValue("order")), n)
		c.linger(w, r, "callback")
	}))
	mux.HandleFunc("POST /webhook", withNotice(func(w http.ResponseWriter, r *http.Request, n notice) {
		// One event in a hundred is always refused, and one attempt in ten at the others.
		const always, sometimes = 100, 10
		name := []byte(n.Event.RunID + n.Event.ID)
		if crc32.ChecksumIEEE(name)%always == 0 || attempts.Add(1)%sometimes == 0 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		c.note(func(h *history) { h.Webhooks = append(h.Webhooks, n.Event) })
		time.Sleep(lingering)
	}))
	c.receiveJobsAndNotes(mux)
	return mux
}

func withNotice(handle func(http.ResponseWriter, *http.Request, notice)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var n notice
		if err := json.UnmarshalRead(r.Body, &n); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		handle(w, r, n)
	}
}

func (c *cluster) linger(w http.ResponseWriter, r *http.Request, kind string) {
	if bird, ok := c.canaries.Load(r.PathValue("order")); ok {
		bird.(*canary).receive(w, r, kind)
		return
	}
	time.Sleep(lingering)
}

func (c *cluster) callbackOf(order string) chan notice {
	notices, _ := c.callbacks.LoadOrStore(order, make(chan notice, 1))
	return notices.(chan notice)
}
