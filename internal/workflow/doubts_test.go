package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

const request = `id: w
constants: {cap: 20}
variables: [{name: amount, type: number}, {name: discount, type: number}, {name: price, type: number}, {name: qty, type: number}, {name: year, type: number},
  {name: tip, type: number, maximum: 20}, {name: hours, type: number}, {name: salary, type: number, sensitive: true}, {name: total, type: string},
  {name: user, type: string}, {name: role, type: string}, {name: iban, type: string}, {name: text, type: string}, {name: note, type: string}, {name: invoiceId, type: string},
  {name: currency, type: string, enum: [EUR, USD], default: EUR}, {name: admin, type: boolean}, {name: dryRun, type: boolean}, {name: order, type: object}, {name: rows, type: array},
  {name: roleId, type: string}, {name: vendorId, type: string}, {name: vendorName, type: string}, {name: newPrice, type: number}, {name: loeschen, type: boolean},
  {name: source, type: string}, {name: target, type: string}, {name: reference, type: string}, {name: invoice, type: string}]`

func lines(all ...string) []string { return all }

func shows(title string) string { return `g gate title: "` + title + `"` }

func says(id, sentence string) string { return fetchNode(id, "", postOf(`{text: "`+sentence+`"}`)) }

func callTo(id, path, body string) string {
	return fetchNode(id, "", `method: POST, url: "https://a.example/`+path+`", body: `+body)
}

func waitFor(seconds string) string {
	return `w node type: core.flow.wait, config: {seconds: "${` + seconds + `}"}`
}

func TestAnUnseenAnswerIsRefusedOnlyIfItMisleads(t *testing.T) {
	const unseen = "no approver at"
	checkLoads(t, request, []loadCase{
		{"a later quote, by its id", unseen, lines(showsAmount, "quote post invoiceId", "b post nodes.quote.body.id", "g -> quote -> b")},
		{"an earlier one that is not shown", unseen, lines(showsAmount, "quote post invoiceId", "b post nodes.quote.body.id", "quote -> g -> b")},
		{"a later cart", unseen, lines(showsAmount, "cart post invoiceId", "pay post nodes.cart.body.id", "g -> cart -> pay")},
		{"a quote for the approved amount", unseen, lines(showsAmount, "quote post amount", "pay post nodes.quote.body.id", "g -> quote -> pay")},
		{"whose total is compared", "", lines(showsAmount, "quote post amount", "pay post nodes.quote.body.id", "g -> quote", when("quote", "pay", "outputs.body.total <= amount"))},
		{"a later list", unseen, lines(showsAmount, "b get", `c node type: wophost.forEach, config: {workflowId: child, items: "${nodes.b.body.rows}", inputs: {amount: "${amount}"}}`, "g -> b -> c")},
		{"a shown quote", "", lines(shows("${nodes.quote.body.total}"), "quote post invoiceId", "pay post nodes.quote.body.id", "quote -> g -> pay")},
		{"a user's id", idle, lines(shows("${user} owes ${amount}"), "b get", "suspend post nodes.b.body.id", "g -> b -> suspend")},
		{"a payee's", "", lines(showsAmount, "b get", "pay post [amount, nodes.b.body.id, nodes.b.body.iban]", "g -> b -> pay")},
		{"in place of a shown one", unseen, lines(shows("${amount} to ${iban}"), "b get", "pay post [amount, nodes.b.body.iban]", "g -> b -> pay")},
		{"whatever is latest", unseen, lines(shows("${user}"), "latest get", "b post nodes.latest.body.id", "g -> latest -> b")},
		{"a name is shown and the total paid", unseen, lines("a get", shows("${nodes.a.body.name}"), "pay post [nodes.a.body.name, nodes.a.body.total]", "a -> g -> pay")},
		{"the tax of a total", "", lines("a get", shows("${nodes.a.body.total}"), fetchNode("pay", "", postOf(`{a: "${nodes.a.body.total}", b: "${nodes.a.body.net}"}`)), "a -> g -> pay")},
		{"a fee on top", unseen, lines("a get", shows("${nodes.a.body.total}"), "pay post nodes.a.body.total + nodes.a.body.fee", "a -> g -> pay")},
		{"one that a constant caps", "", lines("b get", showsAmount, "pay post amount + nodes.b.body.fee", "g -> b", when("b", "pay", "outputs.body.fee <= cap"))},
		{"a receipt", "", lines(showsAmount, "pay post amount", "ledger post nodes.pay.body.fee", says("b", "Due ${nodes.pay.body.eta}"), "g -> pay -> ledger -> b")},
		{"the shown commit's image", "", lines(shows("${text}"), "build post text", "deploy post nodes.build.body.digest", "build -> g -> deploy")},
		{"a job's message", "", lines(shows("${user}"), "a post user", says("b", "Done: ${nodes.a.body.message}"), "g -> a -> b")},
		{"a fresh etag", "", lines("a get", "b get", shows("${nodes.a.body.total}"), "pay post [nodes.a.body.total, nodes.b.body.etag]", "a -> g -> b -> pay")},
		{"a plain go-ahead", "", lines(shows("Pay what is due?"), "b get", "pay post [nodes.b.body.total, iban]", "g -> b -> pay")},
		{"a name that says nothing", unseen, lines(showsAmount, "b get", "c post [amount, nodes.b.body.zuschlag]", "g -> b -> c")},
		{"beside a shown name", unseen, lines("a get", shows("${nodes.a.body.name}"), "c post [nodes.a.body.name, nodes.a.body.betrag]", "a -> g -> c")},
		{"added to what is shown", unseen, lines("a get", shows("${nodes.a.body.betrag}"), "c post nodes.a.body.betrag + nodes.a.body.zuschlag", "a -> g -> c")},
		{"a receipt beside what was approved", "", lines(shows("${user}"), "a post user", "b post [user, nodes.a.body.fqdn]", "g -> a -> b")},
		{"planned again", unseen, lines("a post invoiceId", shows("${nodes.a.body.changes}"), "b post invoiceId", "c post nodes.b.body.id", "a -> g -> b -> c")},
		{"a version that guards against a change", "", lines(fetchNode("a", "", `url: "https://a.example/${invoiceId}"`), shows("${nodes.a.body.text}"),
			callTo("publish", "${invoiceId}/publish", `"${nodes.a.body.version}"`), "a -> g -> publish")},
		{"unless a threshold skips it", unseen, lines("g gate autoApprove: amount < 5", "b get", "pay post nodes.b.body.total", "g -> b -> pay")},
	})
}

