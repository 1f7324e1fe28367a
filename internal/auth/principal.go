// Package auth says who a caller is and what they may do.
package auth

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

// Subject is the protocol's record of an identity.
type Subject = identity.Subject

// The lanes and kinds of subject that this host knows.
const (
	LaneAPIKey   = identity.LaneAPIKey
	LaneOIDC     = identity.LaneOIDC
	KindUser     = identity.KindUser
	KindWorkload = identity.KindWorkload
	KeyIssuer    = "urn:wophost:api-key"
)

// Principal is an authenticated caller.
type Principal struct {
	Subject
	Scopes []Scope
	// Groups and Roles are what an identity provider asserted; a key has none.
	Groups []string
	Roles  []string
	// Login is what an identity provider said of a person; a key has none.
	Login Login
	// Credential names the key or login for rate limits and logs. It is no secret.
	Credential string
	// Surface is how the caller came, as the audit log names it.
	Surface string
}

// Login describes the person behind a token.
type Login struct {
	// Sub is this token's subject. Some providers give one person several, and the principal's ID is then another claim.
	Sub  string
	Name string
	// Email is an address that the provider vouches for, or empty.
	Email string
}

// LoginPrefix marks a login's subject wherever it stands beside those of keys.
// No key's subject may start with it.
const LoginPrefix = identity.LoginPrefix

// Operator is whoever has the database at hand, acting for one tenant.
func Operator(tenant string) Principal {
	return Principal{
		Subject: Subject{Issuer: KeyIssuer, ID: "operator", Tenant: tenant, Lane: LaneAPIKey, Kind: KindWorkload},
		Scopes:  []Scope{Admin},
		Surface: audit.SurfaceCommand,
	}
}

// OwnerName says whose an idempotency key or an agent's call is. Unlike Name, it tells
// a person from a service of the same name. It is stored, so its form must not change.
func (p Principal) OwnerName() string { return p.Kind + " " + p.Name() }

// Did is the audit entry for an act of p's.
func (p Principal) Did(action, target, detail string) audit.Entry {
	return audit.Entry{Tenant: p.Tenant, Actor: p.Name(), Surface: p.Surface, Action: action, Target: target, Detail: detail}
}

// IsSubjectID reports whether id fits the protocol's grammar and can be shown as it is.
func IsSubjectID(id string) bool {
	unfit := func(r rune) bool { return r == '/' || r == ' ' || !unicode.IsPrint(r) }
	return id != "" && utf8.ValidString(id) && utf8.RuneCountInString(id) <= 256 && !strings.ContainsFunc(id, unfit)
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

// ProtocolScopes are what a key gets when none are named.
func ProtocolScopes() []Scope {
	return []Scope{ManifestRead, RunsCreate, RunsRead, RunsCancel, RunsAnnotate, ApprovalsRespond, ArtifactsRead, WebhooksManage, AuditRead}
}

// AllScopes are the scopes that this host enforces.
func AllScopes() []Scope { return append(ProtocolScopes(), Admin, WorkflowsWrite) }

// ParseScopes returns the named scopes, sorted and without repeats.
func ParseScopes[Name ~string](names []Name) ([]Scope, error) {
	known := AllScopes()
	scopes := make([]Scope, len(names))
	for i, name := range names {
		if scopes[i] = Scope(name); !slices.Contains(known, scopes[i]) {
			return nil, fault.Invalid("scopes", fmt.Sprintf("%.64q is not a scope; choose from %s", name, strings.Join(scopeNames(known), ", ")))
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), nil
}

func scopeNames(scopes []Scope) []string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return names
}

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
	names := scopeNames(scopes)
	return fault.New(fault.Forbidden, "this needs the scope "+strings.Join(names, " and ")).
		With(fault.Details{RequiredScopes: names})
}
