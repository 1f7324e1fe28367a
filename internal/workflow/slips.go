package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/workflow/document"
)

// These graphs break none of the general rules, and plainly do not do what their authors meant.

func (s *sight) checkSlips() {
	// These have their own share of the work. What they cached after using it up is incomplete.
	defer func(before int) { s.steps = before; clear(s.terms); clear(s.tested) }(s.steps)
	s.steps = maxAnalysisSteps / 2
	for _, gate := range s.gates {
		if s.exhausted() {
			return
		}
		s.checkPaidBefore(gate)
		s.checkOutrun(gate)
		s.warnOfUnsent(gate)
		s.warnOfFragileUndo(gate)
	}
	for _, node := range s.wf.Nodes {
		s.warnOfGap(node)
	}
}

func (a *analysis) placeOf(node *Node) document.Place { return a.def.Nodes[node.Index].Item.At() }

func (a *analysis) hasPurpose(node *Node, purposes ...purpose) bool {
	return a.sendsRequest(node) && slices.Contains(purposes, a.requests[node.Index].purpose)
}

// checkPaidBefore is for a payment that leads to the gate, and is no hold or draft, since nothing takes up its answer.
func (s *sight) checkPaidBefore(gate *Node) {
	s.steps += len(s.wf.Nodes)
	for _, node := range s.wf.Nodes {
		if !s.timingOf(gate).before[node.Index] || !s.hasPurpose(node, commits) || !s.actsOnApproval(node) || slices.Contains(node.excused, gate) || len(s.from[outputsOf(node)]) > 0 || s.isAnswerTested(node) ||
			s.behind(s.asksApproval)[node.Index] || s.isMessage(node) || slices.ContainsFunc(wordsOf(node.ID+" "+s.urlOf(node)), preparingWords.ends) {
			continue
		}
		sent, _ := s.sourcesOf(s.requests[node.Index].data, isInside)
		isPaid := func(d datum) bool { return s.has(sent, d) && s.isCalled(d, moneyWords) }
		if !slices.ContainsFunc(slices.Concat(s.termsAt(gate)...), isPaid) {
			continue
		}
		report := s.report.Add
		// A charge may come first where the gate is there for the shipment, or for a refund.
		if follows := s.walk(gate, forwardTargets); slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return follows[n.Index] && s.acts(n) && !s.isMessage(n) }) {
			report = s.report.Warn
		}
		s.reportNodes(report, s.placeOf(node), "%s is sent before %s is asked, and a rejection would not stop it; put it after the gate. If it needs no approval, give it withoutApproval: true", node, gate)
	}
}

// capped lists the values of the run that are under a ceiling when the edge's condition comes out that way.
func (a *analysis) capped(edge *Edge, outcome bool) (data []datum) {
	if edge.condition.program != nil {
		for _, c := range edge.condition.program.Ceilings(outcome) {
			if !a.isConstant(c.Of) {
				data = append(data, a.resolve(edge.Source, c.Of))
			}
		}
	}
	return data
}

// checkOutrun is for a gate that only some cases need, where any_success lets another's grant do in those cases too.
func (s *sight) checkOutrun(gate *Node) {
	if len(gate.In) != 1 || !gate.In[0].isChoice() {
		return
	}
	edge, t := gate.In[0], s.timingOf(gate)
	// A further approver for the small cases is a convenience.
	if s.capped(edge, true) != nil && s.capped(edge, false) == nil {
		return
	}
	for _, other := range s.gates {
		isWider := len(other.In) == 0 || slices.ContainsFunc(other.In, func(e *Edge) bool {
			return e.Source == edge.Source && !s.impossible(s.claim(e), s.claim(edge).Not())
		})
		if !t.beside(other) || !isWider {
			continue
		}
		for _, join := range s.wf.Nodes {
			if s.steps++; join.Rule != AnySuccess || !s.onGrant[gate][join.Index] || !s.onGrant[other][join.Index] || s.actions[join.Index] == nil || slices.Contains(s.actions[join.Index].excused, gate) {
				continue
			}
			report := s.report.Warn
			if s.capped(edge, false) != nil {
				report = s.report.Add
			}
			s.reportNodes(report, s.placeOf(join), "under any_success, the grant of %[1]s runs %[2]s even where %[3]s is asked too; leave the triggerRule out, or make their conditions opposites. "+
				"If either will do, give %[2]s withoutApproval: [%[3]s]", other, s.actions[join.Index], gate)
			return
		}
	}
}