func TestAnUnseenInputIsRefusedOnlyIfItMisleads(t *testing.T) {
	const chosen, less, warned = "requester chooses", "worked out from it", `warning: nodes[1]: "pay" sends`
	sends := func(title, sent string) []string { return lines(shows(title), "pay post "+sent, "g -> pay") }
	unasked := func(title, rule, body string) []string {
		return lines(shows(title)+", autoApprove: "+rule, fetchNode("pay", "", postOf(body)), "g -> pay")
	}
	checkLoads(t, request, []loadCase{
		{"gross for net", chosen, sends("${order.net}", "order.gross")},
		{"the rest of an object", "", lines(shows("${order.total}"), callTo("pay", "${order.id}", `{a: "${order.total}", b: "${order.net}"}`), "g -> pay")},
		{"its payee", chosen, sends("${order.net}", "[order.net, order.iban]")},
		{"all of it", less, sends("${order.net}", "order")},
		{"a role by its id", chosen, sends("${user}", "[user, roleId]")},
		{"a flag in another language", chosen, sends("${user}", "[user, loeschen]")},
		{"an amount behind a fixed title", chosen, sends("Pay 25 EUR?", "amount")},
		{"behind a gate that says nothing", "", lines("g gate autoApprove: amount < 5", "pay post amount", "g -> pay")},
		{"a discount with a maximum", chosen, sends("${user}", "[user, tip]")},
		{"the text of the only mail", chosen, lines(shows("${user}"), says("b", "Dear ${user}, ${text}"), "g -> b")},
		{"of one after the payment", "", lines(showsAmount, "pay post amount", says("b", "Dear ${user}, ${text}"), "g -> pay -> b")},
		{"a flag that adds an action", `loeschen decides whether "b" runs`, lines(shows("${user}"), "a post user", "b post [user]", "g -> a", when("a", "b", "loeschen"))},
		{"and is shown", "", lines(shows("${user} ${loeschen}"), "a post user", "b post [user]", "g -> a", when("a", "b", "loeschen"))},
		{"the first lines", less, sends("${text.substring(0, 9)}", "text")},
		{"only the names", less, sends("${rows.map(r, r.name)}", "rows")},
		{"their sum", "", sends("${rows.map(r, r.total).sum()}", "rows")},
		{"another filter", less, sends("${rows.filter(r, r < 5)}", "rows.filter(r, r > 0)")},
		{"a rounded amount", less, sends("${int(amount)}", "amount")},
		{"a tax on top", less, sends("${amount}", "amount * 1.19")},
		{"from a constant", less, sends("${amount}", "amount + cap")},
		{"that the gate names", "", sends("${amount} and ${cap}", "amount + cap")},
		{"which is shown", "", sends("${amount * 1.19}", "amount * 1.19 * 100")},
		{"a role", chosen, sends("${user}", "[user, role]")},
		{"one that the gate is asked for", "", lines("s", shows("${user}"), "b post [user, role]", when("s", "g", `role == "admin"`), when("s", "b", `role != "admin"`), "g -> b")},
		{"one that spares it", chosen, unasked("${user}", `role == "viewer"`, `{a: "${user}", b: "${role}"}`)},
		{"one for the record", "", lines(shows("${user}"), "b post user", "audit post role", "g -> b -> audit")},
		{"a flag", chosen, sends("${user}", "[user, admin]")},
		{"an amount as text", chosen, sends("${user}", "[user, total]")},
		{"other text", chosen, sends("${amount}", "[amount, iban]")},
		{"a note, a year and an id", "", sends("${amount}", "[amount, note, year, invoiceId, invoice, reference]")},
		{"under a maximum", "", sends("${amount}", "amount + tip")},
		{"but not in place of what is shown", chosen, sends("${amount}", "tip")},
		{"the currency of an amount", chosen, sends("${amount}", "[amount, currency]")},
		{"whose default the title states", chosen, sends("Pay ${amount} EUR?", "[amount, currency]")},
		{"a masked amount", warned, sends("${salary}", "salary")},
		{"a size", less, sends("${size(rows)} payments", "rows")},
		{"beside an amount that is not sent", less, sends("${amount} in ${size(rows)} payments", "rows")},
		{"a size and a sum", "", sends("${size(rows)} payments of ${rows.sum()}", "rows")},
		{"a filtered list", less, sends("${rows.filter(r, r < 5).sum()}", "rows")},
		{"and sent so", "", sends("${rows.filter(r, r < 5).sum()}", "rows.filter(r, r < 5)")},
		{"a capped amount", less, sends("${math.least(amount, cap)}", "amount")},
		{"a net amount", less, sends("${amount - discount}", "amount")},
		{"beside the whole", idle, sends("${amount}, or ${amount - discount} net", "amount")},
		{"in cents", "", sends("${amount / 100}", "amount")},
		{"a text before it was redacted", chosen, lines("a post text", shows("${nodes.a.body.text}"), "b post text", "a -> g -> b")},
		{"how long it lasts", chosen, lines(shows("${user}"), `w node type: core.flow.wait, config: {seconds: "${hours}"}`, "b post user", "g -> w -> b")},
		{"a threshold on another member", chosen, unasked("${order.total}", "order.net < 5", `"${order.total}"`)},
		{"a threshold on the price", chosen, unasked("${qty} at ${price}", "price < 5", `{a: "${qty}", b: "${price}"}`)},
		{"a threshold on the amount", "", unasked("${qty} for ${amount}", "amount < 5", `{a: "${qty}", b: "${amount}"}`)},
	})
}

