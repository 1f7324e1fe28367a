package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

const order = `id: w
variables: [{name: amount, type: number}, {name: hours, type: number}, {name: user, type: string}, {name: level, type: string}, {name: dryRun, type: boolean},
  {name: validUntil, type: string}, {name: startDate, type: string}, {name: cutOff, type: string}, {name: dueDate, type: string}, {name: currentExpiry, type: string},
  {name: currency, type: string}, {name: bookCurrency, type: string, enum: [EUR]}, {name: rows, type: array}, {name: item, type: object}]`

func sends(id, path, body string) string {
	return fetchNode(id, "", `method: POST, url: "https://a.example/`+path+`", body: {`+body+`}`)
}

type linkCase struct {
	name, want    string
	parent, child []string
}

func checkLinks(t *testing.T, cases []linkCase) {
	t.Helper()
	for _, c := range cases {
		_, _, link := linked(t, flowOf(order, c.parent...), flowOf(strings.Replace(order, "id: w", "id: child", 1), c.child...))
		if got := fmt.Sprint(link.Problems); !strings.Contains(got, c.want) || c.want == "" && len(link.Problems) > 0 {
			t.Errorf("%s: got %s, want %q", c.name, got, c.want)
		}
	}
}

const passesAmount = "c call workflowId: child, inputMapping: {amount: amount}"

func TestAFeeOnTopIsFoundWhereverItIsAdded(t *testing.T) {
	const altered, addFee, showsFee = "another value that is worked out", `x set name: amount, value: "${amount + 7}"`, "g gate title: '${amount + 7}'"
	checkLoads(t, order, []loadCase{
		{"set anew after the gate", altered, lines(showsAmount, addFee, "pay post amount", "g -> x -> pay")},
		{"in two steps", altered, lines(showsAmount, `y set name: sum, value: "${amount}"`, `x set name: sum, value: "${sum * 1.2}"`, "pay post sum", "g -> y -> x -> pay")},
		{"before the gate", "", lines(showsAmount, addFee, "pay post amount", "x -> g -> pay")},
		{"shown", "", lines(showsFee, addFee, "pay post amount", "g -> x -> pay")},
		{"after the payment", "", lines(showsAmount, addFee, "pay post amount", "g -> pay -> x")},
	})
	parent := lines(showsAmount, passesAmount, "g -> c")
	list := func(shown string) []string {
		return lines(`g gate artifact: "${`+shown+`}"`, `c node type: wophost.forEach, config: {workflowId: child, items: "${rows}"}`, "g -> c")
	}
	checkLinks(t, []linkCase{
		{"in the child's call", altered, parent, lines("pay post amount + 7")},
		{"in the child's variable", altered, parent, lines(addFee, "pay post amount", "x -> pay")},
		{"on the way in", altered, lines(showsAmount, `c node type: core.subWorkflow, config: {workflowId: child}, inputs: {amount: "${amount + 7}"}`, "g -> c"), lines("pay post amount")},
		{"on the way out", "no approver", lines(showsAmount, passesAmount+", outputMapping: {total: total}", "pay post total", "g -> c -> pay"), lines(`x set name: total, value: "${amount + 7}"`)},
		{"for each item", "sends rows.*.amount", list("rows"), lines("pay post item.amount * 1.2")},
		{"shown for each item", "", list("[rows, rows.map(r, r.amount * 1.2)]"), lines("pay post item.amount * 1.2")},
		{"shown above", "", lines(showsFee, passesAmount, "g -> c"), lines("pay post amount + 7")},
		{"in cents", "", parent, lines("pay post amount * 100")},
		{"beside the amount", "", parent, lines(sends("pay", "", `amount: "${amount}", tax: "${amount * 0.2}"`))},
		{"said to be meant below", "", parent, lines(fetchNode("pay", "[amount]", postOf(`"${amount + 7}"`)))},
	})
}

func votes(title, member, kind string) string {
	return "g gate title: '" + title + "', resumeSchema: {properties: {" + member + ": {type: " + kind + "}}}"
}

