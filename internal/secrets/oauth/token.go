package oauth

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/secrets"
)

const (
	tokenTimeout  = 30 * time.Second
	maxTokenBytes = 16 << 10
	// unstatedLifetime is for a token that does not say when it expires.
	unstatedLifetime = time.Hour
	// A token is given up this long before it expires, or after half its life if that is later.
	expiryMargin = 30 * time.Second
)

// Token returns an access token for a request to the URL destination. A token
// that the service has just refused is given as rejected, and is not returned
// from memory again. Runs that ask at once share one request.
//
// It fails with credential_not_found, with credential_forbidden for another
// host or a client that the provider refuses, with egress_denied, or with
// upstream_unavailable where trying again may help.
func (s *Service) Token(ctx context.Context, tenant, name, destination, rejected string) (string, error) {
	provider, err := s.load(ctx, tenant, name, fault.CredentialNotFound)
	if err != nil {
		return "", err
	}
	if !secrets.Admits(provider.Hosts, destination) {
		return "", fault.New(fault.CredentialForbidden, fmt.Sprintf("the tokens of %s may not be sent to this host; store the provider again with the host listed", name))
	}
	// Sealing never gives the same bytes twice, so a provider that is stored again starts afresh on every host.
	key := provider.label + string(provider.sealed)
	if token := s.tokens.get(key, s.options.DB.Now()); token != "" && token != rejected {
		return token, nil
	}
	answer := s.requests.DoChan(key, func() (any, error) {
		if token := s.tokens.get(key, s.options.DB.Now()); token != "" && token != rejected {
			return token, nil
		}
		// Other runs may be waiting for it, so this one's end must not cut it short.
		shared, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenTimeout)
		defer cancel()
		token, lifetime, err := s.request(shared, tenant, provider)
		s.tokens.put(key, token, s.options.DB.Now(), max(lifetime-expiryMargin, lifetime/2))
		return token, err
	})
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case result := <-answer:
		return result.Val.(string), result.Err
	}
}

func (s *Service) request(ctx context.Context, tenant string, provider record) (token string, lifetime time.Duration, err error) {
	secret, err := s.options.Key.Open(provider.label, provider.sealed)
	if err != nil {
		return "", 0, err
	}
	config := clientcredentials.Config{ClientID: provider.ClientID, ClientSecret: string(secret), TokenURL: provider.TokenURL, Scopes: provider.Scopes}
	if provider.Audience != "" {
		config.EndpointParams = url.Values{"audience": {provider.Audience}}
	}
	transport := &guardedTransport{client: s.options.Egress, use: egress.Use{Tenant: tenant, Purpose: egress.Fetch}}
	//nolint:forbidigo // its transport is the guard
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	issued, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return "", 0, explain(provider.Name, config, err, transport.trouble)
	}
	if len(issued.AccessToken) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(issued.AccessToken) {
		return "", 0, fault.New(fault.CredentialForbidden, provider.Name+" issued a token that does not fit in a header")
	}
	if issued.Expiry.IsZero() {
		return issued.AccessToken, unstatedLifetime, nil
	}
	return issued.AccessToken, time.Until(issued.Expiry), nil
}

// explain quotes only the error members of RFC 6749, since any other part of an answer could be a token.
func explain(name string, config clientcredentials.Config, err, trouble error) error {
	prefix := "no token from " + name + ": "
	if refusal, ok := errors.AsType[*egress.Refusal](err); ok {
		return fault.New(fault.EgressDenied, prefix+refusal.Error())
	}
	if trouble != nil {
		return fault.New(fault.UpstreamUnavailable, prefix+trouble.Error())
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fault.New(fault.CredentialForbidden, prefix+"its answer holds no access_token; check the tokenUrl")
	}
	escaped := url.QueryEscape(config.ClientSecret)
	basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(config.ClientID) + ":" + escaped))
	reason := strings.NewReplacer(config.ClientSecret, "[REDACTED]", escaped, "[REDACTED]", basic, "[REDACTED]").
		Replace(refusal.ErrorCode + " " + refusal.ErrorDescription)
	words := strings.Fields(fmt.Sprintf("it answered %d %s", refusal.Response.StatusCode, reason))
	return fault.New(fault.CredentialForbidden, prefix+clip.Bytes(strings.Join(words, " "), 300))
}

// guardedTransport sends the library's requests through the egress guard.
type guardedTransport struct {
	client *egress.Client
	use    egress.Use
	// trouble is a failure that may pass. After any failure the library tries its
	// other way of naming the client, whose refusal would hide this one.
	trouble error
}

func (t *guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err = errors.Join(err, r.Body.Close(), t.trouble); err != nil {
		return nil, err
	}
	header := r.Header.Clone()
	header.Set("Accept", "application/json")
	header.Set("Accept-Encoding", "identity")
	response, err := t.client.Do(r.Context(), egress.Request{Use: t.use, Method: r.Method, URL: r.URL.String(), Header: header, Body: body})
	switch status := response.Status; {
	case err != nil:
		t.trouble = err
	case response.Cut:
		t.trouble = errors.New("its answer broke off")
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		t.trouble = fmt.Errorf("it answered %d", status)
	default:
		return &http.Response{StatusCode: status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(response.Body)), Request: r}, nil
	}
	return nil, t.trouble
}

type tokenCache struct {
	mu      sync.Mutex
	entries map[string]cachedToken
}

type cachedToken struct {
	value string
	until time.Time
}

func (c *tokenCache) get(key string, now time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[key]; now.Before(entry.until) {
		return entry.value
	}
	return ""
}

// put also forgets the tokens that have expired, such as those of deleted providers.
func (c *tokenCache) put(key, token string, now time.Time, usableFor time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]cachedToken{}
	}
	c.entries[key] = cachedToken{value: token, until: now.Add(min(usableFor, 24*time.Hour))}
	maps.DeleteFunc(c.entries, func(_ string, entry cachedToken) bool { return !now.Before(entry.until) })
}
