package workflow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// Only a child knows what it makes of a record that it is passed whole. The gate that shows the record looks at
// that child before anyone is asked, so that no list fails halfway over something that was there to see.

// handed is a value that a call passes whole, as that variable of that child.
type handed struct {
	datum
	provenance
	child, as string
	// gate shows it. If none here does, it is part of an input, which one further up may have shown.
	gate *Node
}

// noteHanded finds what the call passes whole to its child.
func (s *sight) noteHanded(call *Node, shown []datum, gateOf map[datumKey]*Node) {
	names := slices.Collect(maps.Keys(s.membersOf(call)))
	if s.traits[call.Index].ForEach {
		names = append(names, ItemVariable)
	}
	var bearing traced
	for _, name := range sortedSet(names) {
		_, copies := s.sourcesOf(s.passedAs(call, name), isCopy)
		for _, d := range copies {
			s.steps += len(shown)
			h := handed{datum: d, child: s.traits[call.Index].Calls, as: name}
			if i := slices.IndexFunc(shown, func(whole datum) bool { return whole.holds(d) }); i >= 0 {
				h.gate = gateOf[shown[i].key()]
			}
			if !s.mayBeRecord(d) || h.gate == nil && d.variable == "" || !s.isPassedWhole(d, call, name) {
				continue
			} else if bearing == nil {
				bearing = s.bearingBesides(call)
			}
			var isPartial bool
			if h.provenance, isPartial = s.provenanceOf(d, call, bearing); !isPartial {
				continue
			}
			if call.handed = append(call.handed, h); h.gate != nil {
				h.gate.showsHanded = append(h.gate.showsHanded, h)
			} else {
				s.wf.handsOn = append(s.wf.handsOn, h)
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

// Preview is a gate's look at the children that are to get what it shows.
type Preview struct {
	pending []parcel
	bytes   int
}

// parcel is what a child would get as one variable, in all of its runs.
type parcel struct {
	provenance
	child, as string
	values    []expr.Value
}

// These bound a preview, whatever the calls of calls. What lies beyond goes unchecked.
const (
	maxPreviewBytes = 16 << 20
	childBytes      = maxPreviewBytes / 64
)

// Preview is for a gate that is about to ask.
func (n *Node) Preview(scope expr.Scope) (p Preview) {
	for _, h := range n.showsHanded {
		p.pending = append(p.pending, parcel{h.provenance, h.child, h.as, []expr.Value{h.valueIn(scope)}})
	}
	return p
}

// Next gives the id of the child to Check, or nothing if the gate may ask.
func (p *Preview) Next() string {
	if len(p.pending) == 0 || p.bytes >= maxPreviewBytes {
		return ""
	}
	return p.pending[0].child
}

// Check fails if the child would ignore a part of what is shown. It is nil if it is not loaded, which its call will report.
func (p *Preview) Check(child *Workflow, scope expr.Scope) error {
	next := p.pending[0]
	if p.pending, p.bytes = p.pending[1:], p.bytes+childBytes; child == nil {
		return nil
	}
	affords := func() bool {
		for _, value := range next.values {
			p.bytes += 1 + len(value.Real)
		}
		return p.bytes < maxPreviewBytes
	}
	for _, r := range child.inputRecords {
		if r.variable == next.as && affords() {
			r.provenance = next.with(r.used)
			if err := r.check(scope, next.values...); err != nil {
				return fmt.Errorf("in the child %s, %w", child.ID, err)
			}
		}
	}
	for _, h := range child.handsOn {
		if h.variable == next.as && affords() {
			part := next
			for _, name := range namesIn(h.path) {
				part.used, part.values = part.used.under(name), columnsOf(part.values)[name]
			}
			p.pending = append(p.pending, parcel{part.with(h.used), h.child, h.as, part.values})
		}
	}
	return nil
}

func (p provenance) with(used memberPaths) provenance {
	p.used = slices.Concat(p.used, used)
	return p
}

// Shown says that an approver saw one of a child's inputs whole. The child needs that to judge its own lookups, which no preview can.
type Shown struct {
	Variable string
	// Used are the members that have a bearing above the child, or need none.
	Used []string
}

// HandsOn is for a node that calls a child. It takes what approvers saw of the inputs of the node's own run.
func (n *Node) HandsOn(above []Shown) (shown []Shown) {
	for _, h := range n.handed {
		if i := slices.IndexFunc(above, func(s Shown) bool { return s.Variable == h.variable }); h.gate != nil {
			shown = append(shown, Shown{h.as, h.used.names()})
		} else if i >= 0 {
			shown = append(shown, Shown{h.as, sortedSet(slices.Concat(h.used.names(), above[i].Used))})
		}
	}
	return shown
}

// CheckShown fails an action that would send a lookup's detail in place of one that an approver above its run saw.
func (n *Node) CheckShown(scope expr.Scope, above []Shown) error {
	for _, r := range n.inputRivals {
		if slices.ContainsFunc(above, func(s Shown) bool { return s.Variable == r.of.variable && !slices.Contains(s.Used, r.name()) }) {
			if err := r.check(scope); err != nil {
				return err
			}
		}
	}
	return nil
}
