package egress

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

// deadline is a response's time limit, which stands still while the host itself keeps the response waiting.
type deadline struct {
	at     time.Time
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func withDeadline(ctx context.Context, limit time.Duration) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return ctx, &deadline{at: time.Now().Add(limit), timer: timer, cancel: cancel}
}

func (d *deadline) pause() (resume func()) {
	left := time.Until(d.at)
	d.timer.Stop()
	return func() { d.timer.Reset(left) }
}

func (d *deadline) end() {
	d.timer.Stop()
	d.cancel(nil)
}

// firstBytes of a body are read before any wait. Most end within them, though they do not say their length.
const firstBytes = 128 << 10

func (r Request) readBody(ctx context.Context, resp *http.Response, limit int64, d *deadline) (body []byte, cut bool) {
	switch {
	case resp.Body == http.NoBody:
		return nil, false
	case resp.StatusCode == http.StatusSwitchingProtocols:
		// This body is the bare connection, which the deadline no longer covers.
		return nil, true
	}
	limited := io.LimitReader(resp.Body, limit+1)
	if r.DiscardBody {
		n, err := io.Copy(io.Discard, limited)
		return nil, err != nil || n > limit
	}
	body, err := io.ReadAll(io.LimitReader(limited, firstBytes))
	isCompressed := resp.Header.Get("Content-Encoding") != ""
	if err == nil && r.AwaitRoom != nil && (len(body) == firstBytes || isCompressed) {
		most := limit
		if resp.ContentLength >= 0 && !isCompressed {
			most = min(resp.ContentLength, limit)
		}
		resume := d.pause()
		err = r.AwaitRoom(ctx, most)
		resume()
	}
	if err == nil && len(body) == firstBytes {
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), limited))
	}
	if int64(len(body)) > limit {
		return body[:limit], true
	}
	// A service that sees the connection close may end its body in good order, though early.
	return body, err != nil || ctx.Err() != nil
}
