package workflow

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// An action sends much that no gate shows, such as a user's id. This file says when that would mislead an approver.

type verdict int

const (
	harmless verdict = iota
	// doubtful gets a warning.
	doubtful
	misleading
)

// judgeAnswer is for a part of what the source answered, which nobody has seen.
func (s *sight) judgeAnswer(d datum, source, action *Node, gates []*Node) verdict {
	from, to := s.requests[source.Index].purpose, s.requests[action.Index].purpose
	isEarly := !s.hasGateAbove && !slices.ContainsFunc(gates, func(gate *Node) bool { return !s.timingOf(gate).before[source.Index] })
	isReceipt := s.acts(source) && from != quotes && d.root == expr.Nodes
	isVersion := versionWords.ends(d.name())
	isWhole := d.root == expr.Nodes && len(d.path) < 2 && !d.isHandle()
	switch {
	case s.isGoAhead(gates) || strings.EqualFold(d.name(), "etag"):
		return harmless
	case s.replacesShown(d, gates) && (!isReceipt || to == commits):
		if s.isMessage(action) && detailWords.ends(d.name()) {
			return doubtful
		}
		return misleading
	case isReceipt && (from == commits && to != commits || to == records && !isEarly):
		return harmless
	case !isWhole && contentWords.ends(d.name()) && (!s.isMessage(action) || !headingWords.ends(d.name())):
		return misleading
	case s.isMessage(action) && !isWhole:
		return harmless
	case isVersion && to == commits && !s.acts(source):
		return misleading
	case d.isHandle() || isVersion || !s.isTerm(d) && detailWords.ends(d.name()):
		// An id fixes a price or a version as surely as the figure itself would.
		isChosenUnseen := from == quotes && !slices.ContainsFunc(gates, func(gate *Node) bool { return s.shown[gate][d.owner] != nil })
		if !isEarly && s.asksForLatest(source) || (isChosenUnseen && to != records || to == commits && !isEarly) && s.leavesOutTerm(gates, action) {
			return misleading
		} else if isChosenUnseen && to == commits && !s.isAnswerTested(source) && !s.sendsAmount(action) {
			return doubtful
		}
		return harmless
	case s.leavesOutTerm(gates, nil):
		return misleading
	case s.isCapped(d, action):
		return harmless
	case isWhole && (!isReceipt || isEarly || to == commits) || s.isTerm(d) || s.traits[action.Index].ForEach:
		return misleading
	}
	return doubtful
}

func (s *sight) isAnswerTested(source *Node) bool {
	return slices.ContainsFunc(s.wf.Edges, func(e *Edge) bool { return s.has(s.testedOn(e), datum{outputsOf(source), []string{"body"}}) })
}

func (s *sight) sendsAmount(action *Node) bool {
	_, sent := s.sourcesOf(s.requests[action.Index].data, isInside)
	return slices.ContainsFunc(sent, func(d datum) bool { return d.isOfRun() && moneyWords.ends(d.name()) })
}

