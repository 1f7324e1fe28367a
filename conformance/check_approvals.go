package conformance

import (
	"net/http"
	"slices"
)

var approvalChecks = []check{
	{"approval.timeout", "interrupt", "When timeoutMs passes the host rejects the gate itself, whatever onTimeout says.", func(p *probe) {
		for _, r := range []run{p.start("approval-timeout"), p.start("approval-timeout-approve")} {
			log := r.rejected(`{"action":"timeout","decision":"rejected","reason":"timeout"}`)
			waited := log.first("interrupt.resolved").at("timestamp").time().Sub(log.first("interrupt.requested").at("timestamp").time())
			log.require(waited.Milliseconds() >= 1400, "shows the gate timing out after %s, before its 1500 ms", waited)
		}
	}},
	{"approval.raised", "interrupt", "A gate logs its request and a bound interruptId, and the snapshot names it.", func(p *probe) {
		r := p.waiting("approval")
		r.snapshot().at("currentNodeId").is(`"gate"`)
		log := r.awaitEvents("node.suspended@gate", 1)
		log.payload("node.suspended").at("interruptId").fits("bound")
		log.payload("interrupt.requested@gate").fits("interrupt.requested").is(`{"kind":"approval","data":{"actions":["accept","reject"]}}`)
	}},
	{"approval.accept", "interrupt", "Accept completes the gate, and is recorded under the caller's Subject, not a name in the body.", func(p *probe) {
		const answer = `{"action":"accept","feedback":"fine","decidedBy":"someone-else"}`
		r := p.waiting("approval")
		r.resolve("gate", answer).want(http.StatusOK).fits("resolved").is(`{"runId":%q,"nodeId":"gate"}`, r.id)
		log := r.await("completed").log()
		log.inOrder("interrupt.requested", "interrupt.resolved", "node.completed@gate")
		resolved := log.payload("interrupt.resolved").is(`{"action":"accept","decision":"granted","resumeValue":{"action":"accept","feedback":"fine"}}`)
		resolved.at("interruptId").sameAs(log.payload("node.suspended").at("interruptId"))
		resolved.at("resolvedBy").sameAs(r.snapshot().at("owner.subject"))
	}},
	{"approval.reject", "interrupt", "Reject is recorded, and fails the gate and the run with approval_rejected.", func(p *probe) {
		p.waiting("approval").decide(reject).rejected(`{"action":"reject","decision":"rejected"}`)
	}},
	{"approval.reject-routed", "interrupt", "A rejection with an any_failed edge takes that edge alone, and the run completes.", func(p *probe) {
		log := p.waiting("approval-reject-routed").decide(reject).await("completed").log()
		log.payload("node.failed@gate").at("error.code").is(`"approval_rejected"`)
		log.completes("on-reject")
		log.count("node.started@on-accept", 0)
	}},
	{"approval.asked-again", "interrupt", "A gate reached again over a cycle asks again under a new key; the old answer is not reused.", func(p *probe) {
		r := p.waiting("approval-reject-loopback", limitOf("recursionLimit", 20)).decide(reject)
		r.awaitEvents("interrupt.requested", 2)
		log := r.await("waiting-approval").log()
		requests := log.count("interrupt.requested", 2)
		requests[1].require(requests[0].at("payload.key").str() != requests[1].at("payload.key").str(), "reuses the first request's key")
		log.count("interrupt.resolved", 1)
	}},
	{"approval.bad-values", "interrupt", "An action that is missing, not offered or timeout is 400, as is an open body, and the gate stays open.", func(p *probe) {
		r := p.waiting("approval")
		for _, bad := range []string{`{}`, `"accept"`, `{"action":"maybe"}`, `{"action":"timeout"}`, refine} {
			r.resolve("gate", bad).invalid()
		}
		r.post("/interrupts/gate", `{}`).invalid()
		r.post("/interrupts/gate", `{"resumeValue":`+accept+`,"surprise":1}`).invalid()
		r.stillWaits()
	}},
	{"approval.refine", "interrupt", "Refine needs a closed refineFeedback with a scope, and records it.", func(p *probe) {
		r := p.waiting("approval-refine")
		for _, feedback := range []string{"", `"refineFeedback":{"scope":"some"}`, `"refineFeedback":{"scope":"whole","surprise":1}`} {
			r.resolve("gate", object(`"action":"refine"`, feedback)).invalid()
		}
		r.decide(refine).awaitEvents("interrupt.resolved", 1).payload("interrupt.resolved").is(refine)
	}},
	{"approval.edit-accept", "interrupt", "Edit-accept needs editedArtifactData, records it and completes the gate.", func(p *probe) {
		const edit = `{"action":"edit-accept","editedArtifactData":{"amount":40}}`
		r := p.waiting("approval-edit-accept")
		r.resolve("gate", `{"action":"edit-accept"}`).invalid()
		r.decide(edit).await("completed").log().payload("interrupt.resolved").is(edit)
	}},
	{"approval.ask", "interrupt", "Ask resolves nothing: the run keeps waiting.", func(p *probe) {
		r := p.waiting("approval-ask").decide(`{"action":"ask","question":"Why now?"}`)
		r.stillWaits()
		r.decide(accept).await("completed")
	}},
	{"approval.approvers", "interrupt", "Someone missing from a non-empty approversList is 403, whoever the body says they are.", func(p *probe) {
		r := p.waiting("approval-approvers")
		for _, answer := range []string{accept, reject, `{"action":"accept","decidedBy":"urn:conformance:listed-approver"}`} {
			r.resolve("gate", answer).refused("forbidden", "run_forbidden")
		}
		r.stillWaits()
	}},
	{"approval.quorum", "interrupt", "A gate is granted when accepts reach requiredApprovals; votes before that log no resolution.", func(p *probe) {
		r := p.waiting("interrupt-quorum").decide(accept).decide(accept, p.voter(0))
		r.stillWaits()
		r.decide(accept, p.voter(1)).await("completed").log().payload("interrupt.resolved").at("decision").is(`"granted"`)
	}},
	{"approval.quorum-reject", "interrupt", "Under majority two rejects of three reject the gate; under single-veto one does.", func(p *probe) {
		r := p.waiting("interrupt-quorum").decide(reject)
		r.stillWaits()
		r.decide(reject, p.voter(0)).rejected(`{"decision":"rejected"}`)
		p.waiting("interrupt-quorum-veto").decide(accept).decide(reject, p.voter(0)).rejected(`{"decision":"rejected"}`)
	}},
	{"approval.repeated-vote", "interrupt", "A repeated vote, with a voter member, is no error; one vote of three decides nothing.", func(p *probe) {
		r := p.waiting("interrupt-quorum").decide(`{"action":"reject","voter":"approver-1"}`)
		r.stillWaits()
		r.decide(`{"action":"reject","voter":"approver-2"}`)
	}},
}

