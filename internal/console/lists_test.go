package console_test

import "testing"

func TestARunShowsHowFarItsListHasGot(t *testing.T) {
	s, b := startSite(t, ""), startBrowser(t)
	s.push("order", object{
		"variables": []object{{"name": "item", "type": "number"}},
		"nodes":     []object{{"id": "begin", "type": "core.noop"}, {"id": "gate", "type": "core.approvalGate"}},
		"edges":     []object{{"from": "begin", "to": "gate", "condition": "item > 100"}},
	})
	s.push("orders", object{"nodes": []object{{"id": "each", "type": "wophost.forEach", "config": object{
		"items": []any{1, 500, "many", 2}, "workflowId": "order", "onChildFailure": "collect",
	}}}})
	b.open(s.URL + runPage(s.admin.CreateRun(object{"workflowId": "orders"})))
	b.signIn(s.admin.Key)
	b.see("#list-each", "3 of 4 items ended", "2 completed", "1 waiting for a person", "1 failed", "must be a number")
	b.see("#waits", "orders/each waits for a child run", "order/gate waits for approval of")
	b.inspect("run-list")
	b.follow("#list-each .tree a")
	b.see("#requests", "gate")
}
