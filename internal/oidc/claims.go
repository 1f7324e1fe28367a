package oidc

import (
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// resolve maps trusted claims to a principal. A claim counts only if a setting names it.
func (p *Provider) resolve(claims jwt.MapClaims) (auth.Principal, error) {
	subject, _ := claims.GetSubject()
	if !auth.IsSubjectID(subject) {
		return auth.Principal{}, fault.New(fault.IdentityUnresolvable, "the token's sub must be 1 to 256 characters, without spaces or slashes")
	}
	who := auth.Principal{
		Subject: auth.Subject{Issuer: p.settings.Issuer, ID: subject, Tenant: p.settings.Tenant, Lane: auth.LaneOIDC, Kind: auth.KindUser},
		Groups:  claimValues(claims, p.settings.GroupsClaim),
		Roles:   claimValues(claims, p.settings.RolesClaim),
		Surface: audit.SurfaceAPI,
	}
	who.Credential = who.Name()
	if isMachine(claims, subject) {
		who.Kind = auth.KindWorkload
	}
	if tenants := claimValues(claims, p.settings.TenantClaim); len(tenants) == 1 {
		who.Tenant = tenants[0]
	}
	if ids.CheckTenant(who.Tenant) != nil {
		return auth.Principal{}, fault.New(fault.Forbidden, "this login belongs to no tenant here; the operator maps logins with --oidc-tenant or --oidc-tenant-claim")
	}
	if who.Scopes = p.grant(claims, who.Groups); len(who.Scopes) == 0 {
		return auth.Principal{}, fault.New(fault.Forbidden, "this login has no scopes here; the operator grants them with --oidc-scopes, --oidc-scopes-claim or --oidc-group-scopes")
	}
	return who, nil
}

func (p *Provider) grant(claims jwt.MapClaims, groups []string) []auth.Scope {
	claimed := strings.Fields(strings.Join(claimValues(claims, p.settings.ScopesClaim), " "))
	return slices.DeleteFunc(auth.AllScopes(), func(scope auth.Scope) bool {
		byGroup := func(group string) bool { return slices.Contains(p.groupScopes[group], scope) }
		return !slices.Contains(p.scopes, scope) && !slices.Contains(claimed, string(scope)) && !slices.ContainsFunc(groups, byGroup)
	})
}

// isMachine recognises a client-credentials token, whose bearer must not vote:
// by RFC 9068's rule that its subject is the client, or by a provider's own mark.
func isMachine(claims jwt.MapClaims, subject string) bool {
	username, _ := claims["preferred_username"].(string)
	return claims["client_id"] == subject || claims["azp"] == subject || claims["cid"] == subject ||
		claims["gty"] == "client-credentials" || claims["idtyp"] == "app" || strings.HasPrefix(username, "service-account-")
}

// claimValues returns the text in a claim, which is one string or a list. A
// name that no claim has is read as a path, such as realm_access.roles.
func claimValues(claims map[string]any, name string) []string {
	if name == "" {
		return nil
	}
	switch value := claims[name].(type) {
	case string:
		return []string{value}
	case []any:
		var texts []string
		for _, item := range value {
			if text, ok := item.(string); ok {
				texts = append(texts, text)
			}
		}
		return texts
	}
	outer, rest, _ := strings.Cut(name, ".")
	inner, _ := claims[outer].(map[string]any)
	return claimValues(inner, rest)
}
