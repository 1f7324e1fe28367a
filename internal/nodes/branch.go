package nodes

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func compileIf(spec workflow.NodeSpec) Runner {
	var config struct {
		Condition string           `json:"condition" doc:"A CEL expression that gives true or false."`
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
		traits: workflow.Traits{
			Outputs:     []string{"branch", "matched", "value"},
			OutputTypes: map[string]expr.Type{"branch": expr.OneOf("then", "else"), "matched": expr.BoolType},
		},
		start: func(x *execution) Outcome {
			matched, branch := x.eval("condition", test), "else"
			switch matched.Real.Kind() {
			case 't':
				branch = "then"
			case 'f':
			default:
				x.refuse("condition", errNotBoolean)
			}
			outputs := expr.Values{"branch": expr.Derived(expr.String(branch), matched), "matched": matched}
			if value, ok := x.inputs["value"]; ok {
				outputs["value"] = value
			}
			return Done{Outputs: outputs}
		},
	}
}

func compileSwitch(spec workflow.NodeSpec) Runner {
	var config struct {
		Value   jsontext.Value    `json:"value" doc:"The value to look up."`
		Cases   map[string]string `json:"cases" doc:"The label for each value."`
		Default string            `json:"default" doc:"The label when no case matches."`
	}
	if !spec.Decode(&config) {
		return step{}
	}
	require(spec, config.Value != nil || spec.HasPort("value"), "a value")
	require(spec, len(config.Cases) > 0, "cases, each a value and its label")
	value := portOrConfig(spec, "value", config.Value, anyJSON, "value")
	cases := newSwitchCases(config.Cases)
	labels := append(slices.Sorted(maps.Values(config.Cases)), cmp.Or(config.Default, "default"))
	return step{
		traits: workflow.Traits{
			Outputs:     []string{"label", "matched", "value"},
			OutputTypes: map[string]expr.Type{"label": expr.OneOf(slices.Compact(labels)...), "matched": expr.BoolType},
		},
		start: func(x *execution) Outcome {
			_, v := value.eval(x)
			label, matched, err := cases.find(v)
			if err != nil {
				x.refuse("value", err)
			}
			if !matched {
				label = cmp.Or(config.Default, "default")
			}
			return Done{Outputs: expr.Values{"label": expr.Derived(expr.String(label), v), "matched": expr.Derived(expr.Bool(matched), v), "value": v}}
		},
	}
}

// switchCases are labels by value. A case is written as text, whatever it stands for.
type switchCases struct {
	byText map[string]string
	// byNumber holds the cases that spell a number, each by its shortest spelling.
	byNumber map[string]string
}

func newSwitchCases(labels map[string]string) switchCases {
	cases := switchCases{byText: labels, byNumber: map[string]string{}}
	for _, text := range slices.Sorted(maps.Keys(labels)) {
		if v := jsontext.Value(text); v.Kind() == '0' && v.IsValid() {
			cases.byNumber[expr.ShortestNumber(text)] = labels[text]
		}
	}
	return cases
}

// find fails for a value of a kind that no case has, which would always take the default.
func (c switchCases) find(v expr.Value) (label string, matched bool, err error) {
	if v.HoldsScrubbed() {
		return "", false, expr.ErrScrubbed
	}
	if label, matched = c.byText[v.Text()]; matched {
		return label, true, nil
	}
	switch kind := v.Real.Kind(); {
	case kind == '0' && len(c.byNumber) > 0:
		label, matched = c.byNumber[expr.ShortestNumber(v.Text())]
	case kind == '"', kind == 'n':
	case kind == 't' && c.byText["false"] != "", kind == 'f' && c.byText["true"] != "":
	default:
		err = errors.New("it is " + expr.Describe(v.Real) + ", and no case is one")
	}
	return label, matched, err
}
