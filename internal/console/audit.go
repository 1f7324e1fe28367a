package console

import (
	"math"
	"net/url"
	"regexp"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/ids"
)

func (c *console) auditRoutes(r *router) {
	r.section("Audit", "/console/audit", c.listAudit, "listAuditEntries", "verifyAuditLog")
}

type auditTrail struct {
	Entries            []auditEntry
	Older              string
	Searched, Indexing bool
	// Verified is nil unless the viewer asked, because it reads the whole chain.
	Verified *audit.Result
}

func (c *console) listAudit(v *visit) error {
	query, err := c.searchOf(v)
	if err != nil {
		return err
	}
	found, err := c.Audit.List(v.Context(), v.viewer.Tenant, audit.Filter{Search: query, Cursor: v.query("cursor"), Limit: pageSize})
	if err != nil {
		return err
	}
	trail := auditTrail{Older: v.older(found.NextCursor), Searched: !query.IsZero(), Indexing: found.Indexing}
	for _, entry := range found.Entries {
		trail.Entries = append(trail.Entries, auditEntry{entry, c.linksOf(v, entry)})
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

type auditEntry struct {
	audit.Chained
	Links []auditLink
}

type auditLink struct{ Name, Path string }

var runInDetail = regexp.MustCompile(`(?:, run| from) (\S+/\S+)$`)

// linksOf returns the pages that an entry describes, as far as the viewer may open them.
func (c *console) linksOf(v *visit, entry audit.Chained) (links []auditLink) {
	add := func(name, path, operation string) {
		if c.may(v, operation) {
			links = append(links, auditLink{name, path})
		}
	}
	addItem := func(name, section, target, operation string) {
		if id, err := ids.Parse(target); err == nil {
			add(name, itemPath(section, id), operation)
		}
	}
	switch subject, verb, _ := strings.Cut(entry.Action, "."); {
	case verb == "delete": // nothing is left to open
	case subject == "vote", subject == "interrupt", subject == "approval":
		addItem("Request", "approvals", entry.Target, "getRun")
	case subject == "run":
		addItem("Run", "runs", entry.Target, "getRun")
	case entry.Action == "delivery.redeliver":
		addItem("Delivery", "deliveries", entry.Target, "getDelivery")
	case subject == "webhook", subject == "delivery", subject == "callback-secret":
		add("Deliveries", "/console/deliveries?webhook="+url.QueryEscape(entry.Target), "listDeliveries")
	case subject == "workflow", subject == "hook":
		id, _, _ := strings.Cut(entry.Target, "/")
		add("Workflow", "/console/workflows/"+url.PathEscape(id), "getWorkflow")
	case subject == "approver":
		add("Approver", approverPath(entry.Target), "getApprover")
	case subject == "secret":
		add("Secret", secretsPath+"#secret-"+entry.Target, "listSecrets")
	case subject == "key":
		add("Key", keysPath+"#key-"+entry.Target, "listKeys")
	case subject == "session" && strings.HasPrefix(entry.Target, "key:"):
		add("Key", keysPath+"#key-"+strings.TrimPrefix(entry.Target, "key:"), "listKeys")
	}
	if found := runInDetail.FindStringSubmatch(entry.Detail); found != nil {
		addItem("Its run", "runs", found[1], "getRun")
	}
	return links
}
