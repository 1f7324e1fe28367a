package nodes

import (
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// SubWorkflow is the Runner of a call of one child.
type SubWorkflow struct {
	step
	// Takes lists the child's variables that it copies.
	Takes []string
}

func compileSubWorkflow(spec workflow.NodeSpec) Runner {
	config := struct {
		WorkflowID            string            `json:"workflowId" doc:"The workflow to run as a child."`
		WaitForCompletion     bool              `json:"waitForCompletion"`
		OnChildFailure        string            `json:"onChildFailure"`
		OnChildRejection      string            `json:"onChildRejection" doc:"fail-parent, the default, or absorb: go on although an approval in the child was not granted."`
		InputMapping          map[string]string `json:"inputMapping" doc:"For each of the child's variables, the parent's that fills it."`
		OutputMapping         map[string]string `json:"outputMapping" doc:"For each of the parent's variables, the child's that fills it."`
		PropagateCancellation bool              `json:"propagateCancellation"`
	}{WaitForCompletion: true, OnChildFailure: "fail-parent", OnChildRejection: "fail-parent", PropagateCancellation: true}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, config.WorkflowID != "", "a workflowId")
	if !config.WaitForCompletion {
		spec.Problem("this host always waits for a child run", "waitForCompletion")
	}
	spec.OneOf(config.OnChildFailure, []string{"fail-parent", "absorb"}, "onChildFailure")
	spec.OneOf(config.OnChildRejection, []string{"fail-parent", "absorb"}, "onChildRejection")
	outputs := []string{"childRunId", "childStatus", "childSkippedTerminals"}
	if config.OnChildRejection == "absorb" {
		outputs = append(outputs, "childRejected")
	}
	mapped := slices.Sorted(maps.Keys(config.InputMapping))
	for _, name := range mapped {
		spec.RequireVariable(config.InputMapping[name], "inputMapping", name)
	}
	return SubWorkflow{Takes: slices.Sorted(maps.Values(config.OutputMapping)), step: step{
		traits: workflow.Traits{
			Calls:   config.WorkflowID,
			Sets:    slices.Sorted(maps.Keys(config.OutputMapping)),
			Outputs: outputs,
			OutputTypes: map[string]expr.Type{
				"childRunId": expr.StringType, "childStatus": expr.OneOf("completed", "failed", "cancelled"), "childSkippedTerminals": expr.ArrayType,
				"childRejected": expr.BoolType,
			},
		},
		start: func(x *execution) Outcome {
			call := Call{
				WorkflowID:      config.WorkflowID,
				Inputs:          expr.Values{},
				OutputMapping:   config.OutputMapping,
				AbsorbFailure:   config.OnChildFailure == "absorb",
				AbsorbRejection: config.OnChildRejection == "absorb",
				PropagateCancel: config.PropagateCancellation,
			}
			maps.Copy(call.Inputs, x.inputs)
			for _, name := range mapped {
				if v, ok := x.scope.Variable(config.InputMapping[name]); ok {
					call.Inputs[name] = v
				} else if _, bound := call.Inputs[name]; !bound {
					call.Unset = append(call.Unset, name)
				}
			}
			return call
		},
	}}
}
