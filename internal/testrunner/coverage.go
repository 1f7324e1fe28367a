package testrunner

import (
	"slices"

	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

// Coverage gathers the edges that cases take, across test files. The zero value is ready to use.
type Coverage struct {
	// Edges lists those of every workflow that a case could have run.
	Edges []*Edge
	// byHash finds a workflow's edges by their ids.
	byHash map[string]map[string]*Edge
}

// Edge is an edge of a workflow, and whether some case took it.
type Edge struct {
	File     string `json:"file"`
	Workflow string `json:"workflow"`
	From     string `json:"from"`
	To       string `json:"to"`
	// When is its condition or its rule, if it has one.
	When  string `json:"when,omitempty"`
	Taken bool   `json:"taken"`
}

func (c *Coverage) enter(wf *workflow.Workflow) {
	if c.byHash == nil {
		c.byHash = map[string]map[string]*Edge{}
	}
	// A built-in workflow is not the user's to cover.
	if c.byHash[wf.Hash] != nil || wf.File == "" {
		return
	}
	edges := map[string]*Edge{}
	add := func(id string, from, to *workflow.Node, when string) {
		edges[id] = &Edge{File: wf.File, Workflow: wf.ID, From: from.ID, To: to.ID, When: when}
		c.Edges = append(c.Edges, edges[id])
	}
	for _, e := range wf.Edges {
		when := e.Condition()
		if when == "" && e.Target.Rule != workflow.AllSuccess {
			when = string(e.Target.Rule)
		}
		add(e.ID, e.Source, e.Target, when)
	}
	for _, node := range wf.Nodes {
		if loop := node.Loopback; loop != nil {
			add(loop.EdgeID, node, loop.Target, "refine")
		}
		for _, undone := range node.Undoes {
			add(undoID(undone, node), undone, node, "finally")
		}
	}
	c.byHash[wf.Hash] = edges
}

// undoID names an edge into finally, which is no part of the graph.
func undoID(call, cleanup *workflow.Node) string { return call.ID + " " + cleanup.ID }

// add folds each run's log again, since a later pass of a loop erases what an earlier one took.
func (c *Coverage) add(workflows []*workflow.Workflow, runs []*simulate.Run) error {
	for _, wf := range workflows {
		c.enter(wf)
	}
	for _, run := range runs {
		edges, state := c.byHash[run.Workflow().Hash], machine.New(run.ID(), run.Workflow())
		if edges == nil {
			continue
		}
		for _, entry := range run.Facts {
			if err := state.Apply(entry); err != nil {
				return err
			}
			switch f := entry.Fact.(type) {
			case *journal.NodeCompleted:
				if f.Loopback != nil {
					edges[f.Loopback.EdgeID].Taken = true
				}
			case *journal.NodeFailed:
			case *journal.NodeStarted:
				node := run.Workflow().Node(entry.NodeID)
				for _, undone := range node.Undoes {
					if slices.ContainsFunc(state.Ledger(), func(sent machine.Effect) bool { return sent.NodeID == undone.ID }) {
						edges[undoID(undone, node)].Taken = true
					}
				}
				continue
			default:
				continue
			}
			for _, e := range state.TakenEdges(entry.NodeID) {
				edges[e.ID].Taken = true
			}
		}
	}
	return nil
}
