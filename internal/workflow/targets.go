package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// An id may mostly go unseen, since it files what was approved. Not so where it is what was to be approved: whom to delete, or which order to cancel.

// target is a value that says which thing a request is about.
type target struct {
	// datum is of a variable, and holds no node, where a parent keeps it.
	datum
	// noun is what the request calls the thing: "user" for /users/${x}, ?user=${x} and userId: ${x}.
	noun string
	// isRemoved says that the request does away with it.
	isRemoved bool
}

var (
	// slotName finds the segment or the key before a computed part of a URL.
	slotName = regexp.MustCompile(`([A-Za-z_-]+)[/=]$`)
	// personWords name someone, and identityWords what people know them by.
	personWords   = wordsOf("user employee member account person customer")
	identityWords = wordsOf("email mail login username name")
	// billWords name the records of one sale.
	billWords = wordsOf("order invoice charge payment subscription")
	// removableWords name what may be taken out of the thing in a path, which then stays.
	removableWords = slices.Concat(personWords, identityWords, moneyWords, entitlementWords, wordsOf("key token secret certificate session device license seat"))
)

// isPerson reports whether the name is that of someone, or of their id or address.
func isPerson(name string) bool {
	return personWords.ends(nounOf(name)) || name != "name" && slices.Contains(identityWords, phrase(name))
}

// nounOf leaves out of a name that it is an id.
func nounOf(name string) string {
	words := wordsOf(name)
	if n := len(words); n > 1 && (handle.MatchString(name) || identityWords.ends(name)) {
		words = words[:n-1]
	}
	return strings.Join(words, " ")
}

func (a *analysis) readBy(node *Node, program *expr.Program) (data []datum) {
	for _, reference := range program.References() {
		data = append(data, a.resolve(node, reference))
	}
	return data
}

// holesWith adds the texts under those keys to the node's holes, which hold only its templates.
func (a *analysis) holesWith(node *Node, keys ...string) []hole {
	holes := slices.Clone(a.holes[configOf(node)])
	for _, key := range keys {
		if text, err := expr.CompileText(a.def.Nodes[node.Index].Item.Get("config").Get(key).Text()); err == nil {
			holes = append(holes, hole{path: []string{key}, text: text})
		}
	}
	return holes
}

// readTargets finds what the node's path, query and body name.
func (a *analysis) readTargets(node *Node) []target {
	var inPath, others []target
	add := func(list *[]target, slot string, program *expr.Program) {
		for _, d := range a.readBy(node, program) {
			*list = append(*list, target{datum: d, noun: nounOf(slot)})
		}
	}
	last := 0
	for _, h := range a.holesWith(node, "url") {
		if h.text == nil || len(h.path) == 0 {
			continue
		}
		lead, isQuery := "", false
		for _, part := range h.text.Parts {
			if lead += part.Literal; part.Program == nil {
				continue
			}
			slot := strings.TrimRight(slotName.FindString(lead), "/=")
			switch isQuery = isQuery || strings.Contains(lead, "?"); {
			case h.path[0] == "body" && len(h.text.Parts) == 1:
				add(&others, h.path[len(h.path)-1], part.Program)
			case h.path[0] != "url" || lead == "":
			case isQuery:
				add(&others, slot, part.Program)
			default:
				last = len(inPath)
				add(&inPath, slot, part.Program)
			}
			lead = ""
		}
	}
	method := a.def.Nodes[node.Index].Item.Get("config").Get("method").Text()
	if !node.IsFinally && (strings.EqualFold(method, "DELETE") || a.isNamed(node, endingWords)) {
		// It is the last thing in the path, unless the rest of the request picks something within that.
		address := wordsOf(node.ID + " " + addressOf(a.urlOf(node)))
		for i, t := range others {
			others[i].isRemoved = t.noun == "id" || slices.Contains(address, t.noun) || len(inPath)+len(others) == 1
		}
		if !slices.ContainsFunc(others, func(t target) bool { return t.isRemoved || removableWords.ends(t.noun) }) {
			for i := range inPath[last:] {
				inPath[last+i].isRemoved = true
			}
		}
	}
	return append(inPath, others...)
}

// inputTargets gives the action's targets as the inputs that they come from, for a parent.
func (a *analysis) inputTargets(action *Node, targets []target) (inputs []target) {
	for _, t := range targets {
		for _, d := range a.valuesIn([]datum{t.datum}) {
			if a.isInput(d) && !a.excuses(action, d) && len(inputs) < maxTakers {
				inputs = append(inputs, target{d, t.noun, t.isRemoved})
			}
		}
	}
	return inputs
}

// passedTargets gives a child's targets as the data of its call.
func (a *analysis) passedTargets(call *Node, targets []target) (passed []target) {
	for _, t := range targets {
		for _, d := range a.passedPaths(call, [][]string{slices.Concat([]string{t.variable}, t.path)}) {
			passed = append(passed, target{d, t.noun, t.isRemoved})
		}
	}
	return passed
}

// targetsOf lists those of the action's request, or of its child's.
func (s *sight) targetsOf(action *Node) []target {
	targets := s.requests[action.Index].targets
	if s.traits[action.Index].Calls != "" {
		for _, t := range s.takersAt(action, nil) {
			targets = append(targets, t.targets...)
		}
	}
	return targets
}

