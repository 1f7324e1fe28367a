package conformance

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

var runChecks = []check{
	{"runs.created", "", "A created run is readable at once, through links that stay on the origin and project its id.", func(p *probe) {
		created := p.create("noop")
		r := created.run()
		created.json().fits("created")
		r.snapshot().fits("snapshot").is(`{"runId":%q,"workflowId":"conformance-noop"}`, r.id)
		r.poll("")
		base, _ := url.Parse(p.URL) // Run has parsed it
		for _, name := range []string{"eventsUrl", "statusUrl"} {
			if link := created.json().at(name); link.exists() {
				target, err := base.Parse(link.str())
				link.require(err == nil && target.Scheme == base.Scheme && target.Host == base.Host, "leaves the origin")
				link.require(strings.Contains(link.str(), r.path()), "does not hold the projected id")
			}
		}
	}},
	{"runs.owner", "", "The owner is a tenant and a closed Subject, the same in the snapshot and in run.started.", func(p *probe) {
		r := p.finished()
		tenant, _, _ := strings.Cut(r.id, "/")
		owner := r.snapshot().at("owner").fits("owner").is(`{"tenant":%q,"subject":{"tenant":%[1]q}}`, tenant)
		r.log().payload("run.started").at("owner").sameAs(owner)
	}},
	{"runs.era", "", "Discovery and every new run say eventLogSchemaVersion 3.", func(p *probe) {
		p.advertised("eventLogSchemaVersion").is(`3`)
		for _, inputs := range []string{"", `"inputs":{}`} {
			p.start("noop", inputs).snapshot().at("eventLogSchemaVersion").is(`3`)
		}
	}},
	{"runs.snapshot", "", "A snapshot's variables are the inputs, and it has compensationStatus exactly when compensation is advertised.", func(p *probe) {
		const payload = `{"text":"naïve ☃","none":null,"list":[0,false]}`
		snapshot := p.start("identity", `"inputs":{"payload":`+payload+`}`).await("completed").snapshot()
		snapshot.at("variables.payload").equals(payload)
		snapshot.require(snapshot.at("compensationStatus").exists() == p.claims("compensation"), "and discovery disagree about compensation")
	}},
	{"runs.failure", "", "A failing node ends the run in bounded attempts, with one error in the log and the snapshot.", func(p *probe) {
		r := p.start("failure").await("failed")
		log := r.failsWith(r.snapshot().at("error.code").present().str())
		log.inOrder("node.failed", "run.failed")
		p.sleep(quietPeriod)
		r.log().count("node.started", len(log.all("node.started")))
	}},
	{"runs.tags-and-metadata", "", "Tags are refused only past 100 of 256 characters; tags and metadata come back unchanged.", func(p *probe) {
		tags := encode([]string{"has space", "launch 🚀", "a/b:c|d", "UPPER-and_under", strings.Repeat("é", 256)})
		const metadata = `{"nested":{"none":null,"zero":0,"text":"Zoë"}}`
		snapshot := p.start("noop", `"tags":`+tags, `"metadata":`+metadata).snapshot()
		snapshot.at("tags").equals(tags)
		snapshot.at("metadata").equals(metadata)
		p.create("noop", `"tags":`+encode(numbered("tag", 100))).run()
		p.create("noop", `"tags":`+encode(numbered("tag", 101))).invalid()
		p.create("noop", `"tags":`+encode([]string{strings.Repeat("x", 257)})).invalid()
	}},
	{"runs.configurable", "", "configurable needs version 1, is closed at both levels, and comes back as sent.", func(p *probe) {
		const sent = `{"version":1,"run":{"recursionLimit":9},"extensions":{"example":{"mood":"calm"}}}`
		p.start("noop", `"configurable":`+sent).snapshot().at("configurable").equals(sent)
		p.start("noop", `"configurable":{"version":1}`)
		for _, bad := range []string{
			`{}`, `{"version":1,"unknownKey":1}`, `{"version":1,"run":{"unknownKey":1}}`,
			`{"version":1,"ai":{"ai.provider":"x"}}`, `{"version":1,"run":{"runTimeoutMs":-1}}`,
		} {
			p.create("noop", `"configurable":`+bad).invalid()
		}
	}},
	{"runs.configurable-schema", "", "configurable is also held to the workflow's configurableSchema.", func(p *probe) {
		p.start("configurable-schema", limitOf("recursionLimit", 5))
		p.create("configurable-schema", limitOf("recursionLimit", 6)).invalid()
	}},
	{"runs.unserved-options", "", "Eval mode, run secrets and an unlisted model provider are refused where they are not advertised.", func(p *probe) {
		if !p.claims("agents.evalSuite") {
			p.post("/runs", `{"mode":"eval","evalSuiteRef":"urn:conformance:suite","agentId":"conformance-agent"}`).refused("capability_not_provided")
		}
		if !p.claims("secrets.runSecrets") {
			p.create("noop", `"runSecrets":[{"name":"pin","value":"0000"}]`).refused("validation_error", "capability_not_provided", "capability_required")
		}
		p.create("noop", `"configurable":{"version":1,"ai":{"provider":"conformance-unlisted"}}`).invalid()
	}},
	{"runs.force-engine-version", "", "Without test keys, OpenWOP-Force-Engine-Version is 403.", func(p *probe) {
		p.appliesIf(!p.claims("testing"), "the host has test keys, and the runner's may be one")
		p.post("/runs", p.creation("noop"), header{"OpenWOP-Force-Engine-Version", "1"}).refused("force_engine_version_forbidden")
	}},
	{"runs.dedup", "", "With OpenWOP-Dedup: enforce, a second active run of one scopeId is 409 with Retry-After.", func(p *probe) {
		body, enforce := p.creation("delay", longDelay, `"scopeId":"`+rand.Text()+`"`), header{"OpenWOP-Dedup", "enforce"}
		first := p.post("/runs", body, enforce).run()
		second := p.post("/runs", body, enforce)
		second.refused("run_already_active")
		second.hasRetryAfter()
		first.cancel()
		p.post("/runs", body, enforce).run()
	}},
	{"runs.etag", "", "A snapshot's ETag, if sent, draws a 304 until the run changes, and only until then.", func(p *probe) {
		r := p.waiting("approval")
		r.awaitEvents("node.suspended", 1)
		unchanged := header{"If-None-Match", r.get("").header.Get("ETag")}
		p.appliesIf(unchanged.value != "", "snapshots have no ETag")
		again := r.get("", unchanged)
		again.want(http.StatusNotModified)
		again.hasHeader("ETag", unchanged.value)
		r.decide(accept).await("completed").get("", unchanged).want(http.StatusOK)
		r.sibling().get("", header{"If-None-Match", "*"}).refused("not_found")
	}},

	{"list.pages", "runList", "The list is newest first, pages by cursor, clamps limit, and refuses a cursor it did not mint.", func(p *probe) {
		older, newer := p.start("cap-breach"), p.start("cap-breach")
		var seen []string
		for cursor := ""; !slices.Contains(seen, older.id); {
			limit := 1 + len(seen) // a host that ignores the filter has other checks' runs to page through
			page := p.get(fmt.Sprintf("/runs?workflowId=conformance-cap-breach&limit=%d%s", limit, cursor)).want(http.StatusOK).fits("runPage")
			ids := page.at("runs").pluck("runId")
			p.require(len(ids) > 0 && len(ids) <= limit && !slices.Contains(seen, ids[0]), "the page has %d runs for a limit of %d, or repeats one", len(ids), limit)
			seen, cursor = append(seen, ids...), "&cursor="+url.QueryEscape(page.at("nextCursor").str())
			p.require(slices.Contains(ids, older.id) || page.at("nextCursor").exists() && len(seen) < 10000, "the list lacks a run just created")
		}
		p.require(slices.Contains(seen[:slices.Index(seen, older.id)], newer.id), "a newer run is not listed before an older one")
		largest := p.advertised("runList.maxPageSize").int()
		runs := p.get(fmt.Sprintf("/runs?limit=%d", largest+1)).want(http.StatusOK).at("runs")
		runs.require(len(runs.list()) <= largest, "has more than maxPageSize runs")
		p.get("/runs?limit=0").invalid()
		p.get("/runs?cursor=" + madeUp).invalid()
	}},
	{"list.filters", "runList.filters", "An advertised filter matches exactly.", func(p *probe) {
		p.start("failure").await("failed")
		p.finished()
		for filter, want := range map[string]string{"workflowId": p.fixture("failure"), "status": "failed"} {
			if p.claims("runList.filters=" + filter) {
				runs := p.get("/runs?" + filter + "=" + want).want(http.StatusOK).at("runs")
				runs.require(slices.Equal(slices.Compact(runs.pluck(filter)), []string{want}), "is not a list of runs whose %s is %s", filter, want)
			}
		}
	}},
	{"list.own-tenant", "runList", "The list holds the caller's tenant only.", func(p *probe) {
		other := p.otherTenant()
		p.finished()
		theirs := p.post("/runs", p.creation("noop"), other).run()
		tenant, _, _ := strings.Cut(theirs.id, "/")
		runs := p.get("/runs", other).want(http.StatusOK).at("runs")
		runs.require(len(runs.list()) > 0, "lacks a run just created")
		for _, listed := range runs.list() {
			listed.at("owner.tenant").is(`%q`, tenant)
		}
	}},

	{"limits.node-executions", "", "Past recursionLimit, cap.breached comes before the run fails with recursion_limit_exceeded.", func(p *probe) {
		log := p.start("cap-breach", limitOf("recursionLimit", 3)).failsWith("recursion_limit_exceeded")
		log.breaches("node-executions", 3)
		log.count("node.completed", 3)
	}},
	{"limits.run-duration", "", "Past runTimeoutMs, cap.breached comes before the run fails with run_timeout.", func(p *probe) {
		p.start("run-duration-breach", limitOf("runTimeoutMs", 1000)).failsWith("run_timeout").breaches("run-duration", 1000)
	}},
	{"limits.workflow-timeout", "", "A workflow's settings.timeout bounds its runs.", func(p *probe) {
		p.start("workflow-timeout").failsWith("run_timeout")
	}},
}

func limitOf(name string, n int) string {
	return fmt.Sprintf(`"configurable":{"version":1,"run":{%q:%d}}`, name, n)
}

func numbered(prefix string, n int) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprint(prefix, i)
	}
	return items
}

func (l eventLog) breaches(kind string, limit int) {
	l.inOrder("cap.breached", "run.failed")
	observed := l.payload("cap.breached").is(`{"kind":%q,"limit":%d}`, kind, limit).at("observed")
	observed.require(decode[float64](observed.raw) > float64(limit), "is %s, which is not past the limit", observed)
}
