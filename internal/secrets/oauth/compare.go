package oauth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/secrets"
)

// Comparison says what a Put would change.
type Comparison struct {
	Exists  bool     `json:"exists"`
	Differs []string `json:"differs"`
}

// Compare checks a request as Put does, and changes nothing. Only the host can
// tell whether the secret differs, since it never shows one.
func (s *Service) Compare(ctx context.Context, tenant, name string, request PutRequest) (found Comparison, err error) {
	secret, secretErr := secrets.CleanValue("clientSecret", request.ClientSecret)
	want, err := s.checkSettings(ctx, tenant, request.Settings)
	if err := cmp.Or(CheckName(name), err, secretErr); err != nil {
		return found, err
	}
	have, err := s.load(ctx, tenant, name, fault.NotFound)
	if fault.Is(err, fault.NotFound) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	// A secret that does not open differs, so that a Put mends it.
	stored, _ := s.options.Key.Open(have.label, have.sealed)
	for name, same := range map[string]bool{
		"tokenUrl": have.TokenURL == want.TokenURL, "clientId": have.ClientID == want.ClientID, "audience": have.Audience == want.Audience,
		"scopes": slices.Equal(have.Scopes, want.Scopes), "hosts": slices.Equal(have.Hosts, want.Hosts),
		"clientSecret": subtle.ConstantTimeCompare(stored, []byte(secret)) == 1,
	} {
		if !same {
			found.Differs = append(found.Differs, name)
		}
	}
	slices.Sort(found.Differs)
	found.Exists = true
	return found, nil
}
