package hosttest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/httpapi/apitest"
)

// Receiver takes callbacks and webhooks on loopback, over http. It holds each against the API's contract.
type Receiver struct {
	URL string

	status     atomic.Int64
	deliveries chan Delivery
	tb         testing.TB
}

// Delivery is one request to a Receiver.
type Delivery struct {
	JSON
	Method, Target string
	Header         http.Header
	// Status is what the receiver answered.
	Status int
}

// NewReceiver starts a receiver that answers 204 until told otherwise.
func NewReceiver(tb testing.TB) *Receiver {
	r := &Receiver{deliveries: make(chan Delivery, 4096), tb: tb}
	r.Answer(http.StatusNoContent)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		if err := apitest.Sent(request.Header, body); err != nil {
			tb.Errorf("the host sent this against the contract: %v\n%.2000s", err, body)
		}
		d := Delivery{JSON: body, Method: request.Method, Target: request.RequestURI, Header: request.Header, Status: int(r.status.Load())}
		select {
		case r.deliveries <- d:
			w.WriteHeader(d.Status)
		case <-tb.Context().Done():
		}
	}))
	tb.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Answer sets the status of the answers from now on.
func (r *Receiver) Answer(status int) { r.status.Store(int64(status)) }

// Next waits for the next request.
func (r *Receiver) Next() Delivery {
	r.tb.Helper()
	select {
	case d := <-r.deliveries:
		return d
	case <-time.After(Patience):
		r.tb.Fatal("gave up waiting for a delivery")
		return Delivery{}
	}
}

// Accept makes a failing receiver answer 204, and waits for the first request that it accepts.
func (r *Receiver) Accept() Delivery {
	r.tb.Helper()
	r.Answer(http.StatusNoContent)
	for {
		if d := r.Next(); d.Status == http.StatusNoContent {
			return d
		}
	}
}

// SignedWith checks OpenWOP-Signature as a receiver would, with none of the host's code.
func (d Delivery) SignedWith(secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(d.Header.Get("OpenWOP-Timestamp") + "." + d.String()))
	return d.Header.Get("OpenWOP-Signature") == "sha256="+hex.EncodeToString(mac.Sum(nil))
}