var interruptChecks = []check{
	{"interrupt.one-winner", "interrupt", "Of racing resolves exactly one wins; the others are 409 interrupt_already_resolved.", func(p *probe) {
		r := p.waiting("approval")
		replies := p.race(slices.Repeat([]exchange{{method: http.MethodPost, path: r.path() + "/interrupts/gate", sent: resumeWith(accept)}}, 6)...)
		losers := slices.DeleteFunc(replies, reply.succeeded)
		p.require(len(losers) == 5, "%d of 6 resolves won", 6-len(losers))
		for _, loser := range losers {
			loser.refused("interrupt_already_resolved")
		}
		r.await("completed").log().count("interrupt.resolved", 1)
	}},
	{"interrupt.closed", "interrupt", "Resolving after the run was cancelled or completed is 409 interrupt_already_resolved; an unknown node is 404.", func(p *probe) {
		open := p.waiting("approval")
		open.resolve("no-such-node", accept).refused("not_found")
		for _, r := range []run{open.cancel(), p.waiting("approval").decide(accept).await("completed")} {
			r.resolve("gate", accept).refused("interrupt_already_resolved")
		}
	}},
	{"interrupt.clarification", "interrupt", "A clarification waits for input, and takes answers whose ids name its questions.", func(p *probe) {
		r := p.start("clarification").await("waiting-input")
		r.log().payload("interrupt.requested").is(`{"kind":"clarification","data":{"questions":[{"id":"q1"}]}}`)
		r.resolve("ask", `{"answers":[{"id":"q9","answer":"blue"}]}`).invalid()
		r.resolve("ask", `{"answers":[{"id":"q1","answer":"blue"}]}`).accepted()
		r.await("completed")
	}},
	{"interrupt.external-event", "interrupt", "An external event waits as waiting-external, and its resume value is recorded as given.", func(p *probe) {
		const event = `{"orderId":"fixture-order-1","status":"completed"}`
		r := p.start("interrupt-external-event").await("waiting-external")
		r.resolve("wait-for-external", event).accepted()
		r.await("completed").log().payload("interrupt.resolved").at("resumeValue").equals(event)
	}},
	{"interrupt.resume-schema", "interrupt", "A custom interrupt is stored; a value that fails its resumeSchema is 400 and leaves it open.", func(p *probe) {
		r := p.start("interrupt-custom")
		r.awaitEvents("node.suspended", 1).payload("interrupt.requested").is(`{"kind":"custom","data":{"customKind":"conformance.count","payload":{"shelf":4}}}`)
		r.resolve("count", `{"total":"many"}`).invalid()
		r.resolve("count", `{"total":12}`).accepted()
		r.await("completed")
	}},
	{"interrupt.bad-token", "interrupt", "A token of the wrong form, algorithm or kid is 401 interrupt_token_invalid, with no key asked for.", func(p *probe) {
		const tail = "Y29uZm9ybWFuY2U.0123456789abcdef0123456789abcdef"
		for _, token := range []string{tail, "ow2.hs256.nokid." + tail, "ow2.none.nokid." + tail} {
			codes := []string{"interrupt_token_invalid"}
			if token == tail && p.servesMajor(1) { // without the prefix it is a token of major 1
				codes = append(codes, "not_found", "interrupt_not_found")
			}
			p.inspect(token).refused(codes...)
			p.redeem(token, accept).refused(codes...)
		}
	}},
}

func (p *probe) voter(i int) header {
	p.blockedUnless(i < len(p.VoterKeys), "needs the keys of two more people in the tenant")
	return bearer(p.VoterKeys[i])
}

func (r run) stillWaits() {
	r.hasStatus("waiting-approval")
	r.log().count("interrupt.resolved", 0)
}

// rejected demands all that follows from a rejection that no edge takes.
func (r run) rejected(resolution string) eventLog {
	log := r.failsWith("approval_rejected")
	log.count("interrupt.resolved", 1)[0].at("payload").is(`%s`, resolution)
	log.payload("node.failed@gate").at("error").is(`{"code":"approval_rejected","retryable":false}`)
	log.payload("run.failed").at("failedNodeId").is(`"gate"`)
	log.count("node.retried", 0)
	return log
}
