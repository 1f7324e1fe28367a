package conformance

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var authChecks = []check{
	{"auth.required", "", "Without a valid credential every scoped operation is 401, before any tenant check.", func(p *probe) {
		for _, op := range p.served() {
			if op.scope != "" {
				p.call(op, project(foreignID), anonymous).refused("unauthenticated")
				p.call(op, project(foreignID), bearer(madeUp)).want(http.StatusUnauthorized)
			}
		}
	}},
	{"auth.scopes", "", "An operation is 403 forbidden to a key that lacks its scope.", func(p *probe) {
		low, r := p.lowScope(), p.finished()
		r.get("", low).want(http.StatusOK)
		for _, op := range p.served() {
			if op.scope != "" && op.scope != "runs:read" {
				p.call(op, project(r.id), low).refused("forbidden")
			}
		}
	}},
	{"auth.tenant-isolation", "", "Another tenant can neither read nor change a run, and its refusal hints at no scope.", func(p *probe) {
		other, r := p.otherTenant(), p.waiting("approval")
		for _, op := range p.served() {
			if strings.HasPrefix(op.path, "/runs/") {
				refusal := p.call(op, project(r.id), other)
				refusal.refused("id_tenant_mismatch")
				p.require(!strings.Contains(refusal.header.Get("WWW-Authenticate"), "scope"), "the refusal's challenge names a scope")
			}
		}
		p.post("/runs:bulk-cancel", `{"runIds":[`+encode(r.id)+`]}`, other).want(http.StatusOK).at("results").is(`[{"ok":false}]`)
		r.hasStatus("waiting-approval")
	}},
	{"auth.tenant-from-credential", "", "A run belongs to the credential's tenant, whatever the body asserts.", func(p *probe) {
		mine := p.finished().snapshot().at("owner.tenant")
		r := p.post("/runs", p.creation("noop", `"tenantId":`+mine.String()), p.otherTenant())
		p.require(!strings.HasPrefix(r.json().at("runId").str(), mine.str()+"/"), "one tenant made a run in another")
	}},
	{"auth.resource-metadata", "auth", "With an OIDC or OAuth lane, RFC 9728 metadata names the base URL and lists exactly those lanes' issuers.", func(p *probe) {
		issuers := p.tokenIssuers()
		base, _ := url.Parse(p.URL) // Run has parsed it
		p.appliesIf(base.Path == "", "under a path prefix the metadata lies outside the host's base URL")
		metadata := p.get(metadataPath, anonymous).want(http.StatusOK)
		metadata.at("scopes_supported").require(slices.Contains(metadata.at("scopes_supported").strings(), "runs:create"), "lacks runs:create")
		servers := metadata.at("authorization_servers")
		servers.require(slices.Equal(slices.Sorted(slices.Values(servers.strings())), issuers), "is %s, want %v", servers, issuers)
		metadata.at("resource").is(`%q`, p.URL)
	}},
	{"auth.challenge-401", "auth", "With such a lane, a 401 points at the metadata, and says invalid_token only if a credential was sent.", func(p *probe) {
		p.tokenIssuers()
		for credential, want := range map[header]string{anonymous: "", bearer(madeUp): "invalid_token"} {
			r := p.get("/runs/"+project(foreignID), credential)
			r.want(http.StatusUnauthorized)
			p.require(strings.Contains(r.challenge("resource_metadata"), metadataPath), "the challenge does not point at the metadata")
			p.require(r.challenge("error") == want, "the challenge's error is %q, want %q", r.challenge("error"), want)
		}
	}},
	{"auth.challenge-403", "auth", "With such a lane, a missing scope is challenged with insufficient_scope and the scopes required.", func(p *probe) {
		p.tokenIssuers()
		r := p.post("/runs", p.creation("noop"), p.lowScope())
		r.refused("forbidden")
		p.require(r.challenge("error") == "insufficient_scope" && listed(r.challenge("scope"), "runs:create"),
			"the challenge is %q", r.header.Get("WWW-Authenticate"))
	}},

	{"oidc.audience", "auth", "An ID token authenticates only if its aud is the host's.", func(p *probe) {
		p.oidcLane()
		claims := p.claimsFor(0, 60)
		p.admits(claims)
		claims["aud"] = "another-audience"
		p.createAs(p.idToken(claims)).refused("audience_mismatch")
	}},
	{"oidc.verification", "auth", "A token that has expired, or whose signature is for other claims, is 401.", func(p *probe) {
		p.oidcLane()
		p.admits(p.claimsFor(0, 60))
		expired, good := p.idToken(p.claimsFor(-660, -600)), p.idToken(p.claimsFor(0, 60))
		p.createAs(expired).want(http.StatusUnauthorized)
		p.createAs(good[:strings.LastIndex(good, ".")] + expired[strings.LastIndex(expired, "."):]).want(http.StatusUnauthorized)
	}},
	{"oidc.lifetime", "auth", "On an exp-only lane, a token with no iat or a life past the window is 401 credential_lifetime_exceeded.", func(p *probe) {
		lane := p.oidcLane()
		window := lane.at("revocationWindowSeconds").int()
		p.appliesIf(lane.at("revocation").str() == "exp-only" && window >= 120, "the lane is not exp-only with a window of 120 s or more")
		p.admits(p.claimsFor(0, window-60))
		undated := p.claimsFor(0, 60)
		delete(undated, "iat")
		for _, token := range []string{p.idToken(undated), p.idToken(p.claimsFor(-120, window-60)), p.idToken(p.claimsFor(120, window+60))} {
			p.createAs(token).refused("credential_lifetime_exceeded")
		}
	}},
}

const metadataPath = "/.well-known/oauth-protected-resource"

// tokenIssuers returns the URL issuers of the oidc and oauth2 lanes, in order.
func (p *probe) tokenIssuers() []string {
	var issuers []string
	for _, lane := range p.advertised("auth.lanes").list() {
		if listed("oidc oauth2", lane.at("lane").str()) {
			issuers = append(issuers, lane.at("issuers").strings()...)
		}
	}
	p.appliesIf(len(issuers) > 0, "the host has no oidc or oauth2 lane")
	slices.Sort(issuers)
	return slices.DeleteFunc(slices.Compact(issuers), func(issuer string) bool { return !strings.HasPrefix(issuer, "http") })
}

// challenge reads one parameter of the Bearer challenge.
func (r reply) challenge(parameter string) string {
	challenge := r.header.Get("WWW-Authenticate")
	r.require(strings.HasPrefix(challenge, "Bearer"), "WWW-Authenticate is %q, want a Bearer challenge", challenge)
	if found := regexp.MustCompile(`[ ,]` + parameter + `="([^"]*)"`).FindStringSubmatch(challenge); found != nil {
		return found[1]
	}
	return ""
}
