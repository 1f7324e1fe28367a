package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// exchangeScope is what Microsoft 365, the usual reason for OAuth, wants.
const exchangeScope = "https://outlook.office365.com/.default"

// OAuth logs in to the relay with XOAUTH2 and a client-credentials token, in place of a password.
type OAuth struct {
	TokenURL, ClientID, ClientSecret, Scope string
}

// tokens gives nil when OAuth is not set up. The source keeps a token until it expires.
func (o OAuth) tokens(relay relay) (oauth2.TokenSource, error) {
	address, err := url.Parse(o.TokenURL)
	switch {
	case o == OAuth{}:
		return nil, nil
	case o.TokenURL == "" || o.ClientID == "" || o.ClientSecret == "":
		return nil, errors.New("--smtp-oauth-token-url, --smtp-oauth-client-id and --smtp-oauth-client-secret go together")
	case err != nil || address.Scheme != "https" && (address.Scheme != "http" || !isLoopback(address.Hostname())):
		return nil, errors.New("--smtp-oauth-token-url must be an https URL; http is for loopback only")
	case relay.password != "":
		return nil, errors.New("the SMTP URL has a password, which OAuth does not use; remove one of the two")
	case relay.security == plaintext:
		return nil, errors.New("the SMTP URL has ?tls=off, which would send the OAuth token in the clear")
	}
	config := clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: []string{cmp.Or(o.Scope, exchangeScope)}}
	return config.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: sendTimeout})), nil
}

func accessToken(tokens oauth2.TokenSource) (string, error) {
	token, err := tokens.Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may repeat the secret.
		return "", fmt.Errorf("the relay's token service answered %d %.64q; check the OAuth client's id and secret", refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return "", fmt.Errorf("get a token for the SMTP relay: %w", err)
	}
	return token.AccessToken, nil
}
