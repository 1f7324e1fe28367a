package machine

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
)

// A call is in doubt from the moment it is sent until it is known to have
// succeeded, or every attempt at it to have been refused. A fork or a cycle
// that makes a doubtful call again sends the same key, so that the service does it only once.

// callSite is one execution of a node.
type callSite struct {
	nodeID  string
	ordinal int
}

func (n *node) site() callSite { return callSite{n.ID, n.ordinal} }

func (n *node) lastPass() callSite { return callSite{n.ID, n.ordinal - 1} }

type doubt struct {
	effectID ids.Bound
	// inherited says that a fork's source made the call, and this run has not yet.
	inherited bool
	// request is nil for one that is inherited.
	request jsontext.Value
}

// keyInDoubt gives the key that a node's request must be sent under, or zero if it needs a new one.
func (s *State) keyInDoubt(n *node, request jsontext.Value) ids.Bound {
	if inSource := s.doubts[n.site()]; inSource.inherited {
		return inSource.effectID
	}
	if lastPass := s.doubts[n.lastPass()]; bytes.Equal(lastPass.request, request) {
		return lastPass.effectID
	}
	return ids.Bound{}
}

// doubt notes an attempt, and whether the service may have its key from an earlier one.
func (s *State) doubt(n *node) {
	e := n.effect
	e.mayRepeat = s.doubts[n.site()].effectID == e.ID || s.doubts[n.lastPass()].effectID == e.ID
	// How it ended in another pass or another run is not kept.
	e.wasUnanswered = e.wasUnanswered || e.mayRepeat && e.attempts == 1
	if s.doubts == nil {
		s.doubts = map[callSite]doubt{}
	}
	s.doubts[n.site()] = doubt{effectID: e.ID, request: e.Request.Real}
}

// statusOf is 0 for a call that got no answer.
func statusOf(failure journal.EventFailure) int {
	var details struct {
		Status int `json:"status"`
	}
	_ = json.Unmarshal(failure.Details, &details) // It may have none.
	return details.Status
}

func (e *effect) retriedAfter(failure journal.EventFailure) {
	const gatewayTimeout = 504
	status := statusOf(failure)
	e.wasUnanswered = e.wasUnanswered || status == 0 || status == gatewayTimeout
}

// hidesDoubt reports whether a call's last answer says less than is known: a 429 to a retry says nothing of the attempt that timed out.
func (n *node) hidesDoubt(last journal.EventFailure) bool {
	status := statusOf(last)
	return n.effect != nil && n.effect.mayRepeat && n.Step.Traits().ChangesSomething() &&
		status != 0 && (n.effect.wasUnanswered || status < 500)
}

// callSucceeded ends the doubt of this execution, and of the passes before it that sent the same key.
func (s *State) callSucceeded(n *node) {
	n.hasSucceeded = true
	site := n.site()
	settled, ok := s.doubts[site]
	for ; ok && s.doubts[site].effectID == settled.effectID; site.ordinal-- {
		delete(s.doubts, site)
	}
}

func (s *State) attemptRefused(n *node) {
	if n.unrefused--; !n.effect.mayRepeat {
		delete(s.doubts, n.site())
	}
}

// inheritDoubts gives a fork the keys of its source's doubtful calls.
func (t *Turn) inheritDoubts(doubts map[callSite]doubt) {
	if len(doubts) == 0 {
		return
	}
	f := &journal.KeysInherited{}
	for _, site := range slices.SortedFunc(maps.Keys(doubts), func(a, b callSite) int {
		return cmp.Or(cmp.Compare(a.nodeID, b.nodeID), cmp.Compare(a.ordinal, b.ordinal))
	}) {
		f.Keys = append(f.Keys, journal.InheritedKey{NodeID: site.nodeID, Ordinal: site.ordinal, EffectID: doubts[site].effectID})
	}
	t.emit(nil, f)
}

func (s *State) keysInherited(f *journal.KeysInherited) {
	s.doubts = make(map[callSite]doubt, len(f.Keys))
	for _, key := range f.Keys {
		s.doubts[callSite{key.NodeID, key.Ordinal}] = doubt{effectID: key.EffectID, inherited: true}
	}
}
