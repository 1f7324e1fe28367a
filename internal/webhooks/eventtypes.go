package webhooks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// checkEvents refuses a misspelt type, which would otherwise match nothing in silence.
func checkEvents(events []string) error {
	if len(events) == 0 || len(events) > MaxEventTypes {
		return overLimit("events", MaxEventTypes, "%s must list 1 to %d event types, such as run.completed")
	}
	for _, event := range events {
		family, name, _ := strings.Cut(event, ".")
		names, known := eventsOfFamily[family]
		if !known {
			return fault.Invalid("events", fmt.Sprintf("%.64q is not an event type such as run.completed; there are no wildcards", event))
		}
		if !slices.Contains(names, name) {
			return fault.Invalid("events", fmt.Sprintf("%.64q is not an event type; after %q comes one of: %s", event, family+".", strings.Join(names, ", ")))
		}
	}
	return nil
}

// eventsOfFamily is the protocol's registry. A client written for any host may
// name all of these, though this host emits only some.
var eventsOfFamily = map[string][]string{
	"agent":          {"decided", "handoff", "invocation-completed", "invocation-started", "memory-consolidated", "prompt-resolved", "reasoned", "reasoning-delta", "tool-called", "tool-returned", "verified"},
	"approval":       {"granted", "overridden", "received", "rejected", "requested"},
	"artifact":       {"created"},
	"authorization":  {"decided"},
	"budget":         {"consumed", "exhausted", "reserved", "threshold-crossed"},
	"cap":            {"breached"},
	"channel":        {"presence", "written"},
	"clarification":  {"requested", "resolved"},
	"commitment":     {"fired"},
	"compensation":   {"completed", "failed", "manual-intervention-required", "paused", "requested", "started"},
	"connector":      {"auth-expired", "authorized"},
	"context":        {"summarized"},
	"conversation":   {"closed", "exchanged", "opened"},
	"deployment":     {"canary-adjusted", "promoted", "rolled-back", "state-changed"},
	"dispatch":       {"fanned-out", "joined"},
	"egress":         {"decided"},
	"envelope":       {"nl-to-format-engaged", "recovery-applied", "refusal", "retry-attempted", "retry-exhausted", "truncated"},
	"eval":           {"completed", "scored", "started"},
	"goal":           {"closed", "evaluated"},
	"import":         {"applied"},
	"interrupt":      {"requested", "resolved"},
	"lease":          {"acquired", "handed-off", "lost", "renewed"},
	"log":            {"appended"},
	"memory":         {"compacted", "written"},
	"model":          {"capability-insufficient", "capability-substituted"},
	"negotiation":    {"decided"},
	"node":           {"cancelled", "completed", "dispatched", "failed", "resumed", "retried", "skipped", "started", "suspend-failed", "suspended"},
	"orchestrator":   {"decided"},
	"output":         {"chunk"},
	"prompt":         {"composed"},
	"proposal":       {"activated", "created"},
	"provider":       {"usage"},
	"replay":         {"diverged", "diverged-at-refusal"},
	"roster":         {"run-initiated"},
	"run":            {"cancelled", "completed", "dead-lettered", "failed", "paused", "restored-from-snapshot", "resume-started", "resumed", "started"},
	"tool":           {"session-closed", "session-opened"},
	"trigger":        {"delivery-attempted", "subscription-state-changed"},
	"variable":       {"changed"},
	"version":        {"pinned"},
	"voice":          {"barge-in", "cancelled", "endpoint-candidate", "speech-start", "synthesis-chunk", "transcript", "turn-commit"},
	"workflow":       {"loopback-limit", "restored", "stalled"},
	"workflow-chain": {"confidence-escalated", "event"},
	"workspace":      {"updated"},
}
