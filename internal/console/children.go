package console

import (
	"context"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
)

// child is a run that another has started, with its own.
type child struct {
	runs.Snapshot
	Children []child
}

// Waits reports whether it waits for a person itself.
func (c child) Waits() bool { return waitsForResponse(c.Status) }

func openIn(children []child) *ids.Bound {
	for _, child := range children {
		if child.Waits() {
			return &child.RunID
		}
		if open := openIn(child.Children); open != nil {
			return open
		}
	}
	return nil
}

// readChildren goes down only into those that have not completed, where the wait or the failure is.
func (c *console) readChildren(ctx context.Context, h *history, budget *int) (children []child, err error) {
	shown := h.children[max(len(h.children)-*budget, 0):]
	*budget -= len(shown)
	for _, id := range shown {
		snapshot, err := c.Runs.Get(ctx, id)
		if fault.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		next := child{Snapshot: snapshot}
		if snapshot.Status != runs.Completed && len(snapshot.Workflow.Calls) > 0 {
			below, err := c.readHistory(ctx, id, "", func(runs.Event) {})
			if err != nil {
				return nil, err
			}
			if next.Children, err = c.readChildren(ctx, below, budget); err != nil {
				return nil, err
			}
		}
		children = append(children, next)
	}
	return children, nil
}
