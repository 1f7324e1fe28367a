package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// What is approved for a while must end however the run does, and what is approved for good must not.

// change is a request that acts. It holds no node, so that a parent can keep it.
type change struct {
	// url has ${} for each computed part, since a child has its own names for them.
	method, url, host string
	// isUndo says that it is named as one.
	isUndo bool
	// fixed holds the JSON of the members of its body that are not computed.
	fixed map[string]string
	// isFixed says that the body has no others.
	isFixed bool
}

// maxChanges bounds the comparing of one child's requests with another's.
const maxChanges = 20

// changesAt lists the node's request, or those of its child.
func (s *sight) changesAt(node *Node) []change {
	return remember(s.changes, node, func() []change {
		if child := s.children[s.traits[node.Index].Calls]; child != nil {
			return child.gates.changes
		} else if !s.sendsChange(node) || s.isMessage(node) {
			return nil
		}
		config := s.def.Nodes[node.Index].Item.Get("config")
		c := change{
			method: config.Get("method").Text(), url: computedPart.ReplaceAllLiteralString(s.urlOf(node), "${}"),
			host: s.hostOf(node), isUndo: s.hasPurpose(node, undoes), fixed: map[string]string{}, isFixed: !computedPart.MatchString(config.Get("body").Text()),
		}
		for _, member := range config.Get("body").Members() {
			if value := string(member.JSON()); computedPart.MatchString(value) {
				c.isFixed = false
			} else {
				c.fixed[member.Key] = value
			}
		}
		return []change{c}
	})
}

// likelihood is how plainly one call undoes another.
type likelihood int

const (
	unrelated likelihood = iota
	// perhaps holds only across a wait whose length was approved. It may as well be the next stage of a rollout.
	perhaps
	plainly
)

// undoing judges by the names and the shapes of the two nodes' requests.
func (s *sight) undoing(undo, call *Node) (most likelihood) {
	for _, last := range s.changesAt(undo) {
		for _, first := range s.changesAt(call) {
			if s.steps += 1 + len(last.fixed); last.isUndo && s.takesBack(undo, call, last, first) {
				return plainly
			} else if !last.isUndo && !first.isUndo && last.host == first.host {
				most = max(most, s.reversing(undo, call, last, first))
			}
		}
	}
	return most
}

// reversing is for a request that is not named as an undo: it deletes what the other made, or sets back what that set.
func (s *sight) reversing(undo, call *Node, last, first change) likelihood {
	s.steps += len(s.sentBy(undo)) * len(s.sentBy(call))
	isAnswer := func(d datum) bool { return s.answerer(d) == call }
	isAnother := func(d datum) bool {
		return !isAnswer(d) && s.wf.constants[d.variable].Real == nil && !slices.ContainsFunc(s.sentBy(call), d.overlaps)
	}
	isSameURL, deletes := last.url == first.url, last.method == "DELETE"
	switch {
	case slices.ContainsFunc(s.sentBy(undo), func(d datum) bool { return s.restores(d, undo, call) }):
		return plainly
	case slices.ContainsFunc(s.sentBy(undo), isAnother):
		return unrelated
	case deletes && first.method != "DELETE" && first.method != "PATCH":
		// A fixed body may as well switch off what is then deleted for good.
		if isSameURL && (!first.isFixed || len(first.fixed) == 0) || strings.HasPrefix(last.url, first.url+"/${}") || slices.ContainsFunc(s.sentBy(undo), isAnswer) {
			return plainly
		}
	case isSameURL && first.method == "DELETE" && !deletes:
		return plainly
	}
	for key, value := range last.fixed {
		if pair := first.fixed[key] + value; isSameURL && (pair == "truefalse" || pair == "falsetrue") {
			return plainly
		}
	}
	parent := func(url string) string { return url[:strings.LastIndex(url, "/")+1] }
	if parent(last.url) == parent(first.url) && s.requests[undo.Index].purpose != commits && (!deletes || first.method != "PATCH") {
		return perhaps
	}
	return unrelated
}

// restores reports whether the undo writes the datum back where it was read, before the call set that member to something else.
func (s *sight) restores(d datum, undo, call *Node) bool {
	if d.root != expr.Nodes || !s.sendsRequest(d.node) || s.acts(d.node) || !s.sendsRequest(undo) || !s.leadsTo(call)[d.node.Index] ||
		s.urlOf(undo) != s.urlOf(call) || !strings.HasPrefix(s.urlOf(undo)+"/", s.urlOf(d.node)+"/") || len(d.path) < 2 {
		return false
	}
	_, copies := s.resultsOf([]datum{d}, func(f flow) bool { return f.whole })
	return slices.ContainsFunc(copies, func(place datum) bool {
		item := s.def.Nodes[call.Index].Item.Get("config")
		for _, key := range place.path {
			item = item.Get(key)
		}
		return place.owner == configOf(undo) && place.name() == d.name() && item != nil && !slices.ContainsFunc(s.sentBy(call), d.overlaps)
	})
}

