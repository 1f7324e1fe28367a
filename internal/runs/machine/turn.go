package machine

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Env is all that the machine knows of the world during one commit. The runs of
// a family that change together share one.
type Env struct {
	// Now is in Unix milliseconds.
	Now  int64
	Host Host
	// Family is what the root run and its descendants have used, which the machine adds to.
	Family Usage
	// Steps and Bytes count the work of this commit so far.
	Steps, Bytes int
	// Traced has each Turn list its Executions.
	Traced bool
}

// Usage is counted against the limits on a family.
type Usage struct {
	// Children counts the family's runs other than its root.
	Children, Executions, LogBytes int64
}

// Host supplies what must differ between a server and a simulation.
type Host interface {
	// NewID returns an id that nothing has had.
	NewID(tenant string) ids.Bound
	// Digest is a keyed hash of at least 16 bytes.
	Digest(text string) []byte
	// SliceIsFull reports whether the commit should end before more work is done.
	// The machine takes one step at least, and Turn.WakeAt then says to come back at once.
	SliceIsFull() bool
	// OutOfTime is SliceIsFull for work that only computes, and adds nothing to the commit.
	OutOfTime() bool
	// Pace is called in the midst of long work.
	expr.Pacer
}

// A Command is something that happens to a run from outside. Handle takes it.
type Command interface {
	// run returns an error only before it has emitted a fact.
	run(t *Turn) error
}

// An Intent is something that the driver must do in the same commit as the facts.
type Intent interface{ intent() }

// Turn is one commit's worth of change to one run.
type Turn struct {
	*State
	// Facts are those that have been added, in order.
	Facts []journal.Entry
	// Executions are those that the Facts end, if the Env is Traced.
	Executions []Execution
	// Inherited is how many of the first Facts a fork took from its source, header included.
	Inherited int
	// Source must be set for a replay.
	Source *Recording

	env     *Env
	intents []Intent
	// reportedRunning is whether the run's clock was running when its parent last heard.
	reportedRunning  bool
	reportedEnd      bool
	reportedApproved bool
	// timersDone spares each later step a search for waits whose time has come.
	timersDone bool
	// racesChecked is State.races as of the last search that found no gate outrun.
	racesChecked int
}

// Run implements expr.Scope, for expressions that the Host paces.
func (t *Turn) Run() expr.Run {
	run := t.State.Run()
	run.Pacer = t.env.Host
	return run
}

// Begin starts a turn. The state changes as the turn goes, so it must be thrown
// away if the turn has Facts that are not then stored.
func (s *State) Begin(env *Env) *Turn {
	return &Turn{State: s, env: env, reportedRunning: s.clockRuns(), reportedEnd: s.Ended(), reportedApproved: s.approved}
}

// Handle applies a command. The driver carries out the intents before it calls Handle again.
func (t *Turn) Handle(c Command) (intents []Intent, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the machine failed at %T: %v\n%s", c, cause, debug.Stack())
		}
		intents, t.intents = t.intents, nil
	}()
	return nil, c.run(t)
}

// check is for errors that only a bug can cause, such as JSON of our own that does not parse. Handle reports them.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// emit adds a fact about a node, or about the whole run if n is nil.
func (t *Turn) emit(n *node, f journal.Fact) {
	var nodeID string
	if n != nil {
		nodeID = n.ID
	}
	entry, err := t.writer.NewEntry(t.time(), nodeID, f)
	check(err)
	if t.Facts == nil {
		t.Facts = make([]journal.Entry, 0, min(3+2*len(t.nodes), 16)) // most nodes start and complete
	}
	t.Facts = append(t.Facts, entry)
	t.env.Bytes += entry.Size
	t.env.Family.LogBytes += int64(entry.Size)
	if t.env.Traced {
		t.noteEnd(n, f)
	}
	t.apply(&entry, n)
}

func (t *Turn) intend(i Intent) { t.intents = append(t.intents, i) }

// time is that of the next fact. Hosts' clocks differ a little, and a log never runs backward.
func (t *Turn) time() int64 { return max(t.env.Now, t.now) }

func millis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }
