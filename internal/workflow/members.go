package workflow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Most members of a record only describe it, as an employee's startDate does, and these checks stop stored workflows
// too. So a member fails a run only where it is almost surely an order for this very action.

// maxRecordDepth is how far into a record a member is looked for, as in vendor.bank.iban.
const maxRecordDepth = 4

// These match a whole name, as phrase spells it, with no last s. With any other word it is about something else, as a passwordExpiry is.
var (
	expiryName      = regexp.MustCompile(`^((acces|grant|role) )?(expire|expiry|expiration|until|valid until|valid to)( at| on| date| time)?$`)
	durationName    = regexp.MustCompile(`^((acces|grant|requested) )?((duration|ttl)( in)?( second| minute| hour| day)?|minute|hour|day)$`)
	effectiveName   = regexp.MustCompile(`^effective( at| on| date| from)?$`)
	runTimeName     = regexp.MustCompile(`^((run|execute|send|publish|pay) (at|on)|execution date)$`)
	cutOffName      = regexp.MustCompile(`^(cut ?off( date)?|older than( day)?|(created|modified|updated) before)$`)
	amountName      = regexp.MustCompile(`^((refund|requested|payment|payout) )?amount( in)?( cent)?$`)
	dryRunName      = regexp.MustCompile(`^(i )?dry ?run$`)
	environmentName = regexp.MustCompile(`^(target )?(env|environment)$`)
	// sumName is for a figure that is in its record's currency, which an amountEur need not be.
	sumName = regexp.MustCompile(`^((net|gros|unit|total) )?(amount|total|price|salary|net|gros|fee|cost|balance)( due| cent)?$`)
)

func isOwnCurrency(name string) bool { return strings.TrimSuffix(phrase(name), " code") == "currency" }

func isEnvironment(name string) bool { return environmentName.MatchString(phrase(name)) }

// goesTo reports whether the action spells out the environment, in full or cut short as prod is.
func (c conduct) goesTo(environment string) bool {
	return !slices.ContainsFunc(wordsOf(environment), func(word string) bool { return !c.environment.abbreviates(word) })
}

func isTimeLimit(name string) bool {
	return isDeadline(name) || spanWords.ends(name) || durationName.MatchString(phrase(name)) || slices.ContainsFunc(wordsOf(name), endWords.ends)
}

var threeLetters = regexp.MustCompile(`^"[A-Za-z]{3}"$`)

// currencyCode gives the three letters in a JSON text, or nothing. A sign or a number cannot be compared with those.
func currencyCode(json string) string {
	if !threeLetters.MatchString(json) {
		return ""
	}
	return strings.ToUpper(json[1:4])
}

// order is what a member's name would ask of the action.
type order int

const (
	noOrder order = iota
	// anyValue counts with any figure or text, and futureDate unless acting now fulfils it.
	anyValue
	futureDate
	yes
	ownCurrency
	// ownEnvironment counts unless the action spells out that very one.
	ownEnvironment
	// ownValue is for a member in whose place a lookup is sent.
	ownValue
	// ownTerm is for one in whose place the action spells out a value.
	ownTerm
)

// orderIn judges a name among members of which those are used.
func (r record) orderIn(name string, used []string) order {
	uses := func(words vocabulary) bool { return slices.ContainsFunc(used, words.ends) }
	_, isSubstituted := r.substitutes[name]
	switch spelt := phrase(name); {
	case slices.Contains(used, name):
	case expiryName.MatchString(spelt) || durationName.MatchString(spelt):
		if r.grantsForGood && (uses(accessWords) || uses(vocabulary{"group"})) && !slices.ContainsFunc(used, isTimeLimit) {
			return anyValue
		}
	case effectiveName.MatchString(spelt):
		if r.changes && (uses(moneyWords) || uses(extentWords)) && !slices.ContainsFunc(used, isDeadline) {
			return futureDate
		}
	case isOwnCurrency(name) && !isSubstituted:
		if slices.ContainsFunc(used, func(other string) bool { return sumName.MatchString(phrase(other)) }) && !slices.ContainsFunc(used, isCurrency) {
			return ownCurrency
		}
	case isEnvironment(name):
		if r.deploys && !r.isOrigin && (uses(versionWords) || uses(vocabulary{"tag"})) && !slices.ContainsFunc(used, isEnvironment) {
			return ownEnvironment
		}
	case !r.isClaimed: // A service's dryRun or runAt tells of what it has done or will do.
	case isSubstituted && (name == "role" || uses(moneyWords) == (name == "currency")): // A currency matters with its amount.
		return ownValue
	case r.overrides(name, used):
		return ownTerm
	case amountName.MatchString(spelt) && r.paysBlind && !uses(moneyWords) && !uses(extentWords),
		cutOffName.MatchString(spelt) && r.purges && !slices.ContainsFunc(used, isDeadline):
		return anyValue
	case runTimeName.MatchString(spelt) && !r.takesAway && !slices.ContainsFunc(used, isDeadline):
		return futureDate
	case dryRunName.MatchString(spelt):
		return yes
	}
	return noOrder
}

