package conformance

import (
	"net/http"
	"path"
	"strings"
)

// An operation is one of the protocol's. In its path, * stands for a parameter.
type operation struct {
	method, path string
	gate         string // what discovery holds when the operation is served
	scope        string // empty if it needs no key
	shape        string // of a successful response
	body         string // a well-formed request
}

// operations lists those that the checks call. A path with a :verb comes
// before the plain path that would match it too.
var operations = []operation{
	{"GET", discoveryPath, "", "", "discovery", ""},
	{"GET", "/openapi.json", "", "", "", ""},
	{"GET", "/workflows/*", "", "manifest:read", "workflow", ""},
	{"POST", "/runs", "", "runs:create", "created", `{"workflowId":"conformance-noop"}`},
	{"GET", "/runs", "runList", "runs:read", "runPage", ""},
	{"GET", "/runs/*:diff", optional, "runs:read", "diff", ""},
	{"GET", "/runs/*", "", "runs:read", "snapshot", ""},
	{"GET", "/runs/*/events", "", "runs:read", "", ""},
	{"GET", "/runs/*/events/poll", "", "runs:read", "poll", ""},
	{"POST", "/runs/*/cancel", "", "runs:cancel", "cancelled", `{}`},
	{"POST", "/runs:bulk-cancel", "", "runs:cancel", "bulkCancelled", `{"runIds":["` + foreignID + `"]}`},
	{"POST", "/runs/*:pause", "", "runs:cancel", "paused", `{}`},
	{"POST", "/runs/*:resume", "", "runs:cancel", "resumed", `{}`},
	{"GET", "/runs/*/artifacts/*", "", "artifacts:read", "", ""},
	{"POST", "/runs/*:fork", "replay", "runs:create", "forked", `{"mode":"branch","fromSeq":0}`},
	{"GET", "/host/effect-seams", "replay", "", "seams", ""},
	{"GET", "/runs/*/effects", "idempotency", "runs:read", "ledger", ""},
	{"POST", "/runs/*/interrupts/*", "interrupt", "approvals:respond", "resolved", `{"resumeValue":` + accept + `}`},
	{"GET", "/interrupts/*", "interrupt", "", "interrupt.requested", ""},
	{"POST", "/interrupts/*", "interrupt", "", "", `{"resumeValue":` + accept + `}`},
	{"POST", "/webhooks", "webhooks", "webhooks:manage", "subscription", `{"url":"urn:conformance:nowhere",` + neverCaused + `}`},
	{"DELETE", "/webhooks/*", "webhooks", "webhooks:manage", "", ""},
	{"GET", "/webhooks/*/dead-letters", "webhooks.deadLetter", "webhooks:manage", "deadLetters", ""},
	{"POST", "/webhooks/*/rotate-secret", "webhooks.secretRotation", "webhooks:manage", "rotated", `{"secret":"whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}`},
	{"POST", "/runs/*/annotations", "feedback", "runs:annotate", "annotation", `{"signal":{"kind":"flag"}}`},
	{"GET", "/runs/*/annotations", "feedback", "runs:read", "annotations", ""},
	{"GET", "/audit/verify", "auditLogIntegrity", "audit:read", "audit", ""},
}

// optional gates an operation that a host may serve without saying so.
const optional = "(optional)"

// otherReads are reads that belong to families which no check exercises.
var otherReads = []operation{
	{path: "/runs/*/compensation", gate: "compensation"},
	{path: "/runs/*/ancestry", gate: "multiAgent"},
	{path: "/runs/*/eval-summary", gate: "agents"},
	{path: "/agents", gate: "agents"},
	{path: "/proposals", gate: "agents.proposals"},
	{path: "/installed-packs/private.conformance.unadvertised", gate: "agents.proposals"},
	{path: "/tools", gate: "toolCatalog"},
	{path: "/prompts", gate: "prompts"},
	{path: "/content/settings", gate: "content"},
	{path: "/connection-providers", gate: "connections"},
	{path: "/trigger-subscriptions/*/dead-letters", gate: "triggerBridge"},
}

// served lists the operations that the host must serve, going by its discovery document.
func (p *probe) served() []operation {
	var served []operation
	for _, op := range operations {
		if op.gate == "" || p.claims(op.gate) {
			served = append(served, op)
		}
	}
	return served
}

// on fills in the path: the first parameter is the segment, a second is a made-up name.
func (op operation) on(segment string) string {
	return strings.ReplaceAll(strings.Replace(op.path, "*", segment, 1), "*", madeUp)
}

func (op operation) takesBoundID() bool {
	return strings.HasPrefix(op.path, "/runs/") || strings.HasPrefix(op.path, "/webhooks/")
}

func (p *probe) call(op operation, segment string, overrides ...header) reply {
	target := op.on(segment)
	switch op.path {
	case "/runs/*/events":
		overrides = append(overrides, acceptStream)
	case "/audit/verify":
		target += "?fromSeq=0&toSeq=100"
	}
	return p.do(op.method, target, op.body, overrides...)
}

// operation finds what an exchange called.
func (e *exchange) operation() (operation, bool) {
	called, _, _ := strings.Cut(e.path, "?")
	for _, op := range operations {
		if matched, _ := path.Match(op.path, called); matched && op.method == e.method {
			return op, true
		}
	}
	return operation{}, false
}

func (e *exchange) isPoll() bool {
	op, _ := e.operation()
	return op.shape == "poll" && e.status == http.StatusOK
}
