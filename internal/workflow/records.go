package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Which members an object, a list's item or a lookup has is known only in a run. Where a gate shows one whole, the run
// is held to what unsent.go and unseen.go refuse at load: the gate fails before anyone is asked, or else the action does.

// record is such a value, of which an action goes by some members only.
type record struct {
	datum
	action *Node
	// used are the members that have a bearing, or need none.
	used []string
	// isClaimed says that the requester wrote it, and no service.
	isClaimed bool
	// mayIgnore says that a member which nothing uses could mislead. One that is acted on by its id only describes a thing.
	mayIgnore bool
	// These say what the action does: it pays with no amount from anywhere, or grants with no end.
	paysBlind, grantsForGood bool
	// stated holds the members, with their values, that the workflow's requests spell out, as currency: EUR.
	stated map[string]bool
	// rivals are the details that the action sends from another answer, which nobody saw.
	rivals []datum
}

// Shown says that an approver saw one of a child's inputs whole.
type Shown struct {
	Variable string
	// Used are the members that have a bearing above the child, or need none.
	Used      []string
	IsClaimed bool
}

// handed is a value that a call passes whole. If no gate here shows it, it is the input above, which one further up may have.
type handed struct {
	Shown
	above string
}

func isCopy(f flow) bool { return f.whole && isInside(f) }

// noteRecords follows flowsByItem.
func (s *sight) noteRecords() {
	s.steps = maxAnalysisSteps / 2 // A workflow with no gate must not be refused over this.
	var bearing traced
	whole := map[*Node][]datum{}
	for _, action := range s.wf.Nodes {
		if !s.isMain(action) || s.isMessage(action) || s.exhausted() {
			continue
		}
		var shown []datum
		gateOf := map[datumKey]*Node{}
		for _, gate := range s.governing[action.Index] {
			for _, d := range remember(whole, gate, func() []datum { return s.shownWhole(gate) }) {
				if s.steps++; gateOf[d.key()] == nil {
					shown, gateOf[d.key()] = append(shown, d), gate
				}
			}
		}
		if s.traits[action.Index].Calls != "" {
			s.noteHanded(action, shown)
			continue
		} else if bearing == nil {
			bearing = s.bearingBesides(nil)
		}
		feeds, all := s.sourcesOf(s.requests[action.Index].data, func(flow) bool { return true })
		for _, d := range shown {
			if r, isPartial := s.recordOf(d, action, feeds, bearing); isPartial {
				// A rival is there only once the gate has been passed.
				atGate, atAction := r, r
				atGate.rivals, atAction.mayIgnore = nil, false
				if gate := gateOf[d.key()]; r.mayIgnore {
					gate.guard.records = append(gate.guard.records, atGate)
				}
				if r.rivals != nil {
					action.guard.records = append(action.guard.records, atAction)
				}
			}
		}
		for _, name := range s.inputsAmong(all) {
			if r, isPartial := s.recordOf(datum{owner: variable(name)}, action, feeds, bearing); isPartial {
				action.inputRecords = append(action.inputRecords, r)
			}
		}
	}
}

func (s *sight) inputsAmong(data []datum) (names []string) {
	for _, d := range data {
		if s.mayBeRecord(datum{owner: variable(d.variable)}) {
			names = append(names, d.variable)
		}
	}
	return sortedSet(names)
}

// mayBeRecord reports whether the datum is from an input or a lookup, and could have members or items.
func (s *sight) mayBeRecord(d datum) bool {
	if v := s.wf.variables[d.variable]; v != nil {
		return s.isRequested(d) && (v.Type == "object" || v.Type == "array")
	}
	return d.root == expr.Nodes && s.sendsRequest(d.node) && len(d.path) > 0 && d.path[0] == "body"
}

func (s *sight) shownWhole(gate *Node) []datum {
	if !s.traits[gate.Index].IsGate {
		return nil
	}
	_, copies := s.sourcesOf(s.shownAt(gate), isCopy)
	return slices.DeleteFunc(copies, func(d datum) bool { return !s.mayBeRecord(d) || slices.Contains(d.path, anyItem) })
}

// bearingBesides traces what the work, a wait, a lookup or a condition after the gates goes by, other than in that call.
func (s *sight) bearingBesides(call *Node) traced {
	used := s.waitedFor()
	s.steps += len(s.wf.Nodes) + len(s.wf.Edges)
	for _, node := range s.wf.Nodes {
		if node != call && (s.acts(node) || s.sendsRequest(node)) && !s.isMessage(node) {
			used = append(used, s.workOf(node)...)
		}
		for _, edge := range node.Out {
			switch {
			case s.decidesGate[edge]:
			case edge.condition.program == nil:
				used = append(used, s.tests[edge]...)
			default:
				s.steps += nameCost
				read, _ := edge.condition.program.ItemReferences(anyItem)
				for _, reference := range read {
					used = append(used, s.resolve(node, reference))
				}
			}
		}
	}
	bearing, _ := s.sourcesOf(used, isInside)
	return bearing
}

