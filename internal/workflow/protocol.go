package workflow

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// The protocol's schema admits no other members at the top of a definition or
// in a variable. So on its route, this host's own travel under
// metadata.customProperties, and a definition that is pushed back regains them.

const ownMembersKey = "wophost.definition"

var (
	ownWorkflowKeys = []string{"constants", "finally"}
	ownVariableKeys = []string{"input", "enum", "minimum", "maximum", "pattern"}
)

// ProtocolDocument is Document as the protocol's schema admits it.
func (wf *Workflow) ProtocolDocument() jsontext.Value {
	root, err := document.ReadStored(wf.Document)
	if err != nil {
		return wf.Document // It was read when the workflow was compiled.
	}
	own, variables := takeMembers(root, ownWorkflowKeys), document.Object()
	for _, variable := range root.Get("variables").Elements() {
		if taken := takeMembers(variable, ownVariableKeys); len(taken.Children) > 0 {
			variables.Append(taken.Named(variable.Get("name").Text()))
		}
	}
	if len(variables.Children) > 0 {
		own.Append(variables.Named("variables"))
	}
	if len(own.Children) == 0 {
		return wf.Document
	}
	root.Get("metadata").Default("customProperties", document.Object()).Append(own.Named(ownMembersKey))
	return root.JSON()
}

// takeMembers moves those members into a new object.
func takeMembers(object *document.Item, keys []string) *document.Item {
	taken := document.Object()
	object.Children = slices.DeleteFunc(object.Children, func(member *document.Item) bool {
		if slices.Contains(keys, member.Key) {
			taken.Append(member)
		}
		return member.Parent() == taken
	})
	return taken
}

// regainOwnMembers undoes ProtocolDocument.
func (c *compiler) regainOwnMembers(root *document.Item) {
	properties := root.Get("metadata").Get("customProperties")
	if properties.Get(ownMembersKey) == nil {
		return
	}
	own := takeMembers(properties, []string{ownMembersKey}).Get(ownMembersKey)
	variables := map[string]*document.Item{}
	for _, variable := range root.Get("variables").Elements() {
		variables[variable.Get("name").Text()] = variable
	}
	regain := func(object *document.Item, members []*document.Item) {
		taken := map[string]bool{}
		for _, member := range object.Members() {
			taken[member.Key] = true
		}
		for _, member := range members {
			if object.Kind() != '{' || taken[member.Key] {
				c.report.Add(properties.At(), "%s has a %s that is given twice, or is for a variable that does not exist", ownMembersKey, document.Quote(member.Key))
			} else {
				object.Append(member)
			}
		}
	}
	for _, variable := range takeMembers(own, []string{"variables"}).Get("variables").Members() {
		regain(variables[variable.Key], variable.Members())
	}
	regain(root, own.Members())
}
