package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// analysis knows how data and control move through a built workflow. The rules
// about edits and about who decides are questions put to it.
type analysis struct {
	*compiler
	// from and into index the flows by their two ends.
	from, into map[owner][]flow
	// order has each node after its sources, back edges aside.
	order []*Node
	// writers lists the nodes that set each variable.
	writers map[string][]*Node
	// tests lists what each edge's condition reads.
	tests  map[*Edge][]datum
	claims map[*Edge]expr.Claim
	// These cache timingOf, onGrantOf, leadsTo, decidingEdges, sentBy and sightOf.
	timings           map[*Node]timing
	onGrants, earlier map[*Node][]bool
	deciding          map[*Node][]*Edge
	sentData          map[*Node][]datum
	sight             *sight
	// actions holds findActions.
	actions []*Node
	// These are parallel to the nodes. mayAct holds findDoubtfulLookups, and aside findAsides.
	requests      []request
	mayAct, aside []bool
	// mentions caches onlyMentions.
	mentions map[owner][]datum
	// unapproved has the steps that were refused for lack of an approval, each with its index in waivables.
	unapproved map[*Node]int
	// waivables wait for reportWaivables.
	waivables []waivable
	// steps counts the work done, since several of the questions grow with the square of the workflow.
	steps int
	// basisSteps is the same for noteBases.
	basisSteps int
}

const (
	maxAnalysisSteps = 20_000_000
	// A path that a cycle lengthens on every pass is cut here, which only widens it.
	maxTracedPath = 8
)

func (a *analysis) exhausted() bool { return a.steps > maxAnalysisSteps }

// remember works an answer out once. Each gate and each action would otherwise ask again.
func remember[K comparable, V any](answers map[K]V, question K, answer func() V) V {
	if _, known := answers[question]; !known {
		answers[question] = answer()
	}
	return answers[question]
}

// flow says that one datum is worked out from another.
type flow struct {
	from, to datum
	by       *Node
	// whole is set when to is a copy of from, part for part.
	whole bool
	// outside is set when a service or a child stands between the two.
	outside bool
	// program is set when an expression computes with from.
	program *expr.Program
}

func (c *compiler) analyse() *analysis {
	a := &analysis{
		compiler: c, from: map[owner][]flow{}, into: map[owner][]flow{},
		writers: map[string][]*Node{}, tests: map[*Edge][]datum{}, claims: map[*Edge]expr.Claim{}, timings: map[*Node]timing{},
		onGrants: map[*Node][]bool{}, earlier: map[*Node][]bool{}, deciding: map[*Node][]*Edge{}, sentData: map[*Node][]datum{}, unapproved: map[*Node]int{},
	}
	for _, u := range c.uses {
		switch read := c.resolve(u.node, u.reference); {
		case u.namesOnly || read.root == expr.Nodes && read.node == nil:
		case u.into.node != nil:
			a.add(flow{from: read, to: u.into, by: u.into.node, whole: u.whole, program: u.program})
		default:
			a.tests[u.edge] = append(a.tests[u.edge], read)
		}
	}
	placed := make([]bool, len(c.wf.Nodes))
	var place func(*Node)
	place = func(node *Node) {
		if !placed[node.Index] {
			placed[node.Index] = true
			forwardSources(node, place)
			a.order = append(a.order, node)
		}
	}
	for _, node := range c.wf.Nodes {
		place(node)
		a.addNode(node, c.traits[node.Index])
	}
	for _, node := range c.wf.Nodes {
		a.requests = append(a.requests, a.readRequest(node))
	}
	a.actions, a.mayAct = a.findActions(), a.findDoubtfulLookups()
	a.aside = a.findAsides()
	return a
}

func (a *analysis) add(f flow) {
	a.from[f.from.owner], a.into[f.to.owner] = append(a.from[f.from.owner], f), append(a.into[f.to.owner], f)
}

func (a *analysis) addNode(node *Node, traits Traits) {
	ports, config, outputs := datum{owner: portsOf(node)}, datum{owner: configOf(node)}, datum{owner: outputsOf(node)}
	for _, name := range traits.Sets {
		a.writers[name] = append(a.writers[name], node)
	}
	outside := traits.SideEffect || traits.Calls != ""
	switch {
	case traits.Echoes:
		a.add(flow{from: ports, to: outputs, by: node, whole: true})
	case traits.IsGate:
		artifact, _ := a.artifactOf(node)
		a.add(flow{from: artifact, to: outputs.at(artifactName), by: node, whole: true})
		a.add(flow{from: artifact, to: outputs.at(answerOutput, "editedArtifactData"), by: node, whole: true})
	case slices.Contains(traits.Outputs, answerOutput):
		// An answer is someone's own, whatever the question quoted.
	case len(traits.Sets) == 1 && !outside:
		for _, given := range []datum{ports, config} {
			a.add(flow{from: given.at("value"), to: datum{owner: variable(traits.Sets[0])}, by: node, whole: true})
		}
	default:
		for _, given := range []datum{ports, config} {
			a.add(flow{from: given, to: outputs, by: node, outside: outside})
			for _, name := range traits.Sets {
				a.add(flow{from: given, to: datum{owner: variable(name)}, by: node, outside: outside})
			}
		}
	}
}

// answerOutput holds the answer of a node that waits for one.
const answerOutput = "resumeValue"

// traced is a set of data, each with the datum of the first set that led to it.
type traced map[owner][]tracedDatum

type tracedDatum struct{ datum, origin datum }

// find returns a member that has a part in common with d.
func (a *analysis) find(set traced, d datum) (member, origin datum, found bool) {
	a.steps += 1 + len(set[d.owner])
	for _, t := range set[d.owner] {
		if t.datum.overlaps(d) {
			return t.datum, t.origin, true
		}
	}
	return datum{}, datum{}, false
}

// sourcesOf finds what the data are worked out from, along the flows that pass. It includes the data.
func (a *analysis) sourcesOf(data []datum, passes func(flow) bool) (traced, []datum) {
	return a.trace(data, a.into, passes, func(f flow) (datum, datum) { return f.to, f.from })
}

// resultsOf finds what is worked out from the data, along the flows that pass. It includes the data.
func (a *analysis) resultsOf(data []datum, passes func(flow) bool) (traced, []datum) {
	return a.trace(data, a.from, passes, func(f flow) (datum, datum) { return f.from, f.to })
}

func (a *analysis) trace(start []datum, flows map[owner][]flow, passes func(flow) bool, ends func(flow) (near, far datum)) (traced, []datum) {
	// Visiting a datum costs about as much as this many comparisons.
	const visitCost = 100
	set, seen := traced{}, map[datumKey]bool{}
	var all, origins []datum
	visit := func(d, origin datum) {
		a.steps += visitCost
		d.path = d.path[:min(len(d.path), maxTracedPath)]
		if k := d.key(); !seen[k] {
			seen[k], all, origins = true, append(all, d), append(origins, origin)
			set[d.owner] = append(set[d.owner], tracedDatum{d, origin})
		}
	}
	for _, d := range start {
		visit(d, d)
	}
	for i := 0; i < len(all) && !a.exhausted(); i++ {
		d := all[i]
		a.steps += len(flows[d.owner])
		for _, f := range flows[d.owner] {
			if near, far := ends(f); !near.overlaps(d) || !passes(f) {
				continue
			} else if f.whole && near.holds(d) {
				visit(far.at(d.path[len(near.path):]...), origins[i])
			} else {
				visit(far, origins[i])
			}
		}
	}
	return set, all
}
