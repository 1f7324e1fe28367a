package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/workflow/document"
)

// These graphs break none of the general rules, and plainly do not do what their authors meant.

func (s *sight) checkSlips() {
	for _, node := range s.wf.Nodes {
		if s.exhausted() {
			return
		}
		s.checkBounds(node)
		s.checkChoiceIsCovered(node)
		s.checkConversions(node)
		s.checkFailuresAreHeeded(node)
		switch gates := s.governing[node.Index]; {
		case isWait(node):
			s.checkIdleWait(node)
		case s.asksApproval(node):
			s.checkOutrun(node)
		case s.rankOf(node) == noAction:
		case gates == nil:
			s.checkActsFirst(node)
		case node.IsFinally:
			s.checkCleanupFits(node)
		default:
			s.checkFragileUndo(node, gates[0])
			s.checkBlindRetry(node)
		}
	}
}

func (a *analysis) placeOf(node *Node) document.Place { return a.def.Nodes[node.Index].Item.At() }

// checkActsFirst is for a call that sends what a later gate shows, and is no hold or draft: nothing takes up its answer,
// and it pays, or all that waits for the gate is an aside.
func (s *sight) checkActsFirst(node *Node) {
	isTakenUp := slices.ContainsFunc(s.from[outputsOf(node)], func(f flow) bool { return !s.isMessage(f.by) && !s.traits[f.by.Index].OnlyTells })
	if !s.sendsChange(node) || s.rankOf(node) != mainAction || isTakenUp || s.isAnswerTested(node) || slices.ContainsFunc(wordsOf(node.ID+" "+s.urlOf(node)), preparingWords.ends) {
		return
	}
	for _, gate := range s.gates {
		isShown := func(d datum) bool { return !d.isHandle() && s.has(s.shown[gate], d) }
		if !s.leadsTo(gate)[node.Index] || slices.Contains(node.excused, gate) || !slices.ContainsFunc(s.sentBy(node), isShown) {
			continue
		}
		if s.hasPurpose(node, commits) && s.sendsAmount(node) || s.wf.gates.rank < mainAction {
			s.reportNodes(s.report.Add, s.placeOf(node), "%s is sent before %s is asked, and a rejection would not stop it; put it after the gate. If it needs no approval, give it withoutApproval: true", node, gate)
			return
		}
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
		if s.steps++; !t.beside(other) || len(other.In) > 0 && !slices.ContainsFunc(other.In, func(e *Edge) bool {
			return e.Source == edge.Source && !s.impossible(s.claim(e), s.claim(edge).Not())
		}) {
			continue
		}
		for _, join := range s.wf.Nodes {
			// With no action here, the run's end is the go-ahead, for a parent or a caller.
			action := cmp.Or(s.actions[join.Index], join)
			if s.steps++; join.Rule == AnySuccess && s.onGrantOf(gate)[join.Index] && s.onGrantOf(other)[join.Index] &&
				!action.withoutApproval && !slices.Contains(action.excused, gate) && !s.exhausted() {
				s.waivables = append(s.waivables, waivable{at: s.placeOf(join), node: action, names: []string{gate.ID}, message: fmt.Sprintf(
					"under any_success, the grant of %s runs %s even where %s is asked too; leave the triggerRule out, or make their conditions opposites. If either will do",
					document.Quote(other.ID), document.Quote(action.ID), document.Quote(gate.ID))})
				return
			}
		}
	}
}

// checkIdleWait refuses a wait that holds nothing back, because the action was wired beside it.
func (s *sight) checkIdleWait(wait *Node) {
	if s.steps += len(s.wf.Nodes); len(wait.Out) > 0 || wait.withoutApproval || wait.Disabled || s.timesCleanup(wait) {
		return
	}
	message := "%[1]s holds nothing back, and %[2]s runs beside it; add an edge between the two, in the order that is meant. If neither is to wait, give %[1]s withoutApproval: true"
	if len(s.wf.Finally) > 0 {
		message = "%[1]s holds nothing back but finally, and %[2]s runs beside it; add an edge between the two, in the order that is meant. " +
			"If it is only to delay finally, give %[1]s withoutApproval: true"
	}
	if i := slices.IndexFunc(s.wf.Nodes, func(n *Node) bool { return s.rankOf(n) > noAction && s.timingOf(wait).beside(n) }); i >= 0 {
		s.reportNodes(s.report.Add, s.placeOf(wait), message, wait, s.wf.Nodes[i])
	}
}

// timesCleanup reports whether the wait says how long a call lasts before finally undoes it. One that
// starts before a gate cannot say that of an approved call, since it may be over by the time of the grant.
func (s *sight) timesCleanup(wait *Node) bool {
	isUngated := func(call *Node) bool { return s.sendsChange(call) && s.governing[call.Index] == nil }
	return slices.ContainsFunc(s.wf.Finally, func(cleanup *Node) bool {
		s.steps += len(s.wf.Nodes)
		return s.governing[wait.Index] != nil || slices.ContainsFunc(cleanup.Undoes, isUngated) ||
			cleanup.Undoes == nil && !s.readsOutcome(cleanup) && slices.ContainsFunc(s.wf.Nodes, isUngated)
	})
}

// checkBlindRetry is for a POST that is tried again with nothing by which its service could know it.
func (s *sight) checkBlindRetry(call *Node) {
	config, self := s.def.Nodes[call.Index].Item.Get("config"), datum{owner: outputsOf(call)}
	if s.isMain(call) && call.Retry.Max > 0 && !s.excuses(call, self) &&
		config.Get("method").Text() == "POST" && config.Get("idempotency").Get("mode").Text() == "disabled" {
		s.refuseUnlessMeant(s.placeOf(call), call, []datum{self}, "%s is retried with no Idempotency-Key, so one approval may act several times; leave out the retry, or keep the key", document.Quote(call.ID))
	}
}
