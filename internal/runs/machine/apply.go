package machine

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Apply adds a fact that was read back. An error is a journal.ErrDamaged: the
// fact does not fit the state, which must then be thrown away.
func (s *State) Apply(e journal.Entry) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %s of the node %q, after event %d, does not apply: %v", journal.ErrDamaged, e.Kind, e.NodeID, s.lastSequence, cause)
		}
	}()
	s.apply(&e, s.node(e.NodeID))
	return nil
}

// apply is the one way that state changes. It panics at a fact that cannot follow those before it.
func (s *State) apply(e *journal.Entry, n *node) {
	if e.At > s.now {
		if s.header != nil && s.clockRuns() {
			s.spent += e.At - s.now
		}
		s.now = e.At
	}
	if e.IsEvent() {
		s.lastSequence++
	}
	if s.digest != nil {
		s.digest.Add(e.Record)
	}
	s.writer.Follow(e)
	s.countBytes(e, n)
	if e.NodeID == "" {
		if s.start == nil {
			s.begunAt = e.At
		}
		s.applyToRun(e.Fact)
	} else {
		s.applyToNode(n, e.Fact, e.Format)
	}
	s.applied++
	for len(s.agenda) > 0 && !s.agenda[0].hasWork() {
		s.agenda = s.agenda[1:]
	}
}

func (s *State) applyToRun(fact journal.Fact) {
	switch f := fact.(type) {
	case *journal.Opened:
		s.header, s.openedAt = f, s.now
	case *journal.RunStarted:
		s.runStarted(f)
	case *journal.Forked:
		s.forked()
	case *journal.Retried:
		s.retried(f.Constants)
	case *journal.KeysInherited:
		s.keysInherited(f)
	case *journal.DrainBegun:
		s.setPaused(true)
		s.draining, s.pausedByParent = f, f.ByParent
	case *journal.RunPaused:
		s.runPaused(f)
	case *journal.RunResumed:
		s.setPaused(false)
	case *journal.Ending:
		s.endingBegun(f)
	case *journal.RunCompleted:
		s.outcome = Completed
	case *journal.RunFailed:
		s.outcome, s.failure = Failed, &f.Error.Failure
	case *journal.RunCancelled:
		s.outcome, s.setbacks.cancelledByParent = Cancelled, !f.ParentRunID.IsZero()
	case *journal.CapBreached:
	default:
		panic(fmt.Sprintf("%T is no fact about a run", f))
	}
}

func (s *State) applyToNode(n *node, fact journal.Fact, format int) {
	switch f := fact.(type) {
	case *journal.NodeStarted:
		s.nodeStarted(n)
	case *journal.NodeCompleted:
		s.nodeCompleted(n, f, format)
	case *journal.NodeFailed:
		s.nodeFailed(n, f)
	case *journal.NodeRetried:
		s.nodeRetried(n, f)
	case *journal.NodeSkipped:
		s.nodeSkipped(n, f)
	case *journal.NodeCancelled:
		s.nodeCancelled(n, f)
	case *journal.VariableChanged:
		if s.variableChanged(n, f); format == 1 {
			s.variables[f.Name] = f.Value().WithOldMaskScrubbed()
		}
	case *journal.CycleRepeated:
		s.repeatCycle(n)
	case *journal.Slept:
		s.await(n, &sleep{until: f.Until, outputs: f.Outputs})
	case *journal.RoutingBegun:
		s.routingBegun(n, f)
	case *journal.RoutingAdvanced:
		s.routingAdvanced(n, f)

	case *journal.NodeSuspended:
		s.nodeSuspended(n, f)
	case *journal.Voted:
		n.wait.(*gateWait).voted(f)
	case *journal.Reminded:
		n.wait.(*gateWait).alarms = f.Count
	case *journal.InterruptResolved:
		s.interruptResolved(n, f)
	case *journal.NodeResumed:
		n.shown = "running"

	case *journal.NodeDispatched:
		s.nodeDispatched(n, f)
	case *journal.ChildWaits:
		s.childWaits(n, f)
	case *journal.ChildReleased:
		s.childReleased(n, f)
	case *journal.ChildTold:
		n.wait.(*children).byID[f.RunID].pauseChanges = s.pauseChanges
	case *journal.ChildActed:
		n.deeds = n.deeds.with(f)
	case *journal.ListBegun:
		s.listBegun(n, f)
	case *journal.ItemEnded:
		s.itemEnded(n, f)
	case *journal.ItemsHeld:
		s.itemsHeld(n, f)

	case *journal.EffectQueued:
		s.effectQueued(n, f, format)
		n.inheritResult()
	case *journal.AttemptBegun:
		s.attemptBegun(n, f)
	case *journal.LeaseRenewed:
		n.wait.(*inFlight).lapsesAt = s.now + loggedLeaseMs
	case *journal.AttemptLost:
		s.attemptLost(n, format)
	case *journal.AttemptRefused:
		s.attemptRefused(n)
	case *journal.CallAccepted:
		s.callAccepted(n, f)
	case *journal.ResultCameEarly:
		n.effect.early = &f.Result

	case *journal.InterruptRequested, *journal.CapBreached, *journal.LoopbackLimit, *journal.ReplayDiverged:
	default:
		panic(fmt.Sprintf("%T is no fact about a node", f))
	}
}

