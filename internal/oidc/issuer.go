package oidc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/wophost/wophost/internal/fault"
)

const (
	// freshFor bounds how long a key that the issuer has withdrawn is still trusted.
	freshFor = 5 * time.Minute
	// usableFor is how long known keys outlast an issuer that is down.
	usableFor = time.Hour
	// fetchGap spaces out fetches, so that made-up key ids cannot flood the issuer.
	fetchGap         = 500 * time.Millisecond
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 1 << 20
)

// issuer follows what the provider publishes.
type issuer struct {
	url    string
	now    func() time.Time
	log    *slog.Logger
	client *http.Client

	latest  atomic.Pointer[published]
	fetches singleflight.Group
	failing atomic.Bool
	// lastFetch belongs to the one fetch in flight.
	lastFetch time.Time
}

type published struct {
	Issuer                string   `json:"issuer"`
	KeysURL               string   `json:"jwks_uri"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	UserInfoEndpoint      string   `json:"userinfo_endpoint"`
	Scopes                []string `json:"scopes_supported"`
	SubjectTypes          []string `json:"subject_types_supported"`

	keys      []jose.JSONWebKey
	fetchedAt time.Time
}

func newIssuer(url string, transport http.RoundTripper, now func() time.Time, log *slog.Logger) *issuer {
	return &issuer{url: url, now: now, log: log, client: &http.Client{
		Transport:     transport,
		Timeout:       fetchTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// givesOnlyPairwiseSubjects is for use once a token has been verified, and so the document fetched.
func (i *issuer) givesOnlyPairwiseSubjects() bool {
	return slices.Equal(i.latest.Load().SubjectTypes, []string{"pairwise"})
}

// keysFor returns the keys that may have made a signature, asking again if it knows none.
func (i *issuer) keysFor(ctx context.Context, id, algorithm string) (jwt.VerificationKeySet, error) {
	document, err := i.current(ctx, func(p *published) bool { return len(p.matching(id, algorithm).Keys) > 0 })
	if err != nil {
		return jwt.VerificationKeySet{}, err
	}
	return document.matching(id, algorithm), nil
}

func (p *published) matching(id, algorithm string) (set jwt.VerificationKeySet) {
	for _, key := range p.keys {
		if (id == "" || key.KeyID == id) && (key.Algorithm == "" || key.Algorithm == algorithm) {
			set.Keys = append(set.Keys, key.Key)
		}
	}
	return set
}

// current returns the cached document if it suffices and is fresh, or else a new one.
func (i *issuer) current(ctx context.Context, suffices func(*published) bool) (*published, error) {
	cached := i.latest.Load()
	usable := cached != nil && suffices(cached) && i.now().Sub(cached.fetchedAt) < usableFor
	if usable && i.now().Sub(cached.fetchedAt) < freshFor {
		return cached, nil
	}
	fetch := i.fetches.DoChan("", func() (any, error) { return nil, i.refresh(context.WithoutCancel(ctx)) })
	// In an outage, callers whose key is known do not wait for each fetch to fail.
	if usable && i.failing.Load() {
		return cached, nil
	}
	select {
	case <-ctx.Done():
		return nil, unreachable(ctx.Err())
	case fetched := <-fetch:
		if fetched.Err != nil && !usable {
			return nil, unreachable(fetched.Err)
		}
		return i.latest.Load(), nil
	}
}

func unreachable(cause error) error {
	return &fault.Error{
		Code: fault.Unavailable, Message: "the identity provider cannot be reached just now; try again",
		RetryAfter: 5 * time.Second, Cause: cause,
	}
}

func (i *issuer) refresh(ctx context.Context) error {
	time.Sleep(min(fetchGap, fetchGap-i.now().Sub(i.lastFetch)))
	document, err := i.fetch(ctx)
	if err == nil {
		i.latest.Store(document)
	} else if !i.failing.Load() {
		i.log.Error("cannot read the identity provider's keys", "issuer", i.url, "error", err)
	}
	i.lastFetch = i.now()
	i.failing.Store(err != nil)
	return err
}

func (i *issuer) fetch(ctx context.Context) (*published, error) {
	document := &published{fetchedAt: i.now()}
	if err := i.get(ctx, strings.TrimSuffix(i.url, "/")+"/.well-known/openid-configuration", "", document); err != nil {
		return nil, err
	}
	if document.Issuer != i.url {
		return nil, fmt.Errorf("the provider calls itself %.200q; the issuer must be set to exactly that", document.Issuer)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := i.get(ctx, document.KeysURL, "", &set); err != nil {
		return nil, err
	}
	for _, text := range set.Keys {
		// RFC 7517 has a reader pass over keys that it does not understand.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			document.keys = append(document.keys, key)
		}
	}
	return document, nil
}

func (i *issuer) get(ctx context.Context, address, bearer string, into any) error {
	if err := checkEndpoint(address); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	request.Close = true // the next fetch is minutes away
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(address + " answered " + response.Status)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxDocumentBytes), into); err != nil {
		return fmt.Errorf("read %s: %w", address, err)
	}
	return nil
}
