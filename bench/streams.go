package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/wophost/wophost/bench/peers/front"
)

// holdStreams opens one event stream on each of many waiting runs.
func holdStreams(ctx context.Context, h *host, record recorder) error {
	t, err := h.newTenant(ctx, "acme")
	if err != nil {
		return err
	}
	runs := make([]string, h.bench.streams)
	err = spread(ctx, t.clients(manyClients), len(runs), func(c *client, i int) (err error) {
		runs[i], err = c.create(creation(front.Approval))
		return err
	})
	if err != nil {
		return err
	}
	// The streams must not fit into memory that creating the runs left free.
	t.close()
	if _, err := h.restart(ctx); err != nil {
		return err
	}
	before, err := h.footprint()
	if err != nil {
		return err
	}
	ctx, closeStreams := context.WithTimeoutCause(ctx, patience, errors.New("opening and ending the streams took too long"))
	defer closeStreams()
	streams := make([]io.Reader, len(runs))
	err = spread(ctx, t.clients(manyClients), len(runs), func(c *client, i int) (err error) {
		streams[i], err = c.openStream(ctx, runs[i], "updates")
		return err
	})
	if err != nil {
		return err
	}
	idleCPU, err := h.idleCPU(ctx)
	if err != nil {
		return err
	}
	after, err := h.footprint()
	if err != nil {
		return err
	}
	// The figure counts only if every stream was still open.
	err = spread(ctx, t.clients(manyClients), len(runs), func(c *client, i int) error {
		if err := c.accept(runs[i], gatePath(runs[i])); err != nil {
			return err
		}
		rest, err := io.ReadAll(streams[i])
		if err == nil && !bytes.Contains(rest, []byte(completedFrame)) {
			err = errors.New("a stream ended before its run")
		}
		return err
	})
	if err == nil {
		each := (float64(after.own.rss) - float64(before.own.rss)) / 1024 / float64(len(runs))
		record("KiB for each of "+whole(len(runs))+" open streams, on another host", figure(each))
		record("Idle CPU with those streams, % of a core", idleCPU)
	}
	return err
}

// streaming is net/http, whose bodies can be read as they arrive.
var streaming = &http.Transport{DisableKeepAlives: true}

// open returns the body of a 200 as it arrives. It is closed with ctx.
func (c *client) open(ctx context.Context, method, path string, body io.Reader) (io.Reader, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.conn.Addr+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
	}
	response, err := streaming.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, &wrongStatus{response.StatusCode, fmt.Sprintf("%s %.60s answered %s", method, path, response.Status)}
	}
	return response.Body, nil
}

// openStream returns once the first frame has arrived.
func (c *client) openStream(ctx context.Context, run, mode string) (io.Reader, error) {
	body, err := c.open(ctx, http.MethodGet, "/runs/"+inURL(run)+"/events?streamMode="+mode, nil)
	if err != nil {
		return nil, err
	}
	stream := bufio.NewReader(body)
	_, err = stream.Peek(1)
	return stream, err
}
