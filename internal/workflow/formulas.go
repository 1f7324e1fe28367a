package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// An artifact may show a total beside the lines that it was worked out from.
// An approver who drops a line and overlooks the total must not have the old one paid.

// formula is how a member of an artifact was worked out.
type formula struct {
	path    []string
	program *expr.Program
}

// noteFormulas finds them in the artifact itself, and in the one node that worked out a value which it shows.
func (a *analysis) noteFormulas(e *edit) {
	for _, binding := range e.node.Artifact {
		text := binding.Text
		if binding.Source != nil {
			text = a.textBehind(a.resolve(e.node, *binding.Source))
		}
		if text != nil && len(text.Parts) == 1 && text.Parts[0].Program != nil {
			e.node.formulas = append(e.node.formulas, formula{binding.Path, text.Parts[0].Program})
		}
	}
}

// textBehind finds what computed a variable that one node sets, or an output that is its node's input.
func (a *analysis) textBehind(d datum) *expr.Text {
	var given datum
	if writers := a.writers[d.variable]; len(writers) == 1 {
		given = datum{configOf(writers[0]), []string{"value"}}.at(d.path...)
	} else if d.root == expr.Nodes && d.node != nil && a.traits[d.node.Index].Echoes {
		given = datum{portsOf(d.node), d.path}
	}
	a.steps += len(a.holes[given.owner])
	for _, h := range a.holes[given.owner] {
		if slices.Equal(h.path, given.path) && h.source == nil {
			return h.text
		}
	}
	return nil
}

// OverlookedMember finds a member of the artifact that a later step acts on, and that the edit
// leaves as it was although it changes what the member is worked out from. It gives the value that would follow.
func (n *Node) OverlookedMember(edit Edit, readers EditReaders) (path []string, follows expr.Value, found bool) {
	read, _ := n.readParts(edit.Original, readers)
	for _, f := range n.formulas {
		was, _ := edit.Original.At(f.path...)
		now, kept := edit.Edited.At(f.path...)
		isRead := slices.ContainsFunc(read, func(path []string) bool { return datum{path: path}.overlaps(datum{path: f.path}) })
		if !isRead || !kept || !expr.Equal(was.Real, now.Real) {
			continue
		}
		// One that no longer gives what is shown, such as amount * 2 stored in amount, says nothing of the edit.
		if before, err := f.program.Eval(edit.Before, nil); err != nil || !expr.Equal(before.Real, was.Real) {
			continue
		}
		if after, err := f.program.Eval(edit.After, nil); err == nil && !expr.Equal(after.Real, was.Real) {
			return f.path, after, true
		}
	}
	return nil, expr.Value{}, false
}
