package conformance

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
)

// recordChecks cover what a host keeps or derives beside the log.
var recordChecks = []check{
	{"effects.ledger", "idempotency", "Every run has an effect ledger, in which no attempt is listed twice.", func(p *probe) {
		p.finished().effects()
		seen := map[string]bool{}
		for _, row := range p.start("replay-side-effect", delay(1)).await("completed").effects().list() {
			attempt := row.at("effectId").str() + " " + row.at("attempt").String()
			row.require(!seen[attempt], "repeats an attempt")
			seen[attempt] = true
		}
	}},

	{"diff.equal", "", "Two runs that did the same do not differ: ids, times and durations are ignored.", func(p *probe) {
		p.finished().diff(p.finished()).is(`{"divergedAtSeq":null,"eventDiffs":[]}`)
	}},
	{"diff.different", "", "A diff says where two logs part, and is truncated if a run has not ended.", func(p *probe) {
		r := p.finished()
		diff := r.diff(p.start("failure").await("failed"))
		diff.at("divergedAtSeq").fits("count")
		diff.require(len(diff.at("eventDiffs").list()) > 0, "lists no difference")
		r.diff(p.start("delay", longDelay)).at("truncated").is(`true`)
		r.get(":diff?against=" + url.QueryEscape(foreignID)).want(http.StatusForbidden)
	}},

	{"annotations.beside-the-log", "feedback", "An annotation on an ended run is listed, and is in neither its log nor a fork.", func(p *probe) {
		r := p.finished()
		before := r.log()
		const sent = `{"signal":{"kind":"label","label":"conformance"},"note":"looks right"}`
		id := r.post("/annotations", sent).want(http.StatusCreated).fits("annotation").is(sent).is(`{"target":{"runId":%q}}`, r.id).at("annotationId")
		r.annotations().is(`[{"annotationId":%s}]`, id)
		r.log().sameAs(before.value)
		if p.claims("replay.modes=branch") {
			r.fork("branch", 0).annotations().is(`[]`)
		}
	}},
	{"annotations.signals", "feedback", "A signal needs its namesake field, a rating is 1 to 5, and a target must be an advertised kind.", func(p *probe) {
		r := p.finished()
		for _, signal := range []string{`{"kind":"rating"}`, `{"kind":"rating","rating":6}`, `{"kind":"label"}`, `{"kind":"correction"}`, `{"kind":"shrug"}`} {
			r.post("/annotations", `{"signal":`+signal+`}`).invalid()
		}
		onNode := r.post("/annotations", `{"signal":{"kind":"label","label":"conformance"},"target":{"nodeId":"noop"}}`)
		if targets := p.advertised("feedback.targets"); targets.exists() {
			p.require(onNode.succeeded() == slices.Contains(targets.strings(), "node"), "the answer and feedback.targets disagree about nodes")
		}
	}},

	{"audit.verify", "auditLogIntegrity", "The audit chain verifies, also past its end, with checkpoints signed by the advertised key and no further apart than advertised.", func(p *probe) {
		p.waiting("approval").decide(accept)
		interval := p.advertised("auditLogIntegrity.checkpointIntervalEntries").int()
		for _, to := range []string{"100", "1000000"} {
			result := p.get("/audit/verify?fromSeq=0&toSeq=" + to).want(http.StatusOK).fits("audit").is(`{"chainValid":true,"anomalies":[]}`)
			previous := 0
			for i, checkpoint := range result.at("checkpoints").list() {
				at := checkpoint.at("atSequence").int()
				checkpoint.require((at > previous || i == 0) && at-previous <= interval, "is at %d after %d, with an interval of %d", at, previous, interval)
				previous = at
				root, _ := hex.DecodeString(checkpoint.at("merkleRoot").str())
				signature, _ := base64.StdEncoding.DecodeString(checkpoint.at("signature").str())
				checkpoint.require(ed25519.Verify(p.checkpointKey(), root, signature), "has no valid signature over its merkleRoot")
			}
		}
	}},
}

func (r run) diff(against run) value {
	answer := r.get(":diff?against=" + url.QueryEscape(against.id))
	r.p.appliesIf(answer.status != http.StatusNotFound, "the host does not serve diffs")
	return answer.want(http.StatusOK).fits("diff").is(`{"a":%q,"b":%q}`, r.id, against.id)
}

func (r run) annotations() value { return r.get("/annotations").want(http.StatusOK).at("annotations") }
