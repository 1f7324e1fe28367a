package conformance

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	standardWebhooks = "webhooks.signatureAlgorithms=standard-webhooks-1"
	bothAlgorithms   = `["v1","standard-webhooks-1"]`
	optIn            = `"signatureAlgorithms":` + bothAlgorithms
)

var signingChecks = []check{
	{"signing.rotation-ends", standardWebhooks + " webhooks.secretRotation", "Once the overlap is over only the new secret signs.", func(p *probe) {
		overlap := p.overlap()
		p.appliesIf(overlap <= p.RetryWait, "the overlap is %s, and the runner waits %s", overlap, p.RetryWait)
		in, next := p.inbox(acknowledge), newSecret(32)
		in.subscribe("run.completed", optIn, newSecret(32).member()).rotate(next).want(http.StatusOK)
		p.sleep(overlap + time.Second)
		in.next().signedBy(next, next)
	}},
	{"signing.v1", "webhooks", "OpenWOP-Signature is the HMAC of timestamp.body under the secret's text; without an opt-in nothing of Standard Webhooks is sent.", func(p *probe) {
		in := p.inbox(acknowledge)
		generated := in.subscribe("run.completed").created.at("secret").present().str()
		in.next().signedBy(secret{text: generated})
		p.require(len(in.where(delivery.isVerification)) == 0, "an endpoint that did not opt in was verified")
	}},
	{"signing.opt-in", standardWebhooks, "An opt-in lists v1 and only advertised algorithms, once each, with a whsec_ secret of 24 to 64 bytes that is never shown.", func(p *probe) {
		in, good := p.inbox(acknowledge), newSecret(24)
		created := in.subscribe("run.completed", optIn, good.member()).created.is(`{"signatureAlgorithms":%s}`, bothAlgorithms)
		p.require(!good.shownIn(created.from), "the response shows the secret")
		for _, list := range []string{`["standard-webhooks-1"]`, `["v1","v1"]`, `["v1","unheard-of"]`} {
			in.register("run.completed", `"signatureAlgorithms":`+list, good.member()).invalid()
		}
		for _, bad := range []string{"", secret{text: strings.TrimPrefix(good.text, "whsec_")}.member(), newSecret(8).member(), newSecret(65).member()} {
			in.register("run.completed", optIn, bad).invalid()
		}
	}},
	{"signing.standard", standardWebhooks, "An opted-in delivery has both signatures, and a webhook-id that is the same on each attempt and differs between events and subscriptions.", func(p *probe) {
		attempts := min(2, p.maxAttempts())
		in, key := p.inbox(failFirst(attempts-1, http.StatusInternalServerError)), newSecret(32)
		for range 2 {
			in.subscribe("run.started run.completed", optIn, key.member())
		}
		ids, deliveries := map[string]string{}, map[string]string{}
		for _, d := range in.await(4*attempts, about(p.start("noop", in.tags()))) {
			d.signedBy(key, key)
			id, which := d.header.Get("webhook-id"), d.subscription()+" "+d.json().at("event.type").str()
			value{[]byte(encode(id)), "webhook-id", d.reply}.fits("messageId")
			d.require(ids[which] == "" || ids[which] == id, "webhook-id changed between attempts")
			d.require(deliveries[id] == "" || deliveries[id] == which, "two deliveries share a webhook-id")
			ids[which], deliveries[id] = id, which
		}
	}},
	{"signing.verification", standardWebhooks, "Before answering an opt-in the host posts one signed, fresh challenge with no event type.", func(p *probe) {
		in, key := p.inbox(acknowledge), newSecret(32)
		for n := range 2 {
			in.subscribe("run.completed", optIn, key.member())
			p.require(len(in.all()) == n+1, "the receiver has had %d requests after %d opt-ins", len(in.all()), n+1)
			d := in.all()[n]
			d.json().fits("verification")
			d.hasStandardSignatures(key)
			d.hasHeader("OpenWOP-Event-Type", "")
		}
		p.require(!sameJSON(in.all()[0].body, in.all()[1].body), "a challenge was used twice")
	}},
	{"signing.unverified", standardWebhooks, "No echo, a wrong echo or a redirect is 400 webhook_endpoint_unverified, and nothing is stored.", func(p *probe) {
		answer := func(body string) responder {
			return func(w http.ResponseWriter, _ *http.Request, _ delivery) { _, _ = io.WriteString(w, body) }
		}
		target := p.inbox(acknowledge)
		inboxes := []*inbox{p.inbox(answer(`{}`)), p.inbox(answer(`{"challenge":"` + madeUp + `"}`)), p.inbox(redirectTo(target))}
		for _, in := range inboxes {
			in.register("run.completed", optIn, newSecret(32).member()).refused("webhook_endpoint_unverified")
			p.start("noop", in.tags()).await("completed")
		}
		target.neverGets("a redirected challenge", anything)
		for _, in := range inboxes {
			p.require(len(in.all()) == 1, "an unverified endpoint got %d requests, want its challenge alone", len(in.all()))
		}
	}},
	{"signing.rotation", standardWebhooks + " webhooks.secretRotation", "During the overlap both secrets sign and OpenWOP-Signature keeps the previous; a second rotation drops the oldest.", func(p *probe) {
		in, previous := p.inbox(acknowledge), newSecret(32)
		s := in.subscribe("run.completed", optIn, previous.member())
		for range 2 {
			next := newSecret(32)
			rotated := s.rotate(next).want(http.StatusOK).fits("rotated")
			rotated.require(!next.shownIn(rotated.from) && !previous.shownIn(rotated.from), "shows a secret")
			overlap := rotated.at("previousSecretExpiresAt").time().Sub(rotated.at("rotatedAt").time())
			rotated.require((overlap-p.overlap()).Abs() <= time.Second, "gives an overlap of %s, want overlapSeconds", overlap)
			in.next().signedBy(previous, previous, next)
			previous = next
		}
		p.require(len(in.where(delivery.isVerification)) == 1, "a rotation verified the endpoint again")
		s.rotate(newSecret(8)).invalid()
		in.subscribe("run.failed").rotate(newSecret(32)).invalid()
	}},
}

