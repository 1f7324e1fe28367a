package machine

import (
	"math"

	"github.com/wophost/wophost/internal/expr"
)

const (
	// Never is the time of something that happens only on a command.
	Never = math.MaxInt64
	// atOnce is the time of a wait that has work to do, and takes its turn on the agenda.
	atOnce = math.MinInt64
)

// wait is what a started node is waiting for. Applying a fact sets one, with State.await.
// Commands end most waits; the methods here are what the scheduler needs of them all.
type wait interface {
	// due is when resume is to be called: a time, atOnce or Never.
	due() int64
	// resume acts on a wait that is due. It must emit a fact that ends the wait or moves it on.
	resume(t *Turn, n *node)
	// cancel lets go of what the wait holds outside the run, and reports whether
	// that is all done. It does one step's work, and is called again if need be.
	cancel(t *Turn, n *node) (done bool)
	// restartsAt reports whether the node must start again after an interruption.
	restartsAt(interruption) bool
	// onPeople reports whether only a person can end the wait. Such time is not counted toward the timeout.
	onPeople() bool
}

// interruption is something that may make an active node start again.
type interruption uint8

const (
	immediatePause interruption = iota
	fork
)

// plainWait has the answers that most waits give.
type plainWait struct{}

func (plainWait) due() int64                     { return Never }
func (plainWait) resume(*Turn, *node)            { panic("a wait that is never due was resumed") }
func (plainWait) cancel(*Turn, *node) bool       { return true }
func (plainWait) restartsAt(i interruption) bool { return i == fork }
func (plainWait) onPeople() bool                 { return false }

// sleep completes a node at a time.
type sleep struct {
	plainWait
	until   int64
	outputs expr.Values
}

func (w *sleep) due() int64                 { return w.until }
func (w *sleep) resume(t *Turn, n *node)    { t.complete(n, result{outputs: w.outputs}) }
func (*sleep) restartsAt(interruption) bool { return true }

// backoff is the pause before a retry.
type backoff struct {
	plainWait
	until int64
}

func (w *backoff) due() int64            { return w.until }
func (*backoff) resume(t *Turn, n *node) { t.startNode(n) }

// timerOf is when a node's wait ends by the clock. A paused run's timers go on, but it starts nothing.
func (s *State) timerOf(n *node) int64 {
	if _, starts := n.wait.(*backoff); n.wait == nil || (starts || n.list != nil) && s.paused {
		return Never
	}
	if due := n.wait.due(); due != atOnce {
		return due
	}
	return Never
}

// restart drops an active node's attempt, so that it gets a fresh node.started.
func (s *State) restart(n *node) {
	for name, earlier := range n.overwritten {
		if delete(s.variables, name); earlier != nil {
			s.variables[name] = *earlier
		}
	}
	n.overwritten = nil
	s.closeAttempt(n, effectEscaped)
	s.enter(n, ready)
}