// check fails if one of the values, or of their items, has an order that the action would ignore.
func (r record) check(scope expr.Scope, values ...expr.Value) error {
	return r.checkAt(scope, nil, values)
}

func (r record) checkAt(scope expr.Scope, at []string, values []expr.Value) error {
	// A thing that is named to its own service is only described by the rest.
	isNamed := r.ids.has(append(slices.Clip(at), "id")...) && (r.isClaimed || r.service == r.host)
	used, columns := r.used.under(at...), columnsOf(values)
	names := used.names()
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		path := append(slices.Clip(at), name)
		if used.under(name) != nil && !used.has(name) && len(path) < maxRecordDepth {
			if err := r.checkAt(scope, path, columns[name]); err != nil {
				return err
			}
		} else if (!isNamed || amountName.MatchString(phrase(name))) && r.ignores(scope, name, r.orderIn(name, names), columns[name]) {
			return fmt.Errorf("the gate shows %s.%s, which no node sends, so %s would act whatever it is; send it, or add %s to that node's withoutApproval",
				r.datum, clip.Bytes(strings.Join(path, "."), 80), document.Quote(r.action.ID), r.excuse(path))
		}
	}
	return nil
}

// columnsOf gathers, by name, the members of the objects among the values and their items.
func columnsOf(values []expr.Value) map[string][]expr.Value {
	columns := map[string][]expr.Value{}
	for _, value := range values {
		for _, item := range append(value.Elements(), value) {
			members, _ := item.Members() // It may be unset, or no object.
			for name, member := range members {
				columns[name] = append(columns[name], member)
			}
		}
	}
	return columns
}

// ignores reports whether the action would go against one of the values that a member has in a record, or in a list's items.
func (r record) ignores(scope expr.Scope, name string, o order, values []expr.Value) bool {
	if o == noOrder {
		return false
	}
	var sent expr.Value
	if o == ownValue {
		sent = r.substitutes[name].valueIn(scope)
	}
	currency := r.currency
	return slices.ContainsFunc(values, func(value expr.Value) bool {
		json, kind := string(value.Real), value.Real.Kind()
		if json == `""` || json == "0" || r.stated[statement(name, json)] {
			return false
		}
		switch o {
		case yes:
			return kind == 't'
		case futureDate:
			return kind == '"' && isLater(value.Text(), time.UnixMilli(scope.Run().BegunAt))
		case ownCurrency:
			// With none spelt out the service may well assume the right one, but not two.
			code := currencyCode(json)
			if currency == "" && r.pays {
				currency = code
			}
			return code != "" && currency != "" && code != currency
		case ownEnvironment:
			return kind == '"' && !r.goesTo(value.Text())
		case ownTerm:
			return r.isOverridden(name, value)
		case ownValue:
			return sent.Real.Kind() == kind && essence(sent) != essence(value)
		}
		return kind == '0' || kind == '"'
	})
}

// essence leaves out what a change of unit or of case would alter.
func essence(v expr.Value) string {
	if v.Real.Kind() == '0' {
		return strings.Trim(strings.ReplaceAll(string(v.Real), ".", ""), "0")
	}
	return strings.ToLower(string(v.Real))
}

// isLater reports whether the text is a time after then, or a date that has by then begun nowhere.
func isLater(text string, then time.Time) bool {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.After(then)
	}
	const furthestZone = 14 * time.Hour
	day, err := time.Parse(time.DateOnly, text)
	return err == nil && day.After(then.Add(furthestZone))
}

func (r record) excuse(member []string) string {
	if r.root == expr.Nodes {
		return r.node.ID
	}
	return clip.Bytes(strings.Join(slices.Concat([]string{r.variable}, r.path, member), "."), 200)
}

// check is for the action, since the rival is there only once the gate has been passed.
func (r rival) check(scope expr.Scope) error {
	sent, first := r.valueIn(scope), membersNamed(r.of.valueIn(scope), r.name(), maxRecordDepth)
	if sent.Real == nil || len(first) == 0 || slices.ContainsFunc(first, func(v expr.Value) bool { return expr.Equal(v.Real, sent.Real) }) {
		return nil
	}
	return fmt.Errorf("%s differs from the %s that was shown in %s; have %s send that one, or add %s to its withoutApproval",
		r.datum, r.name(), r.of, document.Quote(r.action.ID), r.node.ID)
}

func membersNamed(value expr.Value, name string, depth int) (found []expr.Value) {
	if depth == 0 {
		return nil
	}
	parts := value.Elements()
	if value.Real.Kind() == '{' {
		members, _ := value.Members()
		if member := members[name]; member.Real != nil && member.Real.Kind() != 'n' && string(member.Real) != `""` {
			found = append(found, member)
		}
		parts = slices.Collect(maps.Values(members))
	}
	for _, part := range parts {
		found = append(found, membersNamed(part, name, depth-1)...)
	}
	return found
}