// warnOfUnsent is for a dry run that no node hears of, and for a payment by id, beside which the requester may claim any amount.
func (s *sight) warnOfUnsent(gate *Node) {
	s.steps += len(s.wf.Nodes) + len(s.wf.Variables)
	unsent := slices.DeleteFunc(slices.Concat(s.termsAt(gate)...), func(d datum) bool { return !moneyWords.ends(d.name()) })
	if slices.ContainsFunc(unsent, func(d datum) bool { return !s.isRequested(d) || s.has(s.sent, d) }) {
		unsent = nil
	}
	for _, v := range s.wf.Variables {
		if d := (datum{owner: variable(v.Name)}); v.Type == "boolean" && slices.Contains(wordsOf(v.Name), "dry") && !s.has(s.sent, d) {
			unsent = append(unsent, d)
		}
	}
	for _, d := range unsent {
		isTested := func(e *Edge) bool {
			return !slices.Contains(s.skips[gate], e) && e.Target != gate && s.has(s.testedOn(e), d)
		}
		misses := func(node *Node) bool {
			if !s.onGrant[gate][node.Index] || !s.actsOnApproval(node) || s.isMessage(node) || node.excusedInputs != nil {
				return false
			}
			return !moneyWords.ends(d.name()) || s.hasPurpose(node, commits) && !s.sendsAmount(node)
		}
		if i := slices.IndexFunc(s.wf.Nodes, misses); i >= 0 && s.has(s.shown[gate], d) && !slices.ContainsFunc(s.wf.Edges, isTested) {
			s.report.Warn(s.placeOf(s.wf.Nodes[i]), "%s shows %s, which the requester chooses and no node sends, so %s acts whatever it is; send it, or show a value from a lookup. If that is meant, give it withoutApproval: [%s]",
				document.Quote(gate.ID), d, document.Quote(s.wf.Nodes[i].ID), d.variable)
			return
		}
	}
}

// warnOfGap is for amount > 500 beside amount < 500, between which 500 itself is neither approved nor paid.
func (a *analysis) warnOfGap(node *Node) {
	if len(node.Out) != 2 {
		return
	}
	first, second := node.Out[0].condition.text, node.Out[1].condition.text
	if first != second && !strings.ContainsAny(first, "=&|") && strings.Replace(first, ">", "<", 1) == strings.Replace(second, ">", "<", 1) {
		a.report.Warn(a.edgeItems[node.Out[1].Index].At(), "neither this edge nor the other is taken when the two sides are equal; write <= or >= on one")
	}
}

// warnOfFragileUndo is for access that is to end after a wait, and would outlast a cancel or a failure.
func (s *sight) warnOfFragileUndo(gate *Node) {
	for _, node := range s.wf.Nodes {
		if s.steps++; s.onGrant[gate][node.Index] && s.hasPurpose(node, undoes) && node.Rule == AllSuccess &&
			slices.ContainsFunc(node.In, func(e *Edge) bool { return isWait(e.Source) && !e.isChoice() }) {
			s.report.Warn(s.placeOf(node), "%s does not run if the run fails or is cancelled first; list it in finally, with an edge from the call that it undoes", document.Quote(node.ID))
		}
	}
}

// warnOfUnreadAnswers is for a question, or an amount in a vote, that has no bearing on the action after it.
func (a *analysis) warnOfUnreadAnswers() {
	for _, node := range a.wf.Nodes {
		answer, config := datum{outputsOf(node), []string{answerOutput}}, a.def.Nodes[node.Index].Item.Get("config")
		var asked []datum
		if node.TypeID == "core.clarificationGate" {
			asked = append(asked, datum{owner: answer.owner})
		}
		for _, member := range config.Get("resumeSchema").Get("properties").Members() {
			if a.traits[node.Index].IsGate && moneyWords.ends(member.Key) {
				asked = append(asked, answer.at(member.Key))
			}
		}
		next := slices.IndexFunc(node.Out, func(e *Edge) bool { return !e.takesFailure() && a.actions[e.Target.Index] != nil })
		for _, d := range asked {
			if a.steps += len(a.uses); next >= 0 && !a.exhausted() && !slices.ContainsFunc(a.uses, func(u use) bool { return a.resolve(u.node, u.reference).overlaps(d) }) {
				a.report.Warn(a.placeOf(node), "nothing reads %s, so %s runs whatever the answer is; send it or test it", d, document.Quote(a.actions[node.Out[next].Target.Index].ID))
			}
		}
	}
}
