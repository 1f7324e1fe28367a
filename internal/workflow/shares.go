package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// One gate may allow several things, such as a salary for payroll and a title for the directory. Each action
// then has its share of the artifact, and need not get an edit of another's.

var (
	// partyWords say for whom, where or how long, which bears on every action.
	partyWords = wordsOf("payee vendor supplier beneficiary employee person environment env region target duration ttl days hours minutes until expiry")
	// postWords are the details that may themselves be what is changed.
	postWords = wordsOf("department team manager phone")
	// settlingWords, anywhere in a call's id, URL or data, say that it may carry out a record which has its own amount.
	settlingWords = wordsOf("order invoice bill charge payment subscription claim expense po request approve confirm execute apply release")
)

// isShare reports whether a member can be one action's business alone.
func isShare(path []string) bool {
	d := datum{path: path}
	if len(path) == 0 || slices.Contains(path, anyItem) {
		return false
	}
	return postWords.ends(d.name()) || !d.isDetail() && !partyWords.ends(d.name()) && !recordWords.ends(d.name())
}

// settles reports whether the call pays or releases something, which may be more than it is sent.
func (a *analysis) settles(node *Node) bool {
	words := wordsOf(node.ID + " " + addressOf(a.urlOf(node)))
	for _, d := range a.sentBy(node) {
		if d.isHandle() {
			words = append(words, wordsOf(d.String())...)
		}
	}
	return a.hasPurpose(node, commits) || slices.ContainsFunc(words, settlingWords.ends)
}

// leaves lists the members that the step leaves to another, which gets those paths. It must have a share of its own:
// a call that sends only an id may act on anything. One that settles leaves no amount, and must be sent its own.
func (s step) leaves(other step, got [][]string) (left [][]string) {
	always := func(*expr.Program) bool { return true }
	mine, theirs := s.pathsWhere(always), other.pathsWhere(always)
	if !slices.ContainsFunc(mine, func(path []string) bool {
		return isShare(path) && !overlapsAny(theirs, path) && (!s.settles || isMoney(datum{path: path}))
	}) {
		return nil
	}
	for _, path := range got {
		name := memberName(path)
		if isShare(path) && !overlapsAny(mine, path) && (!s.settles || !isMoney(datum{path: path}) && !sizeWords.ends(name)) {
			left = append(left, path)
		}
	}
	return left
}

// reachedAfter marks, by index, the nodes that follow a grant by edges that pass.
func reachedAfter(gate *Node, passes func(*Edge) bool) map[int]bool {
	reached := map[int]bool{}
	for later := []*Node{gate}; len(later) > 0; later = later[1:] {
		for _, edge := range later[0].Out {
			if !reached[edge.Target.Index] && edge.Target.Rule != AnyFailed && !edge.Target.Disabled && passes(edge) {
				reached[edge.Target.Index], later = true, append(later, edge.Target)
			}
		}
	}
	return reached
}

// maxSharers bounds the comparing of each action with each other. Past it, every action must get every edit.
const maxSharers = 20

// leftBy lists the members that an action leaves to others which are sure to run, and get them if those expressions pass them on.
func (h *heeded) leftBy(s step, sure map[int]bool, passesOn func(*expr.Program) bool) (left [][]string) {
	if len(h.takers) > maxSharers {
		return nil
	}
	for _, other := range h.takers {
		if sure[other.node] {
			left = append(left, s.leaves(other, other.pathsWhere(passesOn))...)
		}
	}
	return left
}