// judgeInput is for a part of what the requester chose.
func (s *sight) judgeInput(d datum, action *Node, gates []*Node) verdict {
	v := s.wf.variables[d.variable]
	shows := func(has func(traced) bool) bool {
		s.steps += len(gates)
		return slices.ContainsFunc(gates, func(gate *Node) bool { return has(s.about[gate]) })
	}
	isSeen := slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], d) }) || !shows(func(set traced) bool { return set != nil })
	isBounded := func() bool {
		return (v.Enum != nil || v.Maximum != nil || s.isCapped(d, action)) && (v.Type != "number" || !s.leavesOutTerm(gates, nil))
	}
	switch {
	case s.isRequestedAmount(d) && s.outgrowsThreshold(d, action, gates) && !isBounded():
		return misleading
	case isSeen && v.Sensitive && v.Type == "number" && !s.isGoAhead(gates):
		return doubtful // A gate shows only its mask.
	case isSeen:
		return harmless
	case shows(func(set traced) bool { return s.has(set, d) }):
		return s.judgeAskedAbout(d, gates)
	case s.isMessage(action) && v.Type == "number":
		return doubtful
	case s.isMessage(action):
		return harmless
	case s.namesDefault(gates, v):
		return misleading
	case v.Type == "string" && s.isCapped(d, gates[0]):
		return harmless // The gate is asked for just one value.
	case v.Type != "number" && s.choosesGate(d, gates) || isWait(action) && !extentWords.ends(d.name()):
		return doubtful
	case s.hasPurpose(action, records, assists) && s.isHousekeeping(action) && !s.isCalled(d, moneyWords):
		return harmless
	case isBounded():
		if s.isTerm(d) && !shows(s.holdsTerm) {
			return doubtful
		}
		return harmless
	case s.isTerm(d):
		if slices.ContainsFunc(gates, func(gate *Node) bool { return s.goesWithShown(d, gate, action) }) {
			return harmless
		} else if !s.hasPurpose(action, commits) && !s.isCalled(d, moneyWords, extentWords) || slices.Contains(wordsOf(d.name()), "api") {
			return doubtful // Only a version, and perhaps not of what is released.
		}
		return misleading
	case shows(func(set traced) bool { return set[d.owner] != nil }):
		if !detailWords.ends(d.name()) && s.leavesOutTerm(gates, action) {
			return doubtful
		}
		return harmless
	case v.Type == "boolean" || remarkWords.ends(d.name()) || v.Type != "string" && detailWords.ends(d.name()) || s.hasPurpose(action, records, assists):
		return harmless
	case v.Type == "string" && (v.Sensitive || s.isOnlyInURL(d, action)):
		return harmless
	case v.Type == "string" || s.isOnlyInURL(d, action):
		return doubtful
	}
	return misleading
}

// choosesGate reports whether a threshold tests the datum.
func (s *sight) choosesGate(d datum, gates []*Node) bool {
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		tested, _ := s.sourcesOf(s.thresholdOf(gate), isInside)
		return s.has(tested, d)
	})
}

func (s *sight) thresholdOf(gate *Node) []datum {
	tests := []datum{{configOf(gate), []string{"autoApprove"}}}
	for _, edge := range s.skips[gate] {
		tests = append(tests, s.tests[edge]...)
	}
	return tests
}

// judgeAskedAbout is for an input of which a gate shows only what a service made of it.
func (s *sight) judgeAskedAbout(d datum, gates []*Node) verdict {
	_, shown := s.sourcesOf(s.shownAt(gates[0]), isInside)
	isRewritten := func(other datum) bool {
		return s.answerer(other) != nil && other.name() == d.name() && !s.has(s.sent, other)
	}
	if contentWords.ends(d.name()) && slices.ContainsFunc(shown, isRewritten) {
		return misleading
	} else if moneyWords.ends(d.name()) && slices.ContainsFunc(s.termsAt(gates[0]), func(terms []datum) bool {
		return !slices.ContainsFunc(terms, func(term datum) bool { return s.has(s.sent, term) || !moneyWords.ends(term.name()) })
	}) {
		return doubtful
	}
	return harmless
}

// judgeComputed is for a value that the action sends as it is, where the gates show only something less that was worked out from it.
func (s *sight) judgeComputed(d datum, action *Node, gates []*Node) verdict {
	s.steps += len(gates)
	if d.isHandle() || s.isMessage(action) || !slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], d) }) {
		return harmless
	}
	// lessens reports whether the flow filters or caps the value, or nets it against a number which no action sends.
	lessens := func(f flow) bool {
		if f.program == nil {
			return false
		}
		s.steps += 100 * len(f.program.References())
		return slices.ContainsFunc(f.program.Narrowed(), func(r expr.Reference) bool { return s.resolve(f.by, r).holds(f.from) }) ||
			moneyWords.ends(d.name()) && slices.ContainsFunc(f.program.References(), func(r expr.Reference) bool {
				other := s.resolve(f.by, r)
				return s.isRequestedNumber(other) && moneyWords.ends(other.name()) && !s.has(s.sent, other)
			})
	}
	isWhole := func(f flow) bool { return isInside(f) && !lessens(f) }
	isShownBy := func(passes func(flow) bool) bool {
		return slices.ContainsFunc(gates, func(gate *Node) bool {
			shown, _ := s.sourcesOf(s.shownAt(gate), passes)
			return s.has(shown, d)
		})
	}
	isMoreThanCount := func(f flow) bool { return isWhole(f) && (f.program == nil || !f.program.IsCount()) }
	if isShownBy(isMoreThanCount) {
		return harmless
	} else if sent, _ := s.sourcesOf(s.requests[action.Index].data, isMoreThanCount); !s.has(sent, d) {
		return harmless
	} else if isShownBy(isWhole) && !s.leavesOutTerm(gates, action) {
		return doubtful
	}
	return misleading
}

