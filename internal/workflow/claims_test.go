package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

const figures = `id: w
constants: {perHour: 3600, cap: 100}
variables: [{name: amount, type: number}, {name: estimate, type: number}, {name: total, type: number}, {name: tip, type: number, maximum: 20},
  {name: betrag, type: number}, {name: quantity, type: number}, {name: price, type: number}, {name: discount, type: number}, {name: risk, type: number},
  {name: amountCents, type: number}, {name: amountEur, type: number}, {name: budget, type: number, enum: [50, 100]}, {name: fee, type: string},
  {name: hours, type: number}, {name: estimatedHours, type: number}, {name: minutes, type: number}, {name: days, type: number}, {name: months, type: number},
  {name: user, type: string}, {name: urgent, type: boolean}, {name: rows, type: array}, {name: batch, type: object}, {name: item, type: object}]`

// checkFigureLinks is checkLinks with those variables.
func checkFigureLinks(t *testing.T, cases []linkCase) {
	t.Helper()
	for _, c := range cases {
		_, _, link := linked(t, flowOf(figures, c.parent...), flowOf(strings.Replace(figures, "id: w", "id: child", 1), c.child...))
		if got := fmt.Sprint(link.Problems); !strings.Contains(got, c.want) || c.want == "" && len(link.Problems) > 0 {
			t.Errorf("%s: got %s, want %q", c.name, got, c.want)
		}
	}
}

func spared(shown, rule string) string {
	return `g gate artifact: "${[` + shown + `]}", autoApprove: '` + rule + `'`
}

func TestAThresholdTestsTheNumberThatIsPaid(t *testing.T) {
	const untested, pays = "there too", `amount: "${amount}"`
	auto := func(shown, rule, id, body string) []string {
		return lines(spared(shown, rule), sends(id, "", body), "g -> "+id)
	}
	looked := func(shown, rule, query, body string) []string {
		return append(auto(shown, rule, "pay", body), fetchNode("b", "", `method: POST, url: "https://a.example/quotes", body: {v: "${`+query+`}"}`), "b -> g")
	}
	checkLoads(t, figures, []loadCase{
		{"an estimate", "test amount there too", auto("amount", "estimate < 100", "pay", pays)},
		{"under any name", "test betrag there too", auto("betrag", "risk < 3", "pay", `v: "${betrag}"`)},
		{"sent beside it", untested, auto("amount, estimate", "estimate < 100", "pay", pays+`, estimate: "${estimate}"`)},
		{"a member", untested, auto("batch", "batch.guess < 100", "pay", `amount: "${batch.amount}"`)},
		{"by edges", untested, lines("s", showsAmount, "pay post amount", when("s", "g", "estimate >= 100"), when("s", "pay", "estimate < 100"), "g -> pay")},
		{"in a call that is not named as a payment", untested, auto("amount", "estimate < 100", "do", pays)},
		{"a namesake", untested, auto("hours", "estimatedHours < 4", "do", `hours: "${hours}"`)},
		{"a looked-up amount", untested, looked("nodes.b.body.amount", "estimate < 100", "user", `amount: "${nodes.b.body.amount}"`)},
		{"a score, in another call", "warning: " + untested, auto("hours", "risk < 3", "do", `hours: "${hours}"`)},

		{"the amount", "", auto("amount", "amount < 100", "pay", pays)},
		{"both", "", auto("amount", "estimate < 100 && amount <= estimate", "pay", pays)},
		{"the total beside it", "", auto("amount, total", "amount < 100", "pay", pays+`, orderTotal: "${total}"`)},
		{"under another name", "", auto("betrag, quantity", "betrag < 100", "pay", `v: "${betrag}", n: "${quantity}"`)},
		{"a product", "", auto("price, quantity", "price * quantity < 100", "pay", `amount: "${price * quantity}"`)},
		{"a maximum", "", auto("tip", "estimate < 100", "pay", `amount: "${tip}"`)},
		{"no number", "", auto("amount", "urgent", "pay", pays)},
		{"a discount on a price", "", auto("price, discount", "discount <= 10", "do", `price: "${price}", discount: "${discount}"`)},
		{"a deployment's number", "", auto("betrag", "risk < 3", "deploy", `v: "${betrag}"`)},
		{"a published discount", "", auto("price, discount", "discount <= 10", "publish", `price: "${price}", discount: "${discount}"`)},
		{"a looked-up fee afterwards", "", append(looked("amount, nodes.b.body.fee", "amount < 100", "user", pays), "charge post nodes.b.body.fee", "pay -> charge")},
		{"no amount", "", auto("user", "risk < 3", "do", `user: "${user}"`)},
		{"converted by a service", "", looked("amount, nodes.b.body.amount", "amount < 100", "amount", `amount: "${nodes.b.body.amount}"`)},
		{"held to it on the way", "", append(auto("amount", "estimate < 100", "pay", pays), "s", when("s", "g", "amount * 0.9 <= estimate"))},
		{"seen at another gate", "", append(auto("amount", "estimate < 100", "pay", pays), "h gate title: '${amount}'", "h -> g")},
	})
}

