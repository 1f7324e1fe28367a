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
		}
	}
}

// checkRefineIsRouted refuses an edge that would take a request to refine, which
// completes the gate, for an approval.
func (a *analysis) checkRefineIsRouted(edge *Edge) {
	if edge.takesFailure() {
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
