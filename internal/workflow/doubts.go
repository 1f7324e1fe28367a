package workflow

import (
	"cmp"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// An action sends much that no gate shows, such as a user's id. This file says when that would mislead an approver.

// answerMisleads is for a part of what the source answered, which nobody has seen.
func (s *sight) answerMisleads(d datum, source, action *Node, gates []*Node) bool {
	from, to := s.requests[source.Index].purpose, s.requests[action.Index].purpose
	isEarly := !s.hasGateAbove && !slices.ContainsFunc(gates, func(gate *Node) bool { return !s.leadsTo(gate)[source.Index] })
	isReceipt := s.acts(source) && from != quotes && d.root == expr.Nodes
	isVersion := versionWords.ends(d.name())
	isWhole := d.root == expr.Nodes && len(d.path) < 2 && !d.isHandle()
	switch {
	case s.isGoAhead(gates) || strings.EqualFold(d.name(), "etag"):
		return false
	case s.traits[source.Index].IsGate && slices.Equal(gates, []*Node{source}): // All who approve have agreed on it.
		return false
	case s.asksAgain(source, gates) || s.rereadsShown(d, gates) || (!isReceipt || to == commits) && s.replacesShown(d, gates):
		return !s.isAside(action) || !s.isMessage(action) || !d.isDetail()
	case s.setsCurrency(d, action, gates):
		return true
	case isReceipt && (from == commits && to != commits || to == records && !isEarly):
		return false
	case !isWhole && contentWords.ends(d.name()) && (!s.isMessage(action) || !headingWords.ends(d.name())):
		return true
	case s.isMessage(action) && !isWhole:
		return false
	case isVersion && to == commits && !s.acts(source):
		// Sent back to where it was read, it only guards against a change since.
		return !isEarly || !strings.HasSuffix(s.urlOf(source), "}") || !strings.HasPrefix(s.urlOf(action), s.urlOf(source))
	case d.isHandle() || isVersion || d.isDetail() && !s.isTerm(d):
		// An id fixes a price or a version as surely as the figure itself would.
		isChosenUnseen := from == quotes && to != records && !slices.ContainsFunc(gates, func(gate *Node) bool { return s.shown[gate][d.owner] != nil })
		return !isEarly && s.asksForLatest(source) || (isChosenUnseen || to == commits && !isEarly) && s.leavesOutTerm(gates, action) ||
			isChosenUnseen && (to == commits || s.sendsAmount(source)) && !s.isAside(action) && !s.isAnswerTested(source) && !s.sendsAmount(action)
	case s.leavesOutTerm(gates, nil):
		return true
	case s.isCapped(d, action):
		return false
	case !isReceipt || isEarly || to == commits || s.isTerm(d) || s.traits[action.Index].ForEach:
		return isWhole || s.isTerm(d) || !s.isAside(action)
	}
	// A receipt may go on beside what was approved, and not in its place.
	isApproved := func(d datum) bool { return s.isShown(d, gates) || s.hasGateAbove && d.root == expr.Variables }
	return !s.isAside(action) && (s.showsAmount(gates) && !s.sendsAmount(action) || !slices.ContainsFunc(s.sentBy(action), isApproved))
}

// messageWords name the places in a request that say what a message holds or who gets it.
var messageWords = wordsOf(strings.Join(slices.Concat(addressKeys, textKeys), " ") + " recipient")

// isRestOfDraft reports whether the action sends a text that a gate shows, and with it a part of the same answer that none does.
// A record's details may go with its amount unseen, but a draft is approved for all that it says and to whom.
func (s *sight) isRestOfDraft(d datum, source, action *Node, gates []*Node) bool {
	if !s.isMain(action) || !s.sendsRequest(source) || s.isShown(d, gates) || d.isHandle() || labelWords.ends(d.name()) || s.isTerm(d) || d.isDetail() && !s.isCalled(d, messageWords) {
		return false
	}
	sent := s.valuesIn(slices.Concat(s.requestOf(action)))
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		return slices.ContainsFunc(s.shown[gate][d.owner], func(part tracedDatum) bool {
			s.steps += nameCost + len(sent)
			name := part.datum.name()
			// A record that is looked up has a title too, and the address of whom it is about.
			isDrafted := s.acts(source) || !headingWords.ends(name) || contentWords.ends(d.name())
			return len(part.datum.path) > 1 && contentWords.ends(name) && isDrafted && slices.ContainsFunc(sent, part.datum.overlaps)
		})
	})
}

