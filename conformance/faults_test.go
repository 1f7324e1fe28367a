package conformance

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wophost/wophost/internal/host"
)

// A fault is a proxy that makes a sound host break the rule of the named checks.
type fault struct {
	checks     string
	tamperings []tampering
}

func breaks(checks string, tamperings ...tampering) fault { return fault{checks, tamperings} }

func says(checks, text, instead string) fault {
	return breaks(checks, response(regexp.QuoteMeta(text), instead))
}

// lenient turns a refusal into a success.
func lenient(checks, code string) fault {
	return breaks(checks, response(`(?s)^4\d\d(.*?\n\n)\{[^{]*"error":"`+code+`".*`, `200$1{}`))
}

func drops(checks, requestHeader string) fault {
	return breaks(checks, request(`(?im)^`+requestHeader+`: .*\n`, ``))
}

var faults = []fault{
	// The slow ones come first.
	breaks("stream.keep-alive", response(`^:.*\n`, ``)),
	breaks("delivery.unregister-stops", request(`^DELETE (\S+)`, `GET $1/dead-letters`), response(`^200 DELETE`, `204 DELETE`)),
	breaks("delivery.no-head-of-line", fourAtATime),
	breaks("delivery.dead-letters", response(`,"maxElapsedMs":\d+`, ``), response(`"reason":"retries_exhausted"`, `$0,"body":"{}"`)),
	breaks("delivery.retries", response(`"maxElapsedMs":\d+`, `"maxElapsedMs":20000`), delivered(response(`^410`, `204`))),
	breaks("delivery.no-redirect callback.no-redirect", followsRedirects),
	breaks("signing.rotation-ends", response(`"overlapSeconds":\d+`, `"overlapSeconds":1`)),
	says("replay.effect-not-recorded replay.effect-ordinal", `replay_source_missing`, `internal_error`),
	breaks("pause.drain", request(`(?s)^(POST \S+:pause\n)(.*)`, "${1}Content-Type: application/json\n${2}{\"drainPolicy\":\"immediate\"}")),

	breaks("signing.v1", delivered(request(`Signature: sha256=.`, `Signature: sha256=x`))),
	breaks("signing.opt-in", request(`\["v1","v1"\]`, `["v1"]`)),
	breaks("signing.standard", delivered(request(`(?m)^Webhook-Signature: v1,`, `Webhook-Signature: v2,`))),
	breaks("signing.verification", delivered(request(`(?m)^Webhook-Id: `, "Openwop-Event-Type: run.started\nWebhook-Id: "))),
	breaks("signing.unverified", request(`,"signatureAlgorithms":\[.*?\]`, ``)),
	breaks("signing.rotation", delivered(request(`(?m)^(Webhook-Signature: \S+) \S+`, `$1`))),
	breaks("webhooks.register", response(`"secret":`, `"key":`)),
	breaks("webhooks.bad-registration", request(`\["\*"\]`, `["run.failed"]`)),
	breaks("webhooks.delivery", delivered(request(`"schemaVersion":1`, `"schemaVersion":2`))),
	breaks("webhooks.filters", request(`"events":\[`, `"events":["run.started",`)),
	breaks("webhooks.own-tenant auth.tenant-isolation auth.tenant-from-credential idempotency.per-tenant", oneTenant),
	breaks("webhooks.no-credentials callback.no-credentials", delivered(request(`^(POST .*\n)`, "${1}Cookie: "+credentialMark+"\n"))),
	breaks("egress.callback-url", request(`,"callbackUrl":"https://\[::ffff.*?"`, ``)),
	lenient("egress.webhook-url", "webhook_url_rejected"),
	breaks("egress.unresolved-name", request(`https://subscriber`, `http://subscriber`)),

	breaks("callback.token-resolves", delivered(request(`ow2\.hs256\.`, `ow2.hs256.x`))),
	lenient("callback.token-signed interrupt.bad-token", "interrupt_token_invalid"),
	lenient("callback.token-expires", "interrupt_(?:expired|already_resolved)"),
	lenient("callback.token-is-nobody approval.approvers auth.scopes", "forbidden"),

	says("approval.timeout", `"action":"timeout"`, `"action":"accept"`),
	says("approval.raised", `"currentNodeId":"gate"`, `"currentNodeId":"another"`),
	says("approval.accept", `"resolvedBy":`, `"x-by":`),
	says("approval.reject", `"retryable":false`, `"retryable":true`),
	breaks("approval.reject-routed graph.trigger-rules", request(`"reject"`, `"accept"`)),
	breaks("approval.asked-again", response(`"key":"[^"]*"`, `"key":"always"`)),
	breaks("approval.bad-values", request(`"action":"timeout"`, `"action":"reject"`)),
	says("approval.refine", `"refineFeedback":`, `"x-feedback":`),
	says("approval.edit-accept", `"editedArtifactData":`, `"x-edit":`),
	breaks("approval.ask", request(`\{"action":"ask".*?\}`, accept)),
	breaks("approval.quorum approval.quorum-reject approval.repeated-vote", request(`conformance-interrupt-quorum"`, `conformance-approval"`)),
	lenient("interrupt.one-winner interrupt.closed", "interrupt_already_resolved"),
	breaks("interrupt.clarification", request(`"q9"`, `"q1"`)),
	says("interrupt.external-event", `"resumeValue":{`, `"resumeValue":{"extra":1,`),
	breaks("interrupt.resume-schema", request(`"many"`, `1`)),

	breaks("replay.effect-recorded", response(`(?s)(poll\?.*"runId":"acme/(\w+)".*"nodeId":"effect","outputs":)\{[^}]*\}`, `$1{"madeBy":"$2"}`)),
	breaks("replay.rejection replay.approval replay.no-webhooks", request(`"mode":"replay"(?:,"fromSeq":\d+)?`, `"mode":"branch","fromSeq":0`)),
	says("replay.skipped-terminals graph.skipped-terminals", `"skippedTerminals":`, `"x-skipped":`),
	says("replay.seams", `"guarded":true`, `"guarded":false`),
	breaks("fork.prefix", request(`"fromSeq":\d+`, `"fromSeq":0`)),
	says("fork.branch", `"parentRunId":`, `"x-source":`),
	lenient("fork.refusals", "fork_point_invalid"),

	says("cancel.running", `"type":"run.cancelled"`, `"type":"run.failed"`),
	lenient("cancel.terminal", "run_terminal"),
	says("cancel.bulk", `id_tenant_mismatch`, `not_found`),
	says("cancel.bulk-bounds", `maxRunIds`, `limit`),
	says("pause.immediate", `"drainPolicy":"immediate"`, `"drainPolicy":"drain-current-node"`),
	says("pause.conflicts", `runStatus`, `state`),

	breaks("runs.created", response(`("eventsUrl":"[^"]*)~2F`, `$1%2F`)),
	says("runs.owner", `"owner":{`, `"owner":{"principal":"ada",`),
	says("runs.era", `"eventLogSchemaVersion":3`, `"eventLogSchemaVersion":2`),
	breaks("runs.snapshot runs.tags-and-metadata", request(`"none":null,`, ``)),
	says("runs.failure", `"type":"node.failed"`, `"type":"node.skipped"`),
	breaks("runs.configurable", request(`,"unknownKey":1`, ``)),
	breaks("runs.configurable-schema", request(`conformance-configurable-schema`, `conformance-noop`)),
	lenient("runs.unserved-options", "capability_not_provided"),
	drops("runs.force-engine-version", "OpenWOP-Force-Engine-Version"),
	drops("runs.dedup", "OpenWOP-Dedup"),
	drops("runs.etag discovery.etag", "If-None-Match"),
	breaks("list.pages", request(`&limit=\d+`, ``)),
	breaks("list.filters", request(`\?(workflowId|status)=\S+`, ``)),
	says("list.own-tenant", `"tenant":"globex"`, `"tenant":"acme"`),
	breaks("limits.node-executions limits.run-duration loopback.exhausted", response(`"observed":\d+`, `"observed":1`)),
	says("limits.workflow-timeout", `run_timeout`, `internal_error`),

	says("events.order", `"sequence":0`, `"sequence":1`),
	breaks("events.poll-cursor", request(`&afterSequence=0\b`, ``)),
	breaks("events.poll-bounds", request(`timeout=61`, `timeout=60`)),
	says("events.poll-live", `"isTerminal":false`, `"isTerminal":true`),
	breaks("stream.debug", response(`^id: 0\n`, ``)),
	breaks("stream.updates", request(`/events\n`, "/events?streamMode=debug\n")),
	drops("stream.resume", "Last-Event-ID"),
	breaks("stream.resume-after-auth", response(`^40[13]`, `400`)),
	breaks("stream.live", response(`^event: run.completed`, `event: message`)),
	breaks("stream.bad-mode", request(`values,updates`, `values`)),
	breaks("stream.values stream.messages", request(`streamMode=(values|messages)`, `streamMode=updates`)),
	breaks("stream.batches", request(`\?bufferMs=\d+`, ``)),

	breaks("graph.ports", request(`"count":8`, ``)),
	says("graph.sensitive", `[REDACTED]`, `not-for-the-log`),
	breaks("graph.conditions", request(`"v":\[\]`, `"v":false`)),
	says("subworkflow.outputs", `childOutcome`, `other`),
	says("subworkflow.input-mapping", `prd-1`, `baked-in`),
	breaks("subworkflow.child-failure", request(`subworkflow-fail-parent`, `subworkflow-absorb`)),
	says("subworkflow.skipped-terminals", `childSkippedTerminals`, `other`),
	says("subworkflow.cancel", `parent-cancelled`, `cancelled`),
	says("loopback.history-size", `"truncated":true`, `"truncated":false`),
	says("loopback.refine", `"exhausted":true`, `"exhausted":false`),

	drops("idempotency.key-grammar idempotency.replay idempotency.every-mutation idempotency.webhooks idempotency.token idempotency.refusals idempotency.race", "Idempotency-Key"),
	says("effects.ledger", `"effects":`, `"rows":`),
	says("diff.equal", `"divergedAtSeq":null`, `"divergedAtSeq":0`),
	says("diff.different", `"truncated":true`, `"truncated":false`),
	breaks("annotations.beside-the-log", response(`"annotations":\[.*\]`, `"annotations":[]`)),
	breaks("annotations.signals", request(`"rating":6`, `"rating":5`)),
	says("audit.verify", `"chainValid":true`, `"chainValid":false`),

	says("mcp.discover", `"supportedVersions":[`, `"supportedVersions":["2025-06-18",`),
	says("mcp.headers", `-32020`, `-32600`),
	says("mcp.tools", `"ttlMs"`, `"ttl"`),
	says("mcp.outcomes mcp.elicitation mcp.tasks", `"isError":false`, `"isError":true`),

	lenient("auth.required", "unauthenticated"),
	says("auth.resource-metadata", `"authorization_servers":[`, `"authorization_servers":["https://extra.invalid",`),
	breaks("auth.challenge-401 auth.challenge-403", response(`error="\w+"`, `error="other"`)),
	breaks("oidc.audience oidc.verification oidc.lifetime", response(`^401`, `201`)),

	says("discovery.shape", `"preferredVersion":`, `"profiles":[],"preferredVersion":`),
	says("discovery.records", `"until":"2.1"`, `"until":"2.0"`),
	says("discovery.lanes", `next-request`, `exp-only`),
	says("discovery.production", `"eventLog":`, `"memory":`),
	says("discovery.audit-key", `MCowBQYDK2Vw`, `MCowBQYDK2Vu`),
	says("discovery.fixtures", `"fixtures":[`, `"fixtures":["conformance-absent",`),
	says("discovery.unadvertised", `"runList":`, `"memory":`),
	breaks("discovery.openapi", request(`/openapi.json`, `/runs`)),
	says("versions.preferred", `"preferredVersion":"2.0"`, `"preferredVersion":"2.1"`),
	drops("versions.major-selects", "OpenWOP-Version"),
	breaks("versions.v1-path", request(`/v1/`, `/v3/`)),
	breaks("versions.client", request(`Openwop-Client-Version: not-a-version\n((?s).*)Openwop-Version: 2.0`, "${1}Openwop-Version: 9")),

	breaks("ids.spellings", request(`%2F`, `/`)),
	breaks("ids.malformed", response(`(?s)^400(.*)validation_error`, `404${1}not_found`)),
	breaks("ids.foreign", response(`(?s)^403(.*)id_tenant_mismatch`, `404${1}not_found`)),
	breaks("ids.unknown", response(`^(404.*\n)`, "${1}Www-Authenticate: Bearer\n")),
	breaks("requests.malformed", request(`,"surprise":1`, ``)),
	breaks("requests.too-large", response(`"maxRequestBodyBytes":\d+`, `"maxRequestBodyBytes":1000`)),
	breaks("requests.compression", response(`^(200 GET /openapi.json\n)`, "${1}Content-Encoding: gzip\n")),
	breaks("requests.cors", response(`(Access-Control-Allow-Headers:).*`, `$1 *`)),
	breaks("production.backpressure", response(`"inflightCap":\d+`, `"inflightCap":2`)),

	breaks("wire.headers", response(`^(404.*\n(?s:.*))Openwop-Version: .*\n`, `$1`)),
	says("wire.errors", `"error":"not_found"`, `"error":"not_found","correlationId":"c"`),
	says("wire.bodies", `"lastSequence":`, `"cursor":`),
	says("wire.events", `"type":"node.started"`, `"type":"core.node-started"`),
	breaks("wire.event-codes", response(`"code":"[^"]*"`, `"code":"WORKFLOW_STOPPED"`)),
	says("wire.logs", `"type":"node.started"`, `"type":"run.cancelled"`),
	breaks("wire.keys-stay-secret", echoesKey),
}

