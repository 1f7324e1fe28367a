package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/wophost/wophost/internal/pattern"
)

// A Pacer lets other work go ahead of a long evaluation.
type Pacer interface {
	// Pace is called again and again once an evaluation has gone past a few steps. It may wait.
	Pace()
}

// stepsPerPace is some tens of microseconds, and more than most expressions take in all.
const stepsPerPace = 256

// advance counts steps toward the next call of the scope's Pacer.
func (e *evaluation) advance(steps uint64) {
	if e.unpaced += steps; e.unpaced < stepsPerPace {
		return
	}
	e.unpaced = 0
	pace(e.pacer)
}

func pace(pacer Pacer) {
	if pacer != nil {
		pacer.Pace()
	}
}

// pacerName is how a call finds the evaluation's Pacer. No expression can spell it.
const pacerName = "@pacer"

// pacedMatch is a call of matches, the one function that can take long by itself.
type pacedMatch struct {
	interpreter.InterpretableCall
	original functions.FunctionOp
}

func (m pacedMatch) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}

func (m pacedMatch) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return interpreter.NewCall(m.ID(), m.Function(), m.OverloadID(), m.Args(), func(args ...ref.Val) ref.Val {
		text, isText := args[0].(types.String)
		source, isSource := args[1].(types.String)
		switch steps := matchSteps(args); {
		case steps > costLimit:
			return types.WrapErr(errTooCostly)
		case steps <= stepsPerPace || !isText || !isSource:
			return m.original(args...)
		}
		compiled, weight, err := pattern.Compile(string(source))
		if err != nil {
			return types.WrapErr(err)
		}
		found, _ := frame.ResolveName(pacerName)
		pacer, _ := found.(Pacer)
		return types.Bool(pattern.Match(compiled, weight, string(text), func() { pace(pacer) }))
	}).Exec(frame)
}

func hasLoop(tree *ast.AST) bool {
	return len(ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind))) > 0
}

// pacedMeter belongs to one evaluation. CEL's meter is the only code of ours that it calls from inside every loop.
type pacedMeter struct {
	*evaluation
	steps uint64
}

// CallCost implements CEL's runtime cost estimator. CEL reads the result at once, so one place serves every call.
func (m *pacedMeter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	m.steps = callSteps(function, args, result)
	m.advance(m.steps)
	return &m.steps
}

// modelTracker counts steps as every program's own tracker does. CEL gives one out only after an evaluation.
var modelTracker = sync.OnceValues(func() (*cost.Tracker, error) {
	p, err := Compile("1 + 1")
	if err != nil {
		return nil, err
	}
	frame, err := interpreter.NewExecutionFrame(cel.NoVars())
	if err != nil {
		return nil, err
	}
	defer frame.Close()
	_, _, err = p.compiled.Eval(frame)
	return frame.CostTracker(), err
})

// execute runs a compiled program, and paces it from inside if it has a loop.
func (e *evaluation) execute(p *Program) (ref.Val, *cel.EvalDetails, error) {
	variables := &activation{evaluation: e, program: p}
	if !p.hasLoop {
		return p.compiled.Eval(variables)
	}
	tracker, err := modelTracker()
	if err == nil {
		tracker, err = tracker.Clone()
	}
	if err != nil {
		return nil, nil, err
	}
	frame, err := interpreter.NewExecutionFrame(variables)
	if err != nil {
		return nil, nil, err
	}
	defer frame.Close()
	tracker.Estimator = &pacedMeter{evaluation: e}
	frame.SetCostTracker(tracker)
	return p.compiled.Eval(frame)
}