// namesDefault reports whether a gate's own words state the variable's default, which a requester can replace.
func (s *sight) namesDefault(gates []*Node, v *Variable) bool {
	stated := expr.Plain(v.Default)
	return v.Default.Kind() == '"' && len(v.Enum) != 1 && slices.ContainsFunc(gates, func(gate *Node) bool {
		title := computedPart.ReplaceAllString(s.def.Nodes[gate.Index].Item.Get("config").Get("title").Text(), "")
		return slices.Contains(strings.FieldsFunc(title, func(r rune) bool { return strings.ContainsRune(" ?,:()", r) }), stated.Text())
	})
}

// isOnlyInURL reports whether the datum picks what the action is about, as an id does.
func (s *sight) isOnlyInURL(d datum, action *Node) bool {
	rest, _ := s.sourcesOf(slices.DeleteFunc(slices.Clone(s.requests[action.Index].data), datum{configOf(action), []string{"url"}}.holds), isInside)
	return !s.has(rest, d)
}

// isRequestedAmount is isRequestedNumber, and holds too for a text or an object's member that is named as an amount.
func (s *sight) isRequestedAmount(d datum) bool {
	return s.isRequestedNumber(d) || s.isRequested(d) && moneyWords.ends(d.name())
}

func (a *analysis) isConstant(r expr.Reference) bool {
	return r.Root == expr.Variables && a.wf.constants[r.Path[0]].Real != nil
}

// isGoAhead reports whether the gates ask only whether to go on: they show nothing of the run, and no threshold tests an amount.
func (s *sight) isGoAhead(gates []*Node) bool {
	return !s.hasGateAbove && !slices.ContainsFunc(gates, func(gate *Node) bool {
		child := s.children[s.traits[gate.Index].Calls]
		return s.about[gate] != nil || child != nil && child.gates.showsData || len(s.termsAt(gate)) > 0
	})
}

// isCalled reports whether the datum, or anything that is worked out from it, has such a name.
func (s *sight) isCalled(d datum, words ...vocabulary) bool {
	_, places := s.resultsOf([]datum{d}, isInside)
	return slices.ContainsFunc(places, func(place datum) bool {
		return slices.ContainsFunc(words, func(v vocabulary) bool { return v.ends(place.name()) })
	})
}

// isTerm reports whether the datum says how much, how far or which version.
func (s *sight) isTerm(d datum) bool {
	return !d.isHandle() && s.isCalled(d, moneyWords, versionWords, extentWords)
}

func (s *sight) holdsTerm(set traced) bool {
	for _, parts := range set {
		for _, part := range parts {
			if part.datum.isOfRun() && s.isTerm(part.datum) {
				return true
			}
		}
	}
	return false
}

// termsAt lists, apart, the amounts and the versions that a gate shows or its threshold tests. For a child, nil stands for the gate above.
func (s *sight) termsAt(gate *Node) [][]datum {
	if terms, known := s.terms[gate]; known {
		return terms
	}
	var judged, amounts, versions []datum
	if gate == nil {
		for _, v := range s.wf.Variables {
			judged = append(judged, datum{owner: variable(v.Name)})
		}
	} else {
		judged = slices.Concat(s.shownAt(gate), s.thresholdOf(gate))
	}
	_, judged = s.sourcesOf(judged, isInside)
	for _, d := range judged {
		switch {
		case d.isHandle() || s.answerer(d) == nil && !s.isRequested(d):
		case s.isCalled(d, moneyWords) || s.isRequestedNumber(d) && !extentWords.ends(d.name()):
			amounts = append(amounts, d)
		case versionWords.ends(d.name()):
			versions = append(versions, d)
		}
	}
	s.terms[gate] = slices.DeleteFunc([][]datum{amounts, versions}, func(terms []datum) bool { return terms == nil })
	return s.terms[gate]
}

