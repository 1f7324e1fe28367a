package console

import (
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

// reassignForm hands a request to other people. Its fields are named like the API's members.
type reassignForm struct {
	To, From, Reason *form.Field
	Used             bool
}

func newReassignForm() *reassignForm {
	return &reassignForm{
		To:     &form.Field{Name: "to", Label: "To", Hint: "Ids or email addresses of people on record, with commas between them.", Control: form.Text, Required: true},
		From:   &form.Field{Name: "from", Label: "In the place of", Hint: "One of its approvers. Leave it blank to replace them all.", Control: form.Line},
		Reason: &form.Field{Name: "reason", Label: "Reason", Hint: "Everyone who can see the request can read it.", Control: form.Text, Required: true},
	}
}

// Fields are in the order of the page.
func (f *reassignForm) Fields() []*form.Field { return []*form.Field{f.To, f.From, f.Reason} }

func (c *console) reassign(v *visit, a approval) error {
	f := a.Reassign
	f.Used = true
	handover := interrupt.Handover{To: split(f.To.Text(v.PostForm), ",\n"), From: f.From.Text(v.PostForm), Reason: f.Reason.Text(v.PostForm)}
	_, err := once(c, v, func(ack store.Ack[runs.Amended]) (none runs.Amended, err error) {
		if err := form.Mistakes(f.Fields()...); err != nil {
			return none, err
		}
		return c.Runs.Reassign(v.Context(), *v.viewer, a.RunID, a.ID, handover, ack)
	})
	if err != nil {
		return c.drawApproval(v, a, form.Blame(err, f.Fields()...))
	}
	return c.redirect(v, a.Path)
}
