package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Whoever answers a question, or adds something to a vote, takes it that the answer counts.

// asked is a part of an answer that its node's definition shows to matter.
type asked struct {
	// what names it in a message, and member is its key in a vote, if it is one.
	what, member string
	// data hold it in this workflow. A child's may be in none.
	data []datum
	// isTerm marks one on which the work itself depends, so that a ledger or a mail cannot be all that reads it.
	isTerm bool
	// isUsed says that a child has gone by it.
	isUsed bool
}

// handedUp is an asked of a child, with the variables that hold it there in place of its data.
type handedUp struct {
	asked
	variables []string
}

// askedAt lists them for a node, or for its child.
func (a *analysis) askedAt(node *Node) (all []asked) {
	answer, config := datum{outputsOf(node), []string{answerOutput}}, a.def.Nodes[node.Index].Item.Get("config")
	if child := a.children[a.traits[node.Index].Calls]; child != nil {
		for _, up := range child.gates.answers {
			for _, mapped := range config.Get("outputMapping").Members() {
				if a.steps++; slices.Contains(up.variables, mapped.Text()) {
					up.data = append(up.data, datum{owner: variable(mapped.Key)})
				}
			}
			if a.traits[node.Index].ForEach {
				up.data = append(up.data, datum{outputsOf(node), []string{"results"}})
			}
			up.what += " in " + child.ID
			all = append(all, up.asked)
		}
		return all
	} else if !a.traits[node.Index].Asks() {
		return nil
	}
	// Free text may be for a message alone, and a remark for the record.
	if slices.ContainsFunc(config.Get("questions").Elements(), func(q *document.Item) bool {
		return isChoice(q.Get("schema")) || a.from[answer.owner] == nil && len(node.Out) > 0 && !remarkWords.ends(q.Get("id").Text())
	}) {
		all = append(all, asked{what: answer.String(), data: []datum{answer}})
	}
	for _, member := range config.Get("resumeSchema").Get("properties").Members() {
		d := answer.at(member.Key)
		switch isGate := a.traits[node.Index].IsGate; {
		case !isGate && isChoice(member) && !labelWords.ends(member.Key):
			all = append(all, asked{what: d.String(), data: []datum{d}})
		case !isGate || slices.Contains(voteMembers, member.Key) || member.Get("const") != nil || len(member.Get("enum").Elements()) == 1:
		case a.isTermOfVote(node, member):
			all = append(all, asked{what: d.String(), member: member.Key, data: []datum{d}, isTerm: true})
		case !labelWords.ends(member.Key) && !contentWords.ends(member.Key) && !d.isHandle():
			all = append(all, asked{what: d.String(), data: []datum{d}})
		}
	}
	return all
}

func isChoice(schema *document.Item) bool {
	return schema.Get("type").Text() == "boolean" && schema.Get("const") == nil && schema.Get("enum") == nil || len(schema.Get("enum").Elements()) > 1
}

// isTermOfVote reports whether a member that a gate adds says how much, to what, until when or whether, or amends something shown.
func (a *analysis) isTermOfVote(gate *Node, member *document.Item) bool {
	name := member.Key
	switch {
	case remarkWords.ends(name) || firstPurpose(wordsOf(name)) == assists:
		return false
	case moneyWords.ends(name) || extentWords.ends(name) || versionWords.ends(name) || isDeadline(name):
		return true
	case slices.Contains([]string{"number", "integer", "boolean", "array"}, member.Get("type").Text()) && !labelWords.ends(name) && !handle.MatchString(name):
		return true
	}
	return slices.ContainsFunc(a.valuesIn(a.shownAt(gate)), func(d datum) bool { return amends(name, d) })
}

// amends reports whether a member of a vote is named as the approver's own version of the datum: amount or approvedAmount for amount.
func amends(member string, d datum) bool {
	bare := func(name string) vocabulary { return slices.DeleteFunc(wordsOf(name), stageWords.ends) }
	return len(bare(member)) > 0 && slices.Equal(bare(member), bare(d.name()))
}

// readers knows what a workflow goes by, and what its work does, apart from its asides.
type readers struct {
	*analysis
	byAny, byWork traced
}

