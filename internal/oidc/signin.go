package oidc

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/url"

	"golang.org/x/oauth2"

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
	document, err := p.issuer.current(ctx, func(*published) bool { return true })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkEndpoint(document.AuthorizationEndpoint), checkEndpoint(document.TokenEndpoint)); err != nil {
		return nil, fault.New(fault.UpstreamUnavailable, "the identity provider offers no https endpoints for signing in").Because(err)
	}
	config := &oauth2.Config{
		ClientID: p.settings.ClientID, ClientSecret: p.settings.ClientSecret, RedirectURL: redirectURL,
		Endpoint: oauth2.Endpoint{AuthURL: document.AuthorizationEndpoint, TokenURL: document.TokenEndpoint},
		Scopes:   append([]string{"openid"}, p.settings.RequestScopes...),
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config, nil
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
	refuse := func(why string) (auth.Principal, error) {
		return auth.Principal{}, fault.New(fault.Unauthenticated, why)
	}
	if attempt.State == "" || subtle.ConstantTimeCompare([]byte(attempt.State), []byte(answer.Get("state"))) != 1 {
		return refuse("this sign-in was not started in this browser; try again")
	}
	if answer.Get("code") == "" {
		return refuse("the identity provider did not sign you in")
	}
	config, err := p.client(ctx, redirectURL)
	if err != nil {
		return auth.Principal{}, err
	}
	tokens, err := config.Exchange(context.WithValue(ctx, oauth2.HTTPClient, p.issuer.client), answer.Get("code"), oauth2.VerifierOption(attempt.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Only the code is logged: the rest of the body may repeat what was sent.
		p.issuer.log.Warn("the identity provider refused a sign-in code", "status", refusal.Response.StatusCode, "error", refusal.ErrorCode)
		return refuse("the identity provider refused this sign-in; try again")
	}
	if err != nil {
		return auth.Principal{}, unreachable(err)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	claims, err := p.trust(ctx, idToken, p.settings.ClientID)
	if err != nil {
		return auth.Principal{}, err
	}
	if err := p.checkTimes(claims); err != nil {
		return auth.Principal{}, err
	}
	if party, named := claims["azp"]; claims["nonce"] != attempt.Nonce || named && party != p.settings.ClientID {
		return refuse("the identity provider's answer belongs to another sign-in")
	}
	return p.resolve(claims)
}
