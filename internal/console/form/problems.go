package form

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

func walk(fields []*Field, visit func(*Field)) {
	for _, field := range fields {
		visit(field)
		walk(field.Fields, visit)
	}
}

// Mistakes returns nil, or one error that lists every field's Problem under its label.
func Mistakes(fields ...*Field) error {
	var problems []fault.Problem
	walk(fields, func(f *Field) {
		if f.Problem != "" {
			problems = append(problems, fault.Problem{Path: f.Name, Message: f.Complaint()})
		}
	})
	if problems == nil {
		return nil
	}
	return fault.New(fault.Validation, "nothing was sent yet; correct this and try again").With(fault.Details{Problems: problems})
}

// Complaint is the Problem with the label in front.
func (f *Field) Complaint() string {
	if verb, _, _ := strings.Cut(f.Problem, " "); verb == "is" || verb == "must" || verb == "can" {
		return fmt.Sprintf("“%s” %s", f.Label, f.Problem)
	}
	return fmt.Sprintf("“%s”: %s", f.Label, f.Problem)
}

// Excuse forgets the fields' problems.
func Excuse(fields ...*Field) { walk(fields, func(f *Field) { f.Problem = "" }) }

// Blame puts a service's refusal beside the field that is named like the member
// at fault. It returns what Mistakes then does, or err if there is no such field.
func Blame(err error, fields ...*Field) error {
	if err == nil {
		return nil
	}
	refusal := fault.From(err)
	problems := refusal.Details.Problems
	if member := refusal.Details.Field; problems == nil {
		problems = []fault.Problem{{Path: member, Message: strings.TrimPrefix(strings.TrimPrefix(refusal.Message, member+" "), "is invalid: ")}}
	}
	for _, problem := range problems {
		at := slices.IndexFunc(fields, func(f *Field) bool { return f.Name == problem.Path || strings.HasPrefix(problem.Path, f.Name+".") })
		if at < 0 {
			return err
		}
		fields[at].Problem = cmp.Or(fields[at].Problem, problem.Message)
	}
	return Mistakes(fields...)
}