func (s *State) runStarted(f *journal.RunStarted) {
	s.start = f
	s.variables = make(expr.Values, len(f.Inputs)+len(f.Private.Unlogged))
	maps.Copy(s.variables, f.Inputs)
	maps.Copy(s.variables, f.Private.Unlogged)
	for i := range s.nodes {
		s.consider(&s.nodes[i])
	}
}

func (s *State) nodeStarted(n *node) {
	if n.execution == nil {
		n.execution = &execution{startedAt: s.now}
		s.active = append(s.active, n)
	}
	s.executions++
	n.starts++
	n.shown, n.action, n.refusal, n.outcome = "running", "", nil, ""
	if n.childApproved, n.withdrawn = false, false; s.IsReplay() {
		s.recheckRaces()
	}
	s.enter(n, started)
}

// setFatal keeps the first failure that will end the run.
func (s *State) setFatal(n *node, why journal.EventFailure) {
	s.fatal = cmp.Or(s.fatal, &journal.RunFailed{Error: why, FailedNodeID: n.ID})
}

func (s *State) nodeCompleted(n *node, f *journal.NodeCompleted, format int) {
	if f.Private.FailedCall != nil {
		s.closeAttempt(n, effectReleased)
	} else {
		s.closeAttempt(n, effectCompleted)
		s.callSucceeded(n)
	}
	s.passedRestricted = s.passedRestricted || f.Private.PassedRestricted
	s.noteChildEnded(n)
	n.ordinal++
	n.shown = "completed"
	if n.outputs = f.Outputs.With(f.Private.Hidden); n.outputs == nil {
		n.outputs = expr.Values{}
	} else if format == 1 {
		n.outputs = n.outputs.WithOldMasksScrubbed()
	}
	if n.collectedRejection() {
		n.outcome = gate.Rejected
	}
	if f.Private.Broken != nil {
		s.setFatal(n, *f.Private.Broken)
		s.setbacks.final = brokenRoute
	}
	if f.Loopback != nil {
		s.loopBack(n)
		return
	}
	if f.Private.FailedCall != nil {
		s.finishFailedCall(n, f.Private.Routing, f.Private.Alternatives)
		return
	}
	s.finish(n, completed, succeeded, f.Private.Unmet)
}

func (s *State) nodeFailed(n *node, f *journal.NodeFailed) {
	if f.Error.Code == fault.PayloadTooLarge {
		// The call went through; only its result could not be kept.
		s.closeAttempt(n, effectEscaped)
	} else {
		s.closeAttempt(n, effectReleased)
	}
	s.passedRestricted = s.passedRestricted || f.Private.PassedRestricted
	n.ordinal++
	n.shown, n.outputs = "failed", n.outputsOnFailure(f.Error)
	n.noteOutcome(f.Error)
	s.noteSetback(n)
	failing := n.failing
	s.finish(n, failed, sourceFailed, f.Private.Unmet)
	s.noteVeto(n)
	if f.Private.Broken != nil {
		s.setFatal(n, *f.Private.Broken)
		s.setbacks.final = brokenRoute
	}
	switch {
	case n.IsFinally:
		s.cleanupFailures = append(s.cleanupFailures, CleanupFailure{NodeID: n.ID, Error: f.Error, at: s.applied})
	case s.routed(n):
		s.noteChildEnded(n)
	default:
		s.setFatal(n, f.Error)
		s.noteFatal(failing, f.Error)
	}
}

func (s *State) nodeRetried(n *node, f *journal.NodeRetried) {
	s.closeAttempt(n, effectReleased)
	if n.effect != nil {
		n.effect.retriedAfter(f.LastError)
	}
	n.retries++
	n.lastError = f.LastError.Message
	n.shown = "retrying"
	s.await(n, &backoff{until: s.now + f.DelayMs})
}

func (s *State) nodeSkipped(n *node, f *journal.NodeSkipped) {
	if f.Reason == journal.Outrun {
		s.nodeOutrun(n, "skipped")
		return
	}
	n.shown, n.outputs, n.withdrawn = "skipped", nil, false
	if f.Reason == journal.SkipUpstreamFailed {
		s.finish(n, skipped, upstreamFailed, nil)
	} else {
		s.finish(n, skipped, notTaken, nil)
	}
}

// nodeCancelled tells no successor if the run is ending, or a loopback is about to run the node again.
func (s *State) nodeCancelled(n *node, f *journal.NodeCancelled) {
	if f.Reason == journal.Outrun {
		s.nodeOutrun(n, "cancelled")
		return
	}
	s.closeAttempt(n, effectEscaped)
	n.cancellations++
	n.shown = "cancelled"
	s.enter(n, cancelled)
}

func (s *State) variableChanged(n *node, f *journal.VariableChanged) {
	if n.overwritten == nil {
		n.overwritten = map[string]*expr.Value{}
	}
	n.overwritten[f.Name] = nil
	if earlier, ok := s.variables[f.Name]; ok {
		n.overwritten[f.Name] = &earlier
	}
	s.variables[f.Name] = f.Value()
}
