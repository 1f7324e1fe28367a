package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow/document"
)

const maxNameBytes = 80

// Inputs lists the variables that a run's starter may set.
func (wf *Workflow) Inputs() []Variable {
	return slices.DeleteFunc(slices.Clone(wf.Variables), func(v Variable) bool { return !v.Input })
}

// Takes reports whether name is one of Inputs.
func (wf *Workflow) Takes(name string) bool {
	declared := wf.variables[name]
	return declared != nil && declared.Input
}

// Seed gives a new run its variables: the constants, and the inputs over the
// defaults. An input of null counts as absent. Undeclared inputs pass through,
// unless they look like a slip or the workflow is built in.
func (wf *Workflow) Seed(inputs expr.Values) (expr.Values, error) { return wf.SeedFor("", inputs) }

// SeedFor is Seed that takes the tenant's turns at a processor if the inputs are slow to check.
func (wf *Workflow) SeedFor(tenant string, inputs expr.Values) (expr.Values, error) {
	if err := wf.guard.check(nil); err != nil {
		return nil, err
	}
	variables := make(expr.Values, len(inputs)+len(wf.Variables)+len(wf.constants))
	maps.Copy(variables, inputs)
	maps.Copy(variables, wf.constants)
	var problems []fault.Problem
	refuse := func(name, why string) { problems = append(problems, inputProblem(name, why)) }
	undeclared := len(inputs)
	budget := userschema.Budget{Tenant: tenant}
	for i := range wf.Variables {
		declared := &wf.Variables[i]
		value, named := inputs[declared.Name]
		if named {
			undeclared--
		}
		switch given := named && value.Real.Kind() != 'n'; {
		case given && !declared.Input:
			refuse(declared.Name, cmp.Or(declared.closedBecause, "is not an input: only the workflow sets it"))
		case given:
			if misfit := declared.misfit(value.Real, &budget); misfit != "" {
				refuse(declared.Name, misfit)
			}
			variables[declared.Name] = declared.mask(value)
		case declared.Default != nil:
			variables[declared.Name] = declared.mask(expr.Plain(declared.Default))
		case declared.Required:
			refuse(declared.Name, "is required")
		default:
			delete(variables, declared.Name)
		}
	}
	if undeclared > 0 {
		problems = append(problems, wf.judgeUndeclared(inputs, wf.OnlyDeclared)...)
	}
	if len(problems) > 0 {
		return nil, refuseInputs(problems)
	}
	return variables, nil
}

// RefuseUndeclared is for inputs that a person typed, where a name that nothing reads is always a mistake.
func (wf *Workflow) RefuseUndeclared(inputs expr.Values) error {
	if problems := wf.judgeUndeclared(inputs, true); problems != nil {
		return refuseInputs(problems)
	}
	return nil
}

func inputProblem(name, why string) fault.Problem {
	return fault.Problem{Path: "inputs." + clip.Bytes(name, maxNameBytes), Message: why}
}

func refuseInputs(problems []fault.Problem) error {
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.Path + " " + problem.Message
	}
	return fault.New(fault.Validation, strings.Join(messages, "; ")).With(fault.Details{Field: problems[0].Path, Problems: problems})
}

// judgeUndeclared reports only the first few, so that the error stays small whatever was sent.
func (wf *Workflow) judgeUndeclared(inputs expr.Values, refuseAll bool) (problems []fault.Problem) {
	const maxListed = 5
	slips := wf.slipsFor(inputs)
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		var why string
		if _, isConstant := wf.constants[name]; wf.variables[name] != nil {
			continue
		} else if isConstant {
			why = "is a constant of the workflow, which no input can change"
		} else if contains(wf.undeclared, name) {
			// Otherwise a caller could supply a flag that only a node behind a gate should set.
			why = "is set by the workflow itself, and is not declared as an input"
		} else if meant := slips.meant(name); meant != "" {
			why = "is not a variable; did you mean " + document.Quote(meant) + "?"
		} else if refuseAll {
			why = fmt.Sprintf("is not an input of %s, which takes %s", wf.ID, wf.listInputs())
		} else {
			continue
		}
		if problems = append(problems, inputProblem(name, why)); len(problems) == maxListed {
			break
		}
	}
	return problems
}

func (wf *Workflow) listInputs() string {
	const maxListBytes = 1000
	var names []string
	for _, input := range wf.Inputs() {
		names = append(names, input.Name)
	}
	slices.Sort(names)
	return cmp.Or(clip.Bytes(strings.Join(names, ", "), maxListBytes), "none")
}

// slips finds the variable that an input's name nearly matches, in time that
// does not grow with the number of variables. It maps each of their spellings to the name.
type slips struct{ exact, shortened map[string]string }

// In a name shorter than this, one other letter makes another word: date, rate.
const minMistypedLength = 5

// slipsFor knows every input by its letters and digits alone. It also knows
// those that were left out by a letter more, less, changed or swapped: beside
// item1, an item2 is no slip.
func (wf *Workflow) slipsFor(inputs expr.Values) slips {
	s := slips{exact: map[string]string{}, shortened: map[string]string{}}
	for _, v := range slices.Backward(wf.Variables) {
		folded := foldName(v.Name)
		if !v.Input || folded == "" {
			continue
		}
		s.exact[folded] = v.Name
		if _, given := inputs[v.Name]; !given && len(folded) >= minMistypedLength {
			for i := range len(folded) + 1 {
				s.shortened[withoutByte(folded, i)] = v.Name
			}
		}
	}
	return s
}

func (s slips) meant(name string) string {
	folded := foldName(name)
	meant := s.exact[folded]
	for i := 0; meant == "" && len(s.shortened) > 0 && i <= len(folded); i++ {
		meant = s.shortened[withoutByte(folded, i)]
	}
	return meant
}

func withoutByte(text string, i int) string { return text[:i] + text[min(i+1, len(text)):] }

func foldName(name string) string {
	if len(name) > maxNameBytes {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// runLimits are the members of configurable.run that can end a run half way.
var runLimits = []string{"recursionLimit", "runTimeoutMs"}

// CheckConfigurable applies the workflow's configurableSchema. Leaving
// configurable out is the same as sending the smallest valid one.
func (wf *Workflow) CheckConfigurable(tenant string, configurable jsontext.Value) error {
	if wf.gates.restricted && len(configurable) > 0 {
		for _, limit := range runLimits {
			// Otherwise a starter could have access granted, and end the run before it is revoked.
			if _, given := expr.Plain(configurable).At("run", limit); given && !slices.Contains(wf.admitted, limit) {
				return fault.Invalid("configurable.run."+limit, fmt.Sprintf(
					"%s has a restricted gate, so its starter may set %s only if its configurableSchema names it under properties.run.properties", wf.ID, limit))
			}
		}
	}
	if wf.configurable == nil {
		return nil
	}
	if len(configurable) == 0 {
		configurable = jsontext.Value(`{"version":1}`)
	}
	if err := wf.configurable.ValidateWithin(&userschema.Budget{Tenant: tenant}, configurable); err != nil {
		return fault.Invalid("configurable", "configurable does not fit the workflow's configurableSchema: "+err.Error())
	}
	return nil
}
