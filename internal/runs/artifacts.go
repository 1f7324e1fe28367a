package runs

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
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
func (e *Engine) Artifact(ctx context.Context, id ids.Bound, artifactID string) (Artifact, error) {
	var latest Artifact
	_, err := e.replayLog(ctx, id, func(_ *state, r record, f fact) error {
		var data jsontext.Value
		switch f := f.(type) {
		case *nodeSuspended:
			data = f.Gate.Request.Data.Logged()
		case *voted:
			if f.Edited != nil {
				data = f.Edited.Data.Logged()
			}
		case *interruptResolved:
			if r.nodeID == latest.NodeID && f.EditedArtifactData != nil {
				latest.Data = f.EditedArtifactData
			}
		}
		if data == nil {
			return nil
		}
		shown := Artifact{NodeID: r.nodeID}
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