// isRestored reports whether the action only puts the datum back as it was before an earlier call.
func (s *sight) isRestored(d datum, action *Node) bool {
	s.steps += len(s.wf.Nodes)
	return slices.ContainsFunc(s.wf.Nodes, func(call *Node) bool {
		return (slices.Contains(action.Undoes, call) || s.leadsTo(action)[call.Index]) && s.acts(call) && s.restores(d, action, call)
	})
}

// fragileUndo is one that a cancel or a failure during the waits would stop.
type fragileUndo struct {
	call  *Node
	waits []*Node
	likelihood
}

// findFragile looks for the call that a node undoes after a wait. A nil gate stands for one in a parent.
func (s *sight) findFragile(undo, gate *Node) (found fragileUndo) {
	isApproved := func(n *Node) bool { return gate == nil || s.onGrantOf(gate)[n.Index] }
	if len(s.waits) == 0 || !s.mayRun(func(e *Edge) bool {
		return e.Target.Rule == AnyFailed || isApproved(e.Source) && e.isChoice()
	})[undo.Index] {
		return found
	}
	for _, call := range s.wf.Nodes {
		if call == undo || !isApproved(call) || s.rankOf(call) != mainAction || s.leadsTo(call)[undo.Index] || s.exhausted() {
			continue
		}
		how := s.undoing(undo, call)
		if how <= found.likelihood {
			continue
		}
		s.steps += len(s.waits)
		waits := slices.DeleteFunc(slices.Clone(s.waits), func(wait *Node) bool {
			return gate != nil && s.leadsTo(gate)[wait.Index] || s.leadsTo(call)[wait.Index] || s.leadsTo(wait)[undo.Index] || slices.Contains(undo.excused, wait) ||
				!s.hasPurpose(undo, undoes) && !s.leadsTo(undo)[wait.Index]
		})
		if len(waits) == 0 {
			continue
		}
		if found = (fragileUndo{call, waits, how}); how == plainly {
			break
		}
	}
	return found
}

// checkFragileUndo is for access that is to end after a wait, and would outlast a cancel or a failure, or end at once.
func (s *sight) checkFragileUndo(undo, gate *Node) {
	found := s.findFragile(undo, gate)
	for _, wait := range found.waits {
		if s.exhausted() {
			return
		}
		message := s.fragileMessage(undo, found.call, wait)
		if found.likelihood == plainly {
			s.waivables = append(s.waivables, waivable{at: s.placeOf(undo), node: undo, names: []string{wait.ID}, message: message})
		} else if slices.ContainsFunc(s.sentBy(wait), func(d datum) bool { return s.has(s.shown[gate], d) }) {
			s.report.Warn(s.placeOf(undo), "%s, %s", message, s.waiver(undo, wait.ID))
		}
	}
}

func (s *sight) fragileMessage(undo, call, wait *Node) string {
	remedy := "list it in finally, with an edge from " + document.Quote(call.ID)
	if !s.sendsRequest(undo) || !s.sendsRequest(call) {
		remedy = "put both requests and the wait in one child, with the undo in its finally"
	}
	if s.traits[call.Index].ForEach {
		remedy += ", and set maxConcurrency to the most items that the list may have"
	}
	return fmt.Sprintf("%s seems to undo %s, and a failure or a cancel before %s is over would stop it. If it must then run at once, %s. If it must not",
		document.Quote(undo.ID), document.Quote(call.ID), document.Quote(wait.ID), remedy)
}

// noteChanges keeps them for a parent, whose gate may be the one that approves them.
func (s *sight) noteChanges() {
	s.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	facts := &s.wf.gates
	facts.slip = cmp.Or(s.findUngatedRepeat(), s.findWrongUnit())
	for _, node := range s.wf.Nodes {
		if node.IsFinally || s.rankOf(node) == noAction || s.exhausted() {
			continue
		}
		if child := s.children[s.traits[node.Index].Calls]; child != nil && facts.slip == "" {
			facts.slip = child.gates.slip
		}
		if found := s.findFragile(node, nil); found.likelihood == plainly && facts.slip == "" && s.governing[node.Index] == nil && !s.exhausted() {
			facts.slip = fmt.Sprintf("in %s, %s, %s", s.wf.ID, s.fragileMessage(node, found.call, found.waits[0]), s.waiver(node, found.waits[0].ID))
		}
		if !s.isAside(node) || s.hasPurpose(node, undoes) {
			changes := s.changesAt(node)
			facts.changes = append(facts.changes, changes[:min(len(changes), maxChanges-len(facts.changes))]...)
		}
	}
}

