package workflow

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The rules here keep a step from acting on an answer that came after the approval,
// in place of the value that the approver saw.

// responsePart is a part of what a service answered. It holds no node, so that a parent can keep it.
type responsePart struct {
	// request is a hash of the node's config. resource leaves out what differs between two requests for one thing: the query, and how its id is computed.
	request, resource [sha256.Size]byte
	path              []string
	// name is for messages.
	name     string
	isLookup bool
}

var computedPart = regexp.MustCompile(`\$\{[^}]*\}`)

func (a *analysis) responseParts(data []datum) (parts []responsePart) {
	for _, d := range data {
		if d.root != expr.Nodes || !a.sendsRequest(d.node) {
			continue
		}
		config := a.def.Nodes[d.node.Index].Item.Get("config")
		url := config.Get("url").Text()
		resource, _, _ := strings.Cut(computedPart.ReplaceAllString(url, "*"), "?")
		if !strings.Contains(resource, "/") {
			resource = url
		}
		if body := config.Get("body"); a.acts(d.node) && body != nil {
			resource += string(body.JSON())
		}
		request := config.JSON()
		a.steps += len(request)
		parts = append(parts, responsePart{sha256.Sum256(request), sha256.Sum256([]byte(resource)), d.path, d.String(), !a.acts(d.node)})
	}
	return parts
}

// shownResponses lists those that a gate, or a child's, shows.
func (a *analysis) shownResponses(gate *Node) []responsePart {
	_, shown := a.sourcesOf(givenTo(gate), isInside)
	parts := a.responseParts(shown)
	if child := a.children[a.traits[gate.Index].Calls]; child != nil {
		parts = append(parts, child.gates.shown...)
	}
	return parts
}

// judged finds all that a condition tests or a gate shows.
func (a *analysis) judged() traced {
	judging := slices.Concat(slices.Collect(maps.Values(a.tests))...)
	for _, node := range a.wf.Nodes {
		if a.asksApproval(node) {
			judging = append(judging, givenTo(node)...)
		}
	}
	set, _ := a.sourcesOf(judging, isInside)
	return set
}

// unjudgedOutputs lists the outputs that an action is made from, and that nothing has judged.
func (a *analysis) unjudgedOutputs(given []datum, judged traced) []datum {
	_, used := a.sourcesOf(given, isInside)
	return slices.DeleteFunc(used, func(d datum) bool { _, _, isJudged := a.find(judged, d); return isJudged || d.root != expr.Nodes })
}

// responsesActedOn lists the responses among those outputs, and the ones that the action's child acts on.
func (a *analysis) responsesActedOn(action *Node, outputs []datum) []responsePart {
	parts := a.responseParts(outputs)
	if child := a.children[a.traits[action.Index].Calls]; child != nil {
		parts = append(parts, child.gates.actedOn...)
	}
	return parts
}

func (a *analysis) actsOnApproval(node *Node) bool {
	return a.acts(node) && !a.asksApproval(node) && !node.withoutApproval
}

func (a *analysis) checkLaterAnswers() {
	if !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	judged, unjudged := a.judged(), map[*Node][]datum{}
	for _, action := range a.wf.Nodes {
		if a.actsOnApproval(action) {
			unjudged[action] = a.unjudgedOutputs(givenTo(action), judged)
		}
	}
	for _, gate := range a.wf.Nodes {
		if !a.asksApproval(gate) || len(unjudged) == 0 || a.exhausted() {
			continue
		}
		t, shown := a.timingOf(gate), a.shownResponses(gate)
		for _, action := range a.wf.Nodes {
			if !a.actsOnApproval(action) || !t.after[action.Index] || !t.runs[action.Index] || slices.Contains(action.independentOf, gate) {
				continue
			}
			a.steps += 1 + len(unjudged[action])
			later := slices.DeleteFunc(slices.Clone(unjudged[action]), func(d datum) bool { return !t.after[d.node.Index] })
			if !a.checkSecondLookup(gate, action, shown, a.responsesActedOn(action, later)) {
				a.checkNamesake(gate, action, later)
			}
		}
	}
}

