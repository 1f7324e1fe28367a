package nodes

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow"
)

// Reviser is the Runner of an approval, which has a say in an edit of its artifact.
type Reviser interface {
	// Revise is a gate.Reviser. It calls inputs for the node's inputs as they would be in another scope.
	// A text that reads anything outdated stays as it was, and says so.
	Revise(edit workflow.Edit, inputs func(expr.Scope) (expr.Values, error), outdated []expr.Reference) (expr.Values, error)
	// Rework returns what a member comes to, given the artifact's other members. It is empty if that cannot be told.
	Rework(scope expr.Scope, inputs func(expr.Scope) (expr.Values, error), member workflow.Binding, artifact expr.Value) expr.Value
	// Suppose returns the scope as it would be if the artifact had been made from the edited values.
	Suppose(scope expr.Scope, edited expr.Value) (expr.Scope, error)
}

// WriteBack returns the variables that an approved artifact sets.
func WriteBack(run expr.Run, bindings []workflow.Binding, artifact expr.Value) (expr.Values, error) {
	variables, budget := expr.Values{}, userschema.Budget{Tenant: run.Tenant, Pacer: run.Pacer}
	for _, binding := range bindings {
		if binding.Variable == nil {
			continue
		}
		value, ok := artifact.At(binding.Path...)
		if !ok {
			return nil, gate.InvalidEdit(binding.Path, memberName(binding.Path)+" is missing, and it is the variable "+binding.Variable.Name)
		}
		var err error
		if variables[binding.Variable.Name], err = binding.Variable.Check(&budget, value); err != nil {
			return nil, gate.InvalidEdit(binding.Path, fault.From(err).Message)
		}
	}
	return variables, nil
}

func memberName(path []string) string { return cmp.Or(strings.Join(path, "."), "the artifact") }

// editor judges the edits of one approval, and works out its texts again.
type editor struct {
	bindings []workflow.Binding
	rule     *expr.Program
	ruleText string
	// texts are the title and the description, where they are computed.
	texts map[string]*expr.Text
	// fromPort says that the artifact is the input of that name.
	fromPort bool
}

func (e editor) Revise(edit workflow.Edit, inputs func(expr.Scope) (expr.Values, error), outdated []expr.Reference) (expr.Values, error) {
	scope, original, edited := edit.Before, edit.Original, edit.Edited
	if _, err := WriteBack(scope.Run(), e.bindings, edited); err != nil {
		return nil, err
	}
	if err := e.checkRule(scope, inputs, original, edited); err != nil {
		return nil, err
	}
	after, err := e.overlay(edit.After, edited)
	if err != nil || len(e.texts) == 0 {
		return nil, err
	}
	locals, err := inputs(after)
	if err != nil {
		return nil, gate.InvalidEdit(nil, "the gate's inputs cannot be worked out from this edit: "+err.Error())
	}
	locals = after.inputs(locals)
	if e.fromPort {
		locals[gate.OutputArtifact] = edited
	}
	revised := expr.Values{}
	for name, text := range e.texts {
		var value expr.Value
		if rewritten := e.rewrite(text, original, edited); reads(rewritten, outdated) {
			// All of it is from before, since a new quantity beside an old price would be true of neither.
			value, err = evalIn(scope, inputs, &expr.Text{Parts: append([]expr.Part{{Literal: "Before the edit: "}}, text.Parts...)})
		} else {
			value, err = rewritten.Eval(after, locals)
		}
		if err != nil {
			return nil, gate.InvalidEdit(nil, "the "+name+" cannot be worked out from this edit: "+err.Error())
		}
		// The protocol has no empty title, and an empty description is stored as one that the edit left alone.
		if value.Text() == "" && (name == "title" || !isEmptyIn(scope, inputs, text)) {
			value = expr.String("(edited)")
		}
		revised[name] = value
	}
	return revised, nil
}

func isEmptyIn(scope expr.Scope, inputs func(expr.Scope) (expr.Values, error), text *expr.Text) bool {
	value, err := evalIn(scope, inputs, text)
	return err == nil && value.Text() == ""
}

func evalIn(scope expr.Scope, inputs func(expr.Scope) (expr.Values, error), text *expr.Text) (expr.Value, error) {
	locals, err := inputs(scope)
	if err != nil {
		return expr.Value{}, err
	}
	return text.Eval(scope, locals)
}

func (e editor) Rework(scope expr.Scope, inputs func(expr.Scope) (expr.Values, error), member workflow.Binding, artifact expr.Value) expr.Value {
	e.bindings = slices.DeleteFunc(slices.Clone(e.bindings), func(b workflow.Binding) bool { return slices.Equal(b.Path, member.Path) })
	others, err := e.overlay(scope, artifact)
	if err != nil || member.Text == nil {
		return expr.Value{}
	}
	locals, err := inputs(others)
	if err != nil {
		return expr.Value{}
	}
	var source Source = member.Text
	if parts := member.Text.Parts; len(parts) == 1 && parts[0].Program != nil {
		source = parts[0].Program // It keeps its type.
	}
	value, err := source.Eval(others, others.inputs(locals))
	if err != nil {
		return expr.Value{}
	}
	return value
}

