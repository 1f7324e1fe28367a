package workflow

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// An amount that is made a whole number before it is turned into cents is not the amount that was shown.

// checkRoundings refuses one, unless a gate shows it rounded in the same way.
func (s *sight) checkRoundings(action *Node, gates []*Node) {
	rounded := s.roundedBy(action)
	if len(rounded) == 0 {
		return
	}
	shown, isListed := s.figuresShownAt(gates), map[datumKey]bool{}
	for _, f := range rounded {
		s.steps += len(shown)
		isShownSo := slices.ContainsFunc(shown, func(other figure) bool {
			return other.overlaps(f.datum) && other.rounding == f.rounding && (other.roundedAt == f.roundedAt || near(other.roundedAt, f.roundedAt))
		})
		if isShownSo || isListed[f.key()] || !s.isShown(f.datum, gates) || s.excuses(action, f.datum) || isShownAsCents(f.datum, shown) && f.roundedAt >= 1 {
			continue
		}
		isListed[f.key()] = true
		s.refuseUnlessMeant(s.placeOf(action), action, []datum{f.datum},
			"%s sends %s rounded %s, which is not what %s shows; send it as it is, round it only in the smallest unit, as in math.round(amount * 100), or show the rounded value",
			document.Quote(action.ID), listOf([]datum{f.datum}), f.rounding, document.Quote(gates[0].ID))
	}
}

// roundedBy lists the inputs and the answers of which the action, or a payment in its child, drops a fraction that matters.
func (s *sight) roundedBy(action *Node) (rounded []figure) {
	figures := s.figuresSentBy(action)
	for _, p := range s.paymentsAt(action) {
		figures = append(figures, s.figuresBehind(slices.Clone(p.rounded))...)
	}
	for _, f := range figures {
		if f.rounding == "" || !s.isRequested(f.datum) && s.answerer(f.datum) == nil || !s.losesFraction(f, action) {
			continue
		}
		s.steps += len(figures)
		isFigure := moneyWords.ends(f.place) || spanWords.ends(f.place) || unitOf(f.place).isKnown() || f.place == f.name()
		// Whole units may go beside the rest of them, and points beside the amount that earns them.
		makesUp := func(other figure) bool {
			if other.key() != f.key() {
				return false
			} else if other.rounding != "" {
				return other.isRemainder || other.factor < 0 && f.factor > 0
			}
			return other.isRemainder || !isFigure && s.sendsRequest(action) || other.place == f.place && f.factor < 0
		}
		if (isFigure || len(s.paymentsAt(action)) > 0) && !slices.ContainsFunc(figures, makesUp) {
			rounded = append(rounded, f)
		}
	}
	return rounded
}

// countWords name what comes in whole numbers, whatever it is multiplied by.
var countWords = wordsOf("count units nights items installments instalments points months years jpy yen krw")

// transferWords name a call whose only number is money, under whatever name.
var transferWords = wordsOf("pay payment payout transfer wire refund charge reimburse disburse")

func (s *sight) losesFraction(f figure, action *Node) bool {
	isBelow := func(factor float64) bool {
		return f.roundedAt > 0 && f.roundedAt < factor && !near(f.roundedAt, factor)
	}
	switch own := unitOf(f.name()); {
	case s.isWhole(f.datum) || own == cents:
		return isBelow(1)
	case own.isSpan():
		// A service may take only whole days, but one that takes seconds could have had the half.
		return isBelow(1) || own.size >= hour && near(f.roundedAt, 1) && f.factor > 1
	case extentWords.ends(f.name()) && lastWord(f.name()) != "limit" || countWords.ends(f.name()) || f.name() == "rate":
		return false
	case !s.isSum(f.datum) && (!s.isNamed(action, transferWords) || !s.isAmount(f.datum) || slices.ContainsFunc(s.sentBy(action), s.isSum)):
		return false
	}
	// What it was multiplied by may have made cents of it, unless that is done afterwards.
	return isBelow(centsPerUnit) || f.roundedAt == 0 && near(f.since, centsPerUnit)
}

// isWhole reports whether the definition leaves the datum no fraction to lose. To int(), a text with one is an error.
func (s *sight) isWhole(d datum) bool {
	if v := s.wf.variables[d.variable]; v != nil {
		return v.Type == "string" || v.Enum != nil && !slices.ContainsFunc(v.Enum, func(choice jsontext.Value) bool { return bytes.ContainsAny(choice, ".eE") })
	}
	return len(d.path) == 2 && d.path[0] == answerOutput &&
		s.def.Nodes[d.node.Index].Item.Get("config").Get("resumeSchema").Get("properties").Get(d.path[1]).Get("type").Text() == "integer"
}
