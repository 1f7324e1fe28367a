package console

import "github.com/wophost/wophost/internal/interrupt"

func (c *console) stuckRoutes(r *router) {
	r.setting("Stuck requests", "/console/stuck", c.listStuck, "listStuckApprovals")
}

type stuckList struct {
	Approvals []interrupt.Stuck
	Older     string
}

func (c *console) listStuck(v *visit) error {
	found, err := c.Interrupts.Stuck(v.Context(), v.viewer.Tenant, v.query("cursor"), pageSize)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "stuck", Title: "Stuck requests", Data: stuckList{found.Stuck, v.older(found.NextCursor)}})
}