// usedOf names the members of the record, or of its items, that have a bearing or that the action is excused from. It reports false if all do.
func (s *sight) usedOf(whole datum, action *Node, bearing traced) (used []string, isPartial bool) {
	parts := slices.Clone(action.excusedMembers)
	for _, t := range bearing[whole.owner] {
		parts = append(parts, t.datum)
	}
	s.steps += len(parts)
	for _, part := range parts {
		if !part.overlaps(whole) {
			continue
		}
		path := part.path[min(len(whole.path), len(part.path)):]
		if slices.Equal(path, []string{anyItem, anyItem}) { // Only the number of items.
			continue
		}
		names := slices.DeleteFunc(slices.Clone(path), func(key string) bool { _, err := strconv.Atoi(key); return err == nil || key == anyItem })
		if len(names) == 0 {
			return nil, false
		}
		used = append(used, names...)
	}
	return sortedSet(used), !s.excuses(action, whole) && !s.exhausted()
}

// recordOf describes what the action makes of the datum. feeds is all that its request is worked out from, by way of lookups too.
func (s *sight) recordOf(whole datum, action *Node, feeds, bearing traced) (r record, isPartial bool) {
	if !s.has(feeds, whole) {
		return r, false
	}
	r = record{datum: whole, action: action, isClaimed: whole.root == expr.Variables, stated: s.statedMembers()}
	if r.used, isPartial = s.usedOf(whole, action, bearing); !isPartial {
		return r, false
	}
	sent := s.sentBy(action)
	s.steps += nameCost * len(sent)
	r.mayIgnore = slices.ContainsFunc(sent, whole.overlaps)
	if !r.isClaimed && s.hostOf(whole.node) == s.hostOf(action) { // Its own service knows the rest, if it is told which one is meant.
		r.mayIgnore = r.mayIgnore && !slices.ContainsFunc(s.sentBy(whole.node), func(asked datum) bool { return slices.ContainsFunc(sent, asked.overlaps) })
	}
	r.paysBlind = s.hasPurpose(action, commits) && !slices.ContainsFunc(sent, s.isAmount)
	r.grantsForGood = s.grants(action) && !s.hasPurpose(action, undoes) && !slices.ContainsFunc(sent, func(d datum) bool { return isDeadline(d.name()) || spanWords.ends(d.name()) })
	for _, d := range sent {
		// Everything has an id and a name.
		isDetail := d.isDetail() && !d.isHandle() && !labelWords.ends(d.name()) && d.name() != "name"
		if isDetail && d.root == expr.Nodes && d.owner != whole.owner && s.answerer(d) != nil && !s.isShown(d, s.governing[action.Index]) && !s.excuses(action, d) {
			r.rivals = append(r.rivals, d)
		}
	}
	return r, true
}

func (s *sight) statedMembers() map[string]bool {
	if s.stated == nil {
		s.stated = map[string]bool{}
		for _, node := range s.wf.Nodes {
			if !s.isMain(node) || !s.sendsRequest(node) {
				continue
			}
			for _, c := range s.changesAt(node) {
				for name, value := range c.fixed {
					s.stated[statement(name, value)] = true
				}
			}
		}
	}
	return s.stated
}

func statement(name, json string) string { return strings.ToLower(name + ":" + json) }

// noteHanded finds what the call passes whole to its child, which alone knows what it makes of that.
func (s *sight) noteHanded(call *Node, shown []datum) {
	names := slices.Collect(maps.Keys(s.membersOf(call)))
	if s.traits[call.Index].ForEach {
		names = append(names, ItemVariable)
	}
	var bearing traced
	for _, name := range sortedSet(names) {
		_, copies := s.sourcesOf(s.passedAs(call, name), isCopy)
		for _, d := range copies {
			s.steps += len(shown)
			h := handed{Shown: Shown{Variable: name, IsClaimed: d.root == expr.Variables}}
			isShown := slices.ContainsFunc(shown, func(whole datum) bool { return whole.holds(d) })
			if !isShown {
				h.above = d.variable
			}
			if !s.mayBeRecord(d) || !isShown && h.above == "" || !s.isPassedWhole(d, call, name) {
				continue
			} else if bearing == nil {
				bearing = s.bearingBesides(call)
			}
			var isPartial bool
			if h.Used, isPartial = s.usedOf(d, call, bearing); isPartial {
				call.handed = append(call.handed, h)
			}
		}
	}
}

// isPassedWhole reports whether the datum becomes the child's variable itself, and not one member of it.
func (s *sight) isPassedWhole(d datum, call *Node, name string) bool {
	_, places := s.resultsOf([]datum{d}, func(f flow) bool { return isInside(f) && (f.whole || f.program != nil) })
	return slices.ContainsFunc(places, func(place datum) bool {
		return slices.ContainsFunc(s.passedAs(call, name), func(passed datum) bool { return place.key() == passed.key() })
	})
}

