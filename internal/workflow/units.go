package workflow

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/workflow/document"
)

// Where two names each state a unit, the factor between them is known: 30 minutes are not hours: 30.

// unit is a length of time in seconds, or a sum of money in cents.
type unit struct {
	isMoney bool
	size    float64
}

const (
	minute       = 60
	hour         = 60 * minute
	day          = 24 * hour
	month        = 30 * day
	centsPerUnit = 100
)

var cents, wholeMoney = unit{true, 1}, unit{true, centsPerUnit}

func (u unit) isKnown() bool { return u.size > 0 }
func (u unit) isSpan() bool  { return u.isKnown() && !u.isMoney }

// unitWords has spans in the plural alone, since a day or an hour is a point in time.
var unitWords = map[string]unit{
	"ms": {size: 0.001}, "millis": {size: 0.001}, "milliseconds": {size: 0.001}, "sec": {size: 1}, "secs": {size: 1}, "seconds": {size: 1},
	"mins": {size: minute}, "minutes": {size: minute}, "hrs": {size: hour}, "hours": {size: hour}, "days": {size: day},
	"weeks": {size: 7 * day}, "months": {size: month},
	"cents": cents, "pence": cents, "dollars": wholeMoney, "euros": wholeMoney, "eur": wholeMoney, "usd": wholeMoney, "gbp": wholeMoney,
}

