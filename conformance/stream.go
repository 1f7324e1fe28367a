package conformance

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A stream is an open response of server-sent events.
type stream struct {
	reply
	lines *bufio.Scanner
}

// A frame is one server-sent event, or one comment.
type frame struct {
	id, event string
	data      value
	isComment bool
}

var acceptStream = header{"Accept", "text/event-stream"}

func lastEventID(sequence int) header { return header{"Last-Event-ID", strconv.Itoa(sequence)} }

func (r run) stream(query string, overrides ...header) stream {
	return r.streamFor(r.p.Wait, query, overrides...)
}

// streamFor opens the run's events, and gives up on them after limit.
func (r run) streamFor(limit time.Duration, query string, overrides ...header) stream {
	p := r.p
	ctx, cancel := context.WithTimeout(p.ctx, limit)
	p.undo = append(p.undo, cancel)
	p.last = &exchange{method: http.MethodGet, path: r.path() + "/events" + query, overrides: append(overrides, acceptStream)}
	body, err := p.open(ctx, p.last)
	p.require(err == nil, "no response: %v", err)
	s := stream{reply{p.last, p}, bufio.NewScanner(io.LimitReader(body, maxBodyBytes))}
	s.lines.Buffer(nil, maxBodyBytes)
	p.undo = append(p.undo, func() {
		body.Close()
		p.keep(s.exchange)
	})
	if s.status != http.StatusOK {
		s.rest() // so that the report shows the error
	}
	s.want(http.StatusOK)
	contentType := s.header.Get("Content-Type")
	s.require(strings.HasPrefix(contentType, acceptStream.value), "Content-Type is %q, want %s", contentType, acceptStream.value)
	return s
}

// next returns the next frame or comment, and false once the stream is closed or has timed out.
func (s stream) next() (frame, bool) {
	var f frame
	var data []string
	for s.lines.Scan() {
		line := s.lines.Text()
		s.body = append(append(s.body, line...), '\n')
		field, text, _ := strings.Cut(line, ":")
		text = strings.TrimPrefix(text, " ")
		switch {
		case line == "" && data != nil:
			f.data = value{raw: []byte(strings.Join(data, "\n")), path: "data", from: s.reply}
			return f, true
		case line == "":
			f = frame{}
		case field == "" && f.id == "" && f.event == "" && data == nil:
			return frame{isComment: true}, true
		case field == "id":
			f.id = text
		case field == "event":
			f.event = text
		case field == "data":
			data = append(data, text)
		}
	}
	return f, false
}

// until reads up to the first frame that is wanted.
func (s stream) until(what string, wanted func(frame) bool) {
	for {
		f, open := s.next()
		s.require(s.lines.Err() == nil, "gave up waiting for %s: %v", what, s.lines.Err())
		s.require(open, "the stream ended before %s", what)
		if wanted(f) {
			return
		}
	}
}

// rest reads frames until the host closes the stream.
func (s stream) rest() []frame {
	var frames []frame
	for f, open := s.next(); open; f, open = s.next() {
		if !f.isComment {
			frames = append(frames, f)
		}
	}
	s.require(s.lines.Err() == nil, "the host did not close the stream: %v", s.lines.Err())
	return frames
}

// carries demands that the rest of the stream is exactly these events.
func (s stream) carries(events []value) {
	frames := s.rest()
	s.require(len(frames) == len(events), "the stream has %d frames, want the events %v", len(frames), sequences(events))
	for i, f := range frames {
		f.data.sameAs(events[i])
		s.require(f.id == events[i].at("sequence").String(), "frame %d has the id %q, want its sequence", i, f.id)
		s.require(f.event == events[i].at("type").str(), "frame %d is named %q, want its type", i, f.event)
	}
}

// needsStreamMode stands the check down if the host lists the modes it serves without this one.
func (r run) needsStreamMode(mode string) {
	served := r.get("/events?streamMode=unheard-of", acceptStream).refused("unsupported_stream_mode").at("details.supported")
	r.p.appliesIf(slices.Contains(served.strings(), mode), "the host does not serve the stream mode %s", mode)
}
