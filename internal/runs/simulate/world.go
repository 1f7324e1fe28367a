// Package simulate drives the machine in memory, on a clock that moves only when
// told to. Nothing is stored or sent: gates and calls wait for the caller to answer.
//
//	world := simulate.New(start, workflows...)
//	run, err := world.Start("refund", owner, inputs, journal.Limits{})
//	err = world.Do(run, machine.Vote{Verdict: verdict})
//	err = world.Pass(72 * time.Hour)
package simulate

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/workflow"
)

// World holds runs and what they wait for. It belongs to one goroutine.
type World struct {
	// Runs lists every run, children included, in the order that they started.
	Runs []*Run
	// Gates are those that are open, as they were raised.
	Gates []*gate.Gate
	// Calls are attempts that have begun and have had no Answer.
	Calls []machine.Call
	// Notes are those that have been sent. Everyone whom they name is taken to be on record.
	Notes []machine.SendNote
	// EndSlice, if set, is asked wherever a host may end a commit early.
	EndSlice func() bool
	// Intercept, if set, sees each intent first. A command that it returns answers the intent, in the world's place.
	Intercept func(*Run, machine.Intent) machine.Command
	// Committed, if set, is given the facts that a commit added to each run.
	Committed func(*Run, []journal.Entry)

	now       int64
	workflows map[string]*workflow.Workflow
	byID      map[ids.Bound]*Run
	usage     map[int64]machine.Usage
	serial    int64
}

// Run is a run with its whole log.
type Run struct {
	*machine.State
	Facts []journal.Entry

	wakeAt int64
	source *machine.Recording
}

// New returns a world in which those workflows can be started.
func New(now time.Time, workflows ...*workflow.Workflow) *World {
	w := &World{now: now.UnixMilli(), workflows: map[string]*workflow.Workflow{}, byID: map[ids.Bound]*Run{}, usage: map[int64]machine.Usage{}}
	for _, wf := range workflows {
		w.workflows[wf.ID] = wf
	}
	return w
}

// Now is the virtual time.
func (w *World) Now() time.Time { return time.UnixMilli(w.now).UTC() }

// Run returns the run with that id, or nil.
func (w *World) Run(id ids.Bound) *Run { return w.byID[id] }

// NewID implements machine.Host.
func (w *World) NewID(tenant string) ids.Bound {
	w.serial++
	id := ids.New(tenant, w.serial)
	// The end of a real id is random, and a simulation must repeat exactly.
	const keyChars = 13
	id.Opaque = id.Opaque[:keyChars] + "00000000000"
	return id
}

// Digest implements machine.Host.
func (*World) Digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// SliceIsFull implements machine.Host.
func (w *World) SliceIsFull() bool { return w.EndSlice != nil && w.EndSlice() }

// OutOfTime implements machine.Host.
func (w *World) OutOfTime() bool { return w.SliceIsFull() }

// Pace implements machine.Host. A simulation shares its processor with nobody.
func (*World) Pace() {}

func (w *World) add(id ids.Bound, wf *workflow.Workflow) *Run {
	run := &Run{State: machine.New(id, wf), wakeAt: machine.Never}
	w.Runs, w.byID[id] = append(w.Runs, run), run
	return run
}

// Start makes a run, and runs it as far as it goes without waiting.
func (w *World) Start(workflowID string, owner journal.Owner, inputs expr.Values, limits journal.Limits) (*Run, error) {
	wf := w.workflows[workflowID]
	if wf == nil {
		return nil, fmt.Errorf("there is no workflow %q", workflowID)
	}
	event, err := machine.FirstEvent(wf, owner, inputs)
	if err != nil {
		return nil, err
	}
	run := w.add(w.NewID(owner.Tenant), wf)
	return run, w.Do(run, machine.Start{Header: &journal.Opened{Limits: limits}, Event: event})
}

// Fork makes a run from the events of another that lie below a sequence.
func (w *World) Fork(source *Run, mode journal.ForkMode, from int64, by identity.Subject) (*Run, error) {
	run, then := w.add(w.NewID(source.ID().Tenant), source.Workflow()), machine.New(source.ID(), source.Workflow())
	run.source = &machine.Recording{}
	commands := []machine.Command{machine.Fork{Header: source.ForkHeader(source.Facts[1].Fact.(*journal.RunStarted), mode, by)}}
	for i, e := range source.Facts {
		if run.source.Add(then, e); i > 0 && then.LastSequence()+1 < from {
			commands = append(commands, machine.Inherit{Entry: e})
		}
		if err := then.Apply(e); err != nil {
			return nil, err
		}
	}
	return run, w.Do(run, append(commands, machine.Diverge{Source: source.State})...)
}

// Do gives a run commands in one commit, and then lets every run do what it can at once.
func (w *World) Do(run *Run, commands ...machine.Command) error {
	if err := w.Commit(run, commands...); err != nil {
		return err
	}
	return w.Pass(0)
}

// Answer ends one of Calls. It returns machine.ErrSuperseded if the run no longer waits for it.
func (w *World) Answer(call machine.Call, outputs expr.Values, failed error) error {
	w.Calls = slices.DeleteFunc(w.Calls, func(c machine.Call) bool { return c.Lease == call.Lease })
	return w.Do(w.byID[call.RunID], machine.AttemptEnded{NodeID: call.NodeID, Lease: call.Lease, Outputs: outputs, Err: failed})
}

// Post gives a call that awaits its result that result, before or after the call's Answer.
func (w *World) Post(call machine.Call, result expr.Value) error {
	return w.Do(w.byID[call.RunID], machine.PostResult{NodeID: call.NodeID, EffectID: call.EffectID, Result: result})
}

// UntilNext is the time to the next timer, and the longest Duration if there is none.
func (w *World) UntilNext() time.Duration {
	until := time.Duration(math.MaxInt64)
	for _, run := range w.Runs {
		if run.wakeAt != machine.Never {
			until = min(until, time.UnixMilli(run.wakeAt).Sub(w.Now()))
		}
	}
	return until
}

// Pass moves the clock, stopping at each timer on the way.
func (w *World) Pass(d time.Duration) error {
	for until := w.now + d.Milliseconds(); ; {
		next := int64(machine.Never)
		for i := 0; i < len(w.Runs); i++ {
			for w.Runs[i].wakeAt <= w.now {
				if err := w.Commit(w.Runs[i]); err != nil {
					return err
				}
			}
		}
		for _, run := range w.Runs {
			next = min(next, run.wakeAt)
		}
		if w.now = max(w.now, min(next, until)); next > until {
			return nil
		}
	}
}
