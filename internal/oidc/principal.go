package oidc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

const groupsOmitted = "the provider left the groups out of this token, because there are too many; have it send only the groups that are assigned to the application"

// resolve maps the claims of the login provider's token to a principal, and introduces a person to the directory.
func (p *Provider) resolve(ctx context.Context, token claims, surface string) (auth.Principal, error) {
	if claim := p.required.unmet(token); claim != "" {
		return auth.Principal{}, fault.New(fault.Forbidden, fmt.Sprintf("this login is not admitted here: its %s claim is not one that --oidc-require names", claim))
	}
	who, err := p.identify(token)
	if err != nil {
		return auth.Principal{}, err
	}
	who.Surface = surface
	who.Groups, who.Roles = token.values(p.settings.GroupsClaim), token.values(p.settings.RolesClaim)
	who.Tenant = cmp.Or(p.settings.Tenant, token.text(p.settings.TenantClaim))
	if ids.CheckTenant(who.Tenant) != nil {
		return auth.Principal{}, fault.New(fault.Forbidden, "this login belongs to no tenant here; the operator maps logins with --oidc-tenant or --oidc-tenant-claim")
	}
	if len(who.Groups) == 0 && p.settings.GroupsClaim != "" && token.omitsGroups() {
		return auth.Principal{}, fault.New(fault.Forbidden, groupsOmitted)
	}
	if who.Scopes = p.grant(token, who.Groups); len(who.Scopes) == 0 {
		return auth.Principal{}, fault.New(fault.Forbidden, "this login has no scopes here; the operator grants them with --oidc-scopes, --oidc-scopes-claim or --oidc-group-scopes")
	}
	if who.Kind == auth.KindUser && p.onLogin != nil {
		if err := p.onLogin(ctx, who); err != nil {
			return auth.Principal{}, err
		}
	}
	return who, nil
}

// identify gives a person the same id whichever of the provider's tokens they bring, so that they count once.
func (p *Provider) identify(token claims) (auth.Principal, error) {
	if token.isMachine() {
		// Only a rule that picks out the job makes a CI platform's subject an identity.
		if len(p.required) > 0 {
			return newPrincipal(p.settings.Issuer, machineID(token), auth.KindWorkload)
		}
		return newPrincipal(p.settings.Issuer, token.text("sub"), auth.KindWorkload)
	}
	id := cmp.Or(token.text(p.settings.SubjectClaim), token.stableID())
	switch {
	case id != "":
	case p.settings.SubjectClaim != "":
		return auth.Principal{}, fault.New(fault.IdentityUnresolvable, "the token lacks the claim "+p.settings.SubjectClaim+", which --oidc-subject-claim names")
	case p.login.givesOnlyPairwiseSubjects():
		return auth.Principal{}, fault.New(fault.IdentityUnresolvable,
			"this provider gives one person a different sub in each application; the operator names a claim that stays the same with --oidc-subject-claim")
	default:
		id = token.text("sub")
	}
	who, err := newPrincipal(p.settings.Issuer, id, auth.KindUser)
	who.Login = auth.Login{Sub: token.text("sub"), Name: token.text("name"), Email: token.text(p.settings.EmailClaim)}
	if p.settings.EmailClaim == "" && token.emailIsVerified() {
		who.Login.Email = token.text("email")
	}
	return who, err
}

func newPrincipal(issuer, id, kind string) (auth.Principal, error) {
	if !auth.IsSubjectID(id) {
		return auth.Principal{}, fault.New(fault.IdentityUnresolvable,
			"the token's subject must be 1 to 256 characters, without spaces or slashes; a CI job's token needs an --oidc-service rule")
	}
	who := auth.Principal{Subject: auth.Subject{Issuer: issuer, ID: id, Lane: auth.LaneOIDC, Kind: kind}, Surface: audit.SurfaceAPI}
	who.Credential = who.Name()
	return who, nil
}

func (p *Provider) grant(token claims, groups []string) []auth.Scope {
	claimed := strings.Fields(strings.Join(token.values(p.settings.ScopesClaim), " "))
	return slices.DeleteFunc(auth.AllScopes(), func(scope auth.Scope) bool {
		byGroup := func(group string) bool { return slices.Contains(p.groupScopes[group], scope) }
		return !slices.Contains(p.scopes, scope) && !slices.Contains(claimed, string(scope)) && !slices.ContainsFunc(groups, byGroup)
	})
}
