package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A for-each takes its list from the config key or the port ItemsKey. Each child
// gets ItemVariable, and IndexVariable if it takes one.
const (
	ItemsKey      = "items"
	ItemVariable  = "item"
	IndexVariable = "index"
)

// passedToEach is passedAs for a for-each.
func passedToEach(call *Node, name string) []datum {
	if name == ItemVariable || name == IndexVariable {
		return []datum{{portsOf(call), []string{ItemsKey}}, {configOf(call), []string{ItemsKey}}}
	}
	return []datum{{portsOf(call), []string{name}}, {configOf(call), []string{"inputs", name}}}
}

// checkCollectedRejections is about a list that collects, and so completes although
// approvers rejected its items. What acts after it must depend on what they decided.
func (a *analysis) checkCollectedRejections() {
	for _, list := range a.wf.Nodes {
		if !a.traits[list.Index].Collects || !a.asksApproval(list) || a.exhausted() {
			continue
		}
		outputs := datum{owner: outputsOf(list)}
		// The count of failures says nothing of rejections.
		informed, _ := a.resultsOf([]datum{outputs.at("results"), outputs.at("completed"), outputs.at("rejected")}, func(flow) bool { return true })
		isInformed := func(d datum) bool { _, _, found := a.find(informed, d); return found }
		// Nor does "none was rejected" cover an item that failed or was cancelled before its gate was decided.
		complete, _ := a.resultsOf([]datum{outputs.at("results"), outputs.at("completed"), outputs.at("failed")}, func(flow) bool { return true })
		noneRejected := expr.All(expr.ClaimEqual(outputReference("rejected"), expr.Int(0).Real),
			expr.ClaimEqual(expr.Reference{Root: expr.Nodes, Path: []string{list.ID, "rejected"}}, expr.Int(0).Real))
		heeds := func(edge *Edge) bool {
			return slices.ContainsFunc(a.tests[edge], isInformed) && (a.impossible(a.claim(edge), noneRejected) ||
				slices.ContainsFunc(a.tests[edge], func(d datum) bool { _, _, found := a.find(complete, d); return found }))
		}
		unconditional, refused := a.unheedingAfter(list, heeds), a.report.Count()
		for _, node := range a.wf.Nodes {
			traits := a.traits[node.Index]
			acts := (traits.SideEffect && !traits.OnlyTells || traits.Calls != "") && !node.withoutApproval && !a.isMessage(node)
			if node != list && unconditional[node.Index] && acts && !isInformed(datum{owner: configOf(node)}) && !isInformed(datum{owner: portsOf(node)}) {
				a.report.Unsafe(a.def.Nodes[node.Index].Item.At(),
					"%s collects, so %s would run even if every item was rejected or failed unapproved; have it read %s, or give its edge a condition such as %s == 0 && %s == 0. "+
						"If it needs no approval, give %[2]s withoutApproval: true",
					document.Quote(list.ID), document.Quote(node.ID), outputs.at("results"), outputs.at("rejected"), outputs.at("failed"))
			}
		}
		if a.report.Count() == refused {
			a.checkWholeListIsSent(list, heeds, noneRejected)
			a.checkResultsAreSifted(list)
		}
	}
}

// checkResultsAreSifted refuses to act by an expression over the list's outcome that could count an item which was not
// approved. There are three other statuses, so only one that asks for "completed" is plainly right.
func (a *analysis) checkResultsAreSifted(list *Node) {
	outputs := datum{owner: outputsOf(list)}
	results, _ := a.resultsOf([]datum{outputs.at("results")}, func(f flow) bool { return f.whole })
	a.steps += len(a.expressions)
	for _, x := range a.expressions {
		reads := func(d datum) bool {
			return slices.ContainsFunc(x.program.References(), func(r expr.Reference) bool { return a.resolve(x.site.node, r).overlaps(d) })
		}
		sifts := slices.ContainsFunc(x.program.References(), func(r expr.Reference) bool { _, _, found := a.find(results, a.resolve(x.site.node, r)); return found })
		subtracts := x.site.edge == nil && reads(outputs.at("rejected")) != reads(outputs.at("failed"))
		if x.program.IsPath() && (x.site.into.node == nil || !a.traits[x.site.into.node.Index].ForEach) || !sifts && !subtracts {
			continue
		}
		words := x.program.Words()
		namesOthers := slices.ContainsFunc([]string{"rejected", "failed", "cancelled"}, func(status string) bool { return slices.Contains(words, `"`+status+`"`) })
		// Only a completed item has outputs.
		if sifts && (slices.Contains(words, `"completed"`) || slices.Contains(words, "outputs") && !namesOthers) {
			continue
		}
		if action := a.actionGoingBy(x.site, list); action != nil {
			a.report.Unsafe(x.site.at, `%s acts on this, which may count items of %s that were rejected, failed or cancelled; keep those whose status == "completed", or read %s. `+
				"If it only reports them, give it withoutApproval: true", document.Quote(action.ID), document.Quote(list.ID), outputs.at("completed"))
		}
	}
}