func (r *readers) reads(data []datum, isTerm bool) bool {
	if r.byAny == nil {
		used, _ := r.bearing(func(n *Node) bool { return !r.isMessage(n) || !r.isAside(n) || len(n.Out) > 0 })
		shown := r.shownAfterAnswers()
		r.byAny, _ = r.sourcesOf(slices.Concat(used, shown), isInside)
		r.byWork, _ = r.sourcesOf(slices.Concat(r.work(), shown), isInside)
	}
	set := r.byAny
	if isTerm {
		set = r.byWork
	}
	return slices.ContainsFunc(data, func(d datum) bool { _, _, found := r.find(set, d); return found }) || r.exhausted()
}

// refusals are the ways in which an event or an awaited result plainly says no.
var refusals = map[string][]string{
	"false":      {"approved", "accepted", "granted", "allowed", "confirmed", "ok", "success", "passed", "valid"},
	`"rejected"`: verdictKeys, `"declined"`: verdictKeys, `"denied"`: verdictKeys, `"failed"`: verdictKeys,
}

var verdictKeys = []string{"action", "decision", "outcome", "result", "state", "status", "verdict"}

// checkUnreadAnswers refuses a question, a yes or no, or a member of a vote that has no bearing on the action after it.
// What an event without a schema will say is not known yet, so it is held to that when it comes.
func (a *analysis) checkUnreadAnswers() {
	r := &readers{analysis: a}
	for _, node := range a.wf.Nodes {
		if all := a.askedAt(node); len(all) > 0 && !a.exhausted() {
			r.checkAsked(node, all)
		}
		if node.TypeID == "core.interrupt" {
			r.guardRefusals(node, answerOutput, func(target *Node) *Node { return a.actions[target.Index] })
		} else if a.awaits(node) && !a.exhausted() {
			r.guardRefusals(node, resultOutput, a.workFrom)
		}
	}
}

// guardRefusals fails the node if that output says no where nothing reads it, and an action would follow.
func (r *readers) guardRefusals(node *Node, output string, actionAt func(*Node) *Node) {
	next := slices.IndexFunc(node.Out, func(e *Edge) bool { return !e.takesFailure() && actionAt(e.Target) != nil })
	if next < 0 || actionAt(node.Out[next].Target).ignores(node) {
		return
	}
	for _, no := range namesFor(r.compiler, refusals) {
		for _, key := range refusals[no] {
			if d := (datum{outputsOf(node), []string{output, key}}); !r.reads([]datum{d}, false) {
				node.Out[next].guard.unread = append(node.Out[next].guard.unread, refusal{d, expr.Plain([]byte(no))})
			}
		}
	}
}

// workFrom finds a main action at or after the node, with no gate between. A report of how a job went is none.
func (a *analysis) workFrom(start *Node) *Node {
	follows := a.walk(start, func(from *Node, visit func(*Node)) {
		if !a.asksApproval(from) {
			forwardTargets(from, visit)
		}
	})
	for _, node := range a.order {
		if (node == start || follows[node.Index]) && a.isMain(node) && !a.asksApproval(node) {
			return node
		}
	}
	return nil
}

// ignores reports whether the node's withoutApproval frees it from what the other one asks or does.
func (n *Node) ignores(other *Node) bool {
	return n.withoutApproval || slices.Contains(n.excused, other)
}

