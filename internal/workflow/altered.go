package workflow

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// A payment must send the amount that was shown, and not that with a fee or a tax on top. The
// arithmetic may be in the call, in a variable that is set after the gate, or in a child.

// paid is a part of a workflow's variables that goes into the amounts of one payment.
type paid struct {
	path []string
	// isScaled says that it gets there only by factors, which no gate in that workflow shows.
	isScaled bool
	factors  []string
	// isCapped says that the workflow puts a limit of its own on it.
	isCapped bool
	// isRelease is that of the payment.
	isRelease bool
	// rounded is how it gets there, if that is only by way of a rounding.
	rounded conversion
}

// payment is what one call is sent, and the part of that which a child does no unshown arithmetic with.
type payment struct {
	all, plain []datum
	// factors are those of that arithmetic.
	factors []string
	// capped are those that a child limits, and rounded those that it rounds.
	capped  []datum
	rounded []figure
	// isRelease marks a call that commits to a deployment or a publication, and not to spending.
	isRelease bool
}

var releaseWords = wordsOf("deploy deployment publish")

// paymentsAt lists the node if it pays, or the payments in its child.
func (s *sight) paymentsAt(node *Node) []payment {
	return remember(s.payments, node, func() (payments []payment) {
		if data := s.requests[node.Index].data; s.hasPurpose(node, commits) {
			return []payment{{all: data, plain: data, isRelease: s.isNamed(node, releaseWords)}}
		}
		child := s.children[s.traits[node.Index].Calls]
		if child == nil || slices.Contains(node.excused, node) {
			return nil
		}
		for _, parts := range child.gates.payments {
			var p payment
			for _, part := range parts {
				passed := s.passedPaths(node, [][]string{part.path})
				p.isRelease = part.isRelease
				if p.all = append(p.all, passed...); !part.isScaled || len(s.unshown(part.factors)) == 0 {
					p.plain = append(p.plain, passed...)
				} else {
					p.factors = append(p.factors, part.factors...)
				}
				for _, d := range passed {
					if part.isCapped {
						p.capped = append(p.capped, d)
					}
					if part.rounded.rounding != "" {
						p.rounded = append(p.rounded, figure{d, part.rounded})
					}
				}
			}
			payments = append(payments, p)
		}
		return payments
	})
}

// alteredAt lists the shown amounts that a payment sends only after arithmetic that no gate shows.
func (s *sight) alteredAt(action *Node, gates []*Node) (altered []datum) {
	for _, p := range s.paymentsAt(action) {
		plain, _ := s.tracePlain(p, action)
		for _, d := range s.valuesIn(p.all) {
			if !s.has(plain, d) && s.isShown(d, gates) && s.mayBePaid(d, action) && !s.excuses(action, d) {
				altered = append(altered, d)
			}
		}
	}
	return altered
}

// mayBePaid takes a child's word for it that what it is passed is an amount.
func (s *sight) mayBePaid(d datum, action *Node) bool {
	return s.isAmount(d) || !s.sendsRequest(action) && !d.isDetail()
}

// tracePlain finds what reaches the payment with no unshown factor, and the factors that keep the rest out.
func (s *sight) tracePlain(p payment, action *Node) (plain traced, factors []string) {
	plain, _ = s.sourcesOf(p.plain, func(f flow) bool {
		if !isInside(f) {
			return false
		}
		own := slices.Concat(s.unshown(s.factorsOf(f)), s.rescaling(f.from, action))
		factors = append(factors, own...)
		return len(own) == 0
	})
	return plain, sortedSet(slices.Concat(factors, p.factors))
}

// rescaling lists the unshown factors by which a variable is set anew before the action reads it, as in amount = amount + 25.
func (s *sight) rescaling(d datum, action *Node) (factors []string) {
	for _, writer := range s.writers[d.variable] {
		if s.steps++; s.traits[writer.Index].Calls == "" && (s.leadsTo(action)[writer.Index] || action.IsFinally) {
			factors = append(factors, s.factorsInto(givenTo(writer), func(f flow) bool { return f.to.owner != d.owner })...)
		}
	}
	return factors
}

// factorsInto lists the unshown factors that are applied to amounts on their way into the data.
func (s *sight) factorsInto(data []datum, passes func(flow) bool) (factors []string) {
	s.sourcesOf(data, func(f flow) bool {
		if !isInside(f) || !passes(f) {
			return false
		} else if own := s.unshown(s.factorsOf(f)); len(own) > 0 && s.isAmount(f.from) {
			factors = append(factors, own...)
		}
		return true
	})
	return factors
}

func (s *sight) unshown(factors []string) []string {
	return slices.DeleteFunc(slices.Clone(factors), func(factor string) bool { return s.workings[factor] })
}

func (s *sight) factorsOf(f flow) []string {
	if f.program == nil {
		return nil
	}
	return remember(s.factors, f.program, func() []string {
		return f.program.Factors(func(r expr.Reference) jsontext.Value {
			if !s.isConstant(r) || s.isShown(s.resolve(f.by, r), s.gates) {
				return nil
			}
			return s.wf.constants[r.Path[0]].Real
		})
	})
}

// notePayments keeps them for a parent, whose gate may show what is passed in.
func (s *sight) notePayments(action *Node) {
	if len(s.paymentsAt(action)) == 0 {
		return
	}
	facts, rounded := &s.wf.gates, s.roundedBy(action)
	for _, p := range s.paymentsAt(action) {
		if len(facts.payments) == maxTakers {
			return
		}
		plain, factors := s.tracePlain(p, action)
		capped, _ := s.sourcesOf(p.capped, isCopy)
		var parts []paid
		for _, d := range s.valuesIn(p.all) {
			if v := s.wf.variables[d.variable]; v != nil && v.Input && s.mayBePaid(d, action) && !s.excuses(action, d) {
				part := paid{path: slices.Concat([]string{d.variable}, d.path), isScaled: !s.has(plain, d), factors: factors, isRelease: p.isRelease}
				part.isCapped = v.Maximum != nil || s.has(capped, d) || s.isCapped(d, action)
				if i := slices.IndexFunc(rounded, func(f figure) bool { return f.key() == d.key() }); i >= 0 {
					part.rounded = rounded[i].conversion
				}
				parts = append(parts, part)
			}
		}
		if parts != nil {
			facts.payments = append(facts.payments, parts)
		}
	}
}
