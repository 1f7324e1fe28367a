package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// outcomeOutput holds how a gate ended, in one word.
const outcomeOutput = "outcome"

// answered claims that a gate completed on that action, with that outcome.
func answered(action, outcome string) expr.Claim {
	return expr.All(sourceSucceeded,
		expr.ClaimEqual(outputReference(answerOutput, "action"), expr.String(action).Real),
		expr.ClaimEqual(outputReference(outcomeOutput), expr.String(outcome).Real))
}

var (
	accepted = answered("accept", "approved")
	refined  = answered("refine", "sent-back")
	// The last vote for an edited artifact may be a plain accept.
	granted = expr.Any(accepted, answered("edit-accept", "edited"), answered("accept", "edited"))
)

// checkWaysPastGates finds the ways in which what follows a gate could run without its approval.
func (a *analysis) checkWaysPastGates() {
	for _, gate := range a.wf.Nodes {
		if !a.asksApproval(gate) {
			continue
		}
		if gate.Disabled {
			a.report.Unsafe(a.def.Nodes[gate.Index].Item.At("disabled"), "a gate cannot be disabled, nor a call of a child that has one, since what follows could then run unapproved")
		}
		for _, edge := range gate.Out {
			if a.traits[gate.Index].OffersRefine && gate.Loopback == nil {
				a.checkRefineIsRouted(edge)
			}
			if target := a.traits[edge.Target.Index]; target.SideEffect || target.Calls != "" {
				a.warnOfLooseRule(edge)
			}
		}
	}
}

// checkRefineIsRouted refuses an edge that would take a request to refine, which
// completes the gate, for an approval.
func (a *analysis) checkRefineIsRouted(edge *Edge) {
	if rule := edge.Target.Rule; rule == AnyFailed || rule == AllComplete {
		return
	}
	answer := datum{outputsOf(edge.Source), []string{answerOutput}}
	decision := []datum{answer.at("action"), answer.at("refineFeedback"), {answer.owner, []string{outcomeOutput}}, {answer.owner, []string{"approvedBy"}}}
	readsDecision := slices.ContainsFunc(a.tests[edge], func(d datum) bool { return slices.ContainsFunc(decision, d.overlaps) })
	if notTaken := a.claim(edge).Not(); !readsDecision || a.impossible(notTaken, refined) && a.impossible(notTaken, accepted) {
		a.report.Unsafe(a.edgeItems[edge.Index].At(),
			`%s offers refine, which approves nothing, yet %s would run after it; add a loopback, or a condition such as outputs.resumeValue.action != "refine"`,
			document.Quote(edge.Source.ID), document.Quote(edge.Target.ID))
	}
}

// warnOfLooseRule is about an edge from a gate to a node that acts. Telling someone of any outcome looks the same, so it may be meant.
func (a *analysis) warnOfLooseRule(edge *Edge) {
	at, gate, target := a.edgeItems[edge.Index].At("triggerRule"), document.Quote(edge.Source.ID), document.Quote(edge.Target.ID)
	switch rule := edge.Target.Rule; {
	case rule == AllComplete && edge.condition.holds == nil:
		a.report.Warn(at, "under all_complete, %s runs after %s is rejected too; if that is meant, say so with condition: true", target, gate)
	case rule == AnySuccess && !a.exhausted():
		t := a.timingOf(edge.Source)
		if slices.ContainsFunc(edge.Target.In, func(other *Edge) bool {
			return other.Source != edge.Source && t.before[other.Source.Index] && !t.dead[other] && !a.asksApproval(other.Source)
		}) {
			a.report.Warn(at, "under any_success, %s can run while %s still waits; leave the triggerRule out, and it waits for the gate unless that is skipped", target, gate)
		}
	}
}
