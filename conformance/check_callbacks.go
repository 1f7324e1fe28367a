package conformance

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// The protocol leaves a callback's body and signature to the host, so these
// checks look for a resolve token anywhere in it, and are blocked without one.
var callbackChecks = []check{
	{"callback.token-resolves", "interrupt.callbackDelivery", "The callback arrives; its token shows the interrupt, resolves it once, and identifies nobody.", func(p *probe) {
		r, token := p.calledBack("approval")
		p.inspect(token).want(http.StatusOK).sameAs(r.log().payload("interrupt.requested"))
		r.stillWaits()
		p.redeem(token, `{"action":"maybe"}`).invalid()
		p.redeem(token, accept).want(http.StatusOK)
		resolved := r.await("completed").log().payload("interrupt.resolved")
		resolved.lacks("resolvedBy")
		if p.claims("interrupt.resolvedVia") {
			resolved.at("resolvedVia.scheme").is(`"interrupt-token"`)
		}
		p.redeem(token, accept).refused("interrupt_already_resolved")
		p.inspect(token).refused("interrupt_already_resolved")
	}},
	{"callback.token-signed", "interrupt.callbackDelivery", "A token with another token's payload is 401, and one whose run was cancelled is 409.", func(p *probe) {
		r, token := p.calledBack("approval")
		_, other := p.calledBack("approval")
		parts := strings.Split(token, ".")
		parts[3] = strings.Split(other, ".")[3]
		p.redeem(strings.Join(parts, "."), accept).refused("interrupt_token_invalid")
		r.cancel()
		p.redeem(token, accept).refused("interrupt_already_resolved")
	}},
	{"callback.token-expires", "interrupt.callbackDelivery", "A token does not outlive its interrupt's timeoutMs.", func(p *probe) {
		r, token := p.calledBack("approval-timeout-long")
		r.await("failed")
		p.sleep(time.Second) // an expiry may be kept in whole seconds
		p.redeem(token, accept).refused("interrupt_expired", "interrupt_already_resolved")
	}},
	{"callback.token-is-nobody", "interrupt.callbackDelivery", "A callback's token passes neither an approversList nor a gate that requires authentication.", func(p *probe) {
		var r run
		for _, fixture := range []string{"approval-approvers", "interrupt-auth-required"} {
			var token string
			r, token = p.calledBack(fixture)
			p.redeem(token, accept).refused("forbidden", "run_forbidden", "unauthenticated")
			r.stillWaits()
		}
		r.decide(accept).await("completed")
	}},
	{"callback.no-redirect", "interrupt.callbackDelivery", "A callback follows no redirect.", func(p *probe) {
		target := p.inbox(acknowledge)
		in := p.inbox(redirectTo(target))
		p.withCallback("approval", in)
		in.await(1, anything)
		target.neverGets("a redirected callback", anything)
	}},
	{"callback.no-credentials", "interrupt.callbackDelivery", "No credential of the request that made the run reaches its callback.", func(p *probe) {
		in := p.inbox(acknowledge)
		p.withCallback("approval", in, markedCredentials...)
		in.await(1, anything)[0].holdsNoCredential()
	}},
}

func (p *probe) withCallback(fixture string, in *inbox, overrides ...header) run {
	return in.reaches(p.post("/runs", p.creation(fixture, `"callbackUrl":`+encode(in.url)), overrides...)).run()
}

// calledBack starts a fixture and takes the token from its callback.
func (p *probe) calledBack(fixture string) (run, string) {
	in := p.inbox(acknowledge)
	r := p.withCallback(fixture, in)
	token := regexp.MustCompile(`ow2\.hs256(\.[\w~=-]+){3}`).Find(in.await(1, anything)[0].body)
	p.blockedUnless(token != nil, "the callback's body holds no token of the form ow2.hs256.<kid>.<payload>.<mac>")
	return r, string(token)
}

func (p *probe) inspect(token string) reply { return p.get("/interrupts/"+token, anonymous) }

func (p *probe) redeem(token, resumeValue string) reply {
	return p.post("/interrupts/"+token, resumeWith(resumeValue), anonymous)
}

const credentialMark = "conformance-inbound-credential"

var markedCredentials = []header{{"Cookie", "session=" + credentialMark}, {"Proxy-Authorization", "Bearer " + credentialMark}}

func (d delivery) holdsNoCredential() {
	d.require(!d.shows(credentialMark) && !d.shows(d.p.Key), "the delivery carries a credential of the request that made the run")
}
