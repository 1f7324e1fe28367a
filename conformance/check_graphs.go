package conformance

import (
	"slices"
	"strings"
)

var graphChecks = []check{
	{"graph.ports", "", "A port takes a literal, another node's output or a variable, which is its default until an input overlays it.", func(p *probe) {
		for inputs, count := range map[string]string{"": "7", `"inputs":{"count":8}`: "8"} {
			log := p.start("ports", inputs).await("completed").log()
			log.payload("node.completed@first").at("outputs").equals(`{"word":"plum"}`)
			log.payload("node.completed@second").at("outputs").is(`{"linked":"plum","count":%s}`, count)
		}
	}},
	{"graph.sensitive", "", "A sensitive variable or output is masked in the log and the snapshot, while nodes see the real value.", func(p *probe) {
		r := p.start("sensitive").await("completed")
		log := r.log()
		for _, seen := range []value{log.value, r.snapshot()} {
			seen.require(!seen.from.shows("not-for-the-log"), "shows the sensitive value")
		}
		log.count("node.completed@matched", 1)
	}},
	{"graph.conditions", "", "Edge conditions read the source's outputs; a missing path is undefined, and truth is JavaScript's.", func(p *probe) {
		for payload, ran := range map[string]string{
			`{"v":"plum","text":"plum"}`: "equals contains regex truthy",
			`{"v":"fig","text":"fig"}`:   "notEquals truthy",
			`{"v":[]}`:                   "notEquals truthy",
			`{"v":0}`:                    "notEquals falsy",
			`{"v":""}`:                   "notEquals falsy",
			`{}`:                         "notEquals falsy",
		} {
			p.start("edge-conditions", `"inputs":{"payload":`+payload+`}`).await("completed").log().completes("check " + ran)
		}
	}},
	{"graph.trigger-rules", "", "A rejected gate leads on over any_failed and all_complete only; an accepted one over all but any_failed.", func(p *probe) {
		p.waiting("trigger-rules").decide(reject).await("completed").log().completes("any_failed all_complete")
		p.waiting("trigger-rules").decide(accept).await("completed").log().completes("gate all_success any_success all_complete none_failed")
	}},
	{"graph.skipped-terminals", "", "A run whose terminal nodes were all skipped completes and names them; any other names none.", func(p *probe) {
		p.start("error-route-only").skips(`["on-fail"]`)
		p.start("all-terminals-skipped", `"inputs":{"payload":{"ok":false}}`).skips(`["act"]`)
		log := p.start("all-terminals-skipped", `"inputs":{"payload":{"ok":true}}`).await("completed").log()
		log.completes("check act")
		log.payload("run.completed").lacks("skippedTerminals")
	}},

	{"subworkflow.outputs", "subWorkflow", "The calling node outputs a readable child and its status, and outputMapping copies the child's variables.", func(p *probe) {
		r := p.start("subworkflow-parent").await("completed")
		r.child("completed").snapshot().lacks("parentRunId")
		r.snapshot().at("variables.childOutcome").is(`"child-completed"`)
	}},
	{"subworkflow.input-mapping", "subWorkflow.inputMapping", "inputMapping overrides the child's default; an unset parent variable leaves the child's undefined.", func(p *probe) {
		p.start("subworkflow-input-mapping").child("completed").snapshot().at("variables.receivedPrdId").is(`"prd-1"`)
		p.start("subworkflow-input-mapping-no-default").child("completed").snapshot().lacks("variables.receivedPrdId")
	}},
	{"subworkflow.child-failure", "subWorkflow", "A failed child fails its parent, unless onChildFailure is absorb.", func(p *probe) {
		p.start("subworkflow-fail-parent").await("failed").log().count("node.failed@subwf-call", 1)
		p.start("subworkflow-absorb").child("failed")
	}},
	{"subworkflow.skipped-terminals", "subWorkflow", "A child whose terminal nodes were skipped is completed, with childSkippedTerminals.", func(p *probe) {
		p.start("subworkflow-skip-parent").await("completed").log().payload("node.completed@subwf-call").
			at("outputs").is(`{"childStatus":"completed","childSkippedTerminals":["on-fail"]}`)
	}},
	{"subworkflow.cancel", "subWorkflow runList.filters=workflowId", "Cancelling a parent cancels its waiting child with parent-cancelled, and voids the child's interrupt.", func(p *probe) {
		// Nothing in the protocol names a live child, so it is found as a new run of its workflow.
		list := func() []string {
			return p.get("/runs?workflowId=" + p.fixture("interrupt-parent-child-cancel-child")).accepted().at("runs").pluck("runId")
		}
		before, parent := list(), p.start("interrupt-parent-child-cancel")
		fresh := func() []string {
			return slices.DeleteFunc(list(), func(id string) bool { return slices.Contains(before, id) })
		}
		p.require(p.within(p.Wait, func() bool { return len(fresh()) > 0 }), "no child run is listed")
		parent.cancel()
		var child run
		p.require(p.within(p.Wait, func() bool {
			return slices.ContainsFunc(fresh(), func(id string) bool {
				child = run{p, id}
				ended := child.log().all("run.cancelled")
				return len(ended) == 1 && ended[0].at("payload.parentRunId").str() == parent.id
			})
		}), "no child was cancelled with the parent's id")
		child.log().payload("run.cancelled").at("reason").is(`"parent-cancelled"`)
		child.resolve("child-gate", accept).refused("interrupt_already_resolved", "not_found")
	}},

	{"loopback.refine", "loopback", "Refine runs the region again with its history, until the cap withdraws refine.", func(p *probe) {
		r := p.waiting("loopback-refine")
		for round := range 2 {
			r.awaitEvents("node.suspended", round+1)
			r.decide(refine)
		}
		log := r.awaitEvents("node.suspended", 3)
		for round, request := range log.count("interrupt.requested", 3) {
			data := request.at("payload.data").is(`{"loopback":{"round":%d,"maxIterations":2,"exhausted":%t}}`, round, round == 2)
			data.require(slices.Contains(data.at("actions").strings(), "refine") == (round < 2), "offers the wrong actions for round %d", round)
		}
		log.payload("node.completed@gate").at("loopback").is(`{"edgeId":"again","targetNodeId":"draft"}`).at("rearmed").fits("texts")
		drafts := log.count("node.completed@draft", 3)
		drafts[0].at("payload.outputs.rounds").is(`[]`)
		drafts[2].at("payload.outputs.rounds").is(`[{"round":1,"refineFeedback":{"text":"shorter"}},{"round":2}]`)
		log.count("node.started@apply", 0)
		r.resolve("gate", refine).invalid()
		r.decide(accept).await("completed").log().count("node.completed@apply", 1)
	}},
	{"loopback.history-size", "loopback", "Outputs past maxHistoryEntryBytes enter the history as their canonical size alone.", func(p *probe) {
		limit := p.advertised("loopback.maxHistoryEntryBytes").int()
		p.appliesIf(0 <= limit && limit <= 256<<10, "the runner sends no draft of %d bytes", limit)
		payload := `{"text":"` + strings.Repeat("x", limit) + `"}`
		r := p.waiting("loopback-history", `"inputs":{"payload":`+payload+`}`).decide(refine)
		r.awaitEvents("node.completed@draft", 2).all("node.completed@draft")[1].at("payload.outputs.rounds").
			is(`[{"outputs":{"truncated":true,"bytes":%d}}]`, len(`{"payload":`+payload+`,"rounds":[]}`))
	}},
	{"loopback.exhausted", "loopback", "With onExhausted fail, a refine past the cap breaches it and fails the run with loop_limit_exceeded.", func(p *probe) {
		r := p.waiting("loopback-refine-fail").decide(refine)
		r.awaitEvents("node.suspended", 2)
		log := r.decide(refine).failsWith("loop_limit_exceeded")
		log.inOrder("workflow.loopback-limit", "cap.breached")
		log.breaches("loopback-iterations", 1)
	}},
}

// completes demands that exactly these nodes completed.
func (l eventLog) completes(nodes string) {
	want := strings.Fields(nodes)
	for _, node := range want {
		l.count("node.completed@"+node, 1)
	}
	l.count("node.completed", len(want))
}

func (r run) skips(terminals string) {
	r.await("completed").log().payload("run.completed").at("skippedTerminals").equals(terminals)
}

// child waits for the run to complete, and returns its child, which ended with the status.
func (r run) child(status string) run {
	outputs := r.await("completed").log().payload("node.completed@subwf-call").at("outputs").is(`{"childStatus":%q}`, status)
	child := run{r.p, outputs.at("childRunId").fits("bound").str()}
	child.hasStatus(status)
	return child
}
