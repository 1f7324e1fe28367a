package runs

import (
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// isOutOfReach is true of a relative that has been pruned, or whose log cannot be read.
func isOutOfReach(err error) bool { return fault.Is(err, fault.NotFound) || loader.IsQuarantined(err) }

// waitingAncestors lists a run's parent if that waits for it, then that one's, and so on.
func (c *commit) waitingAncestors(r *run) (line []*run, err error) {
	for r.Header().Parent != nil {
		parent, err := c.load(r.Header().Parent.RunID)
		if isOutOfReach(err) || err == nil && !parent.Awaits(r.State) {
			break
		} else if err != nil {
			return nil, err
		}
		line, r = append(line, parent), parent
	}
	return line, nil
}

// followPause pauses a descendant that an ancestor's pause has not yet reached. Like
// a cancel, a pause goes down a large family in many commits and holds from the first.
func (c *commit) followPause(r *run) error {
	line, err := c.waitingAncestors(r)
	for top, ancestor := range line {
		if ancestor.Status() != Paused {
			continue
		}
		// Each run on the way is paused too, so that the resume finds its way down.
		for _, below := range append(line[:top:top], r) {
			if err := c.handle(below, machine.FollowParent{Paused: true}); err != nil {
				return err
			}
		}
		break
	}
	return err
}

func (c *commit) pauseChild(pause machine.PauseChild) error {
	child, err := c.load(pause.ID)
	if isOutOfReach(err) {
		return nil
	} else if err != nil {
		return err
	}
	if err := c.handle(child, pause.Follow); err != nil {
		return err
	}
	// A list must hear that the child runs again before it counts its free places.
	return c.advanceRun(child)
}

// refuseResumeUnderPause keeps a child paused for as long as its parent is.
func (c *commit) refuseResumeUnderPause(r *run) error {
	line, err := c.waitingAncestors(r)
	if len(line) > 0 && line[0].Status() == Paused && r.Status() == Paused {
		return fault.New(fault.RunStateConflict, "the run's parent is paused; resume "+line[0].ID().String()).With(fault.Details{RunStatus: string(Paused)})
	}
	return err
}

// authorizePause keeps all but admins from putting off a cleanup: the run's
// own, that of a parent which waits for it, or that of a child which it would pause.
func (c *commit) authorizePause(r *run, caller auth.Principal) error {
	if caller.Has(auth.Admin) || r.Stopping() {
		return nil
	}
	refusal := needsAdmin("pausing would put off cleanup that is owed, and so")
	line, err := c.waitingAncestors(r)
	if err != nil {
		return err
	}
	for _, above := range append(line, r) {
		if above.OwesCleanup() {
			return refusal
		}
	}
	for below := r.Children(); len(below) > 0; below = below[1:] {
		switch child, err := c.engine.loader.Current(c.ctx, below[0]); {
		case isOutOfReach(err):
		case err != nil:
			return err
		case child.State.OwesCleanup():
			return refusal
		default:
			below = append(below, child.State.Children()...)
		}
	}
	return nil
}
