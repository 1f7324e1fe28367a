package diagram

import (
	"cmp"
	"math"
	"slices"
)

const (
	gapX      = 18
	gapY      = 16
	arrowRoom = 7
	sweeps    = 4
)

// cell is the room that a node, a caption or a passing edge takes in one layer.
type cell struct {
	layer, width, height int
	// x is its middle.
	x            float64
	above, below []*cell
}

func (c *cell) left() int { return int(c.x) - c.width/2 }

// port spreads a node's edges along its side, in the order of their other ends.
func (c *cell) port(neighbours []*cell, other *cell) int {
	place, _ := slices.BinarySearchFunc(neighbours, other, byX)
	spread := min(c.width-2*boxPadding, 28*len(neighbours))
	return int(c.x) - spread/2 + spread*(2*place+1)/(2*len(neighbours))
}

func byX(a, b *cell) int { return cmp.Compare(a.x, b.x) }

type layer struct {
	cells       []*cell
	top, height int
}

func (l layer) bottom() int { return l.top + l.height }

type layout struct {
	layers []layer
}

func (l *layout) add(index, width, height int) *cell {
	for len(l.layers) <= index {
		l.layers = append(l.layers, layer{})
	}
	c, into := &cell{layer: index, width: width, height: height}, &l.layers[index]
	into.cells, into.height = append(into.cells, c), max(into.height, height)
	return c
}

// arrange draws each cell towards its neighbours, which also untangles most edges, and returns the size of it all.
func (l *layout) arrange() (width, height int) {
	for _, layer := range l.layers {
		pack(layer.cells)
	}
	for range sweeps {
		for _, layer := range slices.Backward(l.layers) {
			align(layer.cells, func(c *cell) []*cell { return c.below })
		}
		for _, layer := range l.layers {
			align(layer.cells, func(c *cell) []*cell { return c.above })
		}
	}
	left := math.Inf(1)
	for _, layer := range l.layers {
		for _, c := range layer.cells {
			left = min(left, c.x-float64(c.width)/2)
		}
	}
	height = margin
	for i := range l.layers {
		layer, longestBend := &l.layers[i], 0.0
		for _, c := range layer.cells {
			c.x = math.Round(c.x - left + margin)
			width = max(width, c.left()+c.width+margin)
			for _, above := range c.above {
				longestBend = max(longestBend, math.Abs(above.x-c.x))
			}
		}
		if i > 0 {
			// A long bend needs more height, or its edges lie on one another.
			height += gapY + min(int(longestBend)/10, 3*gapY)
		}
		layer.top = height
		height += layer.height
	}
	for _, layer := range l.layers {
		for _, c := range layer.cells {
			slices.SortFunc(c.above, byX)
			slices.SortFunc(c.below, byX)
		}
	}
	return width, height + margin
}

func align(cells []*cell, neighbours func(*cell) []*cell) {
	for _, c := range cells {
		if near := neighbours(c); len(near) > 0 {
			c.x = 0
			for _, other := range near {
				c.x += other.x / float64(len(near))
			}
		}
	}
	slices.SortStableFunc(cells, byX)
	pack(cells)
}

// pack parts the cells that overlap, keeping their order and moving them as
// little as it can: each run of touching cells is centred on where they want to be.
func pack(cells []*cell) {
	// With the room of the cells before it taken from each x, the xs need only not decrease.
	type run struct{ sum, count float64 }
	var runs []run
	offsets, offset := make([]float64, len(cells)), 0.0
	for i, c := range cells {
		offsets[i] = offset + float64(c.width)/2
		offset += float64(c.width + gapX)
		next := run{c.x - offsets[i], 1}
		for n := len(runs) - 1; n >= 0 && runs[n].sum/runs[n].count > next.sum/next.count; n-- {
			next, runs = run{next.sum + runs[n].sum, next.count + runs[n].count}, runs[:n]
		}
		runs = append(runs, next)
	}
	i := 0
	for _, r := range runs {
		for range int(r.count) {
			cells[i].x = r.sum/r.count + offsets[i]
			i++
		}
	}
}
