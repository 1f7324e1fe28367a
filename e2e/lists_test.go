package e2e

import (
	"strconv"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestAListGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, hosttest.WithWorkflows(t, `
id: orders
variables: [{name: orders, type: array}]
nodes: [{id: each, type: wophost.forEach, config: {items: "${orders}", workflowId: order, maxConcurrency: 1}}]`, `
id: order
variables: [{name: item, type: number}]
nodes: [{id: begin, type: core.noop}, {id: gate, type: core.approvalGate}, {id: done, type: core.identity, inputs: {twice: "${item * 2}"}}]
edges: [{from: begin, to: gate, condition: item == 0}, {from: begin, to: done, condition: item != 0}, gate -> done]`))
	// More than one commit takes.
	orders := make([]int, 150)
	for i := range orders {
		orders[i] = i
	}
	run := server.Admin("acme").CreateRun(hosttest.Object{"workflowId": "orders", "inputs": hosttest.Object{"orders": orders}})
	server.Restart()

	client := server.Admin("acme")
	run = client.Run(run.ID)
	hosttest.Eventually(t, "every child's start", func() bool { return len(run.Events("node.dispatched")) == len(orders) })
	client.Run(run.Events("node.dispatched")[0].Text("payload.childRunId")).Resolve("gate", hosttest.Object{"action": "accept"}).Want(200)
	run.Await("completed")
	results := run.Events("run.completed")[0].At("payload.outputs.results").Items()
	if len(results) != len(orders) {
		t.Fatalf("got %d results", len(results))
	}
	for i, result := range results {
		if result.At("outputs.twice").String() != strconv.Itoa(2*i) {
			t.Errorf("result %d is %s", i, result)
		}
	}
}

func TestAListWaitsForRoomUnderAQuota(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t,
		"id: orders\nnodes: [{id: each, type: wophost.forEach, config: {items: [1, 2, 3], workflowId: order}}]",
		"id: order\nnodes: [{id: wait, type: core.delay, config: {ms: 1}}]"))
	s.Admin("acme")
	operatorOf(t, s).ok("tenants", "limit", "acme", "--open-runs", "3")
	s.Restart()
	run := startWith(s.Admin("acme"), "orders", nil)
	if run.Await("completed"); run.Events("run.completed")[0].At("payload.outputs.completed").String() != "3" {
		t.Errorf("got %s", run.Events("run.completed")[0])
	}
}
