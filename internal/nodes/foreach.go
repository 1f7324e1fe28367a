package nodes

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

const maxConcurrency = 1000

// ForEach runs a child workflow for each item, and waits for them all.
type ForEach struct {
	WorkflowID string
	// Items is an array of Count elements.
	Items expr.Value
	Count int
	// Inputs go to every child.
	Inputs         expr.Values
	MaxConcurrency int
	// Collect goes on past a child that does not complete.
	Collect bool
}

func (ForEach) outcome() {}

func compileForEach(spec workflow.NodeSpec) Runner {
	config := struct {
		Items          jsontext.Value            `json:"items" doc:"The list. Each child gets one element as its variable item."`
		WorkflowID     string                    `json:"workflowId" doc:"The workflow to run for each item."`
		MaxConcurrency int                       `json:"maxConcurrency" doc:"How many children work at once; 10 by default. One that waits for a person is not counted."`
		Inputs         map[string]jsontext.Value `json:"inputs" doc:"Further inputs, the same for every child."`
		OnChildFailure string                    `json:"onChildFailure" doc:"fail-fast, the default, cancels the rest; collect runs every item and reports each."`
	}{MaxConcurrency: 10, OnChildFailure: "fail-fast"}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, config.WorkflowID != "", "a workflowId")
	require(spec, config.Items != nil || spec.HasPort(workflow.ItemsKey), "items")
	items := portOrConfig(spec, workflow.ItemsKey, config.Items, countItems, workflow.ItemsKey)
	if config.MaxConcurrency < 1 || config.MaxConcurrency > maxConcurrency {
		spec.Problem(fmt.Sprintf("maxConcurrency must be from 1 to %d", maxConcurrency), "maxConcurrency")
	}
	spec.OneOf(config.OnChildFailure, []string{"fail-fast", "collect"}, "onChildFailure")
	names := slices.Sorted(maps.Keys(config.Inputs))
	inputs := make([]param[jsontext.Value], len(names))
	for i, name := range names {
		inputs[i] = configParam(spec, config.Inputs[name], anyJSON, "inputs", name)
		if spec.HasPort(name) {
			spec.Problem("the node has an input of this name too, which its children get", "inputs", name)
		}
	}
	for _, name := range []string{workflow.ItemVariable, workflow.IndexVariable} {
		if config.Inputs[name] != nil || spec.HasPort(name) {
			spec.Problem("each child gets its own "+name+", so it cannot be given as an input", "inputs", name)
		}
	}
	return step{
		traits: workflow.Traits{
			Calls: config.WorkflowID, ForEach: true, Collects: config.OnChildFailure == "collect",
			Outputs:     []string{"results", "completed", "rejected", "failed"},
			OutputTypes: map[string]expr.Type{"results": expr.ArrayType, "completed": expr.NumberType, "rejected": expr.NumberType, "failed": expr.NumberType},
		},
		start: func(x *execution) Outcome {
			each := ForEach{WorkflowID: config.WorkflowID, Inputs: expr.Values{}, MaxConcurrency: config.MaxConcurrency, Collect: config.OnChildFailure == "collect"}
			each.Count, each.Items = items.eval(x)
			maps.Copy(each.Inputs, x.inputs)
			delete(each.Inputs, workflow.ItemsKey)
			for i, name := range names {
				_, each.Inputs[name] = inputs[i].eval(x)
			}
			return each
		},
	}
}

func countItems(v jsontext.Value) (int, error) {
	if v.Kind() != '[' {
		return 0, errors.New("must be a list, not " + expr.Describe(v))
	}
	return len(expr.Plain(v).Elements()), nil
}
