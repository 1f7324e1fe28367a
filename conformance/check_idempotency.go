package conformance

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
)

const replayHeader = "OpenWOP-Idempotent-Replay"

func idempotencyKey(key string) header { return header{"Idempotency-Key", key} }

func freshKey() header { return idempotencyKey(rand.Text()) }

var idempotencyChecks = []check{
	{"idempotency.key-grammar", "", "A key is 22 to 128 unreserved characters, or 400 idempotency_key_invalid; a GET ignores it.", func(p *probe) {
		body := p.creation("noop")
		for _, key := range []string{rand.Text()[:22], rand.Text()[:26] + strings.Repeat("a._~-9", 17)} {
			p.post("/runs", body, idempotencyKey(key)).run().get("", idempotencyKey("short")).want(http.StatusOK)
		}
		for _, key := range []string{"short", rand.Text()[:21], strings.Repeat("k", 129), rand.Text() + "!"} {
			p.post("/runs", body, idempotencyKey(key)).refused("idempotency_key_invalid")
		}
	}},
	{"idempotency.replay", "", "The same key and body get the first response again, marked as a replay; another body is 409.", func(p *probe) {
		key := freshKey()
		p.twice(http.MethodPost, "/runs", p.creation("idempotent", `"inputs":{"nonce":"one"}`), key).run()
		p.post("/runs", p.creation("idempotent", `"inputs":{"nonce":"two"}`), key).refused("idempotency_key_mismatch")
	}},
	{"idempotency.every-mutation", "", "Every mutating operation honours a key, and each endpoint has its own record.", func(p *probe) {
		key, r := freshKey(), p.delaying("delay", longDelay)
		p.twice(http.MethodPost, r.path()+":pause", `{"drainPolicy":"immediate"}`, key).accepted()
		p.twice(http.MethodPost, r.path()+":resume", `{}`, key).accepted()
		p.twice(http.MethodPost, r.path()+"/cancel", `{}`, key).accepted()
		p.twice(http.MethodPost, "/runs:bulk-cancel", `{"runIds":[`+encode(p.start("delay", longDelay).id)+`]}`, key).accepted()
		if p.claims("interrupt") {
			p.twice(http.MethodPost, p.waiting("approval").path()+"/interrupts/gate", resumeWith(accept), key).accepted()
		}
		if p.claims("replay.modes=branch") {
			p.twice(http.MethodPost, p.finished().path()+":fork", `{"mode":"branch","fromSeq":0}`, key).accepted()
		}
		if p.claims("feedback.signals=flag") {
			p.twice(http.MethodPost, r.path()+"/annotations", `{"signal":{"kind":"flag"}}`, key).accepted()
		}
	}},
	{"idempotency.webhooks", "webhooks", "Registering and removing a subscription honour a key.", func(p *probe) {
		key, in := freshKey(), p.inbox(acknowledge)
		id := in.reaches(p.twice(http.MethodPost, "/webhooks", in.registration("run.completed"), key)).accepted().at("webhookId").str()
		p.twice(http.MethodDelete, "/webhooks/"+project(id), "", key).want(http.StatusNoContent)
	}},
	{"idempotency.token", "interrupt.callbackDelivery", "Resolving by token honours a key.", func(p *probe) {
		_, token := p.calledBack("approval")
		p.twice(http.MethodPost, "/interrupts/"+token, resumeWith(accept), freshKey(), anonymous).accepted()
	}},
	{"idempotency.refusals", "", "A final refusal is stored and replayed; a validation error is not, and leaves the key free.", func(p *probe) {
		key := freshKey()
		p.twice(http.MethodPost, p.finished().path()+"/cancel", `{}`, key).refused("run_terminal")
		p.post("/runs", p.creation("noop", `"surprise":1`), key).invalid()
		p.post("/runs", p.creation("noop"), key).run()
	}},
	{"idempotency.race", "", "Of racing requests with one key exactly one executes; the others replay it or are 409 idempotency_in_flight.", func(p *probe) {
		request := exchange{method: http.MethodPost, path: "/runs", sent: p.creation("noop"), overrides: []header{freshKey()}}
		executed, ids := 0, map[string]bool{}
		for _, r := range p.race(slices.Repeat([]exchange{request}, 6)...) {
			if !r.succeeded() {
				r.refused("idempotency_in_flight")
				continue
			}
			ids[r.run().id] = true
			if r.header.Get(replayHeader) != "true" {
				executed++
			}
		}
		p.require(executed == 1 && len(ids) == 1, "%d of 6 requests executed, and made %d runs", executed, len(ids))
	}},
	{"idempotency.per-tenant", "", "One tenant's key means nothing in another.", func(p *probe) {
		key, other := freshKey(), p.otherTenant()
		mine := p.post("/runs", p.creation("noop"), key).run()
		p.require(p.post("/runs", p.creation("noop"), key, other).run().id != mine.id, "another tenant was given this tenant's run")
	}},
}

// twice sends a request two times, and demands that a success or a conflict is replayed.
func (p *probe) twice(method, path, body string, overrides ...header) reply {
	first := p.do(method, path, body, overrides...)
	if first.succeeded() || first.status == http.StatusConflict {
		first.require(first.header.Get(replayHeader) != "true", "a first response is marked as a replay")
		again := p.do(method, path, body, overrides...)
		again.want(first.status).sameAs(first.json())
		again.hasHeader(replayHeader, "true")
	}
	return first
}