// inputMisleads is for a part of what the requester chose. Unless a gate shows it, it needs a reason to pass.
func (s *sight) inputMisleads(d datum, action *Node, gates []*Node) bool {
	v := s.wf.variables[d.variable]
	isBounded := func() bool {
		return len(v.Enum) == 1 || (v.Maximum != nil || v.Enum != nil && v.Type == "number" || s.isCapped(d, action)) &&
			(v.Type == "string" && !s.isTerm(d) || s.showsAmount(gates) && !s.leavesOutTerm(gates, nil))
	}
	isData := slices.ContainsFunc(s.sentBy(action), d.overlaps) || !s.sendsRequest(action)
	isQuoted := !isData && slices.ContainsFunc(s.valuesIn(s.requests[action.Index].sentences), d.overlaps)
	switch {
	case s.isRequestedAmount(d) && s.outgrowsThreshold(d, action, gates):
		return !isBounded()
	case s.isShown(d, gates) || slices.Equal(wordsOf(d.name()), wordsOf("api version")):
		return false
	case !slices.ContainsFunc(gates, func(gate *Node) bool { return s.about[gate] != nil }):
		return (v.Type == "number" || s.isTerm(d)) && slices.ContainsFunc(gates, s.hasWords) && !s.isAside(action) && !labelWords.ends(d.name())
	case slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.about[gate], d) }):
		return s.isRewritten(d, gates[0]) || moneyWords.ends(d.name()) && !s.showsAmount(gates)
	case s.isAside(action):
		return !s.isMessage(action) && s.isCalled(d, moneyWords)
	case isQuoted && !s.isRequestedAmount(d):
		return s.isMessage(action) && contentWords.ends(d.name()) && !headingWords.ends(d.name()) && !labelWords.ends(d.name())
	case s.namesDefault(gates, v):
		return true
	case isBounded() || v.Type == "string" && s.isCapped(d, gates[0]): // Then the gate is asked for just one value.
		return false
	case s.isTerm(d) || v.Type == "array" && s.traits[action.Index].ForEach:
		return !s.isCalled(d, moneyWords) || !slices.ContainsFunc(gates, func(gate *Node) bool { return s.goesWithShown(d, gate, action) })
	case s.traits[action.Index].Calls != "" && v.Type != "number" && !s.reachesChildAction(d, action):
		return false
	case s.setsCurrency(d, action, gates):
		return true
	case labelWords.ends(d.name()) || v.Type == "string" && recordWords.ends(d.name()) || s.rankOf(action) == errand && d.isDetail():
		return false
	case v.Type == "boolean":
		return firstPurpose(wordsOf(d.name())) != assists // Such a flag only says whom to tell.
	}
	// A gate cannot show a sensitive text.
	isNote := contentWords.ends(d.name()) && s.sendsAmount(action)
	return !isNote && (v.Type != "string" && len(d.path) == 0 || !v.Sensitive)
}

// isSetting reports whether an input that no gate shows only tunes the call: a number with a maximum that is a timeout, or that
// has a default and goes into no payment. It cannot be one where it may take the place of a shown amount, or get round a threshold.
func (s *sight) isSetting(d datum, action *Node, gates []*Node) bool {
	v := s.wf.variables[d.variable]
	if v.Maximum == nil || isWait(action) || s.isShown(d, gates) {
		return false
	}
	isTuning := slices.Contains(wordsOf(d.name()), "timeout") || v.Default != nil && !s.isTerm(d) && !s.hasPurpose(action, commits)
	return isTuning && !s.leavesOutTerm(gates, nil) && !s.outgrowsThreshold(d, action, gates)
}

// reachesChildAction reports whether a main action in the child gets the datum. One that is not at hand is judged when the two are linked.
func (s *sight) reachesChildAction(d datum, call *Node) bool {
	return s.children[s.traits[call.Index].Calls] != nil && slices.ContainsFunc(s.takersAt(call, nil), func(t taker) bool { return slices.ContainsFunc(s.valuesIn(t.data), d.overlaps) })
}

func (s *sight) isShown(d datum, gates []*Node) bool {
	return slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], d) })
}

func (s *sight) isAnswerTested(source *Node) bool {
	return slices.ContainsFunc(s.wf.Edges, func(e *Edge) bool {
		return e.isChoice() && s.has(s.testedOn(e), datum{outputsOf(source), []string{"body"}})
	})
}

func (s *sight) isAmount(d datum) bool {
	return !d.isHandle() && (s.isCalled(d, moneyWords) || s.isRequestedNumber(d) && !extentWords.ends(d.name()) && !labelWords.ends(d.name()))
}

