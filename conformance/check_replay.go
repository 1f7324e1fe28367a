package conformance

import (
	"fmt"
	"net/http"
	"slices"
)

var replayChecks = []check{
	{"replay.effect-not-recorded", "replay.modes=replay", "A side effect that the source never reached is not performed: it fails with replay_source_missing.", func(p *probe) {
		source := p.delaying("replay-side-effect", delay(5000)).cancel()
		log := source.fork("replay", 0).failsWith("replay_source_missing")
		log.count("node.failed@effect", 1)
		log.count("node.completed@effect", 0)
	}},
	{"replay.effect-ordinal", "replay.modes=replay", "Recorded outcomes are matched by execution: one recorded does not cover a second.", func(p *probe) {
		source := p.start("replay-ordinal-loop", delay(5000))
		source.awaitEvents("node.completed@effect", 1)
		history := source.cancel().log()
		p.blockedUnless(len(history.all("node.completed@effect")) == 1, "the source ran its effect again before the cancel arrived")
		log := source.fork("replay", history.sequence("node.started")).awaitEvents("node.failed@effect", 1)
		log.payload("node.failed@effect").at("error.code").is(`"replay_source_missing"`)
		log.count("node.completed@effect", 1)
	}},
	{"replay.effect-recorded", "replay.modes=replay idempotency", "A replay takes a side effect's outcome from its source, and its ledger shows no attempt that the source did not make.", func(p *probe) {
		source := p.start("replay-side-effect", delay(1)).await("completed")
		fork := source.fork("replay", 0).await("completed")
		fork.log().payload("node.completed@effect").at("outputs").sameAs(source.log().payload("node.completed@effect").at("outputs"))
		made := len(source.effects().list())
		p.require(len(fork.effects().list()) <= made, "the replay's ledger has attempts beyond the source's %d", made)
	}},
	{"replay.rejection", "replay.modes=replay", "A replay takes a recorded rejection or timeout, asks nobody, and fails the same way.", func(p *probe) {
		for _, source := range []run{p.start("approval-timeout"), p.waiting("approval").decide(reject)} {
			resolved := source.await("failed").log().first("interrupt.resolved")
			fork := source.fork("replay", resolved.at("sequence").int())
			log := fork.rejected(`{}`)
			log.count("interrupt.requested", 1)
			for _, member := range []string{"decision", "action", "reason", "resolvedBy"} {
				log.payload("interrupt.resolved").at(member).sameAs(resolved.at("payload." + member))
			}
			fork.resolve("gate", accept).refused("interrupt_already_resolved")
		}
	}},
	{"replay.approval", "replay.modes=replay", "A replay from the start takes a recorded approval and completes unasked.", func(p *probe) {
		source := p.waiting("approval").decide(accept).await("completed")
		source.post(":fork", `{"mode":"replay"}`).run().await("completed").log().payload("interrupt.resolved").at("action").is(`"accept"`)
	}},
	{"replay.skipped-terminals", "replay.modes=replay", "A replay ends with the same skipped terminals as its source.", func(p *probe) {
		source := p.start("error-route-only").await("completed")
		source.fork("replay", source.log().sequence("node.started")).skips(`["on-fail"]`)
	}},
	{"replay.no-webhooks", "replay.modes=replay replay.modes=branch webhooks", "A replay's events are not delivered; a branch's new events are.", func(p *probe) {
		in := p.inbox(acknowledge)
		in.subscribe("node.completed run.completed")
		source := p.start("noop", in.tags()).await("completed")
		replayed := source.fork("replay", 0).await("completed")
		in.await(1, about(source.post(":fork", `{"mode":"branch","fromSeq":0,"runOptionsOverlay":{`+in.tags()+`}}`).run()))
		in.neverGets("an event of a replay", about(replayed))
	}},
	{"replay.seams", "replay", "The effect seam manifest lists at least one outbound path, each guarded.", func(p *probe) {
		for _, seam := range p.get("/host/effect-seams").want(http.StatusOK).fits("seams").at("seams").list() {
			seam.require(!seam.matches(`{"branchReFires":true}`) || p.claims("replay.modes=branch"), "fires again on a branch, which is not advertised")
		}
	}},

	{"fork.prefix", "replay.modes=replay", "Events below fromSeq are copied; a node cut there starts again.", func(p *probe) {
		source := p.start("multi-node").await("completed")
		history := source.log()
		cut := history.sequence("node.completed")
		log := source.fork("replay", cut).await("completed").log()
		copied := slices.Index(sequences(history.list()), cut)
		events := log.list()
		log.require(len(events) > copied, "is shorter than the prefix")
		for i, original := range history.list()[:copied] {
			for _, member := range []string{"sequence", "type", "nodeId", "payload"} {
				events[i].at(member).sameAs(original.at(member))
			}
		}
		events[copied].require(!selects("node.completed", events[copied]), "completes a node that was not started again")
		log.count("node.started@a", 2)
	}},
	{"fork.branch", "replay.modes=branch", "A branch is a new run of era 3 with its source's owner, whose gate asks again.", func(p *probe) {
		source := p.waiting("approval").decide(accept).await("completed")
		created := source.post(":fork", `{"mode":"branch","fromSeq":0}`)
		fork := created.run()
		created.json().fits("forked").is(`{"sourceRunId":%q,"mode":"branch"}`, source.id)
		fork.await("waiting-approval").snapshot().is(`{"parentRunId":%q,"eventLogSchemaVersion":3}`, source.id).
			at("owner").sameAs(source.snapshot().at("owner"))
		fork.decide(reject).await("failed")
		source.hasStatus("completed")
	}},
	{"fork.refusals", "replay.modes=replay replay.modes=branch", "A malformed fork is 400, and a fromSeq past the log is 422 fork_point_invalid.", func(p *probe) {
		source := p.finished()
		for _, body := range []string{
			`{}`, `{"mode":"branch"}`, `{"mode":"replay","fromSeq":-1}`, `{"mode":"replay","surprise":1}`,
			`{"mode":"replay","runOptionsOverlay":{"tags":["changed"]}}`,
		} {
			source.post(":fork", body).invalid()
		}
		source.post(":fork", fmt.Sprintf(`{"mode":"branch","fromSeq":%d}`, source.poll("").at("lastSequence").int()+1)).refused("fork_point_invalid")
	}},
}

func (r run) effects() value {
	return r.get("/effects").want(http.StatusOK).fits("ledger").is(`{"runId":%q}`, r.id).at("effects")
}
