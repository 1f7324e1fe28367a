package conformance

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const issuerPath = "/oidc"

// An issuer is an OIDC provider whose key lasts one Run, so a host has to
// fetch keys again when it meets an unknown kid.
type issuer struct {
	url, kid string
	key      func() (*rsa.PrivateKey, error)
}

func newIssuer(mux *http.ServeMux, base string) *issuer {
	i := &issuer{url: base + issuerPath, kid: rand.Text(), key: sync.OnceValues(func() (*rsa.PrivateKey, error) {
		return rsa.GenerateKey(rand.Reader, 2048)
	})}
	mux.HandleFunc("GET "+issuerPath+"/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":%s,"jwks_uri":%s,"id_token_signing_alg_values_supported":["RS256"]}`, encode(i.url), encode(i.url+"/keys"))
	})
	mux.HandleFunc("GET "+issuerPath+"/keys", func(w http.ResponseWriter, _ *http.Request) {
		key, err := i.key()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","use":"sig","alg":"RS256","kid":%q,"e":"AQAB","n":%q}]}`,
			i.kid, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})
	return i
}

// oidcLane returns the lane that trusts the runner's issuer.
func (p *probe) oidcLane() value {
	for _, lane := range p.advertised("auth.lanes").list() {
		for _, trusted := range lane.at("issuers").strings() {
			if p.receiver != nil && trusted == p.receiver.issuer.url {
				return lane
			}
		}
	}
	p.appliesIf(false, "no lane trusts the runner's issuer, the receiver's URL plus %s", issuerPath)
	return value{}
}

// claimsFor makes an ID token's claims, issued and expiring so many seconds from now.
func (p *probe) claimsFor(issued, expires int) jwt.MapClaims {
	now := time.Now().Unix()
	return jwt.MapClaims{
		"iss": p.receiver.issuer.url, "aud": p.Audience, "sub": rand.Text(), "nonce": rand.Text(),
		"auth_time": now, "iat": now + int64(issued), "exp": now + int64(expires),
	}
}

func (p *probe) idToken(claims jwt.MapClaims) string {
	key, err := p.receiver.issuer.key()
	p.blockedUnless(err == nil, "cannot make a signing key: %v", err)
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	token.Header["kid"] = p.receiver.issuer.kid
	signed, err := token.SignedString(key)
	p.blockedUnless(err == nil, "cannot sign a token: %v", err)
	return signed
}

func (p *probe) createAs(token string) reply {
	return p.post("/runs", p.creation("noop"), bearer(token))
}

// admits demands that a token authenticates, once the host has had time to fetch the new key.
func (p *probe) admits(claims jwt.MapClaims) {
	token := p.idToken(claims)
	p.require(p.within(p.Wait, func() bool { return p.createAs(token).status != http.StatusUnauthorized }), "a good ID token is refused")
	p.require(p.last.status < http.StatusInternalServerError, "a good ID token gets the status %d", p.last.status)
}
