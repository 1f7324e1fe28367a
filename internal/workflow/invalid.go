package workflow

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// InvalidError lists everything that is wrong with one definition. It prints as
// a line for each problem, and unwraps to the fault.Error that a client gets.
type InvalidError struct {
	File     string
	Problems []fault.Problem
	// capability is set when the definition needs one that this host lacks.
	capability string
}

func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		place := cmp.Or(e.File, "workflow")
		if problem.Line > 0 {
			place += fmt.Sprintf(":%d:%d", problem.Line, problem.Column)
		}
		lines[i] = place + ": " + cause(problem)
	}
	return strings.Join(lines, "\n")
}

func (e *InvalidError) Unwrap() error {
	first := e.Problems[0]
	message := cause(first)
	if first.Line > 0 {
		message = fmt.Sprintf("line %d: %s", first.Line, message)
	}
	if more := len(e.Problems) - 1; more > 0 {
		message += fmt.Sprintf(" (and %d more)", more)
	}
	code := fault.Validation
	if e.capability != "" {
		code = fault.CapabilityRequired
	}
	return fault.New(code, "the workflow is not valid: "+message).
		With(fault.Details{Field: first.Path, Problems: e.Problems, RequiredCapability: e.capability})
}

func cause(problem fault.Problem) string {
	if problem.Path == "" {
		return problem.Message
	}
	return problem.Path + ": " + problem.Message
}
