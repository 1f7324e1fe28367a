// Package diagram lays a workflow's graph out from top to bottom, in layers.
//
// Nodes take the even layers. An edge has a cell in each layer that it passes,
// and the first holds its caption, so that nothing is drawn over anything else.
package diagram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/workflow"
)

// Sizes, in pixels.
const (
	boxWidth     = 184
	boxPadding   = 12
	nameLine     = 18
	captionWidth = 190
	captionLine  = 15
	margin       = 12
)

const (
	// maxPassingCells bounds the work for a graph with many long edges. Those past it are drawn straight.
	maxPassingCells = 20_000
	// A longer caption is whole only in its title.
	maxCaptionRunes = 160
)

// Diagram is a graph with every position worked out.
type Diagram struct {
	Width, Height int
	// Boxes are in the order of the workflow's nodes.
	Boxes []Box
	Links []Link
}

// Rect is placed by its top left corner.
type Rect struct{ X, Y, Width, Height int }

// Line is one line of text, with its baseline measured from the top of its Rect.
type Line struct {
	Text string
	Y    int
}

// Box is a node. Its whole name is in Lines, and one more line fits at NoteY.
type Box struct {
	Rect
	Node  *workflow.Node
	Lines []Line
	NoteY int
}

// Link is an edge as an SVG path.
type Link struct {
	Path string
	// Back marks an edge that leads to an earlier node. Its path is drawn from the target.
	Back bool
	// Text is its label and condition, which Lines spell out within Caption.
	Text    string
	Caption Rect
	Lines   []Line
}

// route is an edge's cells, from the upper node to the lower.
type route struct {
	link  *Link
	cells []*cell
}

// Draw places each node below all its sources. It passes each text through show before it measures it.
func Draw(wf *workflow.Workflow, show func(string) string) Diagram {
	d := Diagram{Boxes: make([]Box, len(wf.Nodes))}
	var l layout
	nodes := d.addBoxes(&l, wf, show)

	edges := slices.Clone(wf.Edges)
	for _, node := range wf.Nodes {
		if node.Loopback != nil {
			edges = append(edges, &workflow.Edge{Source: node, Target: node.Loopback.Target, Back: true, Label: "sent back"})
		}
	}
	d.Links = make([]Link, len(edges))
	routes, budget := make([]route, len(edges)), maxPassingCells
	for i, edge := range edges {
		d.Links[i] = newLink(edge, show)
		routes[i] = l.addRoute(&d.Links[i], nodes[edge.Source.Index], nodes[edge.Target.Index], &budget)
	}

	d.Width, d.Height = l.arrange()
	for i, node := range nodes {
		d.Boxes[i].X, d.Boxes[i].Y = node.left(), l.layers[node.layer].top
	}
	for _, r := range routes {
		l.trace(r)
	}
	return d
}

func (d *Diagram) addBoxes(l *layout, wf *workflow.Workflow, show func(string) string) []*cell {
	nodes := make([]*cell, len(wf.Nodes))
	var place func(node *workflow.Node) *cell
	place = func(node *workflow.Node) *cell {
		if nodes[node.Index] == nil {
			layer := 0
			for _, edge := range node.In {
				if !edge.Back {
					layer = max(layer, place(edge.Source).layer+2)
				}
			}
			box := Box{Node: node, Lines: wrap(show(cmp.Or(node.Name, node.ID)), boxWidth-2*boxPadding, nameWidth, nameLine, 4)}
			box.NoteY = (len(box.Lines)+1)*nameLine + 4
			box.Width, box.Height = boxWidth, box.NoteY+boxPadding
			d.Boxes[node.Index], nodes[node.Index] = box, l.add(layer, box.Width, box.Height)
		}
		return nodes[node.Index]
	}
	for _, node := range wf.Nodes {
		place(node)
	}
	return nodes
}

func newLink(edge *workflow.Edge, show func(string) string) Link {
	link := Link{Back: edge.Back, Text: cmp.Or(edge.Label, edge.Condition())}
	if edge.Label != "" && edge.Condition() != "" {
		link.Text += ": " + edge.Condition()
	}
	if link.Text = show(link.Text); link.Text == "" {
		return link
	}
	const padding = 6
	link.Lines = wrap(clip.Runes(link.Text, maxCaptionRunes), captionWidth, codeWidth, captionLine, 0)
	for _, line := range link.Lines {
		link.Caption.Width = max(link.Caption.Width, int(measure(line.Text, codeWidth))+2*padding)
	}
	link.Caption.Height = len(link.Lines)*captionLine + padding
	return link
}

func (l *layout) addRoute(link *Link, upper, lower *cell, budget *int) route {
	if upper.layer > lower.layer {
		upper, lower = lower, upper
	}
	cells := []*cell{upper, l.add(upper.layer+1, link.Caption.Width, link.Caption.Height)}
	if passing := lower.layer - upper.layer - 2; passing <= *budget {
		*budget -= max(passing, 0)
		for layer := upper.layer + 2; layer < lower.layer; layer++ {
			cells = append(cells, l.add(layer, 0, 0))
		}
	}
	cells = append(cells, lower)
	for i, below := range cells[1:] {
		above := cells[i]
		if above.layer > below.layer { // the way back to a node of the same layer
			above, below = below, above
		}
		above.below, below.above = append(above.below, below), append(below.above, above)
	}
	return route{link, cells}
}

// trace goes straight down through each layer, and bends only between them.
func (l *layout) trace(r route) {
	var path strings.Builder
	first, caption, last := r.cells[0], r.cells[1], r.cells[len(r.cells)-1]
	x := first.port(first.below, caption)
	fmt.Fprintf(&path, "M%d %d", x, l.layers[first.layer].top+first.height)
	for i, next := range r.cells[1:] {
		from, to, nextX := l.layers[r.cells[i].layer].bottom(), l.layers[next.layer].top, int(next.x)
		switch {
		case next == caption && r.link.Back:
			from += arrowRoom + 2
		case next == last && last.layer == first.layer:
			from, to, nextX = l.layers[caption.layer].bottom(), to+last.height, last.left()+last.width-boxPadding
		case next == last:
			nextX = last.port(last.above, r.cells[i])
			to -= arrowRoom
		}
		fmt.Fprintf(&path, "V%dC%d %d %d %[3]d %[4]d %d", from, x, (from+to)/2, nextX, to)
		x = nextX
	}
	if last.layer != first.layer {
		fmt.Fprintf(&path, "v%d", arrowRoom)
	}
	r.link.Path = path.String()
	band := l.layers[caption.layer]
	r.link.Caption.X, r.link.Caption.Y = caption.left(), band.top+(band.height-caption.height)/2
}
