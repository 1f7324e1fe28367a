package oidc

import (
	"net/url"
	"strings"
	"time"
)

// This file holds what is known of particular providers. Tokens are recognised
// by their claims where that is possible, since many providers have custom domains.

const googleIssuer = "https://accounts.google.com"

// openIssuers sign tokens for anybody who asks, for any audience. Each is
// listed with the claims that can tie a token to one organisation, the best first.
var openIssuers = map[string][]string{
	googleIssuer: {"hd", "email", "sub"},
	"https://token.actions.githubusercontent.com": {
		"repository_owner_id", "repository_owner", "repository_id", "repository", "enterprise_id", "enterprise", "workflow_ref", "sub",
	},
	"https://gitlab.com":        {"namespace_id", "namespace_path", "project_id", "project_path", "groups_direct", "groups", "email", "sub"},
	"https://appleid.apple.com": {"email", "sub"},
	// Entra's tenant for personal Microsoft accounts.
	"https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0": {"oid", "sub"},
}

// usualLifetime is how long an issuer's access tokens live unless its admin says otherwise.
func usualLifetime(issuer string) time.Duration {
	address, err := url.Parse(issuer)
	switch {
	case err != nil:
	case address.Host == "login.microsoftonline.com", address.Host == "sts.windows.net":
		return 95 * time.Minute // a random 60 to 90 minutes, with iat set 5 minutes back
	case strings.HasSuffix(address.Host, ".auth0.com"):
		return 24 * time.Hour
	}
	return DefaultMaxLifetime
}

// issuer gives iss as the provider's discovery document spells it. Google also writes it without the scheme.
func (c claims) issuer() string {
	if "https://"+c.text("iss") == googleIssuer {
		return googleIssuer
	}
	return c.text("iss")
}

// issuerHint explains the usual reason why a trusted provider's token names another issuer.
func issuerHint(issuer string) string {
	if strings.HasPrefix(issuer, "https://sts.windows.net/") {
		return "; this is an Entra v1.0 token: set requestedAccessTokenVersion to 2 in the API's manifest"
	}
	return ""
}

// audiences gives whom the token is for. Cognito's access tokens have client_id in place of aud.
func (c claims) audiences() []string {
	if !c.has("aud") && c.text("token_use") == "access" {
		return c.values("client_id")
	}
	return c.values("aud")
}

// stableID gives the id that all of a person's tokens share, where sub is not that.
func (c claims) stableID() string {
	switch {
	case c.has("oid") && c.has("tid"): // Entra's sub differs for each application.
		return c.text("oid")
	case c.has("uid") && c.has("cid"): // Okta's access token has the login name as sub, and its ID token has uid there.
		return c.text("uid")
	}
	return ""
}

// emailIsVerified reports whether the provider vouches that the bearer owns the email claim.
// Entra says so only in the optional claim xms_edov.
func (c claims) emailIsVerified() bool {
	return c.text("email_verified") == "true" || c.text("xms_edov") == "true" || c.text("xms_edov") == "1"
}

// omitsGroups recognises Entra's token for someone in over 200 groups, which lists none of them.
func (c claims) omitsGroups() bool { return c.has("_claim_names.groups") || c.has("hasgroups") }

// isMachine recognises a token that no person signed in for. Its bearer must not vote.
func (c claims) isMachine() bool {
	subject := c.text("sub")
	switch {
	case subject == c.text("client_id"), subject == c.text("azp"), subject == c.text("cid"): // RFC 9068, Okta
	case c.text("gty") == "client-credentials", strings.HasSuffix(subject, "@clients"): // Auth0
	case c.text("idtyp") == "app", subject == c.text("oid") && c.has("tid") && !c.has("scp") && !c.has("nonce"): // Entra
	case strings.HasSuffix(c.text("email"), ".gserviceaccount.com"): // Google
	case strings.HasPrefix(c.text("preferred_username"), "service-account-"): // Keycloak
	case c.text("typ") == "Bearer" && !c.has("sid") && !c.has("session_state"): // Keycloak, where only people have sessions
	case strings.HasPrefix(subject, "system:serviceaccount:"): // Kubernetes
	case c.has("job_workflow_ref"), c.has("pipeline_id") && c.has("job_id"): // GitHub Actions, GitLab CI
	default:
		return false
	}
	return true
}
