package conformance

import (
	"crypto/rand"
	"net/http"
	"strings"
)

var webhookChecks = []check{
	{"webhooks.register", "webhooks", "A subscription has a bound id and a secret that is shown only if the host made it; removing it is 204, then 404.", func(p *probe) {
		in := p.inbox(acknowledge)
		generated := in.subscribe("run.completed")
		generated.created.fits("subscription").at("secret").fits("filled")
		secret := rand.Text()
		p.require(!in.subscribe("run.completed", `"secret":`+encode(secret)).created.from.shows(secret), "a supplied secret is echoed")
		generated.remove().want(http.StatusNoContent)
		generated.remove().refused("not_found")
	}},
	{"webhooks.bad-registration", "webhooks", "The body is closed, and needs a URL and a non-empty list of event types with no wildcard.", func(p *probe) {
		in := p.inbox(acknowledge)
		in.subscribe("run.completed")
		for _, body := range []string{in.registration(""), in.registration("*"), in.registration("run.completed", `"surprise":1`), object(neverCaused)} {
			p.post("/webhooks", body).invalid()
		}
	}},
	{"webhooks.delivery", "webhooks", "Every subscribed event is posted at least once, whole and unchanged, as {runId, workspaceId?, event}.", func(p *probe) {
		const types = "run.started node.started node.completed run.completed"
		in := p.inbox(acknowledge)
		s := in.subscribe(types)
		r := p.start("multi-node", in.tags()).await("completed")
		workspace := r.snapshot().at("owner.workspace")
		for _, event := range r.log().list() {
			if !listed(types, event.at("type").str()) {
				continue
			}
			d := in.await(1, func(d delivery) bool {
				return about(r)(d) && d.json().at("event.sequence").int() == event.at("sequence").int()
			})[0]
			d.require(d.method == http.MethodPost && strings.HasPrefix(d.header.Get("Content-Type"), "application/json"), "a delivery is not a POST of JSON")
			d.json().fits("delivery").at("event").sameAs(event)
			d.json().at("workspaceId").sameAs(workspace)
			d.hasHeader("OpenWOP-Webhook-Id", s.id)
			d.hasHeader("OpenWOP-Event-Type", event.at("type").str())
		}
	}},
	{"webhooks.filters", "webhooks", "A subscription gets only its event types, and only from runs that share one of its tags.", func(p *probe) {
		in := p.inbox(acknowledge)
		in.subscribe("run.completed")
		p.finished()
		tagged := p.start("noop", `"tags":`+encode([]string{"another", in.tag}))
		in.await(1, about(tagged))
		in.neverGets("an event that it did not subscribe to", func(d delivery) bool {
			return !about(tagged)(d) || d.json().at("event.type").str() != "run.completed"
		})
	}},
	{"webhooks.own-tenant", "webhooks", "A subscription never sees another tenant's runs.", func(p *probe) {
		in := p.inbox(acknowledge)
		in.subscribe("run.started")
		theirs := p.post("/runs", p.creation("noop", in.tags()), p.otherTenant()).run()
		in.await(1, about(p.start("noop", in.tags())))
		in.neverGets("an event of another tenant", about(theirs))
	}},
	{"webhooks.no-credentials", "webhooks", "No credential of the request that made the run reaches a subscriber.", func(p *probe) {
		in := p.inbox(acknowledge)
		in.subscribe("run.started")
		in.await(1, about(p.post("/runs", p.creation("noop", in.tags()), markedCredentials...).run()))[0].holdsNoCredential()
	}},
}

// A subscription is a registered webhook that delivers to an inbox.
type subscription struct {
	p       *probe
	id      string
	created value
}

func (in *inbox) registration(eventTypes string, members ...string) string {
	return object(append([]string{`"url":` + encode(in.url), `"events":` + encode(strings.Fields(eventTypes)), in.tags()}, members...)...)
}

func (in *inbox) register(eventTypes string, members ...string) reply {
	return in.reaches(in.p.post("/webhooks", in.registration(eventTypes, members...)))
}

func (in *inbox) subscribe(eventTypes string, members ...string) subscription {
	created := in.register(eventTypes, members...).want(http.StatusCreated)
	return subscription{in.p, created.at("webhookId").present().str(), created}
}

func (s subscription) path() string { return "/webhooks/" + project(s.id) }

func (s subscription) remove() reply { return s.p.do(http.MethodDelete, s.path(), "") }

func (s subscription) sent(d delivery) bool { return d.subscription() == s.id }
