package workflow_test

import "testing"

// approves shows the values, and then sends the body.
func approves(shown, id, body string) []string {
	return lines(shows(shown), sends(id, "", body), "g -> "+id)
}

func TestAnAmountIsRoundedOnlyInItsSmallestUnit(t *testing.T) {
	const rounded = "math.round(amount * 100)"
	pays := func(shown, key, sent string) []string {
		return approves("${"+shown+"}", "pay", key+`: "${`+sent+`}"`)
	}
	checkLoads(t, figures, []loadCase{
		{"before it is cents", "amount rounded down", pays("amount", "cents", "int(amount) * 100")},
		{"to the nearest", "amount rounded off", pays("amount", "cents", "math.round(amount) * 100")},
		{"up", "amount rounded up", pays("amount", "amount", "math.ceil(amount)")},
		{"by a format", rounded, pays("amount", "amount", "'%.0f'.format([amount])")},
		{"under any name", rounded, pays("betrag", "v", "int(betrag)")},
		{"from cents", rounded, pays("amountCents", "amount", "int(amountCents / 100)")},
		{"a product", rounded, pays("price * quantity", "cents", "int(price * quantity) * 100")},
		{"in a call that is no payment", rounded, approves("${amount}", "do", `amount: "${int(amount)}"`)},
		{"in a variable", rounded, lines(showsAmount, `x set name: whole, value: "${int(amount)}"`, "pay post whole * 100", "g -> x -> pay")},
		{"after an edit", rounded, lines(editAmount, "pay post int(nodes.g.artifact.amount) * 100", "g -> pay")},
		{"an answer", rounded, append(pays("nodes.b.body.total", "amount", "int(nodes.b.body.total)"), "b get", "b -> g")},
		{"in a sum", rounded, pays("rows", "cents", "rows.map(r, int(r.amount) * 100).sum()")},
		{"in a list", rounded, pays("rows", "lines", "rows.map(r, {'to': r.to, 'cents': int(r.amount) * 100})")},
		{"half an hour", rounded, approves("${hours}", "do", `ttlSeconds: "${int(hours) * 3600}"`)},
		{"only where it is shown", "another value that is worked out", pays("math.round(amount)", "amount", "amount")},

		{"as cents", "", pays("amount", "cents", "int(amount * 100)")},
		{"to the cent", "", pays("amount", "amount", "math.round(amount * 100) / 100")},
		{"to two places", "", pays("amount", "amount", "'%.2f'.format([amount])")},
		{"cents in a variable", "", lines(showsAmount, `x set name: scaled, value: "${amount * 100}"`, "pay post int(scaled)", "g -> x -> pay")},
		{"cents already", "", pays("amountCents", "amount", "int(amountCents)")},
		{"shown as cents", "", pays("amount / 100", "amount", "int(amount)")},
		{"shown so", "", pays("int(amount)", "cents", "int(amount) * 100")},
		{"shown rounded off", "", pays("math.round(amount)", "amount", "math.round(amount)")},
		{"a product in cents", "", pays("price * quantity", "cents", "math.round(price * quantity * 100)")},
		{"a quantity", "", pays("price * quantity", "amount", "price * int(quantity)")},
		{"whole choices", "", pays("budget", "cents", "int(budget) * 100")},
		{"a text", "", pays("fee", "amount", "int(fee)")},
		{"a vote's integer", "", lines(votes("${user}", "amount", "integer"), "pay post int(nodes.g.resumeValue.amount) * 100", "g -> pay")},
		{"each in cents", "", pays("rows", "lines", "rows.map(r, {'to': r.to, 'cents': int(r.amount * 100), 'n': int(r.quantity)})")},
		{"beside the rest", "", approves("${amount}", "pay", `units: "${int(amount)}", cents: "${(amount - int(amount)) * 100}"`)},
		{"points beside it", "", approves("${amount}", "pay", `amount: "${amount}", points: "${int(amount)}"`)},
		{"what is bought", "", approves("${risk}", "buy", `v: "${int(risk)}"`)},
		{"whole days", "", approves("${days}", "do", `days: "${int(days)}"`)},
		{"hours and minutes", "", approves("${minutes}", "do", `hours: "${int(minutes / 60)}", minutes: "${minutes % 60}"`)},
	})
	passes := func(shown, passed string) []string {
		return lines(shows(shown), `c node type: core.subWorkflow, config: {workflowId: child}, inputs: {amount: "${`+passed+`}"}`, "g -> c")
	}
	checkLoads(t, figures, []loadCase{{"on the way into a child", rounded, passes("${amount}", "int(amount)")}})
	checkFigureLinks(t, []linkCase{
		{"in the child", rounded, passes("${amount}", "amount"), lines("pay post int(amount) * 100")},
		{"for each item", "rows.*.amount rounded", lines(`g gate artifact: "${rows}"`, `c node type: wophost.forEach, config: {workflowId: child, items: "${rows}"}`, "g -> c"), lines("pay post int(item.amount)")},
		{"passed as cents", "", passes("${amount}", "amount * 100"), lines("pay post int(amount)")},
		{"shown so above", "", passes("${amount} as ${int(amount)}", "amount"), lines("pay post int(amount)")},
	})
}

