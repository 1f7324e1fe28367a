package conformance

import "net/http"

var controlChecks = []check{
	{"cancel.running", "", "Cancel answers cancelling or cancelled, and run.cancelled ends the run.", func(p *probe) {
		r := p.start("cancellable", longDelay).await("running")
		r.post("/cancel", `{"reason":"conformance"}`).want(http.StatusOK).fits("cancelled").at("runId").is(`%q`, r.id)
		log := r.await("cancelled").log()
		log.count("run.cancelled", 1)
		log.count("node.completed", 0)
	}},
	{"cancel.terminal", "", "Cancelling a run that has ended, even by a cancel, is 409 run_terminal; the body is optional.", func(p *probe) {
		for _, r := range []run{p.finished(), p.start("delay", longDelay).cancel()} {
			r.post("/cancel", "").refused("run_terminal")
		}
	}},
	{"cancel.bulk", "", "Bulk cancel answers 200 with one result for each id, in order, each failure a whole envelope.", func(p *probe) {
		live, ended := p.start("delay", longDelay), p.finished()
		p.post("/runs:bulk-cancel", object(`"reason":"conformance"`, `"runIds":`+encode([]string{ended.id, live.id, foreignID, live.sibling().id}))).
			want(http.StatusOK).fits("bulkCancelled").at("results").is(`[
				{"runId":%q,"ok":false,"error":{"error":"run_terminal"}},
				{"runId":%q,"ok":true},
				{"runId":%q,"ok":false,"error":{"error":"id_tenant_mismatch"}},
				{"runId":%q,"ok":false,"error":{"error":"not_found"}}]`, ended.id, live.id, foreignID, live.sibling().id)
		live.await("cancelled")
	}},
	{"cancel.bulk-bounds", "", "Bulk cancel takes 1 to 100 ids in a closed body; too many is 400 with details.maxRunIds.", func(p *probe) {
		p.post("/runs:bulk-cancel", `{"runIds":`+encode(numbered(foreignID, 101))+`}`).invalid().at("details.maxRunIds").fits("positive")
		p.post("/runs:bulk-cancel", `{"runIds":[]}`).invalid()
		p.post("/runs:bulk-cancel", `{"runIds":["`+foreignID+`"],"surprise":1}`).invalid()
	}},

	{"pause.immediate", "", "An immediate pause cuts the running attempt with no terminal node event; resume starts a fresh one.", func(p *probe) {
		r := p.delaying("delay", longDelay)
		r.post(":pause", `{"reason":"conformance","drainPolicy":"immediate"}`).want(http.StatusAccepted).is(`{"runId":%q,"status":"paused"}`, r.id)
		r.post(":resume", `{"reason":"conformance"}`).want(http.StatusAccepted).is(`{"runId":%q,"status":"running"}`, r.id)
		r.log().inOrder("run.paused", "run.resumed")
		log := r.awaitEvents("node.started@wait", 2)
		log.payload("run.paused").at("drainPolicy").is(`"immediate"`)
		for _, ending := range []string{"node.completed", "node.failed", "node.cancelled"} {
			log.count(ending, 0)
		}
	}},
	{"pause.drain", "", "By default the running node finishes, and nothing else starts until resume.", func(p *probe) {
		r := p.delaying("delay-then-noop", delay(5000))
		r.post(":pause", "").want(http.StatusAccepted).at("status").is(`"paused"`)
		r.awaitEvents("node.completed@wait", 1)
		p.sleep(quietPeriod)
		r.hasStatus("paused")
		r.log().count("node.started@after", 0)
		r.post(":resume", "").want(http.StatusAccepted)
		r.await("completed").log().count("node.started@wait", 1)
	}},
	{"pause.conflicts", "", "Pausing twice or resuming a run that is not paused is 409 run_state_conflict; on an ended run, run_terminal.", func(p *probe) {
		r := p.delaying("delay", longDelay)
		r.post(":resume", `{}`).refused("run_state_conflict").at("details.runStatus").is(`"running"`)
		r.post(":pause", `{"drainPolicy":"whenever"}`).invalid()
		r.post(":pause", `{"surprise":1}`).invalid()
		r.post(":pause", `{"drainPolicy":"immediate"}`).want(http.StatusAccepted)
		r.post(":pause", `{}`).refused("run_state_conflict").at("details.runStatus").is(`"paused"`)
		for _, ended := range []run{r.cancel(), p.finished()} {
			ended.post(":pause", `{}`).refused("run_terminal")
			ended.post(":resume", `{}`).refused("run_terminal")
		}
	}},
}

// delaying starts a fixture and waits until its node "wait" is under way.
func (p *probe) delaying(fixture string, members ...string) run {
	r := p.start(fixture, members...)
	r.awaitEvents("node.started@wait", 1)
	r.hasStatus("running")
	return r
}