func TestAThresholdOnAListTestsItsAmounts(t *testing.T) {
	const untested, sum = ".*.amount there too", "rows.map(r, r.amount).sum()"
	each := func(items string) string {
		return `c node type: wophost.forEach, config: {workflowId: child, items: "${` + items + `}"}`
	}
	auto := func(rule string, more ...string) []string {
		return append(more, spared("rows", rule), each("rows"), "g -> c")
	}
	edges := func(tested string) []string {
		return lines("s", `g gate artifact: "${rows}"`, each("rows"), when("s", "g", tested+" > 100"), when("s", "c", tested+" <= 100"), "g -> c")
	}
	pays := lines("pay post item.amount")
	checkFigureLinks(t, []linkCase{
		{"a stated total", untested, auto("total < 100"), pays},
		{"by edges", untested, edges("total"), pays},
		{"in the same object", untested, lines(spared("batch", "batch.total < 100"), each("batch.rows"), "g -> c"), pays},
		{"its size", untested, auto("size(rows) < 3"), pays},
		{"its size by edges", untested, edges("size(rows)"), pays},
		{"a total and a size", untested, auto("total < 100 && rows.size() < 3"), pays},
		{"another member", untested, auto("rows.map(r, r.guess).sum() < 100"), pays},
		{"a total that is recorded", untested, lines(spared("rows, total", "total < 100"), each("rows"), "ledger post total", "g -> c -> ledger"), pays},
		{"a child that is not named as a payment", untested, auto("total < 100"), lines("do post item.amount")},

		{"the sum", "", auto(sum + " < 100"), pays},
		{"the sum by edges", "", edges(sum), pays},
		{"the sum in a variable", "", auto("all < 100", `x set name: all, value: "${`+sum+`}"`, "x -> g"), pays},
		{"each amount", "", auto("rows.all(r, r.amount < 100)"), pays},
		{"no large one", "", auto("size(rows.filter(r, r.amount > 100)) == 0"), pays},
		{"a total that is compared", "", auto("total < 100 && total == " + sum), pays},
		{"compared on the way", "", auto("total < 100", "s", when("s", "g", "total == "+sum)), pays},
		{"capped in the child", "", auto("total < 100"), lines("s", "pay post item.amount", when("s", "pay", "item.amount <= 50"))},
		{"asked in the child", "", auto("total < 100"), lines("h gate title: '${item.amount}'", "pay post item.amount", "h -> pay")},
		{"no amounts", "", auto("size(rows) < 3"), lines("do post item.user")},
	})
}

func TestAThresholdInAChildTestsWhatItsParentPays(t *testing.T) {
	parent := lines("c call workflowId: child, inputMapping: {amount: amount, estimate: estimate}", "pay post amount", "c -> pay")
	checkFigureLinks(t, []linkCase{
		{"an estimate", "test amount there too", parent, lines(spared("amount", "estimate < 100"))},
		{"the amount", "", parent, lines(spared("amount, estimate", "amount < 100"))},
		{"no threshold", "", parent, lines(shows("${amount} ${estimate}"))},
		{"capped there", "", parent, lines("s", spared("amount", "estimate < 100"), "no node type: core.fail, config: {message: no}", when("s", "g", "amount <= estimate"), when("s", "no", "amount > estimate"))},
		{"a second gate that always asks", "", parent, lines(spared("amount", "estimate < 100"), "h gate title: '${amount}'", "g -> h")},
	})
}
