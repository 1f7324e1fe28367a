package workflow_test

import "testing"

func TestTheCurrencyOfAnAmountIsShown(t *testing.T) {
	const chosen, unseen = "sends currency, which the requester chooses", "sends nodes.a.body.currency, which no approver"
	found := func(title, path string) []string {
		return after("i/${invoiceId}", approved("${nodes.a.body.total}"+title, "POST", path, "", `amount: "${nodes.a.body.total}", currency: "${nodes.a.body.currency}"`))
	}
	tested := found(" EUR", "pay")
	tested[len(tested)-1] = when("a", "g", `outputs.body.currency == "EUR"`)
	checkLoads(t, named, []loadCase{
		{"another is stated", chosen, approved("${amount} EUR", "POST", "pay", "amount currency")},
		{"none is", chosen, approved("${amount}", "POST", "pay", "amount currency")},
		{"of a limit", chosen, approved("${amount}", "PUT", "limits", "amount currency")},
		{"looked up", unseen, found(" EUR", "pay")},
		{"looked up, and none stated", unseen, found("", "pay")},
		{"a refund said to be in another", unseen, found(" EUR", "refunds")},
		{"a refund has its charge's", "", found("", "refunds")},
		{"shown from the lookup", "", found(" ${nodes.a.body.currency}", "pay")},
		{"tested", "", append(tested, "x", when("a", "x", `outputs.body.currency != "EUR"`))},
		{"shown", "", approved("${amount} ${currency}", "POST", "pay", "amount currency")},
		{"the only one", "", approved("${amount} EUR", "POST", "pay", "amount bookCurrency")},
		{"spelt out", "", approved("${amount} EUR", "POST", "pay", "amount", "currency: EUR")},
		{"with no amount", "", approved("${vendorName}", "POST", "vendors", "vendorName currency")},
		{"a plain go-ahead", "", approved("Go?", "POST", "pay", "currency")},
		{"in the ledger", "", append(approved("${amount}", "POST", "pay", "amount"), "ledger post [amount, currency]", "b -> ledger")},
		{"of a quote that is shown", "", after("quote?c=${currency}", approved("${amount} ${nodes.a.body.name}", "POST", "pay", "amount currency"))},
	})
}
