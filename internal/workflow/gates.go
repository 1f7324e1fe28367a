package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/clip"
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

// claimOutput claims that an output has the value, however a condition on an edge out of source spells it.
func claimOutput(output datum, source *Node, value expr.Value) expr.Claim {
	claim := expr.ClaimEqual(expr.Reference{Root: expr.Nodes, Path: slices.Concat([]string{output.node.ID}, output.path)}, value.Real)
	if source == output.node {
		return expr.All(claim, expr.ClaimEqual(outputReference(output.path...), value.Real))
	}
	return claim
}

// decisionTest is a condition, a computed value or a switch's case that reads how a gate was decided.
type decisionTest struct {
	at    document.Place
	claim expr.Claim
	reads []datum
	// source is nil unless it is on an edge.
	source *Node
	// actions are those that it has a bearing on.
	actions []*Node
}

// decisionTests lists those that have a bearing on an action.
func (a *analysis) decisionTests(gate *Node) (tests []decisionTest) {
	outputs := datum{owner: outputsOf(gate)}
	add := func(test decisionTest, affected *Node) {
		test.reads = slices.DeleteFunc(slices.Clone(test.reads), func(d datum) bool {
			return !outputs.at(outcomeOutput).holds(d) && !outputs.at(answerOutput, "action").holds(d)
		})
		if len(test.reads) == 0 {
			return
		}
		follows := a.walk(affected, forwardTargets)
		test.actions = slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool {
			return n != affected && !follows[n.Index] || !a.acts(n) || n.withoutApproval
		})
		if len(test.actions) > 0 {
			tests = append(tests, test)
		}
	}
	a.steps += len(a.wf.Edges) + len(a.expressions)
	for _, edge := range a.wf.Edges {
		add(decisionTest{at: a.edgeItems[edge.Index].At("condition"), claim: a.claim(edge), reads: a.tests[edge], source: edge.Source}, edge.Target)
	}
	for _, x := range a.expressions {
		if x.site.edge != nil {
			continue
		}
		var reads []datum
		for _, reference := range x.program.References() {
			reads = append(reads, a.resolve(x.site.node, reference))
		}
		if !slices.ContainsFunc(reads, outputs.holds) {
			continue
		} else if x.site.node.TypeID != "core.flow.switch" || !x.program.IsPath() {
			add(decisionTest{at: x.site.at, claim: x.program.Claim(), reads: reads}, x.site.node)
			continue
		}
		for _, choice := range a.def.Nodes[x.site.node.Index].Item.Get("config").Get("cases").Members() {
			add(decisionTest{at: choice.At(), claim: claimOutput(reads[0], nil, expr.String(choice.Key)), reads: reads}, x.site.node)
		}
	}
	return tests
}

// checkEditIsRouted refuses a test that tells an accept from an approval with an edit, as outcome == "approved"
// does, unless another is written for edits alone.
func (a *analysis) checkEditIsRouted(gate *Node) {
	if !a.traits[gate.Index].IsGate {
		return
	}
	var unrouted []decisionTest
	for _, test := range a.decisionTests(gate) {
		holdsFor := func(action, outcome string) bool {
			ending := []expr.Claim{test.claim, sourceSucceeded}
			for _, d := range test.reads {
				ending = append(ending, claimOutput(d, test.source, expr.String(map[string]string{"action": action, outcomeOutput: outcome}[d.name()])))
			}
			return !a.impossible(ending...)
		}
		if onAccept := holdsFor("accept", "approved"); onAccept == holdsFor("edit-accept", "edited") {
			continue
		} else if onAccept == holdsFor("any other", "any other") {
			return
		}
		unrouted = append(unrouted, test)
	}
	for _, test := range unrouted {
		gate.editRefusal = fmt.Sprintf(`an approval with an edit ends %s as "edited", which this test does not take for an approval; `+
			`test for outcome in ["approved", "edited"], or give "edited" a branch of its own`, document.Quote(gate.ID))
		var waivers []string
		for _, action := range test.actions {
			waivers = append(waivers, a.waiver(action))
		}
		a.report.Add(test.at, "%s. If what follows needs no approval, %s", gate.editRefusal, clip.Bytes(strings.Join(waivers, " and "), maxListBytes))
	}
}

// Asks reports whether the node waits for an answer: an approval, a question or an event.
func (t Traits) Asks() bool { return slices.Contains(t.Outputs, answerOutput) }

// IsPassive reports whether the node only computes, waits or asks.
func (n *Node) IsPassive() bool {
	return n.Step != nil && (isWait(n) || !n.Step.Traits().SideEffect && n.Step.Traits().Calls == "")
}

// OnlyAsks reports whether the workflow has a gate, and nothing that cancelling it would leave undone but lookups and notes.
func (wf *Workflow) OnlyAsks() bool {
	return wf.gates.any && !wf.gates.mayAct && len(wf.Finally) == 0 &&
		!slices.ContainsFunc(wf.Nodes, func(n *Node) bool { return n.Step == nil || n.Step.Traits().acts() })
}