var unitSuffixes = map[string]string{"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}

// unitOf gives the unit that a name ends in, or has before a word such as "requested". A rate, such as centsPerHour, has none.
func unitOf(name string) unit {
	words := wordPattern.FindAllString(name, -1)
	spelt := strings.ToLower(strings.Join(words, " "))
	if slices.Contains(strings.Fields(spelt), "per") {
		return unit{}
	} else if minorUnits.MatchString(spelt) {
		return cents
	}
	for _, word := range slices.Backward(strings.Fields(spelt)) {
		if !stageWords.ends(word) && !slices.Contains([]string{"valid", "due", "needed"}, word) {
			return unitWords[word]
		}
	}
	return unit{}
}

var (
	minorUnits = regexp.MustCompile(`\b(cents|minor units?|(amount|total|price)( in)? minor)\b`)
	unitAfter  = regexp.MustCompile(`^ ?([A-Za-z]+)`)
	nameBefore = regexp.MustCompile(`(?:^|[?&])([\w.-]+)=$`)
)

// placeNamed gives the name and the unit of the place that a flow leads to: its key, a query's parameter, the h of ${hours}h, or a unit beside it.
func (s *sight) placeNamed(f flow) (string, unit) {
	name, parent, item := f.to.name(), (*document.Item)(nil), s.def.Nodes[f.by.Index].Item.Get(string(f.to.root))
	for _, key := range f.to.path {
		parent, item = item, item.Get(key)
	}
	text, source := item.Text(), f.from.String()
	if f.program != nil {
		source = f.program.Source()
	}
	s.steps += len(name) + len(text)
	holes := computedPart.FindAllStringIndex(text, -1)
	if len(holes) == 0 || holes[0][1]-holes[0][0] == len(text) {
		if spanWords.ends(name) || name == "value" {
			return name, cmp.Or(unitOf(name), unitOf(parent.Get("unit").Text()))
		}
		return name, unitOf(name)
	}
	for _, at := range holes {
		if strings.TrimSpace(text[at[0]+2:at[1]-1]) != source {
			continue
		}
		if m := nameBefore.FindStringSubmatch(text[:at[0]]); m != nil {
			name = m[1]
		}
		if m := unitAfter.FindStringSubmatch(text[at[1]:]); m != nil {
			suffix := strings.ToLower(m[1])
			if suffix == "m" && unitOf(f.from.name()).size == month {
				break
			}
			return name, unitWords[cmp.Or(unitSuffixes[suffix], suffix)]
		} else if at[1] == len(text) || text[at[1]] == '&' {
			return name, unitOf(name)
		}
	}
	return name, unit{}
}

// checkConversions refuses a number that a call or a wait takes in another unit than it has, or rounded.
func (s *sight) checkConversions(node *Node) {
	gates, self := s.governing[node.Index], datum{owner: outputsOf(node)}
	if !isWait(node) && (gates == nil || !s.isMain(node) || s.isMessage(node)) || s.excuses(node, self) {
		return
	}
	if gates != nil {
		s.checkRoundings(node, gates)
	}
	for _, f := range s.figuresArrivingFrom(node) {
		own := unitOf(f.name())
		isUnstated := !own.isKnown() && s.isRequested(f.datum) && isMoney(f.datum)
		if isUnstated && (f.unit == cents || f.toUnit > 1) && isShownAsCents(f.datum, s.figuresShownAt(gates)) {
			own, isUnstated = cents, false
		}
		if s.excuses(node, f.datum) {
			continue
		} else if why := f.misconverted(own); why != "" {
			s.refuseUnlessMeant(s.placeOf(node), node, []datum{f.datum}, "%s %s", document.Quote(node.ID), why)
			return
		} else if why := f.misconverted(wholeMoney); why != "" && isUnstated && f.unit == cents && s.isShown(f.datum, gates) {
			s.report.Warn(s.placeOf(node), "%s takes %s for cents, and its name does not say that it is; multiply it by 100, or end its name in Cents. %s",
				document.Quote(node.ID), f.datum, s.wayOut(node, f.datum))
			return
		}
	}
}

// findWrongUnit is for a call or a wait that only a parent's gate could govern.
func (s *sight) findWrongUnit() string {
	for _, node := range s.wf.Nodes {
		if !isWait(node) && (!s.isMain(node) || s.isMessage(node)) || s.governing[node.Index] != nil || s.excuses(node, datum{owner: outputsOf(node)}) {
			continue
		}
		for _, f := range s.figuresArrivingFrom(node) {
			if why := f.misconverted(unitOf(f.name())); why != "" && !s.excuses(node, f.datum) {
				return fmt.Sprintf("in %s, %s %s. %s", s.wf.ID, document.Quote(node.ID), why, s.wayOut(node, f.datum))
			}
		}
	}
	return ""
}

// isShownAsCents reports whether a gate divides the datum by a hundred to show it.
func isShownAsCents(d datum, shown []figure) bool {
	return slices.ContainsFunc(shown, func(f figure) bool { return f.key() == d.key() && !f.isMixed && near(f.factor*centsPerUnit, 1) })
}

// shareWords, anywhere in a name, say that it may be a hundredth of an amount.
var shareWords = wordsOf("fee tax vat tip commission deposit discount cashback interest")

// misconverted says what is wrong with the figure's factor, if it has that unit. It goes only by factors that plainly
// change a unit, so eight hours to a day, or half of the time, pass.
func (f figure) misconverted(own unit) string {
	to, factor := f.unit, max(f.toUnit, -f.toUnit)
	if f.hundreds > 1 && near(f.factor, centsPerUnit*centsPerUnit) && !f.isMixed && (unitOf(f.place) == cents || isMoney(f.datum) && moneyWords.ends(f.place)) {
		return fmt.Sprintf("has %s multiplied by 100 twice on its way to %s; convert it to cents in one place only", listOf([]datum{f.datum}), f.destination())
	}
	if own == cents && !to.isKnown() && moneyWords.ends(f.place) && factor > 1 {
		to = cents // A place that counts in less would say so.
	}
	if !own.isKnown() || !to.isKnown() || own.isMoney != to.isMoney || f.isMixed {
		return ""
	}
	right := own.size / to.size
	isOffBy := func(ratio float64) bool { return near(factor, right*ratio) || near(factor*ratio, right) }
	isWrong := isOffBy(centsPerUnit) && !slices.ContainsFunc(wordsOf(f.place), shareWords.ends) || near(factor, right*centsPerUnit)
	if own.isSpan() {
		isWrong = right != 1 && isOffBy(10) || changesSpan(factor) && !near(factor, right)
	}
	if !isWrong {
		return ""
	} else if f.child != "" {
		return fmt.Sprintf("passes %s, which reaches %s in the wrong unit; pass it in the unit that the child expects, and convert it in one place only", listOf([]datum{f.datum}), f.destination())
	}
	fix := listOf([]datum{f.datum})
	if right > 1 {
		fix += " * " + strconv.FormatFloat(right, 'f', 0, 64)
	} else if right < 1 {
		fix += " / " + strconv.FormatFloat(1/right, 'f', 0, 64)
	}
	return fmt.Sprintf("takes %s for %s in a unit that is not the one in its name; write %s, or correct the unit", listOf([]datum{f.datum}), f.place, fix)
}

func (c conversion) destination() string {
	if c.child == "" {
		return c.place
	}
	return c.place + " in " + c.child
}

// changesSpan reports whether the factor leads from one of the usual units of time to another, or to itself.
func changesSpan(factor float64) bool {
	sizes := []float64{0.001, 1, minute, hour, day}
	return slices.ContainsFunc(sizes, func(from float64) bool {
		return slices.ContainsFunc(sizes, func(to float64) bool { return near(factor, from/to) })
	})
}
