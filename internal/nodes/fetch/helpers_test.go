package fetch_test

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

// variables is a run that has only variables.
type variables expr.Values

func (vs variables) Variable(name string) (expr.Value, bool) { v, ok := vs[name]; return v, ok }
func (variables) Outputs(string) (expr.Values, bool)         { return nil, false }
func (variables) Run() expr.Run                              { return expr.Run{Tenant: "acme"} }

func plain(json string) expr.Value     { return expr.Plain(jsontext.Value(json)) }
func sensitive(json string) expr.Value { return expr.Sensitive(jsontext.Value(json)) }

// parse loads a workflow whose node n has the given members, in YAML's flow style.
func parse(options fetch.Options, node, edges string) (*workflow.Workflow, error) {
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

func load(t testing.TB, options fetch.Options, node, edges string) *workflow.Node {
	t.Helper()
	wf, err := parse(options, node, edges)
	if err != nil {
		t.Fatal(err)
	}
	return wf.Node("n")
}

func startNode(t testing.TB, node *workflow.Node, scope variables) (nodes.Outcome, error) {
	t.Helper()
	inputs, err := node.Bind(scope, nil)
	if err != nil {
		t.Fatal(err)
	}
	return node.Step.(nodes.Runner).Start(scope, inputs)
}

func start[T nodes.Outcome](t *testing.T, node string, scope variables) T {
	t.Helper()
	outcome, err := startNode(t, load(t, fetch.Options{}, node, ""), scope)
	if err != nil {
		t.Fatalf("%s: %v", node, err)
	}
	return outcome.(T)
}

func wantFailure(t *testing.T, err error, code fault.Code, message string) *nodes.Failure {
	t.Helper()
	failure, ok := errors.AsType[*nodes.Failure](err)
	if !ok || failure.Code != code || !strings.Contains(failure.Message, message) {
		t.Fatalf("got %#v, want %s with %q", err, code, message)
	}
	return failure
}

func wantJSON(t *testing.T, got jsontext.Value, want string) {
	t.Helper()
	if !expr.Equal(got, jsontext.Value(want)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
