package testrunner

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/simulate"
)

// spell writes a duration as a workflow does: 0s, 500ms, 2d3h.
func spell(span time.Duration) string {
	var text strings.Builder
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if span >= unit.size {
			fmt.Fprintf(&text, "%d%s", int64(span/unit.size), unit.name)
			span %= unit.size
		}
	}
	if text.Len() == 0 {
		return "0s"
	}
	return text.String()
}

// label names a site for people, as in order/approve[2].
func (t *trial) label(at site) string {
	return t.nameOf(at.run.Workflow(), at.nodeID) + t.itemOf(at.run)
}

func (t *trial) itemOf(run *simulate.Run) string {
	if item, inList := t.items[run.ID()]; inList {
		return fmt.Sprintf("[%d]", item)
	}
	return ""
}

func (t *trial) log(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf("%-7s %s", spell(t.world.Now().Sub(t.start)), fmt.Sprintf(format, args...)))
}

// narrate adds to the timeline what a commit did to a run.
func (t *trial) narrate(run *simulate.Run, facts []journal.Entry) {
	for _, entry := range facts {
		at, name := site{run, entry.NodeID}, run.Workflow().ID+t.itemOf(run)
		switch f := entry.Fact.(type) {
		case *journal.NodeSuspended:
			t.log("%s waits for an answer", t.label(at))
		case *journal.CallAccepted:
			t.log("%s waits for its result", t.label(at))
		case *journal.Slept:
			t.log("%s waits for %s", t.label(at), spell(time.UnixMilli(f.Until).Sub(t.world.Now())))
		case *journal.NodeRetried:
			t.log("%s will try again in %s", t.label(at), spell(time.Duration(f.DelayMs)*time.Millisecond))
		case *journal.NodeSkipped:
			t.log("%s is skipped", t.label(at))
		case *journal.NodeFailed:
			t.log("%s fails with %s: %s", t.label(at), f.Error.Code, f.Error.Message)
		case *journal.RunFailed:
			t.log("the run of %s has failed with %s: %s", name, f.Error.Code, f.Error.Message)
		case *journal.RunCompleted:
			t.log("the run of %s has completed", name)
		case *journal.RunCancelled:
			t.log("the run of %s has been cancelled", name)
		}
	}
}

func (t *trial) timeline() []string {
	if next := t.world.UntilNext(); t.root != nil && !t.root.Ended() && next < math.MaxInt64 {
		t.log("the next timer is due in %s; only a pass step moves the clock", spell(next))
	}
	return t.lines
}