// takesBack reports whether a call that is named as an undo is about what the other call did: it goes to the very same URL or, naming
// nothing that the other did not, sends its answer or goes to its service. Revoking an old key does not take back the making of a new one.
func (s *sight) takesBack(undo, call *Node, last, first change) bool {
	s.steps += len(s.sentBy(undo)) * len(s.sentBy(call))
	isAnswer := func(d datum) bool { return s.answerer(d) == call }
	isOld := func(name string) bool { return slices.ContainsFunc(wordsOf(name), wordsOf("old previous").ends) }
	isAnother := func(d datum) bool {
		namesThing := d.isHandle() || s.isRequested(d) && !s.isAmount(d) || s.sendsRequest(undo) && s.isOnlyInURL(d, undo)
		isLabel := labelWords.ends(strings.TrimSuffix(strings.TrimSuffix(d.name(), "Id"), "_id"))
		return namesThing && !isLabel && (isOld(d.name()) || !isAnswer(d) && !slices.ContainsFunc(s.sentBy(call), d.overlaps))
	}
	switch {
	case s.sendsRequest(undo) && s.urlOf(undo) == s.urlOf(call):
		return true
	case isOld(undo.ID+" "+addressOf(last.url)) || slices.ContainsFunc(s.sentBy(undo), isAnother):
		return false
	}
	return slices.ContainsFunc(s.sentBy(undo), isAnswer) || last.host == first.host
}

// checkCleanupFits is for cleanup that takes back what was approved as soon as it is done, or that needs an answer which may never come.
func (s *sight) checkCleanupFits(cleanup *Node) {
	for _, call := range cleanup.Undoes {
		s.steps += len(s.wf.Nodes)
		isOfUse := func(n *Node) bool {
			return n != call && !n.IsFinally && !s.leadsTo(call)[n.Index] && (isWait(n) || s.acts(n) && !s.isAside(n) || s.traits[n.Index].Asks())
		}
		answer := datum{owner: outputsOf(call)}
		switch {
		case s.excuses(cleanup, answer):
		case s.hasPurpose(cleanup, undoes) && !s.readsOutcome(cleanup) && s.def.Nodes[call.Index].Item.Get("config").Get("await") == nil && !slices.ContainsFunc(s.wf.Nodes, isOfUse):
			s.refuseUnlessMeant(s.placeOf(cleanup), cleanup, []datum{answer},
				"%s is in finally, so it undoes %s at once, even when all went well; put a wait after that call or, to undo only a failure, use an any_failed edge",
				document.Quote(cleanup.ID), document.Quote(call.ID))
		case s.undoesSuccess(cleanup, call):
			s.report.Warn(s.placeOf(cleanup), "%s is in finally, so it undoes %s even when all went well; to undo only a failure, use an any_failed edge. %s",
				document.Quote(cleanup.ID), document.Quote(call.ID), s.wayOut(cleanup, answer))
		case slices.ContainsFunc(s.into[configOf(cleanup)], func(f flow) bool { return f.program == nil && answer.holds(f.from) }):
			s.report.Warn(s.placeOf(cleanup), "%s cannot be sent if %s goes through and its answer is lost; name what it undoes by a variable. %s",
				document.Quote(cleanup.ID), document.Quote(call.ID), s.wayOut(cleanup, answer))
		}
	}
}

// reversalWords name cleanup that takes back the work itself, and not a lock or an access that the work needed.
var reversalWords = wordsOf("rollback reverse revert undo refund cancel")

// undoesSuccess reports whether the cleanup takes back what was approved, and nothing says for how long that was meant to last.
func (s *sight) undoesSuccess(cleanup, call *Node) bool {
	lasts := func(n *Node) bool {
		return !n.IsFinally && !s.leadsTo(call)[n.Index] && (isWait(n) || s.traits[n.Index].Asks() || s.awaits(n))
	}
	isPaid := s.hasPurpose(call, commits) && s.sendsAmount(call) && s.hostOf(cleanup) == s.hostOf(call) && !s.hasPurpose(cleanup, records, assists)
	return s.governing[call.Index] != nil && !s.isMessage(cleanup) && !s.readsOutcome(cleanup) && !s.isNamed(call, preparingWords) &&
		(s.isNamed(cleanup, reversalWords) || isPaid) && !slices.ContainsFunc(s.wf.Nodes, lasts)
}
