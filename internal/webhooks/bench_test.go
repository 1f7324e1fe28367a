package webhooks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/outbox"
)

// BenchmarkDelivery goes from a committed event to a recorded success over
// HTTPS, with the receiver in the same process.
func BenchmarkDelivery(b *testing.B) {
	for _, kind := range []string{"webhook", "callback"} {
		b.Run(kind, func(b *testing.B) {
			receiver := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
			}))
			b.Cleanup(receiver.Close)
			const writers = 64
			ahead := make(chan struct{}, 1024)
			r := newRig(b, func(o *rigOptions) {
				o.egress.CAFiles = []string{egresstest.CAFile(b, receiver)}
				o.outbox.OnAttempt = func(outbox.State, time.Duration) { <-ahead }
			}).start()
			queue := func() { r.notify(acme, receiver.URL) }
			if kind == "webhook" {
				r.subscribe(acme, receiver.URL)
				queue = func() { r.complete(acme, 1) }
			}
			b.ReportAllocs()
			b.ResetTimer()
			var writing sync.WaitGroup
			for writer := range writers {
				writing.Go(func() {
					for i := writer; i < b.N; i += writers {
						ahead <- struct{}{}
						queue()
					}
				})
			}
			writing.Wait()
			r.awaitCount("outbox WHERE state = 'pending'", 0)
		})
	}
}
