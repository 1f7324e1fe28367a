// Package oidctest is an OpenID Connect provider on loopback, for tests.
package oidctest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/wophost/wophost/internal/oidc"
)

// What the issuer's tokens and its one client are called.
const (
	Audience = "wophost-api"
	ClientID = "wophost-console"
)

// Claims are a token's claims. A nil value removes a default one.
type Claims = map[string]any

// Issuer signs tokens, and signs in any browser as whoever SignInAs last named.
type Issuer struct {
	URL string

	tb      testing.TB
	mu      sync.Mutex
	key     jose.JSONWebKey
	secret  string
	down    bool
	fetches int
	visitor Claims
	codes   map[string]url.Values

	address             string
	accessToken         string
	published, userInfo Claims
}

// Start runs an issuer until the test ends.
func Start(tb testing.TB) *Issuer {
	i := &Issuer{tb: tb, codes: map[string]url.Values{}}
	i.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		document := Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize",
			"token_endpoint": i.URL + "/token", "userinfo_endpoint": i.URL + "/userinfo",
		}
		maps.Copy(document, i.published)
		reply(w, document)
	})
	mux.HandleFunc("GET /userinfo", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+i.accessToken {
			http.Error(w, "unknown token", http.StatusUnauthorized)
			return
		}
		info := Claims{"sub": i.visitor["sub"]}
		maps.Copy(info, i.userInfo)
		reply(w, info)
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		i.fetches++
		reply(w, Claims{"keys": []any{Claims{"kty": "unheard-of"}, i.key.Public()}})
	})
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.exchange)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.down {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	i.address = server.Listener.Addr().String()
	i.URL = "http://" + i.address
	server.Start()
	tb.Cleanup(server.Close)
	return i
}

// StartAs runs an issuer that calls itself by a real provider's URL, and adds
// published to its discovery document. Only its RoundTrip can reach it.
func StartAs(tb testing.TB, url string, published Claims) *Issuer {
	i := Start(tb)
	i.URL, i.published = url, published
	return i
}

// RoundTrip sends every request to this issuer, on loopback, whatever host it names.
func (i *Issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	path, ours := strings.CutPrefix(r.URL.String(), strings.TrimSuffix(i.URL, "/"))
	if !ours {
		return nil, errors.New("not this issuer's address: " + r.URL.String())
	}
	local, err := url.Parse("http://" + i.address + "/" + strings.TrimLeft(path, "/"))
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.URL, r.Close = local, true
	return new(http.Transport).RoundTrip(r)
}

// SetUserInfo sets the claims that only the UserInfo endpoint gives.
func (i *Issuer) SetUserInfo(claims Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.userInfo = claims
}

// Settings trust this issuer and read the claims tenant, scope, groups and roles.
func (i *Issuer) Settings() oidc.Settings {
	return oidc.Settings{
		Issuer: i.URL, Audience: Audience, ClientID: ClientID,
		TenantClaim: "tenant", ScopesClaim: "scope", GroupsClaim: "groups", RolesClaim: "roles",
	}
}

// Rotate replaces the signing key and withdraws the old one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.signWith("ES256", key, err)
}

// RotateToRSA is Rotate to an RS256 key, which takes longer to make.
func (i *Issuer) RotateToRSA() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	i.signWith("RS256", key, err)
}

func (i *Issuer) signWith(algorithm string, key crypto.Signer, err error) {
	if err != nil {
		i.tb.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: algorithm, Use: "sig"}
}

// RequireSecret makes the client one that must give a secret for a code.
func (i *Issuer) RequireSecret(secret string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.secret = secret
}

// SetDown makes every request fail, or work again.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// KeyFetches counts the requests for the issuer's keys.
func (i *Issuer) KeyFetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fetches
}

// SignInAs sets the claims of the next browsers that come to sign in.
func (i *Issuer) SignInAs(claims Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.visitor = claims
}

// Token signs claims, adding iss, aud, iat and an exp half an hour ahead.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sign(Claims{"aud": Audience}, claims)
}

func (i *Issuer) sign(layers ...Claims) string {
	now := time.Now()
	claims := jwt.MapClaims{"iss": i.URL, "iat": now.Unix(), "exp": now.Add(30 * time.Minute).Unix()}
	for _, layer := range layers {
		maps.Copy(claims, layer)
	}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(jwt.GetSigningMethod(i.key.Algorithm), claims)
	token.Header["kid"] = i.key.KeyID
	signed, err := token.SignedString(i.key.Key)
	if err != nil {
		i.tb.Error(err)
	}
	return signed
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	answer := url.Values{"state": {asked.Get("state")}}
	if i.visitor == nil || asked.Get("client_id") != ClientID || asked.Get("code_challenge_method") != "S256" {
		answer.Set("error", "access_denied")
		answer.Set("error_description", "User is not assigned to the client application.")
	} else {
		answer.Set("code", rand.Text())
		i.codes[answer.Get("code")] = asked
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (i *Issuer) exchange(w http.ResponseWriter, r *http.Request) {
	if _, secret, _ := r.BasicAuth(); secret != url.QueryEscape(i.secret) {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	asked, known := i.codes[r.FormValue("code")]
	delete(i.codes, r.FormValue("code"))
	if !known || asked.Get("redirect_uri") != r.FormValue("redirect_uri") ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	i.accessToken = rand.Text()
	reply(w, Claims{
		"access_token": i.accessToken, "token_type": "Bearer",
		"id_token": i.sign(Claims{"aud": ClientID, "nonce": asked.Get("nonce")}, i.visitor),
	})
}

func reply(w http.ResponseWriter, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, body) // the client reports a cut answer
}
