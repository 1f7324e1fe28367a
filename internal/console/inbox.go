package console

import "github.com/wophost/wophost/internal/interrupt"

func (c *console) inboxRoutes(r *router) {
	r.section("Inbox", "/console/approvals", c.listApprovals, "listApprovals")
}

type inbox struct {
	Approvals []interrupt.Summary
	Older     string
}

func (c *console) listApprovals(v *visit) error {
	found, err := c.Interrupts.List(v.Context(), *v.viewer, interrupt.Filter{Cursor: v.query("cursor"), Limit: pageSize})
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "inbox", Title: "Inbox", Data: inbox{found.Approvals, v.older(found.NextCursor)}})
}
