package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// An artifact may show a total beside the lines that it was worked out from, or a name beside the id by which it
// was looked up. After an edit of the one, nobody must approve, or act on, the other as it was.

// derived is a member of an artifact that rests on others.
type derived struct {
	Binding
	basis
}

func (a *analysis) noteDerived(e *edit) {
	for _, binding := range e.node.Artifact {
		own := [][]string{binding.Path}
		if binding.Source != nil {
			source := a.resolve(e.node, *binding.Source)
			// The id of a hold or a draft stays its id, whatever is amended.
			if source.isHandle() && source.root == expr.Nodes && source.node != nil && a.sendsChange(source.node) && !a.hasPurpose(source.node, quotes) &&
				(a.hasPurpose(source.node, records) || a.isHold(e, source)) {
				continue
			}
			for _, other := range e.node.Artifact {
				if other.Source != nil && source.holds(a.resolve(e.node, *other.Source)) {
					own = append(own, other.Path)
				}
			}
		}
		a.steps += len(e.node.Artifact)
		// Only a copy of a source counts as that source: a fee need not change with an amount that shares its rate.
		b := a.basisOf(e, func(f flow) bool { return f.whole }, e.shown[0].at(binding.Path...))
		isOwn := func(path []string) bool { return overlapsAny(own, path) }
		b.members, b.lost, b.siblings = slices.DeleteFunc(b.members, isOwn), slices.DeleteFunc(b.lost, isOwn), slices.DeleteFunc(b.siblings, isOwn)
		// A draft is for the approver to judge as it stands, whatever its writer was told.
		if len(binding.Path) > 0 && contentWords.ends(binding.Path[len(binding.Path)-1]) && len(b.lost) > 0 {
			continue
		}
		if len(b.members)+len(b.siblings) > 0 {
			e.node.derived = append(e.node.derived, derived{binding, b})
		}
	}
}

// Derived lists the members of a gate's artifact that rest on others.
func (n *Node) Derived() (members []Binding) {
	for _, d := range n.derived {
		members = append(members, d.Binding)
	}
	return members
}

// Followed is a derived member that an edit changes to just what its other changes make it.
type Followed struct {
	path []string
	// numbers are the members that it is worked out from, if they are plain numbers.
	numbers [][]string
}

// FollowedMembers lists them.
func (n *Node) FollowedMembers(edit Edit) (followed []Followed) {
	isNoNumber := func(path []string) bool {
		value, _ := edit.Edited.At(path...)
		return value.Real.Kind() != '0'
	}
	for i, follows := range edit.Reworked {
		d := n.derived[i]
		if now, kept := edit.Edited.At(d.Path...); kept && follows.Real != nil && edit.changes(d.Path) && expr.Equal(now.Real, follows.Real) {
			followed = append(followed, Followed{d.Path, slices.DeleteFunc(slices.Clone(d.members), isNoNumber)})
		}
	}
	return followed
}

// withFollowed adds to what a node reads. It need not read a total that only kept up, and by reading that it gets the numbers in it.
func withFollowed(read [][]string, followed []Followed) [][]string {
	all := slices.Clone(read)
	for _, f := range followed {
		if all = append(all, f.path); overlapsAny(read, f.path) {
			all = append(all, f.numbers...)
		}
	}
	return all
}

// OverlookedMember finds a member that the edit leaves as it was although it changes what the member rests on, and says what to do.
func (n *Node) OverlookedMember(edit Edit) (path []string, why string) {
	for i, d := range n.derived {
		was, isThere := edit.Original.At(d.Path...)
		if !isThere || edit.changes(d.Path) {
			continue
		}
		lost, follows := n.unfollowed(d.basis, edit), edit.Reworked[i]
		if changed := slices.IndexFunc(d.members, edit.changes); changed >= 0 && follows.Real == nil {
			lost = append(lost, d.members[changed])
		}
		if len(lost) > 0 {
			return d.Path, fmt.Sprintf("%s came of the old value of %s, and cannot be worked out again here; leave %[2]s as it was, or reject the request so that it can be made again",
				memberName(d.Path), memberName(lost[0]))
		} else if follows.Real != nil && !expr.Equal(follows.Real, was.Real) {
			return d.Path, fmt.Sprintf("%s is worked out from what you changed; change it too, to %s", memberName(d.Path), follows.Logged())
		}
	}
	return n.outdatedCompanion(edit)
}