func TestWhatIsGivenWithAVoteCounts(t *testing.T) {
	const unread, recorded, asAsked = "nothing reads", "only recorded", "as it was asked"
	sum, span := votes("${amount}", "agreedAmount", "number"), votes("${hours}", "hours", "integer")
	wait := func(hours string) string {
		return `w node type: core.flow.wait, config: {duration: "${` + hours + `}h"}`
	}
	const granted, agreed = "nodes.g.resumeValue.?hours.orValue(hours)", "nodes.g.resumeValue.agreedAmount"
	checkLoads(t, order, []loadCase{
		{"a text", unread, lines(votes("${level}", "level", "string"), "do post level", "g -> do")},
		{"a yes or no", unread, lines(votes("${user}", "keepData", "boolean"), "do post user", "g -> do")},
		{"past a further gate", unread, lines(sum, "h gate title: '${amount}'", "pay post amount", "g -> h -> pay")},
		{"a remark", "", lines(votes("${user}", "reason", "string"), "do post user", "g -> do")},
		{"a box that must be ticked", "", lines(votes("${user}", "checked", "boolean, const: true"), "do post user", "g -> do")},
		{"only in the ledger", recorded, lines(sum, "pay post amount", "ledger post "+agreed, "g -> pay -> ledger")},
		{"meant for the ledger", "", lines(votes("${amount}", "glAccount", "string"), "pay post amount", "ledger post nodes.g.resumeValue.glAccount", "g -> pay -> ledger")},
		{"in one of two calls", asAsked, lines(sum, "pay post amount", "do post "+agreed, "g -> do -> pay")},
		{"not in the wait", asAsked, lines(span, "do post "+granted, wait("hours"), "g -> do -> w")},
		{"in the wait too", "", lines(span, "do post "+granted, wait(granted), "g -> do -> w")},
		{"compared", "", lines(sum, "pay post amount", when("g", "pay", "outputs.resumeValue.agreedAmount >= amount"))},
	})
	const takesBack = passesAmount + ", outputMapping: {amount: amount}"
	keeps := lines(sum, `x set name: amount, value: "${`+agreed+`}"`, "g -> x")
	checkLinks(t, []linkCase{
		{"left in the child", unread, lines(passesAmount, "pay post amount", "c -> pay"), lines(sum)},
		{"kept and not taken", unread, lines(passesAmount, "pay post amount", "c -> pay"), keeps},
		{"taken back", "", lines(takesBack, "pay post amount", "c -> pay"), keeps},
		{"taken for the ledger", recorded, lines(passesAmount+", outputMapping: {sum: amount}", "pay post amount", "ledger post sum", "c -> pay -> ledger"), keeps},
		{"which an earlier gate did not see", "no approver", lines(showsAmount, takesBack, "pay post amount", "g -> c -> pay"), keeps},
		{"mixed with a lookup", "no approver", lines(takesBack, "pay post amount", "c -> pay"), lines(sum, "b get", `x set name: amount, value: "${`+agreed+` + nodes.b.body.fee}"`, "g -> b -> x")},
		{"paid in the child", "", lines(passesAmount), lines(sum, "pay post "+agreed, "g -> pay")},
	})
}

func TestWhatIsShownReachesTheWork(t *testing.T) {
	const unsent = "which no node sends"
	shows := func(name string) string { return "g gate title: '${user} ${amount} ${" + name + "}'" }
	work := func(name string, more ...string) []string {
		return append(more, shows(name), "do post [user, amount]", "g -> do")
	}
	checkLoads(t, order, []loadCase{
		{"an expiry", unsent, work("validUntil")},
		{"a start", unsent, work("startDate")},
		{"a cut-off", unsent, work("cutOff")},
		{"a currency", unsent, work("currency")},
		{"how long access lasts", unsent, lines(shows("hours"), "grant post [user, amount]", "g -> grant")},
		{"only in the audit log", unsent, work("dryRun", "audit post dryRun", "do -> audit")},
		{"a currency in the ledger", unsent, work("currency", "ledger post currency", "do -> ledger")},
		{"sent", "", lines(shows("validUntil"), "do post [user, amount, validUntil]", "g -> do")},
		{"waited for", "", lines(shows("startDate"), `w node type: core.flow.wait, config: {timestamp: "${startDate}"}`, "do post [user, amount]", "g -> w -> do")},
		{"a date for the approver", "", work("dueDate")},
		{"how things stand", "", work("currentExpiry")},
		{"the only currency", "", work("bookCurrency")},
		{"where the log is the work", "", lines(shows("dryRun"), "audit post [user, amount, dryRun]", "g -> audit")},
	})
	parent := lines(shows("dryRun"), "c call workflowId: child, inputMapping: {user: user, amount: amount, dryRun: dryRun}", "g -> c")
	checkLinks(t, []linkCase{
		{"only in the child's log", unsent, parent, lines("do post [user, amount]", "audit post dryRun", "do -> audit")},
		{"tested in the child", "", parent, lines("s", "do post [user, amount]", when("s", "do", "!dryRun"))},
	})
}

func TestAGateShowsNoMemberThatWouldBeIgnored(t *testing.T) {
	const expires = `{"role":"admin","expires_at":"2031-01-01"}`
	for _, c := range []struct{ action, item, want string }{
		{"grant post item.role", expires, "shows item.expires_at"},
		{"grant post item.role", `{"role":"admin","expires_at":null,"team":"ops","dryRun":false}`, "<nil>"},
		{"grant post [item.role, item.expires_at]", expires, "<nil>"},
		{"grant post item", expires, "<nil>"},
		{"grant post item.id", expires, "<nil>"},
		{fetchNode("grant", "[item.expires_at]", postOf(`"${item.role}"`)), expires, "<nil>"},
	} {
		wf := mustParse(t, flowOf(order, `g gate artifact: "${item}"`, c.action, "g -> grant"))
		if _, err := wf.Node("g").Bind(scope{variables: values(t, `{"item":`+c.item+`}`)}, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.action, err, c.want)
		}
	}
}

