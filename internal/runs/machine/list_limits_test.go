package machine_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/simulate"
)

func TestAListLeavesOutTheOutputsThatDoNotFit(t *testing.T) {
	w := simulate.New(epoch,
		define(t, "one", `variables: [{name: item, type: number}, {name: text, type: string}]
nodes: [{id: give, type: core.identity, inputs: {text: "${text}"}}]`),
		define(t, "all", `variables: [{name: text, type: string}]
nodes: [{id: each, type: wophost.forEach, config: {items: "${[1, 2, 3, 4, 5, 6, 7]}", workflowId: one, inputs: {text: "${text}"}}}]`))
	run := must.Get(w.Start("all", ada, expr.Values{"text": expr.String(strings.Repeat("x", 1_000_000))}, journal.Limits{}))
	outputs, _ := run.Outputs("each")
	equal(t, len(outputs["results"].Elements()), 7)
	equal(t, strings.Count(string(outputs["results"].Real), `"outputsOmitted":true`), 1)
}
