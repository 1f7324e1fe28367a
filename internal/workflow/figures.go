package workflow

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// This file follows a number back from the place where it is sent or shown, and keeps count of what is done to it.

// conversion is what happens to a number on its way to a place.
type conversion struct {
	// place is the name under which it arrives.
	place string
	// These are as in an expr.Term.
	factor, roundedAt, since float64
	rounding                 string
	isMixed, isRemainder     bool
	// unit is the last that a name gave on the way back, and toUnit is the factor up to that name.
	unit   unit
	toUnit float64
	// hundreds counts the steps that multiply it by a hundred.
	hundreds int
	// child is the workflow that sends it, if a call only passes it there.
	child string
}

// figure is a value on the way to a place.
type figure struct {
	datum
	conversion
}

// after gives the conversion of a value that first becomes the term.
func (c conversion) after(t expr.Term) conversion {
	if t.Member != "" {
		c.place, c.unit = t.Member, unitOf(t.Member)
	}
	if c.roundedAt *= max(t.Factor, -t.Factor); t.IsMixed {
		c.roundedAt = 0
	}
	if t.Rounding != "" {
		c.rounding, c.roundedAt, c.since = t.Rounding, t.RoundedAt, t.Since*c.factor
	}
	if near(t.Factor, centsPerUnit) {
		c.hundreds++
	}
	c.factor, c.toUnit = c.factor*t.Factor, c.toUnit*t.Factor
	c.isMixed, c.isRemainder = c.isMixed || t.IsMixed, c.isRemainder || t.IsRemainder
	return c
}

// maxFigures ends a cycle that converts a value anew on every pass.
const maxFigures = 64

// figuresIn lists the values that go into the node's places among the data, each as often as there are ways for it.
func (s *sight) figuresIn(node *Node, data []datum) (figures []figure) {
	for _, f := range slices.Concat(s.into[configOf(node)], s.into[portsOf(node)]) {
		if s.steps += len(data); slices.ContainsFunc(data, f.to.overlaps) && !s.exhausted() {
			place, unit := s.placeNamed(f)
			figures = append(figures, s.figuresBehind(s.through(f, f.to, conversion{place: place, factor: 1, unit: unit, toUnit: 1}))...)
		}
	}
	return figures
}

// figuresBehind adds to the figures those that they are worked out from.
func (s *sight) figuresBehind(figures []figure) []figure {
	for i := 0; i < min(len(figures), maxFigures); i++ {
		d, c := figures[i].datum, figures[i].conversion
		if own := unitOf(d.name()); own.isKnown() {
			c.unit, c.toUnit = own, 1
		}
		s.steps += 1 + len(s.into[d.owner])
		for _, f := range s.into[d.owner] {
			if isInside(f) && f.to.holds(d) && (f.whole || f.program != nil && (d.holds(f.to) || c.child != "")) {
				figures = append(figures, s.through(f, d, c)...)
			}
		}
	}
	return figures
}

// through takes one step back from d, which the flow leads to.
func (s *sight) through(f flow, d datum, c conversion) (figures []figure) {
	if f.program == nil {
		return []figure{{f.from.at(d.path[len(f.to.path):]...), c}}
	}
	for _, t := range s.termsOf(f.program) {
		s.steps++
		// A child reads one member of an object or a list that the program builds.
		if len(d.path) > len(f.to.path) {
			if cmp.Or(t.Member, anyItem) != d.name() {
				continue
			}
			t.Member = ""
		}
		if of := s.resolve(f.by, t.Of); f.from.holds(of) && (len(of.path) == len(f.from.path) || of.path[len(f.from.path)] == anyItem) {
			figures = append(figures, figure{of, c.after(t)})
		}
	}
	return figures
}

// termsOf parses a program once, however many values it reads.
func (s *sight) termsOf(program *expr.Program) []expr.Term {
	s.steps += len(s.expressions) / 100
	x := &s.expressions[slices.IndexFunc(s.expressions, func(x expression) bool { return x.program == program })]
	if x.terms == nil {
		x.terms = append([]expr.Term{}, program.Terms(anyItem, s.constantNamed)...)
	}
	return x.terms
}

func (s *sight) constantNamed(r expr.Reference) jsontext.Value {
	if !s.isConstant(r) {
		return nil
	}
	value, _ := s.wf.constants.At(r.Path...)
	return value.Real
}

// figuresSentBy is figuresIn for what a call sends, a child is given or a wait lasts by.
func (s *sight) figuresSentBy(node *Node) []figure {
	if s.sendsRequest(node) {
		return s.figuresIn(node, s.requests[node.Index].data)
	}
	return s.figuresIn(node, givenTo(node))
}

// scaling is an input that a child sends. Its path starts at the variable's name.
type scaling struct {
	path []string
	conversion
}

// figuresArrivingFrom is figuresSentBy, with those that the node's child sends of what it is given, as they arrive in the end.
func (s *sight) figuresArrivingFrom(node *Node) []figure {
	figures := s.figuresSentBy(node)
	// A mistake that the child makes alone is reported as its own.
	if child := s.children[s.traits[node.Index].Calls]; child != nil && child.gates.slip == "" {
		for _, below := range child.gates.scalings {
			for _, passed := range s.passedPaths(node, [][]string{below.path}) {
				figures = append(figures, slices.DeleteFunc(s.figuresBehind([]figure{{passed, below.conversion}}), func(f figure) bool { return !f.isOfRun() })...)
			}
		}
	}
	return figures
}

// noteScalings keeps them for a parent, which may have converted a number already.
func (s *sight) noteScalings() {
	facts := &s.wf.gates
	for _, node := range s.wf.Nodes {
		if !s.isMain(node) || s.isMessage(node) || s.excuses(node, datum{owner: outputsOf(node)}) || s.exhausted() {
			continue
		}
		for _, f := range s.figuresArrivingFrom(node) {
			isSent := f.child != "" || s.traits[node.Index].Calls == ""
			if isSent && (f.unit.isKnown() || f.factor != 1) && s.isInput(f.datum) && !s.excuses(node, f.datum) && len(facts.scalings) < maxFigures {
				f.child = cmp.Or(f.child, s.wf.ID)
				facts.scalings = append(facts.scalings, scaling{slices.Concat([]string{f.variable}, f.path), f.conversion})
			}
		}
	}
}

// figuresShownAt is figuresIn for the gates.
func (s *sight) figuresShownAt(gates []*Node) (figures []figure) {
	for _, gate := range gates {
		figures = append(figures, s.figuresIn(gate, s.shownAt(gate))...)
	}
	return figures
}

// near allows for the error in a factor.
func near(a, b float64) bool { return max(a-b, b-a) < b*1e-9 }