// idle is the warning of an input that is shown and has no effect.
const idle = "warning: which nothing sends, tests or waits by"

func TestAShownInputWithNoEffectIsWarnedOf(t *testing.T) {
	l := func(name string, more ...string) []string {
		return append(more, shows("${user} ${"+name+"}"), "do post user", "g -> do")
	}
	checkLoads(t, `id: w
variables: [{name: user, type: string}, {name: anteil, type: number}, {name: urgent, type: boolean}, {name: felder, type: array},
  {name: priority, type: string, enum: [a, b]}, {name: zone, type: string}, {name: reason, type: string}]`, []loadCase{
		{"a number", idle, l("anteil")},
		{"a yes or no", idle, l("urgent")},
		{"a list", idle, l("felder")},
		{"a choice", idle, l("priority")},
		{"a text", idle, l("zone")},
		{"a remark", "", l("reason")},
		{"tested", "", l("urgent", "page post user", when("do", "page", "urgent"))},
		{"waited by", "", l("anteil", waitFor("anteil"), "x", "do -> w -> x")},
		{"said to be background", "", lines(shows("${user} ${anteil}"), fetchNode("do", "[anteil]", postOf(`"${user}"`)), "g -> do")},
	})
}

func TestAClaimedMemberMustBeSent(t *testing.T) {
	checkLoads(t, request, []loadCase{
		{"beside the id", "which no node sends", lines(shows("${order.amount} ${order.id}"), "refund post order.id", "g -> refund")},
		{"sent", "", lines(shows("${order.amount} ${order.id}"), "refund post [order.id, order.amount]", "g -> refund")},
	})
}

func TestADraftIsShownInFull(t *testing.T) {
	const unseen = "which no approver"
	l := func(method, shown, more string) []string {
		return lines(asks("draft", method, "drafts", ""), shows(shown), sends("b", "send", `subject: "${nodes.draft.body.subject}", `+more), "draft -> g -> b")
	}
	const subject, text = "${nodes.draft.body.subject}", `text: "${nodes.draft.body.text}"`
	const both = subject + " ${nodes.draft.body.text}"
	checkLoads(t, order, []loadCase{
		{"its text", unseen, l("POST", subject, text)},
		{"a copy", unseen, l("POST", both, text+`, bcc: "${nodes.draft.body.email}"`)},
		{"a file", unseen, l("GET", both, text+`, attachments: "${nodes.draft.body.files}"`)},
		{"its thread", "", l("POST", both, text+`, thread: "${nodes.draft.body.threadId}"`)},
		{"the address on a ticket", "", l("GET", subject, `to: "${nodes.draft.body.email}"`)},
	})
}

func TestAShownDigestOrPlanIsWhatIsActedOn(t *testing.T) {
	const moves = "whatever is there by then"
	l := func(lookup, shown, action string) []string {
		return lines(lookup, shows("${source} ${nodes.a.body."+shown+"}"), action, "a -> g -> b")
	}
	head, plan := asks("a", "GET", "branches/${source}", ""), asks("a", "POST", "stacks/${source}/plans", "")
	checkLoads(t, request, []loadCase{
		{"merged by name", moves, l(head, "sha", sends("b", "branches/${source}/merge", ""))},
		{"with the sha", "", l(head, "sha", sends("b", "branches/${source}/merge", `sha: "${nodes.a.body.sha}"`))},
		{"another action", "warning: " + moves, l(head, "sha", sends("b", "branches/${source}/protect", ""))},
		{"planned anew", moves, l(plan, "diff", sends("b", "stacks/${source}/apply", ""))},
		{"by the plan's id", "", l(plan, "diff", sends("b", "plans/${nodes.a.body.id}/apply", ""))},
	})
}

func TestABackgroundFigureIsNotWarnedOf(t *testing.T) {
	checkLoads(t, `id: w
variables: [{name: startDate, type: string}, {name: endDate, type: string}, {name: days, type: number}, {name: percent, type: number}, {name: listPrice, type: number}]`, []loadCase{
		{"the days between two dates", "", lines(shows("${days} ${startDate} ${endDate}"), "do post [startDate, endDate]", "g -> do")},
		{"with no end", idle, lines(shows("${days} ${startDate}"), "do post startDate", "g -> do")},
		{"a list price", "", lines(shows("${percent} ${listPrice}"), "do post percent", "g -> do")},
	})
}

func TestARefusalNamesTheGateThatHasNotSeen(t *testing.T) {
	checkLoads(t, order, []loadCase{{"a vote's amount", `no approver at "cfo"`,
		lines(votes("${amount}", "amount", "number"), "cfo gate title: '${amount}'", "pay post nodes.g.resumeValue.?amount.orValue(amount)", "g -> cfo -> pay")}})
}
