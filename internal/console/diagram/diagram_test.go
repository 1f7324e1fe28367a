package diagram_test

import (
	"image"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/console/diagram"
	"github.com/wophost/wophost/internal/workflow"
)

func randomGraph(random *rand.Rand, count, edgesEach int) *workflow.Workflow {
	wf := &workflow.Workflow{}
	for i := range count {
		wf.Nodes = append(wf.Nodes, &workflow.Node{Index: i, Name: "step" + strings.Repeat(" Wide 承認", random.IntN(6)) + strings.Repeat("m", random.IntN(30))})
	}
	rank := random.Perm(count)
	for range edgesEach * count {
		from, to := random.IntN(count), random.IntN(count)
		edge := &workflow.Edge{Source: wf.Nodes[from], Target: wf.Nodes[to], Label: strings.Repeat("a > 5 ", random.IntN(9)), Back: rank[from] >= rank[to]}
		wf.Edges, edge.Target.In = append(wf.Edges, edge), append(edge.Target.In, edge)
	}
	return wf
}

func asIs(text string) string { return text }

func area(r diagram.Rect) image.Rectangle { return image.Rect(r.X, r.Y, r.X+r.Width, r.Y+r.Height) }

func TestBoxesAndCaptionsFitNeverOverlapAndFollowTheirSources(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		wf := randomGraph(random, 1+random.IntN(25), 2)
		d := diagram.Draw(wf, asIs)
		var areas []image.Rectangle
		for _, box := range d.Boxes {
			areas = append(areas, area(box.Rect))
			var name string
			for _, line := range box.Lines {
				name += line.Text
			}
			if strings.ReplaceAll(name, " ", "") != strings.ReplaceAll(box.Node.Name, " ", "") {
				t.Fatalf("%q is drawn as %v", box.Node.Name, box.Lines)
			}
		}
		for _, link := range d.Links {
			areas = append(areas, area(link.Caption))
		}
		for i, one := range areas {
			if !one.In(image.Rect(0, 0, d.Width, d.Height)) {
				t.Fatalf("%v lies outside %d by %d", one, d.Width, d.Height)
			}
			for _, other := range areas[:i] {
				if one.Overlaps(other) {
					t.Fatalf("%v overlaps %v", one, other)
				}
			}
		}
		for _, edge := range wf.Edges {
			if from, to := d.Boxes[edge.Source.Index], d.Boxes[edge.Target.Index]; !edge.Back && from.Y >= to.Y {
				t.Fatalf("an edge leads up from %v to %v", from.Rect, to.Rect)
			}
		}
	}
}

func TestTheLargestGraphHasPathsOfABoundedSize(t *testing.T) {
	size := 0
	for _, link := range diagram.Draw(randomGraph(rand.New(rand.NewPCG(3, 4)), workflow.MaxNodes, 10), asIs).Links {
		size += len(link.Path)
	}
	if size > 2<<20 {
		t.Errorf("the paths take %d bytes", size)
	}
}
