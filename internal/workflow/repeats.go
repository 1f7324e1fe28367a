package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Each pass of a cycle is a new request with a new Idempotency-Key, unless the last had no known outcome and nothing has changed.

// cycleThrough tells the nodes of the cycle that leads back to the head.
func (a *analysis) cycleThrough(head *Node) func(*Node) bool {
	leads, follows := a.walk(head, sources), a.walk(head, targets)
	return func(n *Node) bool { return leads[n.Index] && follows[n.Index] }
}

func (n *Node) headsCycle() bool {
	return slices.ContainsFunc(n.In, func(e *Edge) bool { return e.Back })
}

// findUngatedRepeat is for a workflow with no gate, whose parent may have one.
func (a *analysis) findUngatedRepeat() string {
	if slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return ""
	}
	for _, head := range a.wf.Nodes {
		if !head.headsCycle() || a.exhausted() {
			continue
		}
		inCycle := a.cycleThrough(head)
		for _, node := range a.wf.Nodes {
			if !inCycle(node) || !a.isMain(node) || a.exhausted() {
				continue
			} else if why := a.whyRepeated(node, inCycle); why != "" && !a.exhausted() {
				return fmt.Sprintf("in %s, %s %s", a.wf.ID, document.Quote(node.ID), why)
			}
		}
	}
	return ""
}

// whyRepeated completes a sentence about a request that a cycle sends again on one approval, after it has succeeded or may have. It is empty for any other.
func (a *analysis) whyRepeated(node *Node, inCycle func(*Node) bool) string {
	if !a.sendsChange(node) && !a.isSentAmount(node) || node.withoutApproval {
		return ""
	}
	varies := func(d datum) bool {
		return d.root == expr.Nodes && inCycle(d.node) || slices.ContainsFunc(a.writers[d.variable], inCycle)
	}
	key := datum{configOf(node), []string{"businessKey"}}
	if a.def.Nodes[node.Index].Item.Get("config").Get("businessKey") != nil && !slices.ContainsFunc(a.valuesIn([]datum{key}), varies) {
		return ""
	}
	outputs := datum{owner: outputsOf(node)}
	tests := func(passes func(flow) bool, data ...datum) func(*Edge) bool {
		results, _ := a.resultsOf(data, passes)
		return func(e *Edge) bool {
			return slices.ContainsFunc(a.tests[e], func(d datum) bool { _, _, found := a.find(results, d); return found })
		}
	}
	// A later lookup by the answer's id says how it went too. What a failed child has done is for the run to judge.
	looksAtAnswer, asksHowItWent := tests(isInside, outputs), tests(func(flow) bool { return true }, outputs)
	testsChild := tests(isInside, outputs.at("childStatus"), outputs.at("failed"), outputs.at("results"))
	comesBack := func(passes func(*Edge) bool) bool {
		return a.walk(node, func(from *Node, visit func(*Node)) {
			for _, edge := range from.Out {
				if passes(edge) {
					visit(edge.Target)
				}
			}
		})[node.Index]
	}
	waitsForOutcome := func(e *Edge) bool {
		return inCycle(e.Source) && asksHowItWent(e) && (a.pays(node) || testsText(e) && a.startsWork(node))
	}
	mayFollowSuccess := func(e *Edge) bool {
		return e.Source != node && !asksHowItWent(e) || !a.handlesFailure(e) && !a.namesRefusal(e) && (a.sendsRequest(node) || !testsChild(e))
	}
	a.steps += len(a.wf.Edges)
	const wayOut = ". If it needs no approval, give it withoutApproval: true"
	request := append(slices.Concat(a.requestOf(node)), key)
	switch isSameWork := a.isMain(node) && !a.bringsNewWork(request, varies); {
	case !slices.ContainsFunc(a.valuesIn(givenTo(node)), varies) && comesBack(func(e *Edge) bool { return !looksAtAnswer(e) && (e.Source != node || e.Target.Rule != AnyFailed) }):
		return "is sent again on the next pass of the cycle although it has succeeded, on one approval; " +
			"lead the cycle back to a later node, or give it a businessKey" + wayOut
	case !isSameWork:
	case a.sendsRequest(node) && slices.ContainsFunc(a.valuesIn(request), varies) && comesBack(func(e *Edge) bool { return e.Source != node || a.takesUnknownOutcome(e) }):
		return "may have gone through though it got no answer, and the next pass changes its request, which then has a new Idempotency-Key; " +
			"send the same on every pass, or use its retry in place of the cycle" + wayOut
	case slices.ContainsFunc(a.wf.Edges, waitsForOutcome) && comesBack(mayFollowSuccess):
		return "is sent again, with a new Idempotency-Key, after an answer that is no plain refusal; " +
			`ask how it went with a GET and lead the cycle back to that, or name the refusal, as in outputs.body.state == "declined"` + wayOut
	}
	return ""
}

