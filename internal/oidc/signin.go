package oidc

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
)

// Attempt is one browser's sign-in under way. The browser keeps it, sealed,
// which ties the provider's answer to that browser on any host.
type Attempt struct {
	State, Nonce, Verifier string
}

// SignsIn reports whether browsers can sign in with the provider.
func (p *Provider) SignsIn() bool { return p.settings.ClientID != "" }

func (p *Provider) client(ctx context.Context, redirectURL string) (*oauth2.Config, error) {
	document, err := p.login.current(ctx, func(*published) bool { return true })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkEndpoint(document.AuthorizationEndpoint), checkEndpoint(document.TokenEndpoint)); err != nil {
		return nil, fault.New(fault.UpstreamUnavailable, "the identity provider offers no https endpoints for signing in").Because(err)
	}
	config := &oauth2.Config{
		ClientID: p.settings.ClientID, ClientSecret: p.settings.ClientSecret, RedirectURL: redirectURL,
		Endpoint: oauth2.Endpoint{AuthURL: document.AuthorizationEndpoint, TokenURL: document.TokenEndpoint},
		Scopes:   p.requestScopes(document),
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config, nil
}

// requestScopes asks for the person's name and address too, unless the provider is known to refuse that.
func (p *Provider) requestScopes(document *published) []string {
	scopes := slices.DeleteFunc([]string{"profile", "email"}, func(scope string) bool {
		return len(document.Scopes) > 0 && !slices.Contains(document.Scopes, scope) || slices.Contains(p.settings.RequestScopes, scope)
	})
	return slices.Concat([]string{"openid"}, scopes, p.settings.RequestScopes)
}

// Begin returns where to send the browser for an authorization code with PKCE.
func (p *Provider) Begin(ctx context.Context, redirectURL string) (string, Attempt, error) {
	config, err := p.client(ctx, redirectURL)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return config.AuthCodeURL(attempt.State, oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("nonce", attempt.Nonce)), attempt, nil
}

// Finish takes the query that the browser came back with and returns who signed in.
func (p *Provider) Finish(ctx context.Context, redirectURL string, attempt Attempt, answer url.Values) (auth.Principal, error) {
	who, err := p.finish(ctx, redirectURL, attempt, answer)
	if err != nil {
		p.log.Warn("a sign-in failed", "why", err)
	}
	return who, err
}

func (p *Provider) finish(ctx context.Context, redirectURL string, attempt Attempt, answer url.Values) (auth.Principal, error) {
	refuse := func(why string) (auth.Principal, error) {
		return auth.Principal{}, fault.New(fault.Unauthenticated, why)
	}
	if attempt.State == "" || subtle.ConstantTimeCompare([]byte(attempt.State), []byte(answer.Get("state"))) != 1 {
		return refuse("this sign-in was not started in this browser; try again")
	}
	if answer.Get("code") == "" {
		return refuse(fmt.Sprintf("the identity provider did not sign you in; it says: %.400q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description"))))
	}
	config, err := p.client(ctx, redirectURL)
	if err != nil {
		return auth.Principal{}, err
	}
	tokens, err := config.Exchange(context.WithValue(ctx, oauth2.HTTPClient, p.login.client), answer.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Only the code is told: the rest of the body may repeat what was sent.
		return refuse(fmt.Sprintf("the identity provider refused this sign-in with %d %.64q; if that happens again, have the operator check the client's id, secret and redirect URI",
			refusal.Response.StatusCode, refusal.ErrorCode))
	}
	if err != nil {
		return auth.Principal{}, unreachable(err)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	token, err := p.trust(ctx, idToken, p.settings.ClientID)
	if err != nil {
		return auth.Principal{}, err
	}
	if err := p.checkTimes(token); err != nil {
		return auth.Principal{}, err
	}
	if token.issuer() != p.settings.Issuer || token.text("nonce") != attempt.Nonce || token.has("azp") && token.text("azp") != p.settings.ClientID {
		return refuse("the identity provider's answer belongs to another sign-in")
	}
	if err := p.addUserInfo(ctx, token, tokens.AccessToken); err != nil {
		// The ID token alone may well be enough, and can only give less.
		p.log.Warn("cannot read the identity provider's UserInfo", "error", err)
	}
	return p.resolve(ctx, token, audit.SurfaceConsole)
}

// addUserInfo fills in claims that the ID token lacks. OpenID Connect lets a provider keep them in UserInfo alone.
func (p *Provider) addUserInfo(ctx context.Context, token claims, accessToken string) error {
	s := p.settings
	wanted := slices.AppendSeq([]string{"name", cmp.Or(s.EmailClaim, "email_verified"), s.SubjectClaim, s.TenantClaim, s.ScopesClaim, s.GroupsClaim, s.RolesClaim}, maps.Keys(p.required))
	endpoint := p.login.latest.Load().UserInfoEndpoint
	if endpoint == "" || !slices.ContainsFunc(wanted, func(name string) bool { return name != "" && !token.has(name) }) {
		return nil
	}
	var info claims
	if err := p.login.get(ctx, endpoint, accessToken, &info); err != nil {
		return err
	}
	if info.text("sub") != token.text("sub") {
		return errors.New("it describes someone else")
	}
	// One answer's mark must not vouch for the other's address.
	if info.text("email") != token.text("email") && (token.has("email") || token.emailIsVerified()) {
		delete(info, "email")
		delete(info, "email_verified")
	}
	maps.Copy(info, token)
	maps.Copy(token, info)
	return nil
}