func TestABoundedSettingNeedNotBeShown(t *testing.T) {
	const head = `id: w
variables: [{name: user, type: string}, {name: amount, type: number}, {name: timeoutSeconds, type: number, maximum: 300}, {name: timeoutMs, type: number},
  {name: retries, type: number, default: 1, maximum: 5}, {name: hours, type: number, default: 1, maximum: 72}, {name: betrag, type: number, maximum: 900}]`
	const chosen = "requester chooses"
	sends := func(id, sent string) []string {
		return lines(shows("${user}"), id+" post [user, "+sent+"]", "g -> "+id)
	}
	checkLoads(t, head, []loadCase{
		{"a timeout", "", sends("b", "timeoutSeconds")},
		{"with no maximum", chosen, sends("b", "timeoutMs")},
		{"in place of a shown amount", chosen, lines(showsAmount, "b post timeoutSeconds", "g -> b")},
		{"a number with a default", `warning: nodes[1]: "b" sends retries`, sends("b", "retries")},
		{"in a payment", chosen, sends("pay", "retries")},
		{"how long access lasts", chosen, sends("b", "hours")},
		{"a number with none", chosen, sends("b", "betrag")},
	})
}

func TestASecondLookupReplacesNothingThatWasShown(t *testing.T) {
	const unseen = "no approver at"
	again := func(shown, path string, more ...string) []string {
		return append(more, fetchNode("a", "", `url: "https://a.example/vendors/${vendorId}"`), fetchNode("b", "", `url: "https://a.example/`+path+`", retry: {maxAttempts: 3}`),
			showsAmount+`, artifactData: {payee: "${nodes.a.`+shown+`}"}`, "pay post [amount, nodes.b.body.bank.iban]", "a -> g -> b -> pay")
	}
	checkLoads(t, request, []loadCase{
		{"shown in the whole answer", unseen, again("body", "vendors/${vendorId}")},
		{"in a part", unseen, again("body.bank", "vendors/${vendorId}?fresh=1")},
		{"by the first one's id", unseen, again("body", "vendors/${nodes.a.body.id}")},
		{"with the first in the ledger", unseen, again("body.bank.iban", "vendors/${vendorId}", "ledger post nodes.a.body.bank.iban", "pay -> ledger")},
		{"another record", "", again("body", "vendors/${invoiceId}")},
		{"another address", "", again("body", "payees/${vendorId}")},
	})
}

