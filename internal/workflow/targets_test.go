package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheTargetOfACallIsShown(t *testing.T) {
	const chosen = "requester chooses"
	const head = `id: w
variables: [{name: email, type: string}, {name: userId, type: string}, {name: managerId, type: string}, {name: orgId, type: string}, {name: orderId, type: string},
  {name: reason, type: string}, {name: cluster, type: string}, {name: amount, type: number}, {name: person, type: object}]`
	l := func(title, method, path, body string) []string {
		return lines(shows(title), asks("b", method, path, body), "g -> b")
	}
	checkLoads(t, head, []loadCase{
		{"a text in the path", chosen, l("${amount}", "POST", "clusters/${cluster}/scale", `n: "${amount}"`)},
		{"whom to delete", chosen, l("${email}", "DELETE", "users/${userId}", "")},
		{"in the query", chosen, l("${reason}", "DELETE", "users?id=${userId}", "")},
		{"in the body", chosen, l("${reason}", "POST", "delete", `userId: "${userId}"`)},
		{"a member", chosen, l("${person.email}", "DELETE", "users/${person.id}", "")},
		{"another id", chosen, l("${userId}", "POST", "users/${managerId}/reset", "")},
		{"an id for an address", chosen, l("${email} ${amount}", "POST", "users/${userId}/credits", `n: "${amount}"`)},
		{"shown", "", l("${email} ${userId}", "DELETE", "users/${userId}", "")},
		{"looked up", "", lines(asks("a", "GET", "users/${userId}", ""), shows("${nodes.a.body.email}"), asks("b", "DELETE", "users/${userId}", ""), "a -> g -> b")},
		{"where it is kept", "", l("${email}", "DELETE", "orgs/${orgId}/members/${email}", "")},
		{"what one is removed from", "", l("${email}", "POST", "orgs/${orgId}/remove", `email: "${email}"`)},
		{"what an amount is taken from", "", l("${amount}", "POST", "orgs/${orgId}/withdraw", `amount: "${amount}"`)},
		{"cleared up after the work", "", lines(shows("${amount}"), "pay post amount", asks("b", "DELETE", "carts/${orderId}", ""), "g -> pay -> b")},
		{"whose shown order it is", "", l("${email} ${orderId}", "POST", "refunds", `order: "${orderId}", user: "${userId}"`)},
		{"who takes over", "", l("${userId}", "DELETE", "users/${userId}?heir=${managerId}", "")},
		{"what a refund is filed under", "", l("${amount} ${email}", "POST", "orders/${orderId}/refunds", `n: "${amount}"`)},
		{"a plain go-ahead", "", l("Cancel it?", "POST", "orders/${orderId}/cancel", "")},
	})
	for title, want := range map[string]string{"${email}": chosen, "${userId}": "[]"} {
		parent := flowOf(head, shows(title), "c call workflowId: child, inputMapping: {userId: userId}", "g -> c")
		_, _, link := linked(t, parent, flowOf(strings.Replace(head, "id: w", "id: child", 1), asks("b", "DELETE", "users/${userId}", ""), "x", "b -> x"))
		if got := fmt.Sprint(link.Problems); !strings.Contains(got, want) {
			t.Errorf("in a child, under %s: got %s, want %q", title, got, want)
		}
	}
}

func TestAnUnseenIDDoesNotStandInForWhatIsShown(t *testing.T) {
	const chosen, name = "requester chooses", "${amount} ${nodes.a.body.vendorName}"
	checked := after("i/${invoiceId}", approved(name, "POST", "pay", "amount vendorId"))
	checked[len(checked)-1] = when("a", "g", "outputs.body.vendorId == vendorId")
	checkLoads(t, named, []loadCase{
		{"a looked-up name", chosen, after("i/${invoiceId}", approved(name, "POST", "pay", "amount vendorId invoiceId"))},
		{"a looked-up id", chosen, after("i/${invoiceId}", approved("${amount} ${nodes.a.body.vendorId}", "POST", "pay", "amount vendorId"))},
		{"an object's name", chosen, approved("${amount} ${vendor.name}", "POST", "pay", "amount vendorId")},
		{"under another key", chosen, approved("${amount} ${vendor.name}", "POST", "pay", "amount", `to: "${vendorId}"`)},
		{"a name in the memo", chosen, approved("${amount} ${vendorName}", "POST", "pay", "amount vendorId", `memo: "${vendorName}"`)},
		{"another order's charge", chosen, after("o/${orderId}", approved("${amount} ${orderId} ${nodes.a.body.customer}", "POST", "refunds", "amount chargeId"))},
		{"looked up by it", "", after("v/${vendorId}", approved(name, "POST", "pay", "amount vendorId"))},
		{"the lookup's own", "", after("i/${invoiceId}", approved(name, "POST", "pay", "amount", `vendorId: "${nodes.a.body.vendorId}"`))},
		{"compared", "", append(checked, "x", when("a", "x", "outputs.body.vendorId != vendorId"))},
		{"both shown", "", approved("${amount} ${vendor.name} ${vendorId}", "POST", "pay", "amount vendorId")},
		{"of one object", "", approved("${amount} ${vendor.name}", "POST", "pay", "amount", `vendorId: "${vendor.id}"`)},
		{"a new name", "", approved("${vendorName}", "PUT", "vendors/${vendorId}", "", `name: "${vendorName}"`)},
		{"the order goes too", "", approved("${amount} ${orderId}", "POST", "refunds", "amount orderId chargeId")},
		{"the payee is shown", "", approved("${amount} ${iban} ${invoiceId}", "POST", "pay", "amount iban paymentId")},
		{"an order's number", "", approved("${amount} ${orderNumber}", "POST", "refunds", "amount orderId")},
		{"the order's charge", "", after("o/${orderId}", approved("${amount} ${orderId}", "POST", "refunds", "amount", `chargeId: "${nodes.a.body.chargeId}"`))},
		{"filed under an invoice", "", approved("${amount} ${vendor.name}", "POST", "pay", "amount invoiceId", `to: "${vendor.name}"`)},
	})
}
