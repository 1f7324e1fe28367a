package interrupt

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// TokenAlgorithm is the alg of every token, which discovery advertises.
const TokenAlgorithm = "hs256"

const (
	tokenPrefix   = "ow2."
	maxTokenBytes = 4096
	// rotationLag covers a host that signs once more before it hears of a rotation.
	rotationLag = time.Minute
)

// tokenPayload has short names, because people see it in links.
type tokenPayload struct {
	Tenant    string `json:"t"`
	Run       string `json:"r"`
	Interrupt string `json:"i"`
	Intent    string `json:"n"`
	Person    string `json:"p,omitempty"`
	Address   string `json:"a,omitempty"`
	ExpiresAt int64  `json:"e"`
}

func (s *Service) mint(ctx context.Context, claims Claims) (string, error) {
	keys, err := s.keyring.Get(ctx, struct{}{})
	if err != nil {
		return "", err
	}
	return sign(keys[len(keys)-1], claims)
}

func sign(key tokenKey, claims Claims) (string, error) {
	body, err := json.Marshal(tokenPayload{
		Tenant: claims.RunID.Tenant, Run: claims.RunID.Opaque, Interrupt: claims.InterruptID.Opaque,
		Intent: claims.Intent, Person: claims.Person, Address: claims.address, ExpiresAt: claims.ExpiresAt.UnixMilli(),
	})
	if err != nil {
		return "", err
	}
	signed := TokenAlgorithm + "." + key.id + "." + base64.RawURLEncoding.EncodeToString(body)
	mac, err := jwt.SigningMethodHS256.Sign(signed, key.secret)
	// Hex, because mail clients drop a trailing - or _ from a link.
	return tokenPrefix + signed + "." + hex.EncodeToString(mac), err
}

func invalidToken() error {
	return fault.New(fault.InterruptTokenInvalid, "this is not a token that this host issued; check that it was copied whole")
}

// ReadToken checks the MAC and nothing else.
func (s *Service) ReadToken(ctx context.Context, token string) (Claims, error) {
	if len(token) > maxTokenBytes || !strings.HasPrefix(token, tokenPrefix+TokenAlgorithm+".") {
		return Claims{}, invalidToken()
	}
	parts := strings.Split(token, ".")
	if len(parts) != 5 {
		return Claims{}, invalidToken()
	}
	kid, encoded, macText := parts[2], parts[3], parts[4]
	keys, err := s.keyring.Get(ctx, struct{}{})
	if err != nil {
		return Claims{}, err
	}
	at := slices.IndexFunc(keys, func(key tokenKey) bool { return key.id == kid })
	mac, err := hex.DecodeString(macText)
	if at < 0 || err != nil || macText != strings.ToLower(macText) {
		return Claims{}, invalidToken()
	}
	signed := token[len(tokenPrefix) : len(token)-len(macText)-1]
	if jwt.SigningMethodHS256.Verify(signed, mac, keys[at].secret) != nil {
		return Claims{}, invalidToken()
	}
	var p tokenPayload
	if body, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(body, &p) != nil {
		return Claims{}, invalidToken()
	}
	expiresAt := time.UnixMilli(p.ExpiresAt).UTC()
	// Whoever stole a retired key cannot use it for longer than a callback's token lives. A person's link is cut short too, and offers a fresh one.
	readableUntil := earlier(expiresAt.Add(PersonalLinkTTL), keys[at].retiredAt, s.tokenTTL+rotationLag)
	expiresAt = earlier(expiresAt, keys[at].retiredAt, s.tokenTTL+rotationLag)
	return Claims{
		RunID:       ids.Bound{Tenant: p.Tenant, Opaque: p.Run},
		InterruptID: ids.Bound{Tenant: p.Tenant, Opaque: p.Interrupt},
		Intent:      p.Intent, Person: p.Person, address: p.Address, ExpiresAt: expiresAt, readableUntil: readableUntil,
	}, nil
}

// earlier caps t at limit plus grace. A zero limit is none.
func earlier(t, limit time.Time, grace time.Duration) time.Time {
	if !limit.IsZero() && limit.Add(grace).Before(t) {
		return limit.Add(grace)
	}
	return t
}

// VerifyToken checks a token's MAC, then its expiry, then that a personal one
// has not been voided. It does not look at the interrupt.
func (s *Service) VerifyToken(ctx context.Context, token string) (Claims, error) {
	claims, err := s.ReadToken(ctx, token)
	if err != nil {
		return Claims{}, err
	}
	if s.expired(claims) {
		return Claims{}, fault.New(fault.InterruptExpired, "this token has expired; its approval page offers to send a fresh one")
	}
	if claims.Person != "" {
		if _, _, err := s.holder(ctx, claims); err != nil {
			return Claims{}, err
		}
	}
	return claims, nil
}

func (s *Service) expired(claims Claims) bool { return !s.db.Now().Before(claims.ExpiresAt) }

// holder returns whom a personal token was sent to and where, while both are still on record.
func (s *Service) holder(ctx context.Context, claims Claims) (person *approvers.Person, address string, err error) {
	if person, err = s.people.Find(store.ForTenant(ctx, claims.RunID.Tenant), claims.RunID.Tenant, claims.Person); err != nil {
		return nil, "", err
	}
	for _, address := range addresses(person) {
		if s.fingerprint(person, address) == claims.address {
			return person, address, nil
		}
	}
	return nil, "", voidLink()
}

func voidLink() error {
	return fault.New(fault.Forbidden, "this link is void, because the record of the person it was sent to has changed")
}

// fingerprint ties a token to one record and one address without revealing the
// address. A person who is removed and recorded again has a new key.
func (s *Service) fingerprint(person *approvers.Person, address string) string {
	const bytes = 9
	return base64.RawURLEncoding.EncodeToString(s.key.Derive("token address " + strconv.FormatInt(person.Key, 10) + " " + address)[:bytes])
}
