package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

func TestAPatchThatStoresAPaymentsIDNeedsNoEdit(t *testing.T) {
	const header, refused = "id: w\nvariables: [{name: amount, type: number}, {name: orderId, type: string}, {name: otherId, type: string}]", "warning: nodes[0]: every edit will be refused"
	then := func(method, record, body string) []string {
		return lines(editAmount, "refund post [amount, orderId]", fetchNode("link", "", `method: `+method+`, url: "https://b.example/orders/${`+record+`}", body: `+body), "g -> refund -> link")
	}
	checkLoads(t, header, []loadCase{
		{"only the id", "", then("PATCH", "orderId", `{refundId: "${nodes.refund.body.id}"}`)},
		{"more than the id", refused, then("PATCH", "orderId", `{refundId: "${nodes.refund.body.id}", credit: full}`)},
		{"another record", refused, then("PATCH", "otherId", `{refundId: "${nodes.refund.body.id}"}`)},
		{"a POST", refused, then("POST", "orderId", `{refundId: "${nodes.refund.body.id}"}`)},
	})
}

func TestARoleInBracketsDescribesAUserWhoIsDeleted(t *testing.T) {
	deletes := func(title, path string) []string {
		return lines(shows(title), fetchNode("del", "", `method: DELETE, url: "https://a.example/`+path+`"`), "g -> del")
	}
	checkLoads(t, "id: w\nvariables: [{name: userId, type: string}, {name: role, type: string}]", []loadCase{
		{"in brackets", "", deletes("Remove ${userId} (${role}) from the directory?", "users/${userId}")},
		{"the role is what goes", unsentValue, deletes("Remove ${role} from ${userId}?", "users/${userId}")},
		{"access is what goes", unsentValue, deletes("Remove the access of ${userId} (${role})?", "users/${userId}")},
		{"every role goes", unsentValue, deletes("Remove ${userId} (${role})?", "users/${userId}/roles")},
	})
}

func TestAParentNeedNotTakeBackWhatAnEditRuleFixes(t *testing.T) {
	const variables = "\nvariables: [{name: amount, type: number}, {name: payee, type: string}]"
	parent := flowOf("id: w"+variables, "c call workflowId: child, inputMapping: {amount: amount, payee: payee}, outputMapping: {amount: amount}", "pay post [amount, payee]", "c -> pay")
	for rule, loads := range map[string]bool{
		"edited.amount <= original.amount && edited.payee == original.payee": true,
		"edited.amount <= original.amount || edited.payee == original.payee": false,
		"edited.amount <= original.amount":                                   false,
	} {
		child := flowOf("id: child"+variables, `g node type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {amount: "${amount}", payee: "${payee}"}, editRule: "`+rule+`"}`)
		_, err := workflow.Load([]string{write(t, map[string]string{"a.yaml": parent, "child.yaml": child})}, catalog)
		if loads && err != nil || !loads && !strings.Contains(fmt.Sprint(err), "payee keeps its old value") {
			t.Errorf("%s: got %v", rule, err)
		}
		takesPayee := strings.Replace(parent, "outputMapping: {amount: amount}", "outputMapping: {payee: payee}", 1)
		if _, err := workflow.Load([]string{write(t, map[string]string{"a.yaml": takesPayee, "child.yaml": child})}, catalog); !strings.Contains(fmt.Sprint(err), "amount keeps its old value") {
			t.Errorf("%s, taking only the payee: got %v", rule, err)
		}
	}
}
