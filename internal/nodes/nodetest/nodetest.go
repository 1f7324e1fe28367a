// Package nodetest loads and starts one node, for the tests of node types.
package nodetest

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/workflow"
)

// Variables is a run that has only variables.
type Variables expr.Values

func (vs Variables) Variable(name string) (expr.Value, bool) { v, ok := vs[name]; return v, ok }
func (Variables) Outputs(string) (expr.Values, bool)         { return nil, false }
func (Variables) Run() expr.Run                              { return expr.Run{Tenant: "acme"} }

// Plain is JSON that anyone may see.
func Plain(json string) expr.Value { return expr.Plain(jsontext.Value(json)) }

// Sensitive is JSON that is masked.
func Sensitive(json string) expr.Value { return expr.Sensitive(jsontext.Value(json)) }

// Parse loads a workflow whose node n has the given members, in YAML's flow style.
func Parse(options fetch.Options, node, edges string) (*workflow.Workflow, error) {
	return workflow.Parse("test.yaml", []byte(`
id: test
# Nodes set a and b, so that these may hold values of any type.
nodes:
  - {id: n, `+node+`}
  - {id: next, type: core.noop}
  - {id: setA, type: core.setVariable, config: {name: a, value: null}}
  - {id: setB, type: core.setVariable, config: {name: b, value: null}}
edges: [setA -> setB -> n, `+edges+`]
`), nodes.NewCatalog(fetch.Type(options)))
}

// Load is Parse for a node that must load.
func Load(t testing.TB, options fetch.Options, node, edges string) *workflow.Node {
	t.Helper()
	wf, err := Parse(options, node, edges)
	if err != nil {
		t.Fatal(err)
	}
	return wf.Node("n")
}

// StartNode binds the inputs of a node and starts it.
func StartNode(t testing.TB, node *workflow.Node, scope Variables) (nodes.Outcome, error) {
	t.Helper()
	inputs, err := node.Bind(scope, nil)
	if err != nil {
		t.Fatal(err)
	}
	return node.Step.(nodes.Runner).Start(scope, inputs)
}

// Start loads and starts a node, which must give a T.
func Start[T nodes.Outcome](t *testing.T, node string, scope Variables) T {
	t.Helper()
	outcome, err := StartNode(t, Load(t, fetch.Options{}, node, ""), scope)
	if err != nil {
		t.Fatalf("%s: %v", node, err)
	}
	return outcome.(T)
}

// StartFails loads a node whose start must fail for good, with that code and message.
func StartFails(t *testing.T, node string, scope Variables, code fault.Code, message string) {
	t.Helper()
	_, err := StartNode(t, Load(t, fetch.Options{}, node, ""), scope)
	if WantFailure(t, err, code, message).Retryable {
		t.Errorf("%s would be retried", node)
	}
}

// WantFailure requires a failure with that code, whose message holds that text.
func WantFailure(t *testing.T, err error, code fault.Code, message string) *nodes.Failure {
	t.Helper()
	failure, ok := errors.AsType[*nodes.Failure](err)
	if !ok || failure.Code != code || !strings.Contains(failure.Message, message) {
		t.Fatalf("got %#v, want %s with %q", err, code, message)
	}
	return failure
}

// WantJSON requires equal JSON, however it is spelt.
func WantJSON(t *testing.T, got jsontext.Value, want string) {
	t.Helper()
	if !expr.Equal(got, jsontext.Value(want)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
