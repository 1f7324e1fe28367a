package httpapi

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const a2aType = "application/a2a+json"

// a2aArtifact is an artifact as the A2A protocol has it.
type a2aArtifact struct {
	ArtifactID string    `json:"artifactId"`
	Name       string    `json:"name"`
	Parts      []a2aPart `json:"parts"`
}

type a2aPart struct {
	Text      string         `json:"text,omitempty"`
	Data      jsontext.Value `json:"data,omitzero"`
	MediaType string         `json:"mediaType"`
}

func (s *Server) getArtifact(c *call) error {
	artifact, err := s.Runs.Artifact(c.ctx, c.id, c.arg("artifactId").text)
	c.response.Header().Add("Vary", "Accept")
	if err != nil || !strings.Contains(strings.ToLower(c.request.Header.Get("Accept")), a2aType) {
		return respond(c, artifact, err)
	}
	part := a2aPart{Data: artifact.Data, MediaType: jsonType}
	if artifact.Data == nil {
		// A2A has no artifact without a part.
		part = a2aPart{Text: artifact.Title, MediaType: "text/plain"}
	}
	c.response.Header().Set("Content-Type", a2aType)
	return respond(c, a2aArtifact{ArtifactID: artifact.ArtifactID, Name: artifact.Title, Parts: []a2aPart{part}}, nil)
}
