package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

var eventChecks = []check{
	{"events.order", "", "A log starts at sequence 0 with run.started, has its nodes in edge order, and ends with run.completed and its outputs.", func(p *probe) {
		log := p.start("multi-node").await("completed").log()
		log.inOrder("run.started", "node.started@a", "node.completed@a", "node.started@b", "node.completed@b", "node.started@c", "node.completed@c", "run.completed")
		log.first("run.started").at("sequence").is(`0`)
		log.payload("run.completed").at("outputs").fits("object")
		if attempt := log.payload("node.started").at("attempt"); attempt.exists() {
			attempt.is(`0`)
		}
	}},
	{"events.poll-cursor", "", "afterSequence is exclusive, zero differs from absent, and lastSequence is always the log's highest.", func(p *probe) {
		r := p.start("multi-node").await("completed")
		events := r.log().list()
		p.require(len(events) > 0, "the log is empty")
		last := slices.Max(sequences(events))
		for i, cursor := range append(sequences(events), last+1000) {
			page := r.poll(fmt.Sprint("&afterSequence=", cursor)).fits("poll").is(`{"lastSequence":%d,"status":"completed","isTerminal":true}`, last)
			got, tail := page.at("events").list(), events[min(i+1, len(events)):]
			p.require(len(got) <= len(tail) && (len(got) > 0 || len(tail) == 0), "the page holds %v, want %v or a start of it", sequences(got), sequences(tail))
			for j, event := range got {
				event.sameAs(tail[j])
			}
		}
	}},
	{"events.poll-bounds", "", "afterSequence is 0 or more, and timeout is 1 to 60.", func(p *probe) {
		r := p.finished()
		for _, query := range []string{"afterSequence=-1", "afterSequence=first", "timeout=0", "timeout=61"} {
			r.get("/events/poll?" + query).invalid()
		}
	}},
	{"events.poll-live", "", "On a live run a poll at the end of the log answers with no events, and later with the new ones.", func(p *probe) {
		r := p.waiting("approval")
		r.awaitEvents("node.suspended", 1)
		cursor := "&afterSequence=" + r.poll("").at("lastSequence").String()
		r.poll(cursor).is(`{"events":[],"status":"waiting-approval","isTerminal":false}`)
		eventLog{r.decide(accept).await("completed").poll(cursor).at("events")}.inOrder("interrupt.resolved", "run.completed")
	}},
}

var streamChecks = []check{
	{"stream.keep-alive", "", "A quiet stream gets a comment at least every 30 s.", func(p *probe) {
		s := p.waiting("approval").streamFor(32*time.Second, "")
		opened := time.Now()
		s.until("a keep-alive comment", func(f frame) bool { return f.isComment && time.Since(opened) > time.Second })
	}},
	{"stream.debug", "", "In debug mode each frame is a logged event, with its sequence as id and its type as name, and the host closes after the last.", func(p *probe) {
		r := p.finished()
		r.needsStreamMode("debug")
		r.stream("?streamMode=debug").carries(r.log().list())
	}},
	{"stream.updates", "", "The default mode, updates, sends run transitions and nodes' endings, and no node.started.", func(p *probe) {
		r := p.finished()
		updates := slices.DeleteFunc(r.log().list(), func(event value) bool {
			return !listed("run.started node.completed run.completed", event.at("type").str())
		})
		r.stream("").carries(updates)
		r.stream("?streamMode=updates").carries(updates)
	}},
	{"stream.resume", "", "Last-Event-ID is exclusive; at or past the end, an ended run's stream is a 200 that closes with no frame.", func(p *probe) {
		r := p.finished()
		r.needsStreamMode("debug")
		events := r.log().list()
		for i, sequence := range sequences(events) {
			r.stream("?streamMode=debug", lastEventID(sequence)).carries(events[i+1:])
		}
		r.stream("?streamMode=debug", lastEventID(1_000_000)).carries(nil)
	}},
	{"stream.resume-after-auth", "", "Authorization is checked before Last-Event-ID is read.", func(p *probe) {
		bad := header{"Last-Event-ID", "first"}
		p.finished().get("/events", acceptStream, bad, anonymous).want(http.StatusUnauthorized)
		run{p, foreignID}.get("/events", acceptStream, bad).refused("id_tenant_mismatch")
	}},
	{"stream.live", "", "A live stream sends events as they happen, and one resumed at the end stays open.", func(p *probe) {
		r := p.waiting("approval")
		fromStart := r.stream("")
		fromStart.until("node.suspended", func(f frame) bool { return f.event == "node.suspended" })
		resumed := r.stream("", lastEventID(r.poll("").at("lastSequence").int()))
		r.decide(accept)
		for _, s := range []stream{fromStart, resumed} {
			s.until("run.completed", func(f frame) bool { return f.event == "run.completed" })
			s.carries(nil)
		}
	}},
	{"stream.bad-mode", "", "A bad streamMode is 400 unsupported_stream_mode with the served modes, before content negotiation.", func(p *probe) {
		r := p.finished()
		for _, mode := range []string{"unheard-of", "values,updates", "updates,"} {
			served := r.get("/events?streamMode=" + mode).refused("unsupported_stream_mode").at("details.supported")
			served.require(slices.Contains(served.strings(), "updates"), "lacks updates")
		}
	}},
	{"stream.values", "", "In values mode every frame is a state.snapshot, and a resumed stream opens with one.", func(p *probe) {
		r := p.finished()
		r.needsStreamMode("values")
		for _, s := range []stream{r.stream("?streamMode=values"), r.stream("?streamMode=values", lastEventID(0))} {
			frames := s.rest()
			s.require(len(frames) > 0, "the stream has no frame")
			for _, f := range frames {
				s.require(f.event == "state.snapshot", "a frame is named %q, want state.snapshot", f.event)
				f.data.fits("snapshot")
			}
			frames[len(frames)-1].data.is(`{"runId":%q,"status":"completed"}`, r.id)
		}
	}},
	{"stream.messages", "", "In messages mode a run with no output chunks sends nothing; a list of modes sends their union.", func(p *probe) {
		r := p.finished()
		r.needsStreamMode("messages")
		r.stream("?streamMode=messages").carries(nil)
		union := r.stream("?streamMode=updates,messages")
		got, want := len(union.rest()), len(r.stream("").rest())
		union.require(got == want, "the stream has %d frames, want the %d of updates", got, want)
	}},
	{"stream.batches", "", "With bufferMs, events come in batches, flushed on node.suspended and at the end.", func(p *probe) {
		const window = 5000 * time.Millisecond
		r := p.waiting("approval")
		s := r.stream("?bufferMs=" + strconv.Itoa(int(window.Milliseconds())))
		opened := time.Now()
		batched := false
		batchHolds := func(eventType string) func(frame) bool {
			return func(f frame) bool {
				batched = batched || f.event == "batch"
				// An event that is alone may come as a plain frame.
				return f.event == eventType || f.event == "batch" && len(eventLog{f.data}.all(eventType)) > 0
			}
		}
		s.until("node.suspended", batchHolds("node.suspended"))
		s.require(time.Since(opened) < window, "the batch with node.suspended waited out its window")
		r.decide(accept)
		s.until("run.completed", batchHolds("run.completed"))
		s.carries(nil)
		s.require(batched, "no frame is named batch")
		r.get("/events?bufferMs=5001", acceptStream).invalid()
	}},
}
