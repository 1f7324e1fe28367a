package httpapi

import (
	"math"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/secrets"
)

// tenantHandlers serve a tenant's keys, secrets, people and audit log.
func (s *Server) tenantHandlers() map[string]handler {
	keys := s.Auth.Keys
	return map[string]handler{
		"createKey": commandBy(keys.Create),
		"listKeys":  query(func(c *call) (auth.KeyPage, error) { return keys.List(c.ctx, c.tenant, c.cursor(), c.limit()) }),
		"revokeKey": actionOnNamed("keyId", keys.Revoke),

		"listSecrets":  query(func(c *call) (secrets.List, error) { return s.Secrets.List(c.ctx, c.tenant) }),
		"putSecret":    commandOnNamed("name", s.Secrets.Put),
		"deleteSecret": actionOnNamed("name", s.Secrets.Delete),

		"listApprovers": query(func(c *call) (approvers.Page, error) {
			return s.Approvers.List(c.ctx, c.tenant, approvers.Filter{
				Group: c.arg("group").text, Role: c.arg("role").text, Cursor: c.cursor(), Limit: c.limit(),
			})
		}),
		"getApprover": query(func(c *call) (*approvers.Person, error) {
			return s.Approvers.Get(c.ctx, c.tenant, c.arg("approverId").text)
		}),
		"putApprover":    commandOnNamed("approverId", s.Approvers.Put),
		"patchApprover":  commandOnNamed("approverId", s.Approvers.Patch),
		"deleteApprover": actionOnNamed("approverId", s.Approvers.Delete),

		"listAuditEntries": query(s.listAuditEntries),
		"verifyAuditLog": query(func(c *call) (audit.Result, error) {
			return s.Audit.Verify(c.ctx, c.tenant, c.arg("fromSeq").number, c.numberOr("toSeq", math.MaxInt64))
		}),
	}
}
