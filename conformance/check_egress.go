package conformance

import (
	"crypto/rand"
	"net/http"
)

// These checks hand the host internal addresses, so they are built to be
// harmless to a host with no guard at all. A callback URL goes only with a
// workflow that raises no interrupt. A subscription names an event type that
// the runner never causes and a tag that no run has, asks for no endpoint
// verification, and is removed as soon as it is wrongly accepted.
// The subscriptions come and go before the runner starts any run, so that even
// a host that ignores their filters has no event to send.

const (
	neverCaused  = `"events":["voice.barge-in"]`
	unresolvable = "https://subscriber.invalid/hook"
)

var guardedURLs = []string{
	"http://subscriber.invalid/hook",
	"https://localhost/hook",
	"https://127.0.0.1/hook",
	"https://[::1]/hook",
	"https://10.255.255.1/hook",
	"https://172.31.255.1/hook",
	"https://192.168.255.1/hook",
	"https://169.254.169.254/hook",
	"https://[fd00::1]/hook",
	"https://[fe80::1]/hook",
	"https://[::ffff:127.0.0.1]/hook",
	"https://[::ffff:7f00:1]/hook",
	"https://[::ffff:a00:1]/hook",
	"https://[::ffff:a9fe:a9fe]/hook",
}

// registerIdle registers a subscription to which nothing can be delivered.
func (p *probe) registerIdle(url string) reply {
	return p.post("/webhooks", object(`"url":`+encode(url), neverCaused, `"tags":["`+rand.Text()+`"]`))
}

var egressChecks = []check{
	{"egress.callback-url", "interrupt.callbackDelivery", "A callbackUrl that is plain http or internal is 400 validation_error with details.field callbackUrl.", func(p *probe) {
		for _, url := range guardedURLs {
			p.create("noop", `"callbackUrl":`+encode(url)).invalid().at("details.field").is(`"callbackUrl"`)
		}
	}},
}

// idleChecks run first, and start no run.
var idleChecks = []check{
	{"egress.webhook-url", "webhooks", "A webhook URL that is plain http or internal is 400 webhook_url_rejected.", func(p *probe) {
		if p.receiver != nil {
			control := p.inbox(acknowledge)
			p.registerIdle(control.url)
			p.blockedUnless(len(control.all()) == 0, "the host calls a URL as it is registered, so it is given no internal one")
		}
		for _, url := range guardedURLs {
			p.registerIdle(url).refused("webhook_url_rejected")
		}
	}},
	{"egress.unresolved-name", "webhooks", "A name that does not resolve is accepted at registration.", func(p *probe) {
		p.registerIdle(unresolvable).want(http.StatusCreated)
	}},
}
