package workflow_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/workflow"
)

var catalog = nodes.NewCatalog(fetch.Type(fetch.Options{}))

const refund = `id: refund
version: 1.10
triggers: [manual, webhook]
variables:
  - {name: refundId, type: string, required: true}
  - {name: amount, type: number, required: true}
  - {name: country, type: string, default: no}
  - {name: card, type: string, sensitive: true}
nodes:
  - id: check
    type: core.identity
    inputs: {large: "${amount > 500}", limit: 500, note: "Rückerstattung ${refundId}"}
  - id: finance
    type: core.approvalGate
    config:
      title: Refund ${amount}?
      description: |
        Two lines
        of text.
      approverGroupRefs: [finance]
      requiredApprovals: 2
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example/refunds
      body: {id: "${refundId}", cents: "${amount * 100}"}
edges:
  - {from: check, to: finance, condition: outputs.large}
  - {from: check, to: pay, condition: "!outputs.large"}
  - finance -> pay
metadata: {team: payments}
`

func parse(source string) (*workflow.Workflow, error) {
	return workflow.Parse("w.yaml", []byte(source), catalog)
}

func mustParse(t *testing.T, source string) *workflow.Workflow {
	t.Helper()
	wf, err := parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return wf
}

// graph writes a workflow of noop nodes, but for those whose id starts with
// "gate", which are approvals that offer refine.
func graph(ids string, edges ...string) string {
	source := "id: w\nnodes:\n"
	for id := range strings.FieldsSeq(ids) {
		kind := "core.noop"
		if strings.HasPrefix(id, "gate") {
			kind = "core.approvalGate, config: {actions: [accept, reject, refine]}"
		}
		source += "- {id: " + id + ", type: " + kind + "}\n"
	}
	return source + "edges: [" + strings.Join(edges, ", ") + "]\n"
}

func values(t *testing.T, object string) expr.Values {
	t.Helper()
	members, err := expr.Plain(jsontext.Value(object)).Members()
	if err != nil {
		t.Fatal(err)
	}
	return members
}

type scope struct {
	variables expr.Values
	outputs   map[string]expr.Values
}

func (s scope) Variable(name string) (expr.Value, bool) {
	v, ok := s.variables[name]
	return v, ok
}

func (s scope) Outputs(id string) (expr.Values, bool) {
	outputs, ok := s.outputs[id]
	return outputs, ok
}

func (scope) Run() expr.Run { return expr.Run{} }
