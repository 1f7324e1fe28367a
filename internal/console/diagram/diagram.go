// Package diagram lays a workflow's graph out from top to bottom, in linear time but for one sort a row.
package diagram

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/workflow"
)

// Sizes, in pixels.
const (
	boxWidth  = 164
	boxHeight = 52
	gapX      = 16
	gapY      = 40
	laneGap   = 14
	lanes     = 4
	margin    = 4
)

// Diagram is a graph with every position worked out.
type Diagram struct {
	Width, Height, BoxWidth, BoxHeight int
	// Boxes are in the order of the workflow's nodes.
	Boxes []Box
	Links []Link
}

// Box is a node, placed by its top left corner.
type Box struct {
	Node *workflow.Node
	X, Y int
	row  int
}

// Link is an edge as an SVG path.
type Link struct {
	Path, Label string
	// Back marks an edge that leads to an earlier node.
	Back bool
}

// Draw places each node below all its sources. Edges that pass a row go round
// by the right, and edges that lead back by the left, so none crosses a node.
func Draw(wf *workflow.Workflow) Diagram {
	d := Diagram{BoxWidth: boxWidth, BoxHeight: boxHeight, Boxes: make([]Box, len(wf.Nodes))}
	rows := d.assignRows(wf)
	var widest, passing, returning int
	for _, row := range rows {
		widest = max(widest, len(row))
	}
	edges := slices.Clone(wf.Edges)
	for _, node := range wf.Nodes {
		if node.Loopback != nil {
			edges = append(edges, &workflow.Edge{Source: node, Target: node.Loopback.Target, Back: true, Label: "sent back"})
		}
	}
	for _, edge := range edges {
		if edge.Back {
			returning++
		} else if d.span(edge) > 1 {
			passing++
		}
	}
	left, top := margin+min(returning, lanes)*laneGap, margin
	if returning > 0 {
		top += gapY / 2
	}
	right := left + widest*(boxWidth+gapX) - gapX
	d.Width, d.Height = right+min(passing, lanes)*laneGap+margin, 2*top+len(rows)*(boxHeight+gapY)-gapY
	for y, row := range rows {
		d.sortBySources(row)
		for x, box := range row {
			box.X, box.Y = left+(widest-len(row)+2*x)*(boxWidth+gapX)/2, top+y*(boxHeight+gapY)
		}
	}
	for _, edge := range edges {
		from, to := d.Boxes[edge.Source.Index], d.Boxes[edge.Target.Index]
		link := Link{Label: edge.Label, Back: edge.Back}
		switch {
		case edge.Back:
			returning--
			link.Path = detour(from, to, boxWidth/4, left-(returning%lanes+1)*laneGap)
		case d.span(edge) > 1:
			passing--
			link.Path = detour(from, to, boxWidth*3/4, right+(passing%lanes+1)*laneGap)
		default:
			link.Path = fmt.Sprintf("M%d %dc0 %d %d %d %[4]d %[6]dv8", from.X+boxWidth/2, from.Y+boxHeight, gapY*2/3, to.X-from.X, gapY/4, gapY-8)
		}
		d.Links = append(d.Links, link)
	}
	return d
}

func (d *Diagram) span(edge *workflow.Edge) int {
	return d.Boxes[edge.Target.Index].row - d.Boxes[edge.Source.Index].row
}

func (d *Diagram) assignRows(wf *workflow.Workflow) (rows [][]*Box) {
	var place func(node *workflow.Node) int
	place = func(node *workflow.Node) int {
		box := &d.Boxes[node.Index]
		if box.Node == nil {
			box.Node = node
			for _, edge := range node.In {
				if !edge.Back {
					box.row = max(box.row, place(edge.Source)+1)
				}
			}
			if box.row == len(rows) {
				rows = append(rows, nil)
			}
			rows[box.row] = append(rows[box.row], box)
		}
		return box.row
	}
	for _, node := range wf.Nodes {
		place(node)
	}
	return rows
}

// sortBySources orders a row by the mean position of each node's sources, which untangles most edges.
func (d *Diagram) sortBySources(row []*Box) {
	for _, box := range row {
		sum, count := 0, 0
		for _, edge := range box.Node.In {
			if !edge.Back {
				sum, count = sum+d.Boxes[edge.Source.Index].X, count+1
			}
		}
		box.X = sum / max(count, 1)
	}
	slices.SortStableFunc(row, func(a, b *Box) int { return cmp.Compare(a.X, b.X) })
}

// detour leaves a box at the bottom, runs along the lane, and enters the other at the top.
func detour(from, to Box, offset, lane int) string {
	const stub = gapY/2 - 4
	return fmt.Sprintf("M%d %dv%dH%dV%dH%dv%[3]d", from.X+offset, from.Y+boxHeight, stub, lane, to.Y-stub, to.X+offset)
}
