package diagram_test

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/wophost/wophost/internal/console/diagram"
	"github.com/wophost/wophost/internal/workflow"
)

func randomGraph(random *rand.Rand) *workflow.Workflow {
	wf := &workflow.Workflow{}
	count := 1 + random.IntN(25)
	for i := range count {
		wf.Nodes = append(wf.Nodes, &workflow.Node{Index: i})
	}
	rank := random.Perm(count)
	for range random.IntN(2 * count) {
		from, to := random.IntN(count), random.IntN(count)
		edge := &workflow.Edge{Source: wf.Nodes[from], Target: wf.Nodes[to], Back: rank[from] >= rank[to]}
		wf.Edges, edge.Target.In = append(wf.Edges, edge), append(edge.Target.In, edge)
	}
	return wf
}

func TestBoxesFitNeverOverlapAndFollowTheirSources(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		wf := randomGraph(random)
		d := diagram.Draw(wf)
		area := func(box diagram.Box) image.Rectangle {
			return image.Rect(box.X, box.Y, box.X+d.BoxWidth, box.Y+d.BoxHeight)
		}
		for i, box := range d.Boxes {
			if !area(box).In(image.Rect(0, 0, d.Width, d.Height)) {
				t.Fatalf("%v lies outside %d by %d", area(box), d.Width, d.Height)
			}
			for _, other := range d.Boxes[:i] {
				if area(box).Overlaps(area(other)) {
					t.Fatalf("%v overlaps %v", area(box), area(other))
				}
			}
		}
		for _, edge := range wf.Edges {
			if from, to := d.Boxes[edge.Source.Index], d.Boxes[edge.Target.Index]; !edge.Back && from.Y >= to.Y {
				t.Fatalf("an edge leads up from %v to %v", area(from), area(to))
			}
		}
	}
}
