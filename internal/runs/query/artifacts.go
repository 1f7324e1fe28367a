package query

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
)

// Artifact is what an approval gate showed, with any edit, and with sensitive parts masked.
type Artifact struct {
	ArtifactID   string         `json:"artifactId"`
	ArtifactType string         `json:"artifactType"`
	NodeID       string         `json:"nodeId"`
	Title        string         `json:"title"`
	Data         jsontext.Value `json:"artifactData,omitzero"`
}

// Artifact returns the latest version of one of a run's artifacts.
func (q *Reader) Artifact(ctx context.Context, id ids.Bound, artifactID string) (Artifact, error) {
	var latest Artifact
	log := q.loader.Open(id)
	defer log.Close()
	err := log.FoldAll(ctx, func(_ *machine.State, e journal.Entry) error {
		var data jsontext.Value
		switch f := e.Fact.(type) {
		case *journal.NodeSuspended:
			data = expr.Value(f.Gate.Request.Data).Logged()
		case *journal.Voted:
			if f.Edited != nil {
				data = expr.Value(f.Edited.Data).Logged()
			}
		case *journal.InterruptResolved:
			if e.NodeID == latest.NodeID && f.EditedArtifactData != nil {
				latest.Data = f.EditedArtifactData
			}
		}
		if data == nil {
			return nil
		}
		shown := Artifact{NodeID: e.NodeID}
		err := json.Unmarshal(data, &shown)
		if shown.ArtifactID == artifactID {
			latest = shown
		}
		return err
	})
	if err == nil && latest.ArtifactID == "" {
		err = fault.New(fault.NotFound, "the run has no such artifact")
	}
	return latest, err
}
