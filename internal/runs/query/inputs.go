package query

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
)

// NodeInputs returns what a node was given by its node.started at that sequence, with sensitive parts masked.
func (q *Reader) NodeInputs(ctx context.Context, id ids.Bound, nodeID string, started int64) (jsontext.Value, error) {
	c := q.loader.Open(id)
	defer c.Close()
	for c.State == nil || c.State.LastSequence() < started {
		if more, err := c.Fold(ctx, nil); !more {
			return nil, err
		}
	}
	return c.State.Inputs(nodeID).Object().Logged(), nil
}