func (s *sight) sendsAmount(action *Node) bool {
	return slices.ContainsFunc(s.sentBy(action), s.isAmount)
}

func (s *sight) showsAmount(gates []*Node) bool {
	return slices.ContainsFunc(gates, func(gate *Node) bool { return slices.ContainsFunc(s.values[gate], s.isAmount) })
}

// isRewritten reports whether the gate shows, in place of a text, what a service made of it.
func (s *sight) isRewritten(d datum, gate *Node) bool {
	return contentWords.ends(d.name()) && slices.ContainsFunc(s.values[gate], func(other datum) bool {
		return s.answerer(other) != nil && other.name() == d.name() && !s.has(s.sent, other)
	})
}

// isShownInPart reports whether the action sends more of a value than the gates show: all of the requester's object, or a list or a text that was cut short.
func (s *sight) isShownInPart(d datum, action *Node, gates []*Node) bool {
	if d.isHandle() || versionWords.ends(d.name()) || s.isMessage(action) || s.isAside(action) || !s.isShown(d, gates) {
		return false
	}
	needsAll := s.isRequested(d) && s.requests[action.Index].isKnown
	if slices.ContainsFunc(gates, func(gate *Node) bool {
		s.steps += len(s.uncut[gate][d.owner])
		return slices.ContainsFunc(s.uncut[gate][d.owner], func(t tracedDatum) bool { return t.datum.holds(d) || !needsAll && d.holds(t.datum) })
	}) {
		return false
	}
	sent, _ := s.sourcesOf(s.requests[action.Index].data, func(f flow) bool {
		return isInside(f) && !slices.ContainsFunc(s.cutsBy(f), func(cut string) bool { return s.workings[cut] })
	})
	return s.has(sent, d)
}

// cutsBy lists the ways in which the flow passes on less than it reads. Netting an amount against one that no action sends is one.
func (s *sight) cutsBy(f flow) (cuts []string) {
	if f.program == nil {
		return nil
	}
	s.steps += 100 * len(f.program.References())
	for _, cut := range remember(s.cuts, f.program, f.program.Cuts) {
		if s.resolve(f.by, cut.Of).holds(f.from) {
			cuts = append(cuts, cut.How)
		}
	}
	for _, r := range f.program.References() {
		if other := s.resolve(f.by, r); moneyWords.ends(f.from.name()) && s.isRequestedNumber(other) && moneyWords.ends(other.name()) && !s.has(s.sent, other) {
			cuts = append(cuts, other.String())
		}
	}
	return cuts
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

// hasWords reports whether the gate says anything, which an approver could take for the whole request.
func (s *sight) hasWords(gate *Node) bool {
	config := s.def.Nodes[gate.Index].Item.Get("config")
	return cmp.Or(config.Get("title"), config.Get("description"), config.Get("artifactData"), config.Get(artifactName)) != nil
}

// isCalled reports whether the datum, or anything that is worked out from it, has such a name.
func (s *sight) isCalled(d datum, words vocabulary) bool {
	names := remember(s.names, d.key(), func() (names vocabulary) {
		_, places := s.resultsOf([]datum{d}, isInside)
		for _, place := range places {
			names = append(names, lastWord(place.name()))
		}
		return sortedSet(names)
	})
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(words, name) })
}

// isTerm reports whether the datum says how much, how far or which version.
func (s *sight) isTerm(d datum) bool {
	return !d.isHandle() && (s.isCalled(d, moneyWords) || s.isCalled(d, versionWords) || s.isCalled(d, extentWords))
}

// termsAt lists, apart, the amounts and the versions that a gate shows or its threshold tests. For a child, nil stands for the gate above.
func (s *sight) termsAt(gate *Node) [][]datum {
	return remember(s.terms, gate, func() [][]datum {
		var judged, amounts, versions []datum
		if gate == nil {
			for _, v := range s.wf.Variables {
				judged = append(judged, datum{owner: variable(v.Name)})
			}
		} else {
			judged = append(s.shownAt(gate), datum{configOf(gate), []string{"autoApprove"}})
			for _, edge := range s.skips[gate] {
				judged = append(judged, s.tests[edge]...)
			}
		}
		for _, d := range s.valuesIn(judged) {
			switch {
			case s.answerer(d) == nil && !s.isRequested(d):
			case s.isAmount(d):
				amounts = append(amounts, d)
			case versionWords.ends(d.name()) || lastWord(d.name()) == "tag":
				versions = append(versions, d)
			}
		}
		return slices.DeleteFunc([][]datum{amounts, versions}, func(terms []datum) bool { return terms == nil })
	})
}

