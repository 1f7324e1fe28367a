package machine_test

import (
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
)

func TestAMaskInAnOutputOfTheFirstReleaseIsNoData(t *testing.T) {
	wf := define(t, "w", `nodes: [{id: look, type: core.identity, inputs: {body: {iban: "DE[REDACTED]", name: Ada}}}, {id: gate, type: core.approvalGate}]`)
	run := start(simulate.New(epoch, wf), "w")
	for format, isScrubbed := range map[int]bool{1: true, 2: false} {
		state := machine.New(run.ID(), wf)
		for _, e := range run.Facts {
			e.Format = format
			equal(t, state.Apply(e), nil)
		}
		outputs, _ := state.Outputs("look")
		iban, _ := outputs["body"].At("iban")
		name, _ := outputs["body"].At("name")
		equal(t, iban.HoldsScrubbed(), isScrubbed)
		equal(t, name.IsSensitive(), false)
		equal(t, expr.Plain(iban.Logged()).Text(), "DE[REDACTED]")
	}
}
