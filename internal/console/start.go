package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	// definitionField is the hash of the definition that a start form was drawn from.
	definitionField = "definition"
	inputPrefix     = "inputs."
)

// startForm starts a run. Its fields are named like the members of the API's
// request, so a value cannot land in another variable, and a refusal finds its field.
type startForm struct {
	Inputs         []*form.Field
	Tags, Callback *form.Field
	workflow       *workflow.Workflow
}

func newStartForm(tenant string, wf *workflow.Workflow) startForm {
	f := startForm{
		workflow: wf,
		Tags:     &form.Field{Name: "tags", Label: "Tags", Hint: "With commas between them.", Control: form.Text},
		Callback: &form.Field{Name: "callbackUrl", Label: "Callback URL", Hint: "Gets a signed POST whenever the run waits for someone.", Control: form.Line},
	}
	for _, variable := range wf.Inputs() {
		field := form.FromSchema(inputPrefix+variable.Name, variable.Name, variable.Schema())
		field.Key, field.Required = variable.Name, variable.Required && variable.Default == nil
		if field.Secret = variable.Sensitive && field.Options == nil; !variable.Sensitive {
			field.Fill(variable.Default)
		}
		f.Inputs = append(f.Inputs, field)
	}
	form.ShareBudget(tenant, f.Inputs...)
	return f
}

func (f startForm) fields() []*form.Field { return append(slices.Clip(f.Inputs), f.Tags, f.Callback) }

func (f startForm) read(sent url.Values) (runs.CreateRequest, error) {
	request := runs.CreateRequest{WorkflowID: f.workflow.ID, Inputs: form.Object(form.ReadAll(f.Inputs, sent)...), Transport: "ui"}
	request.Tags = split(f.Tags.Text(sent), ",\n")
	if callback := f.Callback.Text(sent); callback != "" {
		request.CallbackURL = &callback
	}
	if drawn := sent.Get(definitionField); drawn != "" && drawn != f.workflow.Hash {
		return request, fault.New(fault.VersionConflict, "this workflow was changed while its form was open, so no run was started; look it over and start again")
	}
	known := map[string]bool{draftField: true, definitionField: true}
	for _, field := range f.fields() {
		known[field.Name], known[secretPrefix+field.Name], known[keptPrefix+field.Name] = true, true, true
	}
	for name := range sent {
		if !known[name] && !slices.Contains(bookkeeping, name) {
			return request, fault.New(fault.Validation, fmt.Sprintf("this workflow has no input %.64q, so no run was started", strings.TrimPrefix(name, inputPrefix)))
		}
	}
	return request, form.Mistakes(f.fields()...)
}

// split reads a list of names with any of the separators between them.
func split(list, separators string) (names []string) {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}