func (e editor) checkRule(scope expr.Scope, inputs func(expr.Scope) (expr.Values, error), original, edited expr.Value) error {
	if e.rule == nil {
		return nil
	}
	locals, err := inputs(scope)
	holds := false
	if err == nil {
		holds, err = e.rule.Holds(overlay{Scope: scope, changes: []change{
			{expr.Reference{Root: expr.Variables, Path: []string{"original"}}, original},
			{expr.Reference{Root: expr.Variables, Path: []string{"edited"}}, edited},
		}}, locals)
	}
	switch {
	case err != nil:
		return gate.InvalidEdit(nil, "this edit cannot be checked against the gate's editRule: "+err.Error())
	case !holds:
		return gate.InvalidEdit(nil, "this edit breaks the gate's rule: "+e.ruleText)
	}
	return nil
}

func (e editor) Suppose(scope expr.Scope, edited expr.Value) (expr.Scope, error) {
	return e.overlay(scope, edited)
}

// overlay returns the scope as it would be if each member's source held the edited value.
func (e editor) overlay(scope expr.Scope, edited expr.Value) (overlay, error) {
	after, first := overlay{Scope: scope}, map[string]workflow.Binding{}
	for _, binding := range e.bindings {
		value, ok := edited.At(binding.Path...)
		if binding.Source == nil || !ok {
			continue
		}
		if twin, seen := first[binding.Source.String()]; !seen {
			first[binding.Source.String()] = binding
		} else if other, _ := edited.At(twin.Path...); !expr.Equal(value.Real, other.Real) {
			return after, gate.InvalidEdit(binding.Path, fmt.Sprintf("%s and %s are both %s, so they must stay equal",
				memberName(twin.Path), memberName(binding.Path), binding.Source))
		}
		after.changes = append(after.changes, change{*binding.Source, value})
	}
	return after, nil
}

// rewrite handles what no overlay can: members that are computed. An expression that is exactly such
// a member becomes its edited value.
func (e editor) rewrite(text *expr.Text, original, edited expr.Value) *expr.Text {
	parts := slices.Clone(text.Parts)
	for _, binding := range e.bindings {
		before, _ := original.At(binding.Path...)
		value, ok := edited.At(binding.Path...)
		if binding.Source != nil || ok && expr.Equal(before.Real, value.Real) {
			continue
		}
		if !ok || binding.Text == nil || len(binding.Text.Parts) != 1 || binding.Text.Parts[0].Program == nil {
			continue
		}
		for i, part := range parts {
			if part.Program != nil && part.Program.Source() == binding.Text.Parts[0].Program.Source() {
				parts[i] = expr.Part{Literal: expr.Plain(value.Logged()).Text()}
			}
		}
	}
	return &expr.Text{Parts: parts}
}

func reads(text *expr.Text, references []expr.Reference) bool {
	return slices.ContainsFunc(text.Parts, func(part expr.Part) bool {
		return part.Program != nil && slices.ContainsFunc(part.Program.References(), func(read expr.Reference) bool {
			return slices.ContainsFunc(references, func(r expr.Reference) bool { return r.Root == read.Root && slices.Equal(r.Path, read.Path) })
		})
	})
}

// overlay is a scope in which some paths hold other values.
type overlay struct {
	expr.Scope
	changes []change
}

type change struct {
	at    expr.Reference
	value expr.Value
}

func (o overlay) Variable(name string) (expr.Value, bool) {
	value, ok := o.Scope.Variable(name)
	for _, c := range o.changes {
		if c.at.Root == expr.Variables && c.at.Path[0] == name {
			value, ok = withValueAt(value, c.at.Path[1:], c.value), true
		}
	}
	return value, ok
}

func (o overlay) Outputs(nodeID string) (expr.Values, bool) {
	outputs, ok := o.Scope.Outputs(nodeID)
	for _, c := range o.changes {
		if c.at.Root == expr.Nodes && c.at.Path[0] == nodeID {
			outputs = withValuesAt(outputs, c.at.Path[1:], c.value)
		}
	}
	return outputs, ok
}

// inputs returns a copy of a node's inputs, with the changes to them.
func (o overlay) inputs(inputs expr.Values) expr.Values {
	changed := expr.Values{}
	maps.Copy(changed, inputs)
	for _, c := range o.changes {
		if c.at.Root == expr.Inputs {
			changed = withValuesAt(changed, c.at.Path, c.value)
		}
	}
	return changed
}

func withValuesAt(values expr.Values, path []string, part expr.Value) expr.Values {
	changed := expr.Values{}
	if len(path) == 0 {
		members, _ := part.Members() // anything but an object has none
		maps.Copy(changed, members)
		return changed
	}
	maps.Copy(changed, values)
	changed[path[0]] = withValueAt(values[path[0]], path[1:], part)
	return changed
}

func withValueAt(whole expr.Value, path []string, part expr.Value) expr.Value {
	if len(path) == 0 {
		return part
	}
	var actual, shown []jsontext.Value
	if json.Unmarshal(whole.Real, &actual) != nil {
		members, _ := whole.Members() // anything but an object has none
		return withValuesAt(members, path, part).Object()
	}
	masked := json.Unmarshal(whole.Logged(), &shown) != nil
	items := make([]expr.Value, len(actual))
	for i, item := range actual {
		if items[i] = expr.Plain(item); masked {
			items[i] = expr.Sensitive(item)
		} else if !bytes.Equal(item, shown[i]) {
			items[i].Shown = shown[i]
		}
		if strconv.Itoa(i) == path[0] {
			items[i] = withValueAt(items[i], path[1:], part)
		}
	}
	return expr.Array(items)
}
