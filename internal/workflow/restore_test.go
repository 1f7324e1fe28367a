package workflow_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// meaning spells out what runs and their stored facts depend on.
func meaning(wf *workflow.Workflow) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s %s active=%v timeout=%v calls=%v triggers=%v\n", wf.ID, wf.Hash, wf.Active, wf.Timeout, wf.Calls, len(wf.Triggers))
	for _, v := range wf.Variables {
		fmt.Fprintf(&out, "variable %s %s required=%v sensitive=%v input=%v default=%s\n", v.Name, v.Type, v.Required, v.Sensitive, v.Input, []byte(v.Default))
	}
	for _, n := range wf.Nodes {
		traits := n.Step.Traits()
		fmt.Fprintf(&out, "node %d %s %s %s retry=%d/%v/%v disabled=%v effect=%v gate=%v sets=%v refused=%v\n", n.Index, n.ID, n.TypeID, n.Rule,
			n.Retry.Max, n.Retry.Delay(1), n.Retry.Delay(100), n.Disabled, traits.SideEffect, traits.IsGate, traits.Sets, n.Refusal() != "")
		if l := n.Loopback; l != nil {
			fmt.Fprintf(&out, "  loopback %s to %s of %d nodes, %d times, fail=%v history=%s\n", l.EdgeID, l.Target.ID, len(l.Region), l.MaxIterations, l.FailWhenExhausted, l.HistoryInput)
		}
	}
	for _, e := range wf.Edges {
		fmt.Fprintf(&out, "edge %d %s %s>%s back=%v if=%q refused=%v\n", e.Index, e.ID, e.Source.ID, e.Target.ID, e.Back, e.Condition(), e.Refusal() != "")
	}
	return out.String()
}

func restore(t rapid.TB, stored []byte, catalog workflow.Catalog) *workflow.Workflow {
	t.Helper()
	wf, err := workflow.Restore(stored, catalog)
	if err != nil {
		t.Fatal(err)
	}
	return wf
}

func storedDefinitions(t *testing.T) map[string][]byte {
	files, err := filepath.Glob("testdata/stored/*.json")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	definitions := map[string][]byte{}
	for _, file := range files {
		if definitions[strings.TrimSuffix(filepath.Base(file), ".json")], err = os.ReadFile(file); err != nil {
			t.Fatal(err)
		}
	}
	return definitions
}

var addMeanings = flag.Bool("add-meanings", false, "write the .txt of each stored definition that has none")

// Each .json is what a release answered for GET /admin/workflows/{id}. A .txt may
// change only to refuse a step that has been found unsafe.
func TestStoredDefinitionsKeepTheirMeaning(t *testing.T) {
	for name, stored := range storedDefinitions(t) {
		got, file := meaning(restore(t, stored, catalog)), "testdata/stored/"+name+".txt"
		want, err := os.ReadFile(file)
		if os.IsNotExist(err) && *addMeanings {
			want, err = []byte(got), os.WriteFile(file, []byte(got), 0o600)
		}
		if err != nil || got != string(want) {
			t.Errorf("%s: %v\ngot\n%swant\n%s", name, err, got, want)
		}
	}
}

// tightened is a later release, whose node types each have one more rule.
type tightened struct {
	workflow.Catalog
	rule func(workflow.NodeSpec) (goOn bool)
}

func (c tightened) Compile(spec workflow.NodeSpec) (workflow.Step, error) {
	if !c.rule(spec) {
		return nil, nil
	}
	return c.Catalog.Compile(spec)
}