// leavesOutTerm reports whether a gate judges an amount or a version that no action sends, so that something else takes its place.
// If byID is given, it is enough that it sends the id of the thing which has that amount.
func (s *sight) leavesOutTerm(gates []*Node, byID *Node) bool {
	var ids []datum
	if byID != nil {
		_, ids = s.sourcesOf(s.requests[byID.Index].data, isInside)
		ids = slices.DeleteFunc(ids, func(d datum) bool { return !d.isOfRun() || !d.isHandle() })
	}
	isSent := func(term datum) bool {
		if s.has(s.sent, term) {
			return true
		}
		askedBy, _ := s.sourcesOf([]datum{term}, func(flow) bool { return true })
		return slices.ContainsFunc(ids, func(id datum) bool { return id.owner == term.owner || s.has(askedBy, id) })
	}
	if s.hasGateAbove {
		gates = append(slices.Clip(gates), nil)
	}
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		return slices.ContainsFunc(s.termsAt(gate), func(terms []datum) bool { return !slices.ContainsFunc(terms, isSent) })
	})
}

// replacesShown reports whether the datum comes from asking again for what a gate showed, or has the name of a shown value that is not sent.
func (s *sight) replacesShown(d datum, gates []*Node) bool {
	_, places := s.resultsOf([]datum{d}, func(f flow) bool { return f.whole })
	isNamesake := func(shown datum) bool {
		// Everything has an id and a name.
		return (shown.root == expr.Variables || len(shown.path) > 1) && shown.name() != "id" && shown.name() != "name" &&
			slices.ContainsFunc(places, func(place datum) bool { return place.name() == shown.name() }) && !s.has(s.sent, shown)
	}
	second := s.lookupsAmong([]datum{d})
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		_, shown := s.sourcesOf(s.shownAt(gate), isInside)
		shown = slices.DeleteFunc(shown, func(other datum) bool { return !other.isOfRun() || other.owner == d.owner })
		return slices.ContainsFunc(shown, isNamesake) || second != nil &&
			slices.ContainsFunc(s.lookupsAmong(shown), func(first lookup) bool { return first.request == second[0].request })
	})
}

var latest = regexp.MustCompile(`(?i)\b(latest|newest)\b`)

func (s *sight) asksForLatest(node *Node) bool {
	return latest.MatchString(node.ID + " " + s.urlOf(node))
}

// isCapped reports whether the action runs only if the datum is at most a constant.
func (s *sight) isCapped(d datum, action *Node) bool {
	return !s.mayRun(func(edge *Edge) bool {
		return slices.ContainsFunc(s.ceilingsOn(edge, d), func(c expr.Ceiling) bool {
			return !slices.ContainsFunc(c.By, func(r expr.Reference) bool { return !s.isConstant(r) })
		})
	})[action.Index]
}

// lookup is a part of what a service answered. It holds no node, so that a parent can keep it.
type lookup struct {
	// request is a hash of the node's config.
	request [sha256.Size]byte
	path    []string
}

func (a *analysis) lookupsAmong(data []datum) (lookups []lookup) {
	for _, d := range data {
		if d.root == expr.Nodes && a.sendsRequest(d.node) {
			request := a.def.Nodes[d.node.Index].Item.Get("config").JSON()
			a.steps += len(request)
			lookups = append(lookups, lookup{sha256.Sum256(request), d.path})
		}
	}
	return lookups
}

// lookupsShown lists those that the gates show, in children too.
func (s *sight) lookupsShown(gates []*Node) (lookups []lookup) {
	for _, gate := range gates {
		_, shown := s.sourcesOf(s.shownAt(gate), isInside)
		lookups = append(lookups, s.lookupsAmong(shown)...)
		if child := s.children[s.traits[gate.Index].Calls]; child != nil {
			lookups = append(lookups, child.gates.shownLookups...)
		}
	}
	return lookups
}

// repeats reports whether one of the lookups asks again for one of the first.
func (s *sight) repeats(lookups, first []lookup) bool {
	s.steps += len(lookups) * len(first)
	return slices.ContainsFunc(lookups, func(second lookup) bool {
		return slices.ContainsFunc(first, func(l lookup) bool {
			return l.request == second.request && datum{path: l.path}.overlaps(datum{path: second.path})
		})
	})
}
