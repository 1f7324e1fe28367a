package machine

import "github.com/wophost/wophost/internal/ids"

// WaitKind says what must happen before a run can move.
type WaitKind string

// The kinds of wait.
const (
	// ForRequest is an open gate.
	ForRequest WaitKind = "request"
	ForTimer   WaitKind = "timer"
	// ForRetry is the pause before a failed node's next attempt.
	ForRetry WaitKind = "retry"
	// ForCall is a call that is queued or on its way.
	ForCall WaitKind = "call"
	// ForResult is a result that a service has yet to post.
	ForResult   WaitKind = "result"
	ForChildren WaitKind = "children"
	// ForQuota is a list that may start no child until its tenant has room.
	ForQuota  WaitKind = "quota"
	ForResume WaitKind = "resume"
	// ForHost is work that a host has yet to get to.
	ForHost WaitKind = "host"
)

// Wait describes one thing that a run waits for.
type Wait struct {
	Kind WaitKind
	// NodeID is empty when the whole run waits.
	NodeID string
	// Until is when the wait ends by itself, or 0.
	Until int64
	// Failures counts the node's failed attempts, and LastError is the latest, masked as in its event.
	Failures  int
	LastError string
	Cleanup   bool
	// Unsent marks a call that waits for a slot, and ByParent a pause that ends with the parent's.
	Unsent, ByParent bool
	Request          ids.Bound
	Children         []ids.Bound
}

// Waits lists what the run waits for. It is empty only once the run has ended.
func (s *State) Waits() (waits []Wait) {
	if s.Ended() {
		return nil
	}
	if s.Status() == Paused {
		waits = append(waits, Wait{Kind: ForResume, ByParent: s.pausedByParent})
	}
	for _, n := range s.active {
		found := Wait{NodeID: n.ID, Failures: n.retries, LastError: n.lastError, Cleanup: n.IsFinally}
		switch w := n.wait.(type) {
		case *gateWait:
			if w.replayed {
				continue
			}
			found.Kind, found.Request = ForRequest, w.gate.ID
		case *sleep:
			found.Kind, found.Until = ForTimer, w.until
		case *backoff:
			found.Kind, found.Until = ForRetry, w.until
		case *queued:
			found.Kind, found.Unsent = ForCall, true
		case *inFlight:
			found.Kind = ForCall
		case *lateResult:
			found.Kind, found.Until = ForResult, w.until
		case *children:
			if w.list != nil && w.list.heldUntil != 0 {
				waits = append(waits, Wait{Kind: ForQuota, NodeID: n.ID, Until: w.list.heldUntil})
			}
			if len(w.running) == 0 {
				continue
			}
			found.Kind = ForChildren
			for _, c := range w.running {
				found.Children = append(found.Children, c.RunID)
			}
		default: // it has work to do as soon as the run may move
			continue
		}
		waits = append(waits, found)
	}
	if len(waits) == 0 {
		return []Wait{{Kind: ForHost}}
	}
	return waits
}
