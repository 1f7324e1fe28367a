package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/runs/journal"
)

// route judges the edges out of a node that has a result, and ends the node.
// If that takes more than the slice has left, the node waits to go on in the next.
func (t *Turn) route(n *node, ended journal.Result) {
	judged := t.judge(n, ended, &withOutputs{Scope: t, nodeID: n.ID, outputs: ended.Outputs}, 0)
	if judged.Next == len(n.Out) {
		t.emitEnd(n, ended, judged.Routing, nil)
	} else {
		t.emit(n, &journal.RoutingBegun{Result: ended, SoFar: judged})
	}
}

// judge evaluates, from one of a node's edges on, the conditions of those that its result would take.
func (t *Turn) judge(n *node, ended journal.Result, scope expr.Scope, from int) (judged journal.RoutingAdvanced) {
	sent := succeeded
	if ended.Failure != nil {
		sent = sourceFailed
	}
	for judged.Next = from; judged.Next < len(n.Out); judged.Next++ {
		e := n.Out[judged.Next]
		mayTake := ended.FailedCall && e.TestsStatus()
		if !mayTake && !taken(e, sent) {
			continue
		}
		if judged.Next > from && t.env.Host.OutOfTime() {
			break
		}
		if mayTake {
			if e.TakesFailedCall(scope, ended.Outputs) {
				judged.Taken = append(judged.Taken, e.Index)
			} else {
				judged.Unmet = append(judged.Unmet, e.Index)
			}
			continue
		}
		holds, err := e.Holds(scope, ended.Outputs)
		// A failure with no status is not for an edge that tests one.
		if err != nil && judged.Broken == nil && (sent == succeeded || !e.TestsStatus()) {
			judged.Broken = new(describe(err))
		}
		if err != nil || !holds {
			judged.Unmet = append(judged.Unmet, e.Index)
		}
	}
	return judged
}

// withOutputs is the run as a condition sees it: with the outputs that its source is about to log.
type withOutputs struct {
	expr.Scope
	nodeID  string
	outputs expr.Values
}

func (s *withOutputs) Outputs(nodeID string) (expr.Values, bool) {
	if nodeID == s.nodeID {
		return s.outputs, true
	}
	return s.Scope.Outputs(nodeID)
}

// routing is the wait of a node whose conditions take several commits.
type routing struct {
	plainWait
	result journal.Result
	judged journal.RoutingAdvanced
	// then is the run as the first condition saw it. Other nodes may end between
	// commits, and then x > 1 and x <= 1 could otherwise both be true.
	then *State
	// answered says that the result is a gate's answer.
	answered bool
}

func (s *State) routingBegun(n *node, f *journal.RoutingBegun) {
	then := &State{
		id: s.id, workflow: s.workflow, header: s.header, start: s.start,
		variables: maps.Clone(s.variables), nodes: slices.Clone(s.nodes),
	}
	w := &routing{result: f.Result, then: then}
	_, w.answered = n.wait.(*answer)
	if w.add(f.SoFar); f.Result.Failure != nil {
		s.noteSetback(n)
	}
	s.await(n, w)
	s.agenda = slices.Insert(s.agenda[:len(s.agenda)-1], 0, n)
}

func (s *State) routingAdvanced(n *node, f *journal.RoutingAdvanced) {
	w := n.wait.(*routing)
	if w.add(*f); w.result.Failure != nil {
		s.noteSetback(n)
	}
}

// halfRouted returns a node whose conditions were cut short by a commit's end. It
// goes on before anything else, so that where commits end changes no order of events.
func (s *State) halfRouted() *node {
	if len(s.agenda) > 0 && !s.paused {
		if _, is := s.agenda[0].wait.(*routing); is {
			return s.agenda[0]
		}
	}
	return nil
}

func (w *routing) add(more journal.RoutingAdvanced) {
	w.judged.Next = more.Next
	w.judged.Unmet = append(w.judged.Unmet, more.Unmet...)
	w.judged.Taken = append(w.judged.Taken, more.Taken...)
	w.judged.Broken = cmp.Or(w.judged.Broken, more.Broken)
}

func (*routing) due() int64 { return atOnce }

// A fork starts the node again, as it would had the conditions fitted one commit. An answer stands.
func (w *routing) restartsAt(i interruption) bool { return i == fork && !w.answered }

func (w *routing) resume(t *Turn, n *node) {
	scope := &withOutputs{Scope: &Turn{State: w.then, env: t.env}, nodeID: n.ID, outputs: w.result.Outputs}
	more := t.judge(n, w.result, scope, w.judged.Next)
	if t.emit(n, &more); more.Next == len(n.Out) {
		t.emitEnd(n, w.result, w.judged.Routing, nil)
	}
}
