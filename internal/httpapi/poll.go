package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/runs"
)

// pollBufferBytes is enough for most answers.
const pollBufferBytes = 16 << 10

var pollBuffers = sync.Pool{New: func() any { return new([pollBufferBytes]byte) }}

// pollRunEvents sends every event up to lastSequence, since clients take that
// as their next cursor. It holds one page of them at a time, and writes each
// as it was logged.
func (s *Server) pollRunEvents(c *call) error {
	after := c.numberOr("afterSequence", -1)
	follower := s.Runs.Follow(c.id)
	defer follower.Close()
	follower.StopWaiting = s.serving.Done()
	log, err := follower.Next(c.ctx, after, pollWait(c.arg("timeout").number))
	if err != nil {
		return err
	}

	room := pollBuffers.Get().(*[pollBufferBytes]byte)
	defer pollBuffers.Put(room)
	text := slices.Grow(room[:0], sizeOfSmall(log.Events)+512)
	text = append(append(text, `{"runId":"`...), c.id.String()...)
	text = append(append(append(text, `","status":"`...), log.Status...), `","isTerminal":`...)
	text = strconv.AppendBool(text, log.Status.Terminal())
	text = strconv.AppendInt(append(text, `,"lastSequence":`...), log.LastSequence, 10)
	text = append(text, `,"events":[`...)
	separator := ""
	for page := log; len(page.Events) > 0; {
		c.pageBytes = page.Bytes()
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
	if !c.response.Committed {
		c.response.Header()["Content-Type"] = jsonHeader
	}
	if err := c.write(text); err != nil {
		return nil, err
	}
	return text[:0], c.write(event)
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
