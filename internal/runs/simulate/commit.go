package simulate

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/machine"
)

// commit is the runs that change together. It does with the machine's intents what package runs does, in memory.
type commit struct {
	world *World
	env   machine.Env
	turns map[*Run]*machine.Turn
	// begun holds the keys of turns, in order.
	begun  []*Run
	moving []*Run
	queued []func() error
}

// Commit gives a run commands, if any, and advances its family by one slice.
func (w *World) Commit(run *Run, commands ...machine.Command) error {
	c := &commit{world: w, env: machine.Env{Now: w.now, Host: w}, turns: map[*Run]*machine.Turn{}, moving: []*Run{run}}
	root := run.ID().Key()
	if run.Header() != nil {
		root = run.Root()
	}
	c.env.Family = w.usage[root]
	for _, command := range commands {
		if _, err := c.handle(run, command); err != nil {
			return err
		}
	}
	for ; len(c.moving) > 0; c.moving = c.moving[1:] {
		if err := c.advance(c.moving[0]); err != nil {
			return err
		}
	}
	for _, begin := range c.queued {
		if err := begin(); err != nil {
			return err
		}
	}
	w.usage[root] = c.env.Family
	for _, run := range c.begun {
		turn := c.turns[run]
		run.Facts, run.wakeAt = append(run.Facts, turn.Facts...), turn.WakeAt()
		if w.Committed != nil {
			w.Committed(run, turn.Facts)
		}
	}
	return nil
}

func (c *commit) advance(run *Run) (err error) {
	for more := true; more && err == nil; {
		more, err = c.handle(run, machine.Advance{})
	}
	return err
}

// handle reports whether the machine had any intents.
func (c *commit) handle(run *Run, command machine.Command) (bool, error) {
	turn := c.turns[run]
	if turn == nil {
		turn = run.Begin(&c.env)
		turn.Source, c.turns[run], c.begun = run.source, turn, append(c.begun, run)
	}
	intents, err := turn.Handle(command)
	for i := 0; i < len(intents) && err == nil; i++ {
		err = c.carryOut(run, intents[i])
	}
	return len(intents) > 0, err
}

// tell gives a command to a run that is then to be advanced.
func (c *commit) tell(run *Run, command machine.Command) error {
	c.moving = append(c.moving, run)
	_, err := c.handle(run, command)
	return err
}

func (c *commit) carryOut(run *Run, intent machine.Intent) error {
	if intercept := c.world.Intercept; intercept != nil {
		if answer := intercept(run, intent); answer != nil {
			return c.tell(run, answer)
		}
	}
	switch w := c.world; i := intent.(type) {
	case machine.CheckGate:
		return c.tell(run, machine.RaiseGate{Gate: i.Gate})
	case machine.OpenGate:
		w.Gates = append(w.Gates, i.Gate)
	case machine.CloseGate:
		w.Gates = slices.DeleteFunc(w.Gates, func(g *gate.Gate) bool { return g.ID == i.Gate.ID })
	case machine.Remind:
	case machine.FindChild:
		return c.tell(run, machine.Dispatch{FindChild: i, Workflow: w.workflows[i.Call.WorkflowID]})
	case machine.StartChild:
		return c.tell(w.add(i.ID, i.Workflow), i.Start)
	case machine.CancelChild:
		if child := w.byID[i.ID]; !child.Stopping() {
			return c.tell(child, machine.ParentCancelled(run.ID()))
		}
	case machine.PauseChild:
		if _, err := c.handle(w.byID[i.ID], i.Follow); err != nil {
			return err
		}
		return c.advance(w.byID[i.ID])
	case machine.ReportToParent:
		return c.tell(w.byID[i.Parent], i.Change)
	case machine.SendNote:
		w.Notes = append(w.Notes, i)
		return c.tell(run, machine.NoteQueued{SendNote: i, Notified: i.Names.People})
	case machine.Perform:
		c.queued = append(c.queued, func() (err error) {
			if w.serial++; run.MayBegin(i.NodeID) {
				_, err = c.handle(run, machine.BeginAttempt{NodeID: i.NodeID, Lease: w.serial})
			}
			return err
		})
	case machine.Call:
		w.Calls = append(w.Calls, i)
	default:
		return fmt.Errorf("the intent %T has no case", intent)
	}
	return nil
}
