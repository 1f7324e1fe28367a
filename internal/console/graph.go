package console

import (
	"github.com/wophost/wophost/internal/console/diagram"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/rawjson"
	"github.com/wophost/wophost/internal/workflow"
)

// graph is a workflow's diagram, with a run's states if it is of one.
type graph struct {
	diagram.Diagram
	OfRun  bool
	States map[string]string
	// Selected is the node whose details are shown, or nil.
	Selected *workflow.Node
	// Settings is what the definition says of it.
	Settings []form.Member
}

func newGraph(wf *workflow.Workflow, selected string) graph {
	g := graph{Diagram: diagram.Draw(wf, visible), Selected: wf.Node(selected)}
	if g.Selected == nil {
		return g
	}
	for node := range rawjson.Items(rawjson.At(wf.Document, "nodes")) {
		if form.Plain(rawjson.At(node, "id")) == selected {
			g.Settings = append(form.Members(rawjson.At(node, "config")), form.Members(rawjson.At(node, "inputs"))...)
		}
	}
	return g
}

// IsSelected takes the id of a node.
func (g graph) IsSelected(id string) bool { return g.Selected != nil && g.Selected.ID == id }
