package egress

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"testing"
	"time"
)

func TestALargeBodyWaitsForRoomOutsideItsTimeLimit(t *testing.T) {
	const limit = 300 * time.Millisecond
	for name, c := range map[string]struct {
		header      http.Header
		sent, asked int
	}{
		"small":          {sent: firstBytes - 1},
		"of known size":  {header: http.Header{"Content-Length": {strconv.Itoa(900_000)}}, sent: 900_000, asked: 900_000},
		"of no set size": {sent: firstBytes, asked: DefaultBody},
		"compressed":     {header: http.Header{"Content-Encoding": {"gzip"}}, sent: 10, asked: DefaultBody},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
				maps.Copy(w.Header(), c.header)
				_, _ = w.Write(make([]byte, c.sent))
			})
			req, asked := post(hookURL), 0
			req.Limits.Response = limit
			req.AwaitRoom = func(ctx context.Context, bytes int64) error {
				asked = int(bytes)
				select {
				case <-ctx.Done():
				case <-time.After(2 * limit):
				}
				return ctx.Err()
			}
			if resp := r.mustDo(t, req); resp.Cut || len(resp.Body) != c.sent || asked != c.asked {
				t.Errorf("got cut=%v and %d bytes, with room for %d", resp.Cut, len(resp.Body), asked)
			}
		})
	}
}

func TestTheTimeLimitGoesOnAfterAWaitForRoom(t *testing.T) {
	r := newReceiver(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = w.Write(make([]byte, 2*firstBytes))
		<-req.Context().Done()
	})
	req, waited := post(hookURL), false
	req.Limits.Response = 500 * time.Millisecond
	req.AwaitRoom = func(context.Context, int64) error {
		waited = true
		return nil
	}
	if resp := r.mustDo(t, req); !resp.Cut || !waited {
		t.Errorf("got cut=%v, and waited=%v", resp.Cut, waited)
	}
}
