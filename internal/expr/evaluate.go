package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/wophost/wophost/internal/clip"
)

// RunFields are the members of run.
var RunFields = []string{"errorCode", "id", "outcome", "startedBy", "tenant", "workflowId"}

// evaluation is one use of a Program, or of all those in a Template, which
// share a budget.
type evaluation struct {
	scope  Scope
	locals Values
	spent  uint64
	// unpaced counts the steps since pacer was last called.
	unpaced uint64
	pacer   Pacer
}

// Shared is a Scope whose expressions have one budget between them, besides their
// own. A node is started under one, since nothing can interrupt that.
type Shared struct {
	Scope
	spent uint64
}

// Run carries the budget to the evaluation, through any scope that wraps this one.
func (s *Shared) Run() Run {
	run := s.Scope.Run()
	run.shared = s
	return run
}

// Overspent reports whether the budget has run out. From then on every expression fails at once.
func (s *Shared) Overspent() bool { return s != nil && s.spent > sharedCostLimit }

const sharedCostLimit = 10 * costLimit

var errTooCostlyTogether = errors.New("the node's expressions together exceed the limit of 10,000,000 steps")

func (e *evaluation) run(p *Program) (Value, error) {
	before, run := e.spent, e.scope.Run()
	if e.pacer = run.Pacer; run.shared.Overspent() {
		return Value{}, fmt.Errorf("cannot evaluate %s: %w", p, errTooCostlyTogether)
	}
	v, err := e.compute(p)
	e.advance(e.spent - before + uint64(len(v.Real))/bytesPerStep)
	if run.shared != nil {
		run.shared.spent += e.spent - before + uint64(len(v.Real))/bytesPerStep
	}
	switch {
	case err != nil:
	case run.shared.Overspent():
		err = errTooCostlyTogether
	case e.spent > costLimit:
		err = errTooCostly
	case len(v.Real) > MaxResultBytes:
		err = errTooLarge
	default:
		return v, nil
	}
	return Value{}, fmt.Errorf("cannot evaluate %s: %w", p, err)
}

func (e *evaluation) compute(p *Program) (Value, error) {
	if p.compiled == nil {
		if v, ok := e.lookUp(p.references[0]); ok {
			return v, nil
		}
		return Value{}, noValue(p.references[0])
	}
	result, details, err := e.execute(p)
	if cost := details.ActualCost(); cost != nil {
		e.spent += *cost
	}
	var encoded []byte
	if err == nil {
		encoded, err = appendJSON(nil, result)
	}
	sensitive := slices.ContainsFunc(p.references, e.isSensitive)
	switch {
	case err != nil:
		return Value{}, e.explain(p, err, sensitive)
	case sensitive:
		return Sensitive(encoded), nil
	default:
		return Plain(encoded), nil
	}
}

// explain rewords CEL's error, which may quote an operand.
func (e *evaluation) explain(p *Program, err error, sensitive bool) error {
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled || errors.Is(err, errTooCostly) {
		return errTooCostly
	}
	if errors.Is(err, errTooLarge) {
		return errTooLarge
	}
	if key, isMissing := strings.CutPrefix(err.Error(), "no such key: "); isMissing {
		for _, reference := range p.references {
			if _, ok := e.lookUp(reference); !ok && slices.Contains(reference.Path, key) {
				return noValue(reference)
			}
		}
	}
	if cause, ok := errors.AsType[mistake](err); ok {
		return cause
	}
	if sensitive {
		return errors.New("the cause is withheld, because the expression reads a sensitive value")
	}
	return errors.New(strings.Replace(clip.Bytes(err.Error(), 200), "no such overload", "a value has the wrong type", 1))
}

func noValue(reference Reference) error { return fmt.Errorf("%s has no value", reference) }

// source returns the named values that a reference starts in, and the rest of its path.
func (e *evaluation) source(r Reference) (values Values, path []string, ok bool) {
	switch r.Root {
	case Variables:
		v, ok := e.scope.Variable(r.Path[0])
		return Values{r.Path[0]: v}, r.Path, ok
	case Nodes:
		outputs, ok := e.scope.Outputs(r.Path[0])
		return outputs, r.Path[1:], ok
	case RunFacts:
		run := e.scope.Run()
		facts := Values{
			"id": String(run.ID), "startedBy": String(run.StartedBy),
			"tenant": String(run.Tenant), "workflowId": String(run.WorkflowID),
		}
		if run.Outcome != "" {
			facts["outcome"], facts["errorCode"] = String(run.Outcome), String(run.ErrorCode)
		}
		return facts, r.Path, true
	default:
		return e.locals, r.Path, true
	}
}

func (e *evaluation) lookUp(r Reference) (Value, bool) {
	values, path, ok := e.source(r)
	if !ok {
		return Value{}, false
	}
	if len(path) > 1 {
		// Skipping over JSON is far quicker than computing with it.
		const skippedBytesPerStep = 16 * bytesPerStep
		e.spent += uint64(len(values[path[0]].Real)) / skippedBytesPerStep
	}
	return values.At(path...)
}

// isSensitive judges the deepest part of the path that exists, since even
// learning that a sensitive object lacks a member says something about it.
func (e *evaluation) isSensitive(r Reference) bool {
	values, path, ok := e.source(r)
	if !ok {
		return false
	}
	if len(path) == 0 {
		return slices.ContainsFunc(slices.Collect(maps.Values(values)), Value.IsSensitive)
	}
	v := values[path[0]]
	for _, step := range path[1:] {
		if !v.IsSensitive() {
			break
		}
		if v, ok = v.At(step); !ok {
			return true
		}
	}
	return v.IsSensitive()
}

// activation gives CEL only the variables and ports that the expression names.
type activation struct {
	*evaluation
	program  *Program
	resolved map[Root]ref.Val
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if name == pacerName {
		return a.pacer, true
	}
	root := Root(name)
	if a.resolved[root] == nil {
		if a.resolved == nil {
			a.resolved = map[Root]ref.Val{}
		}
		a.resolved[root] = a.build(root)
	}
	return a.resolved[root], true
}

func (a *activation) build(root Root) ref.Val {
	// Only Nodes has more than one group: one for each node.
	groups := map[string]Values{}
	for _, r := range a.program.references {
		if r.Root != root {
			continue
		}
		values, path, ok := a.source(r)
		if !ok {
			continue
		}
		var group string
		if root == Nodes {
			group = r.Path[0]
		}
		if groups[group] == nil {
			groups[group] = Values{}
		}
		if len(path) == 0 {
			maps.Copy(groups[group], values)
		} else if v, ok := values[path[0]]; ok {
			groups[group][path[0]] = v
		}
	}
	reached := a.program.reached[string(root)]
	if root != Nodes {
		return a.convert(groups[""], reached)
	}
	var pairs []ref.Val
	for id, outputs := range groups {
		pairs = append(pairs, types.String(id), a.convert(outputs, reached[id]))
	}
	return newObject(pairs)
}

func (a *activation) convert(values Values, reached parts) ref.Val {
	pairs := make([]ref.Val, 0, 2*len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		a.spent += uint64(len(values[name].Real)) / bytesPerStep
		pairs = append(pairs, types.String(name), fromValue(values[name], reached[name]))
	}
	return newObject(pairs)
}
