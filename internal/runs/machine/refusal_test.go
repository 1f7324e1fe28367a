package machine_test

import (
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

func TestACallQueuedBeforeAnUpgradeMeetsTheNewRule(t *testing.T) {
	const effect = "core.conformance.side-effect"
	wf := define(t, "pay", `nodes: [{id: pay, type: `+effect+`}]`)
	w := simulate.New(epoch, wf)
	run := start(w, "pay")

	stricter := nodes.NewCatalog(nodes.Type{ID: effect, Compile: func(spec workflow.NodeSpec) nodes.Runner {
		spec.Unsafe("a later rule")
		return wf.Nodes[0].Step.(nodes.Runner)
	}})
	upgraded := machine.New(run.ID(), must.Get(workflow.Restore(wf.Document, stricter)))
	for _, fact := range run.Facts {
		equal(t, upgraded.Apply(fact), nil)
	}
	run.State = upgraded

	equal(t, w.Do(run, machine.AttemptEnded{NodeID: "pay", Lease: w.Calls[0].Lease, Lost: true}), nil)
	again := w.Calls[1]
	outputs, err := again.Performer.Perform(t.Context(), again.Attempt)
	equal(t, w.Answer(again, outputs, err), nil)
	equal(t, run.Status(), machine.Failed)
	equal(t, run.Failure().Code, fault.NodeConfigInvalid)
}
