package machine

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/runs/journal"
)

// Standing is how far a run has come.
type Standing struct {
	Status       Status
	LastSequence int64
	// Outputs are those of a completed run, masked as in its last event.
	Outputs jsontext.Value
	Failure *journal.Failure
	AtRest  bool
	// CallbackReads says that the run's callback was chosen by someone who may read runs.
	CallbackReads bool
}

// Standing reports how far the run has come.
func (s *State) Standing() Standing {
	standing := Standing{Status: s.Status(), LastSequence: s.lastSequence, Failure: s.failure, AtRest: s.AtRest(), CallbackReads: s.header.CallbackReads}
	if standing.Status == Completed {
		standing.Outputs = s.finalOutputs().Object().Logged()
	}
	return standing
}

// AtRest reports whether the run has ended, is paused, or waits for someone's answer, in itself or only in its children.
func (s *State) AtRest() bool {
	status := s.Status()
	return status != Running && status != Cancelling || s.ending == nil && !s.clockRuns()
}