func TestANumberKeepsTheUnitInItsName(t *testing.T) {
	grants := func(shown, body string) []string { return approves("${"+shown+"}", "do", body) }
	checkLoads(t, figures, []loadCase{
		{"minutes as hours", "write minutes / 60,", grants("minutes", `hours: "${minutes}"`)},
		{"hours as seconds", "write hours * 3600,", grants("hours", `ttlSeconds: "${hours}"`)},
		{"another unit's factor", "write days * 86400,", grants("days", `ttl_seconds: "${days * 60 * 60}"`)},
		{"by a constant", "write minutes * 60,", grants("minutes", `ttlSeconds: "${minutes * perHour}"`)},
		{"a nought short", "write hours * 3600,", grants("hours", `ttlSeconds: "${hours * 360}"`)},
		{"by a suffix", "write minutes / 60,", grants("minutes", `ttl: "${minutes}h"`)},
		{"by a unit beside it", "write minutes / 60,", grants("minutes", `ttl: {value: "${minutes}", unit: hours}`)},
		{"in a query", "write minutes / 60,", lines(shows("${minutes}"), sends("do", "grant?hours=${minutes}&x=1", ""), "g -> do")},
		{"in a variable", "write hours * 3600,", lines(shows("${hours}"), `x set name: ttlSeconds, value: "${hours * 60}"`, "do post ttlSeconds", "g -> x -> do")},
		{"through a variable", "write hours * 3600,", lines(shows("${hours}"), `x set name: span, value: "${hours}"`, sends("do", "", `seconds: "${span}"`), "g -> x -> do")},
		{"in a wait", "write hours * 3600,", lines(shows("${hours}"), waitFor("hours"), "do post user", "g -> w -> do")},
		{"in a list", "hours", grants("rows", `all: "${rows.map(r, {'hours': r.minutes})}"`)},
		{"cents twice", "write amountCents,", grants("amountCents / 100", `amountCents: "${amountCents * 100}"`)},
		{"cents twice, into an amount", "write amountCents,", grants("amountCents", `amount: "${amountCents * 100}"`)},
		{"cents twice, by how they are shown", "write amount,", grants("amount / 100", `amount: "${amount * 100}"`)},
		{"euros as cents", "write amountEur * 100,", grants("amountEur", `cents: "${amountEur}"`)},
		{"cents as euros", "write amountCents / 100,", grants("amountCents", `amountEur: "${amountCents}"`)},
		{"an amount as cents", "warning: takes amount for cents", grants("amount", `amountCents: "${amount}"`)},

		{"converted", "", grants("hours", `ttlSeconds: "${hours * 3600}"`)},
		{"in steps", "", grants("days", `ttlMs: "${days * 24 * 60 * 60 * 1000}"`)},
		{"by the right constant", "", grants("hours", `ttlSeconds: "${int(hours * perHour)}"`)},
		{"divided", "", grants("minutes", `hours: "${minutes / 60}"`)},
		{"two parts", "", grants("[hours, minutes]", `seconds: "${hours * 3600 + minutes * 60}", span: "PT${hours}H${minutes}M"`)},
		{"working days", "", grants("days", `hours: "${days * 8}"`)},
		{"a reminder at half time", "", grants("hours", `hours: "${hours}", remindMinutes: "${hours * 30}"`)},
		{"months", "", grants("months", `days: "${months * 30}", period: "P${months}M"`)},
		{"a rate", "", grants("hours", `hoursPerDay: "${hours}"`)},
		{"a name that only starts like one", "", grants("batch.secGroup", `msGroup: "${batch.secGroup}"`)},
		{"a week for each year", "", grants("batch.yearsOfService", `severanceWeeks: "${batch.yearsOfService}"`)},
		{"no unit", "", grants("hours", `ttl: "${hours * 3600}"`)},
		{"by a value of the run", "", grants("[days, quantity]", `hours: "${days * quantity}"`)},
		{"cents as an amount", "", grants("amountCents / 100", `amount: "${amountCents}"`)},
		{"cents as micros", "", grants("amountCents", `amountMicros: "${amountCents * 10000}"`)},
		{"a fee of one in a hundred", "", grants("amountCents", `amountCents: "${amountCents}", feeCents: "${amountCents / 100}"`)},
		{"an amount that is shown as cents", "", grants("amount / 100", `amountCents: "${amount}"`)},
	})
	passes := func(mapping string) []string {
		return lines(shows("${minutes}"), "c call workflowId: child, inputMapping: {"+mapping+"}", "g -> c")
	}
	checkLoads(t, figures, []loadCase{{"on the way into a child", "write minutes / 60,", passes("hours: minutes")}})
	checkFigureLinks(t, []linkCase{
		{"in the child", "write minutes / 60,", passes("minutes: minutes"), lines(sends("do", "", `hours: "${minutes}"`))},
		{"converted there", "", passes("minutes: minutes"), lines(sends("do", "", `seconds: "${minutes * 60}"`))},
	})
}

