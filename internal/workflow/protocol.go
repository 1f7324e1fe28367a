package workflow

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// The protocol's schema admits no other members at the top of a definition, in
// a variable or in a node. So on its route, this host's own travel under
// metadata.customProperties, and a definition that is pushed back regains them.

const ownMembersKey = "wophost.definition"

var (
	ownWorkflowKeys = []string{"constants", "finally"}
	// ownListKeys are those of the elements of a list, each known by its name.
	ownListKeys = []struct {
		list, name string
		keys       []string
	}{
		{"variables", "name", []string{"input", "enum", "minimum", "maximum", "pattern"}},
		{"nodes", "id", []string{"withoutApproval"}},
	}
)

// ProtocolDocument is Document as the protocol's schema admits it.
func (wf *Workflow) ProtocolDocument() jsontext.Value {
	root, err := document.ReadStored(wf.Document)
	if err != nil {
		return wf.Document // It was read when the workflow was compiled.
	}
	own := takeMembers(root, ownWorkflowKeys)
	for _, l := range ownListKeys {
		byName := document.Object()
		for _, element := range root.Get(l.list).Elements() {
			if taken := takeMembers(element, l.keys); len(taken.Children) > 0 {
				byName.Append(taken.Named(element.Get(l.name).Text()))
			}
		}
		if len(byName.Children) > 0 {
			own.Append(byName.Named(l.list))
		}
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
	regain := func(object *document.Item, members []*document.Item) {
		taken := map[string]bool{}
		for _, member := range object.Members() {
			taken[member.Key] = true
		}
		for _, member := range members {
			if object.Kind() != '{' || taken[member.Key] {
				c.report.Add(properties.At(), "%s has a %s that is given twice, or is for a variable or a node that does not exist", ownMembersKey, document.Quote(member.Key))
			} else {
				object.Append(member)
			}
		}
	}
	for _, l := range ownListKeys {
		byName := map[string]*document.Item{}
		for _, element := range root.Get(l.list).Elements() {
			byName[element.Get(l.name).Text()] = element
		}
		for _, element := range takeMembers(own, []string{l.list}).Get(l.list).Members() {
			regain(byName[element.Key], element.Members())
		}
	}
	regain(root, own.Members())
}