func TestACallMayMeanAValueFromBeforeAnEdit(t *testing.T) {
	const stale, keep = "before an approver could edit", `x set name: asked, value: "${amount}"`
	checkLoads(t, request, []loadCase{
		{"a partial capture", "", lines("hold post amount", editAmount, "capture post [nodes.hold.body.id, amount]", "hold -> g -> capture")},
		{"the old amount's plan", stale, lines("plan post amount", editAmount, "apply post [nodes.plan.body.id, amount]", "plan -> g -> apply")},
		{"a whole one", stale, lines("hold post amount", editAmount, "capture post nodes.hold.body.id", "hold -> g -> capture")},
		{"the old amount's quote", stale, lines("quote post amount", editAmount, "pay post [nodes.quote.body.id, amount]", "quote -> g -> pay")},
		{"both for the record", "", lines(keep, editAmount, "pay post amount", "audit post [asked, amount]", "x -> g -> pay -> audit")},
		{"only the old", stale, lines(keep, editAmount, "pay post amount", "audit post asked", "x -> g -> pay -> audit")},
		{"both, under any name", `give "b" withoutApproval: [edited.amount]`, lines(keep, editAmount, "pay post amount", "b post [asked, amount]", "x -> g -> pay -> b")},
		{"as the run's output", `give "b" withoutApproval: [edited.amount]`, lines(keep, editAmount, "pay post amount", `b copy asked: "${asked}"`, "x -> g -> pay -> b")},
		{"said of another member", stale, lines(keep, editAmount, "pay post amount", fetchNode("b", "[edited.note]", postOf(`"${asked}"`)), "x -> g -> pay -> b")},
		{"said to be meant", "", lines(keep, editAmount, "pay post amount", "b free asked", "x -> g -> pay -> b")},
	})
}

func TestWhereAnEditedTextMustGo(t *testing.T) {
	for _, c := range []struct {
		name, member string
		refused      bool
		lines        []string
	}{
		{"only a memo", "iban", true, lines(callTo("b", "${invoiceId}", `{memo: "To ${iban}"}`), "g -> b")},
		{"which a note is for", "note", false, lines(callTo("b", "${invoiceId}", `{memo: "Because ${note}"}`), "g -> b")},
		{"a note for the message alone", "note", false, lines("b post invoiceId", says("c", "Because ${note}"), "g -> b -> c")},
		{"saved and then published", "text", false, lines(callTo("b", "${invoiceId}", `"${text}"`), callTo("c", "${invoiceId}/publish", "{}"), "g -> b -> c")},
		{"or at the same time", "text", true, lines(callTo("b", "${invoiceId}", `"${text}"`), callTo("c", "${invoiceId}/publish", "{}"), "g -> b", "g -> c")},
		{"logged, and mailed by its id", "text", true, lines("log post text", "mail post invoiceId", "g -> log -> mail")},
	} {
		gate := mustParse(t, flowOf(request, append(c.lines, fmt.Sprintf(`g edit artifact: {%s: "${%[1]s}"}`, c.member))...)).Node("g")
		edit := editOf(t, `{"`+c.member+`":"a"}`, `{"`+c.member+`":"b"}`)
		if _, why := gate.IgnoredEdit(edit, workflow.EditReaders{}); (why != "") != c.refused {
			t.Errorf("%s: got %q", c.name, why)
		}
	}
}

