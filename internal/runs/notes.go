package runs

import (
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
)

func (c *commit) sendNote(r *run, send machine.SendNote) error {
	request := interrupt.NoteRequest{
		Note:  outbox.Note{WorkflowID: r.Workflow().ID, NodeID: send.NodeID, Title: send.Title, Message: send.Message},
		Event: outbox.Event{RunID: r.ID(), ID: journal.EventID(r.ID(), r.LastSequence()), Type: "node.started", Sequence: r.LastSequence()},
		To:    send.Names,
	}
	if send.Requester {
		request.Requester = new(identity.Of(send.StartedBy))
	}
	var sent interrupt.NoteSent
	if err := c.compute(func() (err error) {
		sent, err = c.engine.interrupts.SendNote(c.ctx, &c.write, request)
		return err
	}); err != nil {
		return err
	}
	answer := machine.NoteQueued{SendNote: send, Notified: sent.Notified, Unreached: sent.Unreached, Stranger: sent.Stranger}
	if sent.RequesterUnknown {
		answer.Unreached = append(answer.Unreached, nodes.Requester)
	}
	if sent.TooMany {
		answer.TooMany = interrupt.MaxNoteRecipients
	}
	return c.handle(r, answer)
}
