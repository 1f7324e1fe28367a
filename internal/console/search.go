package console

import (
	"cmp"

	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/search"
)

func (c *console) historyRoutes(r *router) {
	r.section("History", "/console/history", c.listHistory, "listApprovals")
}

// searchOf reads the search box, and the fields of the template "period".
func (c *console) searchOf(v *visit) (search.Query, error) {
	return search.Parse(cmp.Or(v.query("q"), v.query("tag")), v.query("from"), v.query("to"), c.DB.Now())
}

type approvalHistory struct {
	interrupt.Page
	State    interrupt.State
	Searched bool
	Older    string
}

func (c *console) listHistory(v *visit) (err error) {
	filter := interrupt.Filter{State: cmp.Or(interrupt.State(v.query("state")), interrupt.All), Cursor: v.query("cursor"), Limit: pageSize}
	if filter.Search, err = c.searchOf(v); err != nil {
		return err
	}
	found, err := c.Interrupts.List(v.Context(), *v.viewer, filter)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "history", Title: "History", Data: approvalHistory{
		Page: found, State: filter.State, Searched: filter.State != interrupt.All || !filter.Search.IsZero(), Older: v.older(found.NextCursor),
	}})
}
