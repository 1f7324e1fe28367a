package registry_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// stricter is a later release, which refuses every gate.
type stricter struct {
	workflow.Catalog
	compiled *atomic.Int32
}

func (s stricter) Compile(spec workflow.NodeSpec) (workflow.Step, error) {
	if s.compiled.Add(1); spec.TypeID == "core.approvalGate" {
		spec.Problem("a new rule")
	}
	return s.Catalog.Compile(spec)
}

func TestAWorkflowThatBreaksANewRuleIsMarkedAndStillStarts(t *testing.T) {
	ctx, options := t.Context(), options(t, nil)
	mustPut(t, open(t, options), refund)
	var compiled atomic.Int32
	options.Catalog = stricter{options.Catalog, &compiled}
	r := open(t, options)
	compiled.Store(0)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := r.Startable(ctx, "acme", "refund"); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	listed, err := r.ListChecked(ctx, "acme")
	if err != nil || len(listed) != 2 || listed[0].Problems != nil || fmt.Sprint(listed[1].Problems) != "[{0 0 nodes[0].config a new rule}]" {
		t.Errorf("%+v, %v", listed, err)
	}
	if compiled.Load() != 1 {
		t.Errorf("its node was compiled %d times", compiled.Load())
	}
	_, err = put(t, r, refund)
	wantCode(t, err, fault.Validation, "a new rule")
}

func TestARevisionFromANewerHostIsNotStarted(t *testing.T) {
	ctx, options := t.Context(), options(t, nil)
	mustPut(t, open(t, options), refund)
	var w store.Write
	w.Exec(`UPDATE workflow_revisions SET summary = $1`, fmt.Appendf(nil, `{"id":"refund","format":%d}`, workflow.Format+1))
	if err := options.DB.Commit(ctx, &w); err != nil {
		t.Fatal(err)
	}
	r := open(t, options)
	_, err := r.Startable(ctx, "acme", "refund")
	wantCode(t, err, fault.Unavailable, "newer version")
	if listed, err := r.ListChecked(ctx, "acme"); err != nil || len(listed[1].Problems) != 1 {
		t.Errorf("%+v, %v", listed, err)
	}
}

func TestAChildsGateBindsItsParent(t *testing.T) {
	ctx, r := t.Context(), open(t, options(t, nil))
	const parent = `id: parent
variables: [{name: amount, type: number}]
nodes:
  - {id: ask, type: core.subWorkflow, config: {workflowId: child, inputMapping: {sum: amount}}}
  - {id: pay, type: core.identity, inputs: {paid: "${amount}"}}
edges: [ask -> pay]`
	child := func(config string) {
		mustPut(t, r, "id: child\nvariables: [{name: sum, type: number}]\nedges: [gate -> end]\n"+
			"nodes: [{id: gate, type: core.approvalGate, config: {"+config+"}}, {id: end, type: core.noop}]")
	}
	start := func() error {
		wf, err := r.Startable(ctx, "acme", "parent")
		if err == nil {
			_, err = wf.Seed(nil)
		}
		if err == nil {
			err = wf.CheckConfigurable("acme", []byte(`{"run":{"recursionLimit":3}}`))
		}
		return err
	}
	mustPut(t, r, parent)
	if child(""); start() != nil {
		t.Error(start())
	}
	child("approversList: [ana]")
	wantCode(t, start(), fault.Validation, "has a restricted gate")
	child(`actions: [edit-accept], artifact: {sum: "${sum}"}`)
	wantCode(t, start(), fault.NodeConfigInvalid, "amount keeps its old value")
	if found, err := r.Check(ctx, "acme", "parent"); err != nil || len(found.Problems) != 1 {
		t.Errorf("%+v, %v", found, err)
	}
	_, err := put(t, r, parent)
	wantCode(t, err, fault.Validation, "outputMapping")
}

func TestCompiledDefinitionsAreBoundedInBytesAndForgotten(t *testing.T) {
	ctx, r := t.Context(), open(t, options(t, nil))
	kept := map[string]weak.Pointer[workflow.Workflow]{}
	// Each counts as 9 MB, and takes little time to compile.
	expressions := strings.Repeat("${'"+strings.Repeat("a", 4000)+"'}", 12)
	for i := range 12 {
		id := fmt.Sprint("w", i)
		mustPut(t, r, "id: "+id+"\nnodes: [{id: a, type: core.fail, config: {message: \""+expressions+"\"}}]")
		wf, err := r.Startable(ctx, "acme", id)
		if err != nil {
			t.Fatal(err)
		}
		kept[id] = weak.Make(wf)
	}
	weight := func() (bytes int) {
		runtime.GC()
		for _, pointer := range kept {
			if wf := pointer.Value(); wf != nil {
				bytes += wf.Weight
			}
		}
		return bytes
	}
	if bytes := weight(); bytes < 32<<20 || bytes > 64<<20 {
		t.Errorf("%d bytes are kept", bytes)
	}
	for id := range kept {
		if _, err := r.Delete(ctx, acme, id, nil); err != nil {
			t.Fatal(err)
		}
	}
	if bytes := weight(); bytes > 0 {
		t.Errorf("%d bytes are kept of deleted workflows", bytes)
	}
}
