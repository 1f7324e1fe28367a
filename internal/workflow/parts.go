package workflow

import "github.com/wophost/wophost/internal/expr"

// A call that sends lines.map(l, l.id) or size(lines) names the whole list, and gets
// only a part of it. An edit of any other part would change nothing.

// flowsByItem is a.into, with the flows through each expression cut down to the parts of items that it reads.
func (a *analysis) flowsByItem() map[owner][]flow {
	into, done := make(map[owner][]flow, len(a.into)), map[*expr.Program]bool{}
	for o, flows := range a.into {
		for _, f := range flows {
			if f.program == nil {
				into[o] = append(into[o], f)
			} else if !done[f.program] {
				done[f.program] = true
				a.Pace()
				add := func(reference expr.Reference) {
					if f.from = a.resolve(f.by, reference); f.from.root != expr.Nodes || f.from.node != nil {
						into[o] = append(into[o], f)
					}
				}
				read, filtered := f.program.ItemReferences(anyItem)
				for _, reference := range read {
					add(reference)
				}
				// What is later read of the items that are left is read of the list's own.
				if filtered != nil {
					f.whole = true
					add(*filtered)
				}
			}
		}
	}
	return into
}

// following has a question trace its data back along other flows.
func (a *analysis) following(into map[owner][]flow, ask func()) {
	defer func(usual map[owner][]flow) { a.into = usual }(a.into)
	a.into = into
	ask()
}