// isUnseenTarget reports whether the requester picks by the datum, unseen, what the action does away with, or another thing than the one shown.
func (s *sight) isUnseenTarget(d datum, action *Node, gates []*Node) bool {
	// A list's item has its name and its id from one place.
	if v := s.wf.variables[d.variable]; !s.isInput(d) || d.variable == ItemVariable || v.Sensitive || len(v.Enum) == 1 || !s.isMain(action) || s.isMessage(action) {
		return false
	}
	matters := slices.ContainsFunc(s.targetsOf(action), func(t target) bool {
		return (t.isRemoved && !s.clearsUp(d, action) || s.showsOther(t, d, action, gates)) && slices.ContainsFunc(s.valuesIn([]datum{t.datum}), d.overlaps)
	})
	return matters && !s.excuses(action, d) && slices.ContainsFunc(gates, func(gate *Node) bool { return s.about[gate] != nil }) &&
		!slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.about[gate], d) || s.has(s.shown[gate], d) })
}

// clearsUp reports whether an earlier action did the approved work: it paid or deployed, or went by that id and removed nothing.
func (s *sight) clearsUp(d datum, action *Node) bool {
	s.steps += len(s.wf.Nodes)
	return slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool {
		return n != action && s.leadsTo(action)[n.Index] && s.isMain(n) && s.governing[n.Index] != nil &&
			(s.hasPurpose(n, commits) || slices.ContainsFunc(s.sentBy(n), d.overlaps)) &&
			!slices.ContainsFunc(s.requests[n.Index].targets, func(t target) bool { return t.isRemoved })
	})
}

// showsOther reports whether a gate names such a thing as the target by another value, which has no bearing on the work.
func (s *sight) showsOther(t target, sent datum, action *Node, gates []*Node) bool {
	if !sent.isHandle() && !slices.Contains(recordWords, sent.name()) {
		return false
	}
	// An order that is shown and sent says whose it is.
	isSomeone := (slices.Contains(personWords, t.noun) || slices.Contains(personWords, nounOf(sent.name()))) &&
		!slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return slices.Contains(recordWords, nounOf(d.name())) && s.isShown(d, gates) })
	namesOther := func(shown datum) bool {
		s.steps += nameCost
		name, kind := shown.name(), kindNamedBy(shown, sent)
		switch {
		case kind != "" && kind != "id" && (kind == t.noun || kind == nounOf(sent.name())):
			return s.isInput(shown) || s.isFetched(shown)
		case isSomeone && len(shown.path) == 0 && name != "name" && slices.Contains(identityWords, phrase(name)):
			return s.isInput(shown)
		}
		// One payment goes by many ids, and nothing but a lookup says that two of them belong together.
		return lastWord(name) == "id" && slices.Contains(billWords, kind) && slices.Contains(billWords, nounOf(sent.name())) &&
			s.isInput(shown) && !s.sendsShownName(action, gates)
	}
	isInert := slices.ContainsFunc(gates, func(gate *Node) bool { return slices.ContainsFunc(s.inertAt(gate), namesOther) })
	isRemark := slices.ContainsFunc(s.onlyRemarked(action), func(d datum) bool { return s.isShown(d, gates) && namesOther(d) })
	return (isInert || isRemark) && !s.isCheckedByLookup(sent)
}

// kindNamedBy gives the kind of thing that a shown value names: "vendor" for vendor, vendorId, vendorName and vendor.name.
// A number or a key gives none, since that is how people know the very thing that has the id. Nor does the name in the object that holds the id.
func kindNamedBy(shown, id datum) string {
	name := shown.name()
	isName := lastWord(name) == "id" || identityWords.ends(name)
	switch {
	case !isName && shown.isHandle():
		return ""
	case !isName || len(wordsOf(name)) > 1 || len(shown.path) == 0 || shown.owner == id.owner:
		return nounOf(name)
	}
	holder := datum{shown.owner, shown.path[:len(shown.path)-1]}
	if holder.root == expr.Nodes && len(holder.path) < 2 {
		return phrase(holder.node.ID)
	}
	return phrase(holder.name())
}

// sendsShownName reports whether the action is told whom or what it is for by a value that a gate shows, or shows a lookup by.
func (s *sight) sendsShownName(action *Node, gates []*Node) bool {
	return slices.ContainsFunc(s.sentBy(action), func(d datum) bool {
		return !s.isAmount(d) && !labelWords.ends(d.name()) && slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.about[gate], d) })
	})
}

// onlyRemarked lists what the action sends only in a memo or the like, which picks nothing.
func (s *sight) onlyRemarked(action *Node) []datum {
	data := s.requests[action.Index].data
	rest := slices.DeleteFunc(slices.Clone(data), func(place datum) bool { return remarkWords.ends(place.name()) })
	if len(rest) == len(data) {
		return nil
	}
	picking, _ := s.sourcesOf(rest, isInside)
	return slices.DeleteFunc(slices.Clone(s.sentBy(action)), func(d datum) bool { return s.has(picking, d) })
}

// isCheckedByLookup reports whether a condition compares the id with what a service answered.
func (s *sight) isCheckedByLookup(id datum) bool {
	s.steps += len(s.wf.Edges)
	return slices.ContainsFunc(s.wf.Edges, func(e *Edge) bool {
		return e.isChoice() && s.has(s.testedOn(e), id) && slices.ContainsFunc(s.valuesIn(s.tests[e]), s.isFetched)
	})
}