func TestCentsAreConvertedOnceAcrossAChild(t *testing.T) {
	const twice, wrong = "by 100 twice", "in the wrong unit"
	passes := func(shown, passed string) []string {
		return lines(shows("${"+shown+"}"), `c node type: core.subWorkflow, config: {workflowId: child}, inputs: {amount: "${`+passed+`}"}`, "g -> c")
	}
	each := func(items string) []string {
		return lines(`g gate artifact: "${rows}"`, `c node type: wophost.forEach, config: {workflowId: child, items: "${`+items+`}"}`, "g -> c")
	}
	pays := func(key, sent string) []string { return lines(sends("pay", "", key+`: "${`+sent+`}"`)) }
	const inCents = "rows.map(r, {'amount': r.amount * 100, 'total': r.total})"
	checkFigureLinks(t, []linkCase{
		{"on both sides", twice, passes("amount", "math.round(amount * 100)"), pays("cents", "math.round(amount * 100)")},
		{"with no unit named", twice, passes("amount", "amount * 100"), pays("amount", "amount * 100")},
		{"cents for an amount", wrong, passes("amountCents / 100", "amountCents"), pays("cents", "amount * 100")},
		{"shown as cents", wrong, passes("amount / 100", "amount"), pays("cents", "amount * 100")},
		{"by a variable", twice, lines(showsAmount, `x set name: total, value: "${amount * 100}"`, "c call workflowId: child, inputMapping: {amount: total}", "g -> x -> c"), pays("amount", "amount * 100")},
		{"in a list", twice, each(inCents), pays("cents", "item.amount * 100")},
		{"a span", wrong, passes("hours", "hours"), pays("seconds", "amount * 60")},

		{"in the child", "", passes("amount", "amount"), pays("cents", "amount * 100")},
		{"in the parent", "", passes("amount", "amount * 100"), pays("cents", "amount")},
		{"cents throughout", "", passes("amountCents / 100", "amountCents"), pays("cents", "amount")},
		{"there and back", "", passes("amountCents / 100", "amountCents / 100"), pays("cents", "amount * 100")},
		{"back and there", "", passes("amount", "amount * 100"), pays("amountEur", "amount / 100")},
		{"on to micros", "", passes("amount", "amount * 100"), pays("amountMicros", "amount * 10000")},
		{"for each item", "", each("rows"), pays("cents", "item.amount * 100")},
		{"another member", "", each(inCents), lines(sends("pay", "", `cents: "${item.amount}", totalCents: "${item.total * 100}"`))},
		{"in no unit", "", passes("amount", "amount"), pays("amount", "amount")},
		{"only rounded there", "", passes("amount", "amount * 100"), pays("cents", "math.round(amount)")},
		{"to the cent on both sides", "", passes("amount", "math.round(amount * 100) / 100"), pays("cents", "math.round(amount * 100)")},
	})
}
