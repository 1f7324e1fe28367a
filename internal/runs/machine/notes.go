package machine

import (
	"fmt"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/nodes"
)

// SendNote asks the driver to queue a note in this commit, so that it is queued
// exactly when its node completes. The driver answers with a NoteQueued.
type SendNote struct {
	nodes.Notify
	NodeID    string
	StartedBy identity.Subject
}

func (SendNote) intent() {}

func (t *Turn) sendNote(n *node, note nodes.Notify) {
	t.intend(SendNote{Notify: note, NodeID: n.ID, StartedBy: t.start.Owner.Subject})
}

// NoteQueued answers a SendNote.
type NoteQueued struct {
	SendNote
	// Notified and Unreached hold people's ids. The latter have no channel.
	Notified, Unreached []string
	// Stranger is a name that nobody on record answers to, and TooMany the limit on recipients
	// if it was passed. With either, nothing was queued.
	Stranger string
	TooMany  int
}

func (c NoteQueued) run(t *Turn) error {
	list := func(names []string) expr.Value {
		items := make([]expr.Value, len(names))
		for i, name := range names {
			if items[i] = expr.String(name); c.HidesNames {
				items[i] = expr.Sensitive(items[i].Real)
			}
		}
		return expr.Array(items)
	}
	switch n := t.node(c.NodeID); {
	case c.Stranger != "":
		name := list([]string{c.Stranger}).Elements()[0].Logged()
		t.fail(n, failure(fault.Validation, fmt.Sprintf("to: nobody on record answers to %s, so no note was sent; a note goes only to recorded approvers", name)), false)
	case c.TooMany != 0:
		t.fail(n, failure(fault.Validation, fmt.Sprintf("to: a note goes to at most %d people, so none was sent", c.TooMany)), false)
	default:
		t.complete(n, result{outputs: expr.Values{"notified": list(c.Notified), "unreached": list(c.Unreached)}})
	}
	return nil
}
