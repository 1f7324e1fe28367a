// Package auth says who a caller is and what they may do.
package auth

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// Subject is the protocol's record of an identity, as runs and events hold it.
type Subject struct {
	Issuer string `json:"issuer"`
	ID     string `json:"subjectId"`
	Tenant string `json:"tenant"`
	Lane   string `json:"lane"`
	Kind   string `json:"kind"`
}

// The lanes and kinds of subject that this host knows.
const (
	LaneAPIKey   = "api-key"
	LaneOIDC     = "oidc"
	KindUser     = "user"
	KindWorkload = "workload"
	KeyIssuer    = "urn:wophost:api-key"
)

// Principal is an authenticated caller.
type Principal struct {
	Subject
	Scopes []Scope
	// Groups and Roles are what an identity provider asserted; a key has none.
	Groups []string
	Roles  []string
	// Credential names the key or login for rate limits and logs. It is no secret.
	Credential string
}

// Scope is one permission.
type Scope string

// The protocol's scopes, then this host's own, which are given only by name.
const (
	ManifestRead     Scope = "manifest:read"
	RunsCreate       Scope = "runs:create"
	RunsRead         Scope = "runs:read"
	RunsCancel       Scope = "runs:cancel"
	RunsAnnotate     Scope = "runs:annotate"
	ApprovalsRespond Scope = "approvals:respond"
	ArtifactsRead    Scope = "artifacts:read"
	WebhooksManage   Scope = "webhooks:manage"
	AuditRead        Scope = "audit:read"

	Admin          Scope = "admin"
	WorkflowsWrite Scope = "workflows:write"
)

// Has reports whether p holds the scope. Admin includes the narrower
// WorkflowsWrite and nothing else.
func (p Principal) Has(scope Scope) bool {
	return slices.Contains(p.Scopes, scope) || scope == WorkflowsWrite && slices.Contains(p.Scopes, Admin)
}

// Require refuses a caller who lacks any of the scopes.
func (p Principal) Require(scopes ...Scope) error {
	if !slices.ContainsFunc(scopes, func(scope Scope) bool { return !p.Has(scope) }) {
		return nil
	}
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return fault.New(fault.Forbidden, "this needs the scope "+strings.Join(names, " and ")).
		With(fault.Details{RequiredScopes: names})
}