// unsentTermsAt lists those kinds of which no action sends any, so that something else takes their place.
// If byID is given, it is enough that it sends the id of the thing which has that amount.
func (s *sight) unsentTermsAt(gate, byID *Node) [][]datum {
	unsent := remember(s.unsentTerms, gate, func() [][]datum {
		return slices.DeleteFunc(slices.Clone(s.termsAt(gate)), func(terms []datum) bool {
			return slices.ContainsFunc(terms, func(term datum) bool { return s.has(s.worked, term) })
		})
	})
	if s.steps++; byID == nil {
		return unsent
	}
	return slices.DeleteFunc(slices.Clone(unsent), func(terms []datum) bool {
		askedBy, _ := s.sourcesOf(terms, func(flow) bool { return true })
		return slices.ContainsFunc(s.sentBy(byID), func(id datum) bool {
			return (id.isHandle() || s.isOnlyInURL(id, byID)) && (s.has(askedBy, id) || slices.ContainsFunc(terms, func(term datum) bool {
				// In the requester's own object, nothing ties the amount to the id.
				return id.owner == term.owner && (gate == nil || !s.isRequested(term) || term.variable == ItemVariable)
			}))
		})
	})
}

func (s *sight) leavesOutTerm(gates []*Node, byID *Node) bool {
	return s.hasGateAbove && len(s.unsentTermsAt(nil, byID)) > 0 || slices.ContainsFunc(gates, func(gate *Node) bool { return len(s.unsentTermsAt(gate, byID)) > 0 })
}

// replacesShown reports whether the datum has the name of a shown value that is not sent.
func (s *sight) replacesShown(d datum, gates []*Node) bool {
	_, places := s.resultsOf([]datum{d}, func(f flow) bool { return f.whole })
	isNamesake := func(shown datum) bool {
		s.steps += len(places)
		// Everything has an id and a name.
		return shown.owner != d.owner && (shown.root == expr.Variables || len(shown.path) > 1) && shown.name() != "id" && shown.name() != "name" &&
			slices.ContainsFunc(places, func(place datum) bool { return place.name() == shown.name() }) && !s.has(s.worked, shown)
	}
	return slices.ContainsFunc(gates, func(gate *Node) bool { return slices.ContainsFunc(s.values[gate], isNamesake) })
}

// asksAgain reports whether the node makes the very request of another whose answer a gate shows.
func (s *sight) asksAgain(node *Node, gates []*Node) bool {
	return s.sendsRequest(node) && slices.ContainsFunc(gates, func(gate *Node) bool {
		s.steps += len(s.values[gate])
		return slices.ContainsFunc(s.values[gate], func(d datum) bool {
			return d.node != nil && d.node != node && s.requests[d.node.Index].hash == s.requests[node.Index].hash
		})
	})
}

// rereadsShown reports whether a gate shows the same part of another answer from that address, about the same values.
// A retry, a header or a word in the query makes it no other lookup.
func (s *sight) rereadsShown(d datum, gates []*Node) bool {
	if d.root != expr.Nodes || !s.sendsRequest(d.node) {
		return false
	}
	isFirst := func(shown datum) bool {
		return shown.root == expr.Nodes && shown.node != d.node && shown.overlaps(datum{shown.owner, d.path}) && s.sendsRequest(shown.node) &&
			addressOf(s.urlOf(shown.node)) == addressOf(s.urlOf(d.node)) && s.acts(shown.node) == s.acts(d.node) &&
			!slices.ContainsFunc(s.sentBy(d.node), func(asked datum) bool {
				s.steps += len(s.sentBy(shown.node))
				return !slices.ContainsFunc(s.sentBy(shown.node), asked.overlaps) && (asked.node != shown.node || asked.name() != "id")
			})
	}
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		s.steps += len(s.values[gate])
		return slices.ContainsFunc(s.values[gate], isFirst)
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
	request [sha256.Size]byte
	path    []string
}

func (a *analysis) lookupsAmong(data []datum) (lookups []lookup) {
	for _, d := range data {
		if d.root == expr.Nodes && a.sendsRequest(d.node) {
			lookups = append(lookups, lookup{a.requests[d.node.Index].hash, d.path})
		}
	}
	return lookups
}

// lookupsShown lists those that the gates show, in children too.
func (s *sight) lookupsShown(gates []*Node) (lookups []lookup) {
	for _, gate := range gates {
		lookups = append(lookups, s.lookupsAmong(s.values[gate])...)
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
