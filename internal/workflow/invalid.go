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
		lines[i] = place(e.File, problem) + ": " + cause(problem)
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

// WarningLines gives each warning as an editor reads it: file:line:column: warning: cause.
func (wf *Workflow) WarningLines() []string {
	lines := make([]string, len(wf.Warnings))
	for i, warning := range wf.Warnings {
		lines[i] = place(cmp.Or(wf.File, wf.ID), warning) + ": warning: " + cause(warning)
	}
	return lines
}

func place(file string, problem fault.Problem) string {
	if file = cmp.Or(file, "workflow"); problem.Line > 0 {
		return fmt.Sprintf("%s:%d:%d", file, problem.Line, problem.Column)
	}
	return file
}

func cause(problem fault.Problem) string {
	if problem.Path == "" {
		return problem.Message
	}
	return problem.Path + ": " + problem.Message
}
