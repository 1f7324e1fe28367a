package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// An artifact may show a part of a lookup or an input, while an action sends another part as it came. An IBAN
// still fits an edited amount, but not an edited vendor, and a total does not fit an edited quantity.

// companion is an unshown value that an action sends, from the same answer or object as some members of the artifact.
type companion struct {
	datum
	action  *Node
	members [][]string
}

func (a *analysis) noteCompanions(e *edit) {
	members, shown := map[owner][][]string{}, traced{}
	for _, binding := range e.node.Artifact {
		for _, d := range a.valuesIn([]datum{e.shown[0].at(binding.Path...)}) {
			members[d.owner], shown[d.owner] = append(members[d.owner], binding.Path), append(shown[d.owner], tracedDatum{datum: d})
		}
	}
	later := a.repeatedAfter(e)
	for _, node := range a.wf.Nodes {
		if !later[node.Index] || e.before[node.Index] || !a.isMain(node) || node.ignores(e.node) || a.exhausted() {
			continue
		}
		for _, d := range a.sentBy(node) {
			if _, _, isShown := a.find(shown, d); !isShown && members[d.owner] != nil && (d.root == expr.Variables || a.answerer(d) != nil) {
				e.node.companions = append(e.node.companions, companion{d, node, members[d.owner]})
			}
		}
	}
}

// outdatedCompanion finds an edited member that an action's other values would no longer fit.
func (n *Node) outdatedCompanion(edit Edit) (path []string, why string) {
	if len(n.companions) == 0 {
		return nil, ""
	}
	changed, skipped := changedMembers(nil, edit.Original, edit.Edited), n.skippedWith(edit)
	steps := 0
	for _, c := range n.companions {
		if steps += len(changed) * (nameCost + len(c.members)); steps > maxAnalysisSteps {
			return nil, "this edit changes too many members to check that the rest still fits them; change fewer, or reject the request"
		}
		value := c.valueIn(edit.Before)
		if skipped[c.action.Index] || value.Real == nil || value.Real.Kind() == 'n' {
			continue
		}
		for _, m := range changed {
			if overlapsAny(c.members, m.path) && !overlapsAny(c.action.excusedEdits, m.path) && c.restsOn(m, value) {
				return m.path, fmt.Sprintf("%s would send %s as it came with the old value of %s; leave that as it was, or reject the request so that it can be made again "+
					"(if the two are unrelated, its author can give it withoutApproval: [%s])",
					document.Quote(c.action.ID), c.datum, memberName(m.path), strings.Join(slices.Concat([]string{"edited"}, m.path[:min(len(m.path), 1)]), "."))
			}
		}
	}
	return nil, ""
}

func (d datum) valueIn(scope expr.Scope) (value expr.Value) {
	if d.root == expr.Variables {
		value, _ = scope.Variable(d.variable)
		value, _ = value.At(d.path...)
	} else if outputs, ended := scope.Outputs(d.node.ID); ended {
		value, _ = outputs.At(d.path...)
	}
	return value
}

// changedMember is the place of an edit, with the value that was there.
type changedMember struct {
	path []string
	was  expr.Value
}

// changedMembers looks into objects, and takes a list as one value.
func changedMembers(at []string, original, edited expr.Value) (changed []changedMember) {
	if original.Real.Kind() != '{' || edited.Real.Kind() != '{' {
		if (Edit{Original: original, Edited: edited}).changes(nil) {
			changed = append(changed, changedMember{at, original})
		}
		return changed
	}
	before, _ := original.Members() // Both are objects.
	after, _ := edited.Members()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		changed = append(changed, changedMembers(append(slices.Clip(at), name), before[name], after[name])...)
	}
	return changed
}

var (
	// rateWords name a figure that holds for any amount or quantity.
	rateWords = wordsOf("price rate percent percentage")
	// stampWords name what a record was when it was read.
	stampWords = wordsOf("version revision etag")
)

// restsOn reports whether the companion, which has that value, may have been made to go with the member as it was.
func (c companion) restsOn(m changedMember, value expr.Value) bool {
	member, own := datum{path: m.path}, c.name()
	name, kind := member.name(), value.Real.Kind()
	isBulk, stem := kind == '[' || kind == '{', wordsOf(own)
	if c.isHandle() && len(stem) > 0 {
		stem = stem[:len(stem)-1]
	}
	switch was := m.was.Real.Kind(); {
	case remarkWords.ends(name):
		return false
	case len(stem) > 0 && slices.Contains(wordsOf(name), stem[0]) && (c.isHandle() || !c.isDetail()): // A roleId for a role.
		return !rateWords.ends(own) || rateWords.ends(name)
	case labelWords.ends(name) && !isCurrency(name) || was == 't' || was == 'f' || labelWords.ends(own) || stampWords.ends(own) && !versionWords.ends(name):
		return false
	case contentWords.ends(name):
		return contentWords.ends(own) && headingWords.ends(name) == headingWords.ends(own)
	case was == '[' && kind == '[': // The items of the two may go together by their places.
		return true
	case was == '[' || moneyWords.ends(name) || isCurrency(name) || !member.isHandle() && !versionWords.ends(name) && (was == '0' || extentWords.ends(name)):
		isFigure := kind == '0' || isBulk || moneyWords.ends(own) || extentWords.ends(own) || isDeadline(own) && spanWords.ends(name)
		return isFigure && !c.isDetail() && (!rateWords.ends(own) || moneyWords.ends(name) && lastWord(own) == "price")
	}
	// The edit says who or what. All may go with that but the id of the record itself.
	return !c.isHandle() || member.isHandle() || versionWords.ends(name) || len(stem) > 0 && !recordWords.ends(stem[len(stem)-1]) && stem[len(stem)-1] != "request"
}