// A secret signs scheme v1 with its text, and Standard Webhooks with its bytes.
type secret struct {
	text  string
	bytes []byte
}

func newSecret(size int) secret {
	b := make([]byte, size)
	rand.Read(b)
	return secret{"whsec_" + base64.StdEncoding.EncodeToString(b), b}
}

func (s secret) member() string { return `"secret":` + encode(s.text) }

func (s secret) shownIn(r reply) bool {
	spellings := []string{base64.RawStdEncoding.EncodeToString(s.bytes), base64.RawURLEncoding.EncodeToString(s.bytes), hex.EncodeToString(s.bytes)}
	return slices.ContainsFunc(spellings, r.shows)
}

func (p *probe) overlap() time.Duration {
	return time.Duration(p.advertised("webhooks.secretRotation.overlapSeconds").int()) * time.Second
}

func (s subscription) rotate(to secret) reply {
	return s.p.post(s.path()+"/rotate-secret", object(to.member()))
}

// next causes a run, and returns the first delivery about it.
func (in *inbox) next() delivery { return in.await(1, about(in.p.start("noop", in.tags())))[0] }

func (d delivery) mac(key []byte, prefix ...string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(strings.Join(prefix, ".") + "."))
	h.Write(d.body)
	return h.Sum(nil)
}

// signedBy demands the v1 signature of one secret, and the Standard Webhooks signatures of exactly the others.
func (d delivery) signedBy(v1 secret, standard ...secret) {
	timestamp := d.header.Get("OpenWOP-Timestamp")
	seconds, _ := strconv.ParseInt(timestamp, 10, 64)
	d.require(d.at.Sub(time.Unix(seconds, 0)).Abs() <= 5*time.Minute, "OpenWOP-Timestamp is %q, more than 5 minutes off", timestamp)
	d.hasHeader("OpenWOP-Signature-Algorithm", "v1")
	d.hasHeader("OpenWOP-Signature", "sha256="+hex.EncodeToString(d.mac([]byte(v1.text), timestamp)))
	if len(standard) == 0 {
		timestamp = ""
		d.hasHeader("webhook-id", "")
	}
	d.hasHeader("webhook-timestamp", timestamp)
	d.hasStandardSignatures(standard...)
}

func (d delivery) hasStandardSignatures(secrets ...secret) {
	entries := strings.Fields(d.header.Get("webhook-signature"))
	d.require(len(entries) == len(secrets), "webhook-signature has %d entries, want %d", len(entries), len(secrets))
	for _, s := range secrets {
		want := "v1," + base64.StdEncoding.EncodeToString(d.mac(s.bytes, d.header.Get("webhook-id"), d.header.Get("webhook-timestamp")))
		d.require(slices.Contains(entries, want), "webhook-signature lacks a valid entry for a secret in force")
	}
}