// bringsNewWork reports whether a pass sends a new answer or another item of a list. A mere count of the passes is neither.
func (a *analysis) bringsNewWork(request []datum, varies func(datum) bool) (brings bool) {
	_, all := a.sourcesOf(request, func(f flow) bool {
		if !brings && isInside(f) && f.program != nil && varies(f.from) {
			a.steps += nameCost + len(f.program.Source())
			brings = strings.Contains(f.program.Source(), "[") || len(f.program.Cuts()) > 0
		}
		return isInside(f)
	})
	return brings || slices.ContainsFunc(all, func(d datum) bool { return varies(d) && a.answerer(d) != nil })
}

func (a *analysis) pays(node *Node) bool {
	child := a.children[a.traits[node.Index].Calls]
	return a.hasPurpose(node, commits) || child != nil && len(child.gates.payments) > 0
}

// startsWork reports whether the node is the first POST after a gate, which may be a parent's. A later one may only ask how that went.
func (a *analysis) startsWork(node *Node) bool {
	approved, isUngated := a.behind(a.asksApproval), !slices.ContainsFunc(a.wf.Nodes, a.asksApproval)
	return a.def.Nodes[node.Index].Item.Get("config").Get("method").Text() == "POST" &&
		!slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return a.leadsTo(node)[n.Index] && (isUngated || approved[n.Index]) && a.isMain(n) })
}

// textsIn lists those that an edge's condition compares with.
func textsIn(edge *Edge) (texts []string) {
	if edge.condition.right.Kind() == '"' {
		return []string{expr.Plain(edge.condition.right).Text()}
	} else if edge.condition.program != nil {
		for _, word := range edge.condition.program.Words() {
			if text, isText := strings.CutPrefix(word, `"`); isText {
				texts = append(texts, strings.TrimSuffix(text, `"`))
			}
		}
	}
	return texts
}

// testsText tells a wait for a state from a job that is done in batches while some number remains.
func testsText(edge *Edge) bool { return textsIn(edge) != nil }

var (
	// refusalWords, anywhere in a state or in the name of a yes or no, say that the service did nothing.
	refusalWords = wordsOf("declined rejected denied refused failed failure error insufficient invalid expired cancelled canceled busy locked conflict unavailable retry retryable again")
	successWords = wordsOf(strings.Join(refusals["false"], " "))
)

// namesRefusal reports whether the edge is taken only for an answer that says no. "Not settled" may mean "not yet".
func (a *analysis) namesRefusal(edge *Edge) bool {
	saysNo := func(text string) bool { return slices.ContainsFunc(wordsOf(text), refusalWords.ends) }
	return slices.ContainsFunc(a.tests[edge], func(d datum) bool {
		rulesOut := func(value expr.Value) bool {
			if d.root == expr.Nodes {
				return a.impossible(a.claim(edge), claimOutput(d, edge.Source, value))
			}
			return a.impossible(a.claim(edge), expr.ClaimEqual(expr.Reference{Root: d.root, Path: slices.Concat([]string{d.variable}, d.path)}, value.Real))
		}
		switch texts := textsIn(edge); {
		case slices.ContainsFunc(d.path, saysNo) && (texts != nil && rulesOut(expr.String("any other")) || strings.HasPrefix(edge.condition.text, "has(")):
			return true // Any code under error names one.
		case texts == nil:
			return saysNo(d.name()) && rulesOut(expr.Bool(false)) || successWords.ends(d.name()) && rulesOut(expr.Bool(true))
		default:
			return rulesOut(expr.String("any other")) && !slices.ContainsFunc(texts, func(text string) bool { return !saysNo(text) && !rulesOut(expr.String(text)) })
		}
	})
}
