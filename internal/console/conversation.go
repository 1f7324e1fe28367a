package console

import (
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

func replyField() *form.Field {
	return &form.Field{Name: "text", Label: "Your reply", Control: form.Text, Required: true}
}

// reply answers the questions that were asked of a request.
func (c *console) reply(v *visit, a approval) error {
	text := a.Reply.Text(v.PostForm)
	_, err := onceAs(c, v, a.idempotent(), func(ack store.Ack[runs.Amended]) (none runs.Amended, err error) {
		if err := form.Mistakes(a.Reply); err != nil {
			return none, err
		}
		return c.Runs.Reply(v.Context(), runs.ReplyRequest{RunID: a.RunID, InterruptID: a.ID, Actor: a.actor, Text: text}, ack)
	})
	if err != nil {
		if v.viewer == nil && !a.CanReply {
			c.keepDraft(v)
		}
		return c.drawApproval(v, a, form.Blame(err, a.Reply))
	}
	c.dropDraft(v)
	return c.redirect(v, a.Path+"#conversation")
}