func TestAnEditReachesAPaymentInFinally(t *testing.T) {
	for last, refused := range map[string]bool{"pay": true, "release": false} {
		gate := mustParse(t, flowOf(request+"\nfinally: ["+last+"]", editAmount, "a post amount", last+" post invoiceId", "g -> a -> "+last)).Node("g")
		edit := editOf(t, `{"amount":720}`, `{"amount":650}`)
		if _, why := gate.IgnoredEdit(edit, workflow.EditReaders{}); (why != "") != refused {
			t.Errorf("%s: got %q", last, why)
		}
	}
}

func TestAnEditReachesTheActionsFarAbove(t *testing.T) {
	const head, call = "\nvariables: [{name: amount, type: number}, {name: invoiceId, type: string}, {name: item, type: object}]", "c call workflowId: child, inputMapping: {amount: amount}, outputMapping: "
	gate, edit := mustParse(t, flowOf("id: child"+head, editAmount, "end", "g -> end")).Node("g"), editOf(t, `{"amount":720}`, `{"amount":650}`)
	isRefused := func(reads workflow.ParentReads) bool {
		_, why := gate.IgnoredEdit(edit, workflow.EditReaders{ParentActs: true, ParentTakes: []string{"amount"}, Parent: reads})
		return why != ""
	}
	middle := mustParse(t, flowOf("id: middle"+head, call+"{amount: amount}", `x set name: cents, value: "${amount * 100}"`, "c -> x")).Node("c")
	for sent, refused := range map[string]bool{"invoiceId": true, "cents": false} {
		top := mustParse(t, flowOf("id: top"+head, call+"{cents: cents}", "pay post "+sent, "c -> pay")).Node("c")
		if isRefused(middle.AfterChild(top.AfterChild(workflow.ParentReads{}))) != refused {
			t.Errorf("a grandparent that sends %s", sent)
		}
	}
	for picked, refused := range map[string]bool{"r.runId": true, "r.outputs.id": true, "r.outputs.amount": false, "r.outputs": false, "r.outputs.body.id": false} {
		list := mustParse(t, flowOf("id: top"+head, "c node type: wophost.forEach, config: {workflowId: child, items: [1]}", "pay post nodes.c.results.map(r, "+picked+")", "c -> pay")).Node("c")
		if isRefused(list.AfterChild(workflow.ParentReads{})) != refused {
			t.Errorf("a list's parent that sends %s", picked)
		}
	}
}

func TestAChildGoesByWhatTheGateShowed(t *testing.T) {
	const child, call = "id: child\nvariables: [{name: amount, type: number}, {name: invoiceId, type: string}, {name: currency, type: string, default: EUR}]", "c call workflowId: child"
	shown, again := shows("${nodes.a.body.sum}"), lines("b get", "pay post nodes.b.body.sum", "b -> pay")
	for _, c := range []struct {
		name, want    string
		stopsOldRuns  bool
		child, parent []string
	}{
		{"its own default", "would use its own default", false, lines("pay post [amount, currency]"), lines(shows("${amount} ${currency}"), call+", inputMapping: {amount: amount}", "g -> c")},
		{"one that is not shown", "[]", false, lines("pay post [amount, currency]"), lines(showsAmount, call+", inputMapping: {amount: amount}", "g -> c")},
		{"its own quote", "in child sends", false, lines("quote post invoiceId", "pay post nodes.quote.body.id", "quote -> pay"), lines(showsAmount, call+", inputMapping: {invoiceId: invoiceId}", "g -> c")},
		{"after a go-ahead", "[]", false, again, lines("g gate", call, "g -> c")},
		{"it looks again", "in child sends", true, again, lines("a get", shown, call, "a -> g -> c")},
		{"its parent does", "no approver at", true, lines("a get", shown, "a -> g"), append(lines(call, "c -> b"), again...)},
	} {
		parent, below, _ := linked(t, flowOf(request, c.parent...), flowOf(child, c.child...))
		// With no KnowsRules, both are taken for an earlier release's.
		link, err := (&workflow.Linker{Catalog: catalog, Find: func(string) (*workflow.Workflow, error) { return below, nil }}).Link(parent)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := link.Apply(parent).Seed(nil); !strings.Contains(fmt.Sprint(link.Problems), c.want) || (err != nil) != c.stopsOldRuns {
			t.Errorf("%s: got %v and %v", c.name, link.Problems, err)
		}
	}
}
