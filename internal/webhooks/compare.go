package webhooks

import (
	"cmp"
	"context"
	"crypto/subtle"
	"maps"
	"net/http"
	"slices"

	"github.com/wophost/wophost/internal/ids"
)

// Wanted is a subscription as it should be. A setting that it leaves out has
// its default, and an empty Secret is any secret.
type Wanted struct {
	Update
	Secret string `json:"secret,omitempty"`
}

// Match is a subscription with a wanted URL, and the names of its settings that differ.
type Match struct {
	WebhookID ids.Bound `json:"webhookId"`
	Differs   []string  `json:"differs"`
}

// Comparison lists matches, the closest first, and of equals the oldest.
type Comparison struct {
	Matches []Match `json:"matches"`
}

// Compare finds the subscriptions with the wanted URL. Only the host can, since
// it shows no query, header value or secret. It refuses what could not be stored, and changes nothing.
func (s *Service) Compare(ctx context.Context, tenant string, wanted Wanted) (found Comparison, err error) {
	want := &subscription{Settings: Settings{Method: http.MethodPost, SignatureAlgorithms: []string{AlgorithmV1}}}
	wanted.applyTo(want)
	if err := cmp.Or(want.check(), checkHeaders(want.Headers)); err != nil {
		return found, err
	}
	if err := s.checkWebhookURL(ctx, tenant, want.URL); err != nil {
		return found, err
	}
	all, err := s.subscriptions.Get(ctx, tenant)
	if err != nil {
		return found, err
	}
	want.Secrets.Current = wanted.Secret
	for _, sub := range all.records {
		if sub.URL == want.URL {
			found.Matches = append(found.Matches, Match{WebhookID: sub.id, Differs: sub.differences(want)})
		}
	}
	slices.SortStableFunc(found.Matches, func(a, b Match) int { return len(a.Differs) - len(b.Differs) })
	return found, nil
}

func (sub *subscription) differences(want *subscription) (names []string) {
	sameSet := func(a, b []string) bool {
		return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
	}
	for name, same := range map[string]bool{
		"events": sameSet(sub.Events, want.Events), "tags": sameSet(sub.Tags, want.Tags),
		"method": sub.Method == want.Method, "headers": maps.Equal(sub.Headers, want.Headers),
		"connectTimeoutMs": sub.ConnectTimeoutMs == want.ConnectTimeoutMs, "responseTimeoutMs": sub.ResponseTimeoutMs == want.ResponseTimeoutMs,
		"maxResponseBytes": sub.MaxResponseBytes == want.MaxResponseBytes, "rateLimit": sub.RateLimit == want.RateLimit,
		"standardHeaders": sub.StandardHeaders == want.StandardHeaders,
		"secret":          want.Secrets.Current == "" || subtle.ConstantTimeCompare([]byte(sub.Secrets.Current), []byte(want.Secrets.Current)) == 1,
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