// HandsOn is for a node that calls a child. It takes what approvers saw of the inputs of the node's own run.
func (n *Node) HandsOn(above []Shown) (shown []Shown) {
	for _, h := range n.handed {
		if i := slices.IndexFunc(above, func(s Shown) bool { return s.Variable == h.above }); h.above == "" {
			shown = append(shown, h.Shown)
		} else if i >= 0 {
			shown = append(shown, Shown{h.Variable, sortedSet(slices.Concat(h.Used, above[i].Used)), above[i].IsClaimed})
		}
	}
	return shown
}

// CheckShown fails an action that would ignore or replace a part of what an approver above its run saw.
func (n *Node) CheckShown(scope expr.Scope, above []Shown) error {
	for _, r := range n.inputRecords {
		if i := slices.IndexFunc(above, func(s Shown) bool { return s.Variable == r.variable }); i >= 0 {
			r.used, r.isClaimed = slices.Concat(r.used, above[i].Used), above[i].IsClaimed
			if err := r.check(scope); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r record) check(scope expr.Scope) error {
	value := r.valueIn(scope)
	items := []expr.Value{value}
	if value.Real.Kind() == '[' {
		items = value.Elements()
	}
	binds := map[string]bool{}
	for _, item := range items {
		members, _ := item.Members() // It may be unset, or no object.
		for _, name := range slices.Sorted(maps.Keys(members)) {
			member := members[name]
			kind := member.Real.Kind()
			isIgnored := r.mayIgnore && remember(binds, kind.String()+name, func() bool { return r.binds(name, kind) })
			if isIgnored && string(member.Real) != `""` && !r.stated[statement(name, string(member.Real))] {
				return fmt.Errorf("the gate shows %s.%s, which no node sends, so %s would act whatever it is; send it, or add %s to that node's withoutApproval",
					r.datum, clip.Bytes(name, 80), document.Quote(r.action.ID), r.excuse(name))
			}
		}
	}
	for _, rival := range r.rivals {
		sent, first := rival.valueIn(scope), membersNamed(value, rival.name(), maxRecordDepth)
		if sent.Real != nil && len(first) > 0 && !slices.Contains(r.used, rival.name()) && !slices.ContainsFunc(first, func(v expr.Value) bool { return expr.Equal(v.Real, sent.Real) }) {
			return fmt.Errorf("%s differs from the %s that was shown in %s; have %s send that one, or add %s to its withoutApproval",
				rival, rival.name(), r.datum, document.Quote(r.action.ID), rival.node.ID)
		}
	}
	return nil
}

func (r record) excuse(member string) string {
	if r.root == expr.Nodes {
		return r.node.ID
	}
	return strings.Join(slices.Concat([]string{r.variable}, r.path, []string{clip.Bytes(member, 80)}), ".")
}

// binds reports whether an approver would count on a member, whose value is of that kind of JSON, and nothing goes by it.
func (r record) binds(name string, kind jsontext.Kind) bool {
	uses := func(words vocabulary) bool { return slices.ContainsFunc(r.used, words.ends) }
	isFigure, words := kind == '0' || kind == '"', wordsOf(name)
	switch {
	case slices.Contains(r.used, name) || slices.ContainsFunc(words, bygoneWords.ends) && !isDeadline(name):
		return false
	case moneyWords.ends(name) && isSize(name):
		return isFigure && r.isClaimed && r.paysBlind && !uses(moneyWords)
	case slices.Contains(r.used, "id"): // It describes a thing, and is no order.
		return false
	case isDeadline(name): // A service's record has dates of its own, which bear only on its terms.
		return kind == '"' && (r.isClaimed || uses(moneyWords) || uses(extentWords))
	case spanWords.ends(name):
		return isFigure && r.grantsForGood && !uses(spanWords) && !slices.ContainsFunc(r.used, isDeadline)
	case isCurrency(name):
		return kind == '"' && uses(moneyWords)
	}
	return slices.Contains(words, "dry") && kind == 't'
}

// maxRecordDepth is how far into a record a rival's namesake is looked for, as in vendor.bank.iban.
const maxRecordDepth = 4

func membersNamed(value expr.Value, name string, depth int) (found []expr.Value) {
	if depth == 0 {
		return nil
	}
	parts := value.Elements()
	if value.Real.Kind() == '{' {
		members, _ := value.Members()
		if member := members[name]; member.Real != nil && member.Real.Kind() != 'n' && string(member.Real) != `""` {
			found = append(found, member)
		}
		parts = slices.Collect(maps.Values(members))
	}
	for _, part := range parts {
		found = append(found, membersNamed(part, name, depth-1)...)
	}
	return found
}
