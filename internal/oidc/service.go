package oidc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/ids"
)

// service is one --oidc-service rule. It admits a machine, such as a CI job, by the token that its platform gives it.
type service struct {
	issuer, tenant string
	scopes         []auth.Scope
	required       requirements
}

// parseService reads "ISSUER tenant=acme scope=runs:create claim=value …".
func parseService(rule string) (service, error) {
	issuer, rest, _ := strings.Cut(strings.TrimSpace(rule), " ")
	if err := checkIssuer(issuer); err != nil {
		return service{}, fmt.Errorf("a rule starts with its issuer, which %w", err)
	}
	required, err := parseRequirements(strings.Fields(rest))
	if err != nil {
		return service{}, err
	}
	tenants, scopes := required["tenant"], required["scope"]
	delete(required, "tenant")
	delete(required, "scope")
	switch {
	case len(tenants) != 1 || len(scopes) == 0:
		return service{}, errors.New("a rule needs one tenant=… and at least one scope=…")
	case len(required) == 0:
		return service{}, errors.New("a rule needs a claim that the token must have, such as repository=acme/shop")
	}
	s := service{issuer: issuer, tenant: tenants[0], required: required}
	s.scopes, err = auth.ParseScopes(scopes)
	return s, errors.Join(err, ids.CheckTenant(s.tenant), required.checkKeepsOutStrangers(issuer))
}

func (s service) principal(token claims) (auth.Principal, error) {
	who, err := newPrincipal(s.issuer, machineID(token), auth.KindWorkload)
	who.Tenant, who.Scopes = s.tenant, s.scopes
	return who, err
}

// The protocol's ids have no slash or space, and a CI job's subject has both.
var escapeSubject = strings.NewReplacer("%", "%25", "/", "%2F", " ", "%20")

func machineID(token claims) string { return escapeSubject.Replace(token.text("sub")) }