const laterAnswer = "%s may differ from %s, which %s has approved; read that, compare the two in a condition, or get it before the gate and show it. " +
	"If %s only reports it, give it withoutApproval: true"

// checkSecondLookup refuses to act on a second answer about the thing whose first answer the gate showed.
func (a *analysis) checkSecondLookup(gate, action *Node, shown, actedOn []responsePart) (refused bool) {
	a.steps += len(shown) * len(actedOn)
	for _, second := range actedOn {
		for _, first := range shown {
			if first.resource != second.resource || !(datum{path: first.path}).overlaps(datum{path: second.path}) {
				continue
			}
			// Two requests that differ may be about two things, so a stored definition goes on.
			report := a.report.Add
			if first.request == second.request {
				report = a.report.Unsafe
			}
			report(a.def.Nodes[action.Index].Item.At(), laterAnswer, second.name, first.name, document.Quote(gate.ID), document.Quote(action.ID))
			return true
		}
	}
	return false
}

// checkNamesake refuses a request that leaves out a value which the gate showed, and sends one of the same name
// from a later lookup or question.
func (a *analysis) checkNamesake(gate, action *Node, later []datum) {
	// answers holds each later answer by the names that it has, and is sent under.
	answers := map[string]string{}
	for _, part := range a.responsesActedOn(action, nil) {
		if part.isLookup && len(part.path) > 1 {
			answers[part.path[len(part.path)-1]] = part.name
		}
	}
	for _, answer := range later {
		traits := a.traits[answer.node.Index]
		if traits.IsGate || !traits.ReadOnly && !slices.Contains(traits.Outputs, answerOutput) || !a.sendsChange(action) || a.isMessage(action) {
			continue
		}
		_, places := a.resultsOf([]datum{answer}, isInside)
		for _, place := range places {
			if place.node == action || place.node == answer.node {
				answers[place.name()] = answer.String()
			}
		}
	}
	// Everything has an id.
	if delete(answers, "id"); len(answers) == 0 {
		return
	}
	_, shown := a.sourcesOf(givenTo(gate), isInside)
	sent, _ := a.sourcesOf(givenTo(action), func(flow) bool { return true })
	for _, approved := range shown {
		// The outputs of a node, such as body, are named by its type.
		if approved.node == gate || approved.root != expr.Variables && len(approved.path) < 2 {
			continue
		}
		if _, _, isSent := a.find(sent, approved); !isSent && answers[approved.name()] != "" {
			a.report.Add(a.def.Nodes[action.Index].Item.At(), laterAnswer, answers[approved.name()], approved, document.Quote(gate.ID), document.Quote(action.ID))
			return
		}
	}
}

// name is the last word of the datum's path.
func (d datum) name() string {
	if len(d.path) == 0 {
		return cmp.Or(d.variable, string(d.root))
	}
	return d.path[len(d.path)-1]
}

// noteResponses keeps, for a parent, those that the workflow shows and those that it acts on.
func (a *analysis) noteResponses() {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	facts := &a.wf.gates
	var given []datum
	for _, node := range a.wf.Nodes {
		if a.asksApproval(node) {
			facts.shown = append(facts.shown, a.shownResponses(node)...)
		} else if a.actsOnApproval(node) {
			given, facts.actedOn = append(given, givenTo(node)...), append(facts.actedOn, a.responsesActedOn(node, nil)...)
		}
	}
	facts.actedOn = append(facts.actedOn, a.responseParts(a.unjudgedOutputs(given, a.judged()))...)
	// Calls of calls would otherwise multiply them.
	const most = 100
	for _, parts := range []*[]responsePart{&facts.shown, &facts.actedOn} {
		*parts = slices.Clone((*parts)[:min(len(*parts), most)])
		for i := range *parts {
			(*parts)[i].name += " in " + a.wf.ID
		}
	}
}