func (r *readers) checkAsked(node *Node, all []asked) {
	// A vote holds past a further gate. Any other answer may be for that gate to judge.
	follows := r.walk(node, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if !edge.Back && (from != node || !edge.takesFailure()) && (r.asksApproval(node) || !r.asksApproval(edge.Target)) {
				visit(edge.Target)
			}
		}
	})
	later := slices.DeleteFunc(slices.Clone(r.order), func(n *Node) bool { return !follows[n.Index] })
	first := slices.IndexFunc(later, func(n *Node) bool { return r.isMain(n) && !r.asksApproval(n) })
	if first < 0 {
		first = slices.IndexFunc(later, func(n *Node) bool { return r.acts(n) && !r.asksApproval(n) })
	}
	if first < 0 {
		return
	}
	answer, remedy := []datum{{owner: outputsOf(node)}}, "send it or test it"
	if r.traits[node.Index].Calls != "" {
		remedy = "have the child set a variable from it, take that with outputMapping, and send it or test it"
	}
	for _, q := range all {
		switch action := later[first]; {
		case q.isUsed || r.reads(q.data, q.isTerm):
			r.checkAmended(node, q, later)
		case action.ignores(node):
		case r.reads(q.data, false):
			r.refuseUnlessMeant(r.placeOf(node), action, answer, "%s is only recorded or reported, so %s runs whatever the answer is; send it there or test it", q.what, document.Quote(action.ID))
		default:
			r.refuseUnlessMeant(r.placeOf(node), action, answer, "nothing reads %s, so %s runs whatever the answer is; %s", q.what, document.Quote(action.ID), remedy)
		}
	}
}

// checkAmended refuses an action or a wait that goes by the requester's value, where another goes by the approver's.
func (r *readers) checkAmended(gate *Node, q asked, later []*Node) {
	if q.member == "" {
		return
	}
	answer, _ := r.resultsOf(q.data, func(flow) bool { return true })
	hasAnswer := func(d datum) bool { _, _, found := r.find(answer, d); return found }
	shown, _ := r.sourcesOf(r.shownAt(gate), isInside)
	// A branch that tests the answer may well settle on what was asked.
	settled := r.behind(func(n *Node) bool {
		return slices.ContainsFunc(n.In, func(e *Edge) bool { return slices.ContainsFunc(r.tests[e], hasAnswer) })
	})
	for _, node := range later {
		if settled[node.Index] || node.ignores(gate) || !isWait(node) && !r.isMain(node) || r.exhausted() {
			continue
		}
		values := r.valuesIn(r.workOf(node))
		stale := slices.IndexFunc(values, func(d datum) bool { _, _, isShown := r.find(shown, d); return isShown && amends(q.member, d) })
		if stale >= 0 && !slices.ContainsFunc(values, hasAnswer) {
			r.refuseUnlessMeant(r.placeOf(node), node, []datum{{owner: outputsOf(gate)}}, "%s goes by %s as it was asked, whatever the approver gives as %s; have it go by that%s",
				document.Quote(node.ID), values[stale], q.what, r.howToAmend(gate, q, values[stale]))
		}
	}
}

func (a *analysis) howToAmend(gate *Node, q asked, d datum) string {
	if !a.traits[gate.Index].IsGate {
		return ", taken back with outputMapping"
	}
	return ", as in ${" + strings.TrimSuffix(q.what, q.member) + "?" + q.member + ".orValue(" + d.String() + ")}"
}

// shownAfterAnswers lists what gates show, other than one that comes before every answer and so can show none.
func (a *analysis) shownAfterAnswers() (shown []datum) {
	for _, gate := range a.wf.Nodes {
		if !a.traits[gate.Index].IsGate && (a.traits[gate.Index].Calls == "" || !a.asksApproval(gate)) {
			continue
		}
		leads := a.walk(gate, sources)
		if slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool {
			return leads[n.Index] && (a.traits[n.Index].Asks() || a.traits[n.Index].Calls != "")
		}) {
			shown = append(shown, a.shownAt(gate)...)
		}
	}
	return shown
}

// noteAnswers keeps them for a parent, which may be the one that acts.
func (a *analysis) noteAnswers() {
	r, facts := &readers{analysis: a}, &a.wf.gates
	for _, node := range a.wf.Nodes {
		all := a.askedAt(node)
		if len(all) == 0 || slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return slices.Contains(n.excused, node) }) {
			continue
		}
		for _, q := range all {
			if len(facts.answers) == maxTakers || a.exhausted() {
				return
			}
			up := handedUp{asked: asked{what: q.what, member: q.member, isTerm: q.isTerm, isUsed: q.isUsed || r.reads(q.data, q.isTerm)}}
			_, results := a.resultsOf(q.data, isInside)
			for _, d := range results {
				if d.root == expr.Variables {
					up.variables = append(up.variables, d.variable)
				}
			}
			facts.answers = append(facts.answers, up)
		}
	}
}
