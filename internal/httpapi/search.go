package httpapi

import (
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/search"
)

func (s *Server) searchOf(c *call) (search.Query, error) {
	return search.Parse(c.arg("q").text, c.arg("from").text, c.arg("to").text, s.DB.Now())
}

func (s *Server) listRunSummaries(c *call) (page runs.SummaryPage, err error) {
	filter := c.runFilter()
	if filter.Search, err = s.searchOf(c); err != nil {
		return page, err
	}
	return s.Runs.Summaries(c.ctx, c.tenant, filter)
}

func (s *Server) listApprovals(c *call) (page interrupt.Page, err error) {
	filter := interrupt.Filter{State: interrupt.State(c.arg("state").text), Cursor: c.cursor(), Limit: c.limit()}
	if filter.Search, err = s.searchOf(c); err != nil {
		return page, err
	}
	return s.Interrupts.List(c.ctx, c.caller, filter)
}

func (s *Server) listAuditEntries(c *call) (page audit.Page, err error) {
	filter := audit.Filter{Cursor: c.cursor(), Limit: c.limit()}
	if filter.Search, err = s.searchOf(c); err != nil {
		return page, err
	}
	return s.Audit.List(c.ctx, c.tenant, filter)
}