// oneTenant treats every caller as the first that it saw.
var oneTenant = tampering{wrap: func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
	var first atomic.Value
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if credential := r.Header.Get("Authorization"); credential != "" && !first.CompareAndSwap(nil, credential) {
			used.Store(true)
			r.Header.Set("Authorization", first.Load().(string))
		}
		return next.RoundTrip(r)
	})
}}

var echoesKey = tampering{wrap: func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(r)
		if err == nil {
			used.Store(true)
			resp.Header.Set("Debug-Caller", r.Header.Get("Authorization"))
		}
		return resp, err
	})
}}

func TestEveryCheckCanFail(t *testing.T) {
	t.Parallel()
	receivers := http.NewServeMux()
	receiverFront := serve(t, receivers)
	h := startGuarded(t, func(c *host.Config) {
		c.RetryBase, c.RetryAttempts, c.MaxWebhooks, c.CORSOrigins = time.Second, 5, 1000, []string{DefaultOrigin}
		c.Egress.Allow = []string{receiverFront}
		c.OIDC.Issuer, c.OIDC.Audience = receiverFront+"/oidc.audience"+issuerPath, DefaultAudience
	})
	keys := withKeys(&h.Instance)

	var covered []string
	var running errgroup.Group
	running.SetLimit(parallelChecks)
	for _, f := range faults {
		checks := strings.Fields(f.checks)
		covered = append(covered, checks...)
		running.Go(func() error {
			t.Run(checks[0], func(t *testing.T) {
				toHost, toReceiver, used := tampered(t, f.tamperings)
				receiver, receiverURL := listen(t)
				prefix := "/" + checks[0]
				receivers.Handle(prefix+"/", http.StripPrefix(prefix, proxy(toReceiver, receiverURL)))

				o := keys
				o.URL, o.Receiver, o.ReceiverURL = serve(t, proxy(toHost, h.URL)), receiver, receiverFront+prefix
				o.Only, o.Wait, o.RetryWait = regexp.MustCompile("^("+strings.Join(checks, "|")+")$"), DefaultWait, 25*time.Second
				for _, r := range mustRun(t, o).Results {
					if r.Outcome != Fail || r.Request == "" || !used.Load() {
						t.Errorf("%s: %s (tampered with: %t), want a failure that shows its request", r.Check, r.Outcome, used.Load())
					}
					t.Logf("%s: %s", r.Check, r.Detail)
				}
			})
			return nil
		})
	}
	_ = running.Wait()

	if slices.Sort(covered); !slices.Equal(covered, checkNames()) {
		t.Errorf("the faults cover\n%v\nand the checks are\n%v", covered, checkNames())
	}
}
