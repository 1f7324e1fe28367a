package console

import (
	"math"

	"github.com/wophost/wophost/internal/audit"
)

func (c *console) auditRoutes(r *router) {
	r.section("Audit", "/console/audit", c.listAudit, "listAuditEntries", "verifyAuditLog")
}

type auditTrail struct {
	Entries []audit.Chained
	Older   string
	// Verified is nil unless the viewer asked, because it reads the whole chain.
	Verified *audit.Result
}

func (c *console) listAudit(v *visit) error {
	found, err := c.Audit.List(v.Context(), v.viewer.Tenant, v.query("cursor"), pageSize)
	if err != nil {
		return err
	}
	trail := auditTrail{Entries: found.Entries}
	if found.NextCursor != "" {
		trail.Older = "?cursor=" + found.NextCursor
	}
	if v.URL.Query().Has("verify") {
		result, err := c.Audit.Verify(v.Context(), v.viewer.Tenant, 0, math.MaxInt64)
		if err != nil {
			return err
		}
		trail.Verified = &result
	}
	return c.render(v, page{Template: "audit", Title: "Audit", Data: trail})
}
