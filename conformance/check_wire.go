package conformance

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// wireChecks hold every response that any check received to the rules that
// bind all responses. So one broken rule fails one check, and not all of them.
var wireChecks = []check{
	{"wire.headers", "", "Every response has OpenWOP-Version: 2.<minor>, and none of the retired headers.", func(p *probe) {
		for _, r := range p.traffic() {
			version := r.header.Get("OpenWOP-Version")
			r.require(strings.HasPrefix(version, "2."), "OpenWOP-Version is %q", version)
			for name := range r.header {
				name = strings.ToLower(name)
				retired := strings.HasPrefix(name, "x-openwop-") || strings.HasPrefix(name, "x-pack-") || listed("x-dedup x-force-engine-version capabilities-etag", name)
				r.require(!retired, "the response has the retired header %s", name)
			}
		}
	}},
	{"wire.errors", "", "Every error is {error, message, details?} with a registered code at its status; only Retry-After carries retry timing.", func(p *probe) {
		for _, r := range p.traffic() {
			if r.status < http.StatusBadRequest {
				continue
			}
			r.json().fits("error")
			r.require(statusOf(r.code()) == r.status || p.isVendors(r.code()), "%s is not a registered code for the status %d", r.code(), r.status)
			if r.status == http.StatusTooManyRequests {
				r.hasRetryAfter()
			}
		}
	}},
	{"wire.bodies", "", "Every successful response has its operation's shape.", func(p *probe) {
		for _, r := range p.traffic() {
			if op, _ := r.operation(); op.shape != "" && r.succeeded() {
				r.json().fits(op.shape)
			}
		}
	}},
	{"wire.events", "", "Every event has the closed envelope, a registered type and that type's payload.", func(p *probe) {
		for _, page := range p.pages() {
			for _, event := range page.at("events").list() {
				event.isEvent()
				event.at("runId").sameAs(page.at("runId"))
				eventType := event.at("type")
				eventType.require(listed(eventTypes, eventType.str()) || p.isVendors(eventType.str()), "is %s, which is not registered", eventType)
			}
		}
	}},
	{"wire.event-codes", "", "The code of every failed node and run is a registered one.", func(p *probe) {
		for _, page := range p.pages() {
			for _, event := range page.at("events").list() {
				if code := event.at("payload.error.code"); code.exists() {
					code.require(statusOf(code.str()) != 0 || p.isVendors(code.str()), "is %s, which is not registered", code)
				}
			}
		}
	}},
	{"wire.logs", "", "In every log, sequences rise, event ids differ, and no run, node or interrupt event follows the one terminal event.", func(p *probe) {
		for _, page := range p.pages() {
			page.at("isTerminal").is(`%t`, isTerminal(page.at("status").str()))
			previous, ended, seen := -1, false, map[string]bool{}
			for _, event := range page.at("events").list() {
				sequence, id, eventType := event.at("sequence").int(), event.at("eventId").str(), event.at("type").str()
				area, change, _ := strings.Cut(eventType, ".")
				event.require(sequence > previous, "has the sequence %d after %d", sequence, previous)
				event.require(!seen[id], "repeats an event id")
				event.require(!ended || !listed("run node interrupt", area) || eventType == "run.dead-lettered", "is a %s after the terminal event", eventType)
				previous, seen[id], ended = sequence, true, ended || area == "run" && isTerminal(change)
			}
		}
	}},
	{"wire.keys-stay-secret", "", "No response shows an API key.", func(p *probe) {
		for _, r := range p.traffic() {
			for _, key := range p.keys() {
				r.require(!r.shows(key), "the response shows a key")
			}
		}
	}},
}

// traffic returns the major 2 exchanges so far, after adding a few of its own
// in case a filter left no other check to make any.
func (p *probe) traffic() []reply {
	r := p.finished()
	r.log()
	r.sibling().get("")
	p.start("failure").await("failed").log()

	p.mu.Lock()
	defer p.mu.Unlock()
	var replies []reply
	for _, e := range p.exchanges {
		_, known := e.operation()
		choseVersion := slices.ContainsFunc(e.overrides, func(h header) bool { return h.name == "OpenWOP-Version" })
		if known && e.err == nil && (!choseVersion || e.status >= http.StatusBadRequest) {
			replies = append(replies, reply{e, p})
		}
	}
	return replies
}

// pages returns every page of events that was polled.
func (p *probe) pages() []value {
	var pages []value
	for _, r := range p.traffic() {
		if r.isPoll() {
			pages = append(pages, r.json())
		}
	}
	return pages
}

func (r reply) hasRetryAfter() int {
	seconds, err := strconv.Atoi(r.header.Get("Retry-After"))
	r.require(err == nil && seconds >= 0, "the response has no Retry-After in seconds")
	return seconds
}

// shows tells whether the text is in the body or any header.
func (r reply) shows(text string) bool {
	for _, values := range r.header {
		if strings.Contains(strings.Join(values, ","), text) {
			return true
		}
	}
	return bytes.Contains(r.body, []byte(text))
}

// loadChecks fill the host up, so they run alone.
var loadChecks = []check{
	{"production.backpressure", "production.backpressure.inflightCap", "Open streams count toward inflightCap; past it a request is 503 with the advertised Retry-After.", func(p *probe) {
		slots := p.advertised("production.backpressure.inflightCap").int()
		p.appliesIf(slots <= 64, "inflightCap is %d, and the runner opens at most 64 streams", slots)
		r := p.start("delay", longDelay)
		for range slots {
			r.stream("")
		}
		refused := p.create("noop")
		refused.refused("service_unavailable")
		seconds := refused.hasRetryAfter()
		if promised := p.advertised("production.backpressure.retryAfterSeconds"); promised.exists() {
			p.require(seconds == promised.int(), "Retry-After is %d, want the advertised %s", seconds, promised)
		}
	}},
}