func TestTighteningARuleIsHarmless(t *testing.T) {
	for rule, tighten := range map[string]func(workflow.NodeSpec) bool{
		"a problem": func(spec workflow.NodeSpec) bool { spec.Problem("no longer allowed"); return true },
		"a value":   func(spec workflow.NodeSpec) bool { return spec.OneOf("escalate", []string{"reject"}) },
		"many":      flood,
	} {
		later := tightened{catalog, tighten}
		for name, stored := range storedDefinitions(t) {
			wf := restore(t, stored, later)
			if got, want := meaning(wf), meaning(restore(t, stored, catalog)); got != want || len(wf.Problems) == 0 {
				t.Errorf("%s, %s: %d problems\ngot\n%swant\n%s", rule, name, len(wf.Problems), got, want)
			}
			if _, err := workflow.Parse(name, stored, later); err == nil {
				t.Errorf("%s, %s: it can still be pushed", rule, name)
			}
		}
	}
}

// flood reports more mistakes than are listed, after which Parse stops looking.
func flood(spec workflow.NodeSpec) bool {
	for i := range 60 {
		spec.Problem(fmt.Sprint("mistake ", i))
	}
	return true
}

func TestAStoredDefinitionPastALimitIsWhole(t *testing.T) {
	stored := strings.Replace(string(mustParse(t, graph("a")+"settings: {timeout: 1}").Document), `"timeout":1`, `"timeout":400000000000`, 1)
	stored = strings.Replace(stored, `"triggers":[`, `"triggers":[`+strings.Repeat(`{"type":"manual"},`, 30)+`{"type":"webhook"}`, 1)
	if wf := restore(t, []byte(stored), catalog); wf.Timeout.Milliseconds() != 400000000000 || len(wf.Triggers) != 31 || len(wf.Problems) < 2 {
		t.Errorf("%v, %d triggers, %v", wf.Timeout, len(wf.Triggers), wf.Problems)
	}
}

func TestOnlyTheUnsafeStepOfAStoredDefinitionFails(t *testing.T) {
	stored := storedDefinitions(t)
	wf := restore(t, stored["stale-read"], catalog)
	if _, err := wf.Node("gate").Bind(scope{}, nil); err != nil {
		t.Error(err)
	}
	if _, err := wf.Node("pay").Bind(scope{}, nil); err == nil || !strings.Contains(err.Error(), "read nodes.gate.artifact") {
		t.Errorf("the stale read: %v", err)
	}

	wf = restore(t, stored["default-threshold"], catalog)
	variables, err := wf.Seed(values(t, `{"amount":900}`))
	if holds, failed := wf.Edges[0].Holds(scope{variables: variables}, nil); err != nil || failed != nil || !holds {
		t.Errorf("with the default: %v, %v, %v", err, holds, failed)
	}
	if _, err := wf.Seed(values(t, `{"amount":900,"limit":1000}`)); err == nil || !strings.Contains(err.Error(), "input: true") {
		t.Errorf("a new run that replaces it: %v", err)
	}
	variables["limit"] = expr.Int(1000)
	if _, err := wf.Edges[0].Holds(scope{variables: variables}, nil); err == nil {
		t.Error("a run that had replaced it went on")
	}
}

func TestWhatAHostDoesNotUnderstandIsNotIgnored(t *testing.T) {
	known := string(mustParse(t, flowOf("id: w", "a gate title: x", "b", when("a", "b", "1 < 2"))).Document)
	for change, refused := range map[[2]string]string{
		{`"title"`, `"titles"`}:                   "a",
		{`"x"`, `"${1 +}"`}:                       "a",
		{`core.noop`, `wophost.later`}:            "b",
		{`"type":"expression"`, `"type":"later"`}: "edge",
		{`"settings"`, `"later":1,"settings"`}:    "start",
	} {
		wf := restore(t, []byte(strings.Replace(known, change[0], change[1], 1)), catalog)
		errs := map[string]error{}
		_, errs["a"] = wf.Node("a").Bind(scope{}, nil)
		_, errs["b"] = wf.Node("b").Bind(scope{}, nil)
		_, errs["edge"] = wf.Edges[0].Holds(scope{}, nil)
		_, errs["start"] = wf.Seed(nil)
		for part, err := range errs {
			if (err != nil) != (part == refused) {
				t.Errorf("%s: %s: %v", change[1], part, err)
			}
		}
	}
}
