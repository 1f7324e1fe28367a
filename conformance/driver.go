package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	fixturePrefix = "conformance-"
	// madeUp is a well-formed opaque id that no host has issued.
	madeUp    = "neverissued0123456789abcdef"
	foreignID = "conformance-foreign-tenant/" + madeUp

	accept = `{"action":"accept"}`
	reject = `{"action":"reject"}`
	refine = `{"action":"refine","refineFeedback":{"scope":"whole","text":"shorter"}}`

	// longDelay keeps a delay fixture running until the check is done with it.
	longDelay = `"inputs":{"delayMs":55000}`
)

func delay(ms int) string { return fmt.Sprintf(`"inputs":{"delayMs":%d}`, ms) }

// fixture gives a workflow's id. Without one of the four that every host needs
// the check is blocked; without any other it does not apply.
func (p *probe) fixture(name string) string {
	id := fixturePrefix + name
	listed := p.claims("fixtures=" + id)
	p.blockedUnless(listed || !slices.Contains([]string{"noop", "failure", "approval", "delay"}, name), "the host has not loaded %s", id)
	p.appliesIf(listed, "the host has not loaded %s", id)
	return id
}

// creation is the body that starts a fixture.
func (p *probe) creation(fixture string, members ...string) string {
	return object(append([]string{`"workflowId":` + encode(p.fixture(fixture))}, members...)...)
}

func (p *probe) create(fixture string, members ...string) reply {
	return p.post("/runs", p.creation(fixture, members...))
}

func (p *probe) start(fixture string, members ...string) run {
	return p.create(fixture, members...).run()
}

func (p *probe) finished() run { return p.start("noop").await("completed") }

// waiting starts a fixture and waits until it stands at its approval gate.
func (p *probe) waiting(fixture string, members ...string) run {
	p.needs("interrupt")
	return p.start(fixture, members...).await("waiting-approval")
}

// A run is one that a check started.
type run struct {
	p  *probe
	id string
}

func (r reply) run() run {
	return run{r.p, r.want(http.StatusCreated).at("runId").present().str()}
}

func (r run) path() string { return "/runs/" + project(r.id) }

// sibling is an id in the run's tenant that names nothing.
func (r run) sibling() run {
	tenant, _, _ := strings.Cut(r.id, "/")
	return run{r.p, tenant + "/" + madeUp}
}

func (r run) get(suffix string, overrides ...header) reply {
	return r.p.get(r.path()+suffix, overrides...)
}

func (r run) post(suffix, body string, overrides ...header) reply {
	return r.p.post(r.path()+suffix, body, overrides...)
}

func (r run) snapshot() value { return r.get("").want(http.StatusOK) }

func (r run) hasStatus(status string) { r.snapshot().at("status").is(`%q`, status) }

func isTerminal(status string) bool {
	return status == "completed" || status == "failed" || status == "cancelled"
}

func (r run) await(want string) run {
	var status value
	r.p.within(r.p.Wait, func() bool {
		status = r.snapshot().at("status")
		return status.str() == want || isTerminal(status.str())
	})
	status.is(`%q`, want)
	return r
}

// failsWith waits for the run to fail with a code, in its snapshot and its log alike.
func (r run) failsWith(code string) eventLog {
	r.await("failed").snapshot().at("error.code").is(`%q`, code)
	log := r.log()
	log.payload("run.failed").at("error.code").is(`%q`, code)
	return log
}

func (r run) cancel() run {
	r.post("/cancel", `{}`).want(http.StatusOK)
	return r.await("cancelled")
}

func resumeWith(resumeValue string) string { return `{"resumeValue":` + resumeValue + `}` }

func (r run) resolve(node, resumeValue string, overrides ...header) reply {
	return r.post("/interrupts/"+node, resumeWith(resumeValue), overrides...)
}

// decide resolves the node that the approval fixtures call gate.
func (r run) decide(resumeValue string, overrides ...header) run {
	r.resolve("gate", resumeValue, overrides...).accepted()
	return r
}

func (r run) fork(mode string, fromSeq int) run {
	r.p.needs("replay.modes=" + mode)
	return r.post(":fork", fmt.Sprintf(`{"mode":%q,"fromSeq":%d}`, mode, fromSeq)).run()
}

func (r run) poll(query string) value {
	return r.get("/events/poll?timeout=1" + query).want(http.StatusOK)
}

func (r run) log() eventLog { return eventLog{r.poll("").at("events")} }

// awaitEvents waits until the log holds n events that the selector picks.
func (r run) awaitEvents(selector string, n int) eventLog {
	var log eventLog
	r.p.within(r.p.Wait, func() bool {
		page := r.poll("")
		log = eventLog{page.at("events")}
		return len(log.all(selector)) >= n || isTerminal(page.at("status").str())
	})
	log.require(len(log.all(selector)) >= n, "holds %d of %s, want %d", len(log.all(selector)), selector, n)
	return log
}

// An eventLog is a run's events. Its methods pick them by a selector: a type, or type@node.
type eventLog struct{ value }

func selects(selector string, event value) bool {
	eventType, node, _ := strings.Cut(selector, "@")
	return event.at("type").str() == eventType &&
		(node == "" || event.at("nodeId").str() == node || event.at("payload.nodeId").str() == node)
}

func (l eventLog) all(selector string) []value {
	return slices.DeleteFunc(l.list(), func(event value) bool { return !selects(selector, event) })
}

func (l eventLog) first(selector string) value {
	found := l.all(selector)
	l.require(len(found) > 0, "holds no %s", selector)
	return found[0]
}

func (l eventLog) payload(selector string) value { return l.first(selector).at("payload") }

func (l eventLog) sequence(selector string) int { return l.first(selector).at("sequence").int() }

func (l eventLog) count(selector string, want int) []value {
	found := l.all(selector)
	l.require(len(found) == want, "holds %d of %s, want %d", len(found), selector, want)
	return found
}

// inOrder demands these events in this order, with any others between them.
func (l eventLog) inOrder(selectors ...string) {
	rest := selectors
	for _, event := range l.list() {
		if len(rest) > 0 && selects(rest[0], event) {
			rest = rest[1:]
		}
	}
	l.require(len(rest) == 0, "is %v, want %v in that order", l.pluck("type"), selectors)
}

func sequences(events []value) []int {
	var found []int
	for _, event := range events {
		found = append(found, event.at("sequence").int())
	}
	return found
}
