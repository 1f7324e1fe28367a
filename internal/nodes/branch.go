package nodes

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func compileIf(spec workflow.NodeSpec) Runner {
	var config struct {
		Condition string           `json:"condition"`
		Predicate *predicateConfig `json:"predicate"`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	var test Source
	switch {
	case (config.Condition == "") == (config.Predicate == nil):
		require(spec, false, "either a condition or a predicate")
	case config.Predicate != nil:
		require(spec, spec.HasPort("value"), "the input value for its predicate")
		test = compilePredicate(spec, *config.Predicate)
	default:
		test = spec.Program(config.Condition, "condition")
	}
	return step{
		traits: workflow.Traits{Outputs: []string{"branch", "matched", "value"}},
		start: func(x *execution) Outcome {
			matched, branch := x.eval("condition", test), "else"
			switch matched.Real.Kind() {
			case 't':
				branch = "then"
			case 'f':
			default:
				x.refuse("condition", errNotBoolean)
			}
			outputs := expr.Values{"branch": derived(expr.String(branch), matched), "matched": matched}
			if value, ok := x.inputs["value"]; ok {
				outputs["value"] = value
			}
			return Done{Outputs: outputs}
		},
	}
}

func compileSwitch(spec workflow.NodeSpec) Runner {
	var config struct {
		Value   jsontext.Value    `json:"value"`
		Cases   map[string]string `json:"cases"`
		Default string            `json:"default"`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, config.Value != nil || spec.HasPort("value"), "a value")
	require(spec, len(config.Cases) > 0, "cases, each a value and its label")
	value := portOrConfig(spec, "value", config.Value, anyJSON, "value")
	return step{
		traits: workflow.Traits{Outputs: []string{"label", "matched", "value"}},
		start: func(x *execution) Outcome {
			_, v := value.eval(x)
			label, matched := config.Cases[v.Text()]
			if !matched {
				label = cmp.Or(config.Default, "default")
			}
			return Done{Outputs: expr.Values{"label": derived(expr.String(label), v), "matched": derived(boolean(matched), v), "value": v}}
		},
	}
}
