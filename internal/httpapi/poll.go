package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/runs"
)

// pollRunEvents sends every event up to lastSequence, since clients take that
// as their next cursor. It holds one page of them at a time, and writes each
// as it was logged.
func (s *Server) pollRunEvents(c *call) error {
	after := c.numberOr("afterSequence", -1)
	follower := s.Runs.Follow(c.id)
	defer follower.Close()
	log, err := s.awaitEvents(c, follower, after)
	if err != nil {
		return err
	}

	text := make([]byte, 0, sizeOfSmall(log.Events)+512)
	text = append(text, `{"runId":"`+c.id.String()+`","status":"`+string(log.Status)+`","isTerminal":`...)
	text = strconv.AppendBool(text, log.Status.Terminal())
	text = strconv.AppendInt(append(text, `,"lastSequence":`...), log.LastSequence, 10)
	text = append(text, `,"events":[`...)
	separator := ""
	for page := log; len(page.Events) > 0; {
		for _, event := range page.Events {
			if event.Sequence > log.LastSequence {
				break
			}
			if text, err = c.buffer(append(text, separator...), event.JSON); err != nil {
				return err
			}
			separator, after = ",", event.Sequence
		}
		if after >= log.LastSequence {
			break
		}
		c.response.Header()["Content-Type"] = jsonHeader
		if err := c.write(text); err != nil {
			return err
		}
		// The events that have been sent need not stay while the next are read.
		log.Events, page.Events = nil, nil
		if page, err = follower.Next(c.ctx, after, 0); err != nil {
			return err
		}
		text = text[:0]
	}
	text = append(text, "]}"...)
	if c.response.Committed {
		return c.write(text)
	}
	return c.sendJSON(http.StatusOK, text)
}

// buffer appends an event to the text that is still to be sent. A large one is sent at once, and never copied.
func (c *call) buffer(text, event []byte) ([]byte, error) {
	if len(event) < partBytes {
		return append(text, event...), nil
	}
	c.response.Header()["Content-Type"] = jsonHeader
	if err := c.write(text); err != nil {
		return nil, err
	}
	return text[:0], c.write(event)
}

// awaitEvents stops waiting when the host starts to drain.
func (s *Server) awaitEvents(c *call, follower *runs.Follower, after int64) (runs.Log, error) {
	ctx, stop := s.whileServing(c)
	defer stop()
	log, err := follower.Next(ctx, after, pollWait(c.arg("timeout").number))
	if err != nil && s.serving.Err() != nil {
		return follower.Next(c.ctx, after, 0)
	}
	return log, err
}

// pollWait ends an idle poll a little early, because clients and proxies commonly
// give up at the very timeout that was asked for, 30 s above all.
func pollWait(seconds int64) time.Duration {
	timeout := time.Duration(seconds) * time.Second
	return timeout - min(timeout/20, time.Second)
}

func sizeOfSmall(events []runs.Event) (size int) {
	for _, event := range events {
		if len(event.JSON) < partBytes {
			size += len(event.JSON) + 1
		}
	}
	return size
}