// actionGoingBy finds an action that sends what is computed at the site, or that follows a condition on it.
func (a *analysis) actionGoingBy(site use, list *Node) *Node {
	var computed traced
	if site.into.node != nil {
		computed, _ = a.resultsOf([]datum{site.into}, isInside)
	}
	isComputed := func(d datum) bool { _, _, found := a.find(computed, d); return found }
	follows := a.behind(func(n *Node) bool {
		return slices.ContainsFunc(n.In, func(e *Edge) bool {
			return site.into.node == nil && e == site.edge || slices.ContainsFunc(a.tests[e], isComputed)
		})
	})
	for _, node := range a.wf.Nodes {
		if a.actsOnApproval(node) && !a.isMessage(node) && !slices.Contains(node.excused, list) && (follows[node.Index] || slices.ContainsFunc(givenTo(node), isComputed)) {
			return node
		}
	}
	return nil
}

// unheedingAfter marks what follows a call that outlives a rejection, by no edge that heeds it and no further gate.
func (a *analysis) unheedingAfter(call *Node, heeds func(*Edge) bool) []bool {
	return a.walk(call, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			handlesFailure := from == call && edge.Target.Rule == AnyFailed
			if !handlesFailure && !heeds(edge) && (from == call || !a.asksApproval(from)) {
				visit(edge.Target)
			}
		}
	})
}

var allItems = regexp.MustCompile(`^\S+\.all\(`)

// checkWholeListIsSent refuses to act on all the items or their total, rejected ones too, because some were approved.
func (a *analysis) checkWholeListIsSent(list *Node, heeds func(*Edge) bool, noneRejected expr.Claim) {
	outputs := datum{owner: outputsOf(list)}
	// These are the counts of a long list of which one item was rejected.
	counts := map[string]int64{"completed": 1 << 20, "rejected": 1, "failed": 0}
	needsAll := func(edge *Edge) bool {
		notTaken := []expr.Claim{sourceSucceeded, a.claim(edge).Not()}
		for _, d := range a.tests[edge] {
			if n, isCount := counts[d.name()]; isCount && d.node == list {
				notTaken = append(notTaken, claimOutput(d, edge.Source, expr.Int(n)))
			}
		}
		isSome := slices.ContainsFunc(a.tests[edge], outputs.at("results").overlaps) && !allItems.MatchString(edge.condition.text)
		return heeds(edge) && !isSome && !a.impossible(notTaken...)
	}
	reached := a.unheedingAfter(list, needsAll)
	// What is there for the rejections need only leave the items alone.
	goesOn := a.unheedingAfter(list, func(edge *Edge) bool { return needsAll(edge) || a.impossible(a.claim(edge), noneRejected) })
	items, _ := a.sourcesOf(passedToEach(list, ItemVariable), isInside)
	for _, node := range a.wf.Nodes {
		if !reached[node.Index] || !a.actsOnApproval(node) || a.isMessage(node) {
			continue
		}
		_, sent := a.sourcesOf(givenTo(node), isInside)
		isSifted := slices.ContainsFunc(sent, outputs.at("results").overlaps)
		if !isSifted && (goesOn[node.Index] && !slices.ContainsFunc(sent, outputs.at("completed").overlaps) || slices.ContainsFunc(sent, func(d datum) bool { _, _, found := a.find(items, d); return found })) {
			a.report.Unsafe(a.def.Nodes[node.Index].Item.At(), "%s acts on the whole list, with the items that were rejected in %s; have it read %s, or give its edge the condition %s == 0 && %s == 0. "+
				"If it needs no approval, give it withoutApproval: true", document.Quote(node.ID), document.Quote(list.ID), outputs.at("results"), outputs.at("rejected"), outputs.at("failed"))
		}
	}
}

// TakesArtifacts reports whether a list may count an item whose child ended on an edit as approved.
func (n *Node) TakesArtifacts() bool { return n.takesArtifacts }

// takesArtifacts reports whether each action after the list gets the items' artifacts whole, and nothing but a note reads the items as they were asked.
func (a *analysis) takesArtifacts(list *Node, later []bool) bool {
	before, results := a.leadsTo(list), datum{outputsOf(list), []string{"results"}}
	isEarlier := func(f flow) bool { return before[f.by.Index] }
	_, sources := a.sourcesOf(a.passedAs(list, ItemVariable), func(f flow) bool { return !f.outside && (isEarlier(f) || f.by == list) })
	asked, _ := a.resultsOf(sources, isEarlier)
	a.steps += len(a.uses)
	for _, u := range a.uses {
		reader := u.reader()
		if _, _, isOld := a.find(asked, a.resolve(u.node, u.reference)); isOld && reader != list && !before[reader.Index] && !a.traits[reader.Index].OnlyTells {
			return false
		}
	}
	for _, node := range a.wf.Nodes {
		if !later[node.Index] || node == list {
			continue
		}
		for _, t := range a.takersAt(node, list) {
			gets := false
			a.sourcesOf(t.data, func(f flow) bool {
				if f.from.overlaps(results) && f.program != nil && !a.onlyMentions(f) {
					gets = gets || slices.Equal(sortedSet(pickedOfResults(list, f.program)), []string{artifactName})
				}
				return isInside(f)
			})
			if !gets {
				return false
			}
		}
	}
	return !a.exhausted()
}

// pickedOfResults lists the members that an expression names of its children's outputs.
func pickedOfResults(list *Node, program *expr.Program) []string {
	return slices.DeleteFunc(program.Words(), func(word string) bool {
		return strings.HasPrefix(word, `"`) || slices.Contains([]string{list.ID, "results", "status", "outputs"}, word)
	})
}
