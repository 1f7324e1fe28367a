package webhooks

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Registration is the body of POST /webhooks.
type Registration struct {
	URL                 string   `json:"url"`
	Events              []string `json:"events"`
	Secret              string   `json:"secret,omitempty"`
	Tags                []string `json:"tags,omitempty"`
	SignatureAlgorithms []string `json:"signatureAlgorithms,omitzero"`
}

// Registered answers a Registration. Secret is set only if this host made it.
type Registered struct {
	WebhookID ids.Bound `json:"webhookId"`
	// SubscriptionID is WebhookID under the name that the protocol's SDKs read.
	SubscriptionID      ids.Bound `json:"subscriptionId"`
	URL                 string    `json:"url"`
	CreatedAt           string    `json:"createdAt"`
	Secret              string    `json:"secret,omitempty"`
	SignatureAlgorithms []string  `json:"signatureAlgorithms,omitempty"`
}

// Register adds a subscription. One that opts in to Standard Webhooks must first
// answer a challenge, which can take ten seconds.
func (s *Service) Register(ctx context.Context, caller auth.Principal, r Registration, ack store.Ack[Registered]) (Registered, error) {
	sub, err := s.newSubscription(ctx, caller.Tenant, r)
	if err != nil {
		return Registered{}, err
	}
	result := Registered{WebhookID: sub.id, SubscriptionID: sub.id, URL: withoutPassword(sub.URL), CreatedAt: sub.CreatedAt, SignatureAlgorithms: r.SignatureAlgorithms}
	if r.Secret == "" {
		result.Secret = NewSecret()
		sub.Secrets.Current = result.Secret
	}
	settings, sealed, err := s.encode(sub)
	if err != nil {
		return Registered{}, err
	}
	var w store.Write
	// This comes first because its row lock makes hosts count one at a time.
	w.Invalidate(caller.Tenant)
	w.MustChange(s.errTooMany(), `INSERT INTO webhooks (id, tenant, opaque, revision, settings, sealed)
		SELECT $1, $2, $3, 1, $4, $5 WHERE (SELECT count(*) FROM webhooks WHERE tenant = $2) < $6`,
		sub.key, caller.Tenant, sub.id.Opaque, settings, sealed, s.options.MaxSubscriptions)
	s.audit.Record(&w, caller.Did("webhook.register", sub.id.String(), originOf(sub.URL)+" "+strings.Join(sub.Events, ",")))
	return ack.Commit(ctx, s.db, &w, result)
}

// newSubscription makes the checks that need no network first, and the challenge last.
func (s *Service) newSubscription(ctx context.Context, tenant string, r Registration) (*subscription, error) {
	key := s.db.NewKey()
	sub := &subscription{
		id:  ids.New(tenant, key),
		key: key,
		Settings: Settings{Events: r.Events, Tags: r.Tags, SignatureAlgorithms: r.SignatureAlgorithms,
			Method: http.MethodPost, CreatedAt: stamp.Millis(s.now())},
		confidential: confidential{URL: r.URL, Secrets: keyring{Current: r.Secret}},
	}
	if r.SignatureAlgorithms == nil {
		sub.SignatureAlgorithms = []string{AlgorithmV1}
	}
	if err := sub.check(); err != nil {
		return nil, err
	}
	if len(r.Secret) > MaxSecretLength {
		return nil, overLimit("secret", MaxSecretLength, "%s may have at most %d bytes")
	}
	if err := checkStandardSecret(r.Secret); err != nil && sub.standard() {
		return nil, err
	}
	held, err := s.subscriptions.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if len(held.records) >= s.options.MaxSubscriptions {
		return nil, s.errTooMany()
	}
	return sub, s.checkDestination(ctx, sub)
}

func (s *Service) checkDestination(ctx context.Context, sub *subscription) error {
	if err := s.checkWebhookURL(ctx, sub.id.Tenant, sub.URL); err != nil || !sub.standard() {
		return err
	}
	return s.challenge(ctx, sub)
}

func (s *Service) errTooMany() error {
	limit := s.options.MaxSubscriptions
	return fault.New(fault.StorageLimitExceeded, fmt.Sprintf("a tenant may hold at most %d webhooks; delete one first", limit))
}

// Unregister removes a subscription. No attempt starts once it returns. What was
// pending is withdrawn.
func (s *Service) Unregister(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[struct{}]) (struct{}, error) {
	sub, err := s.find(ctx, caller.Tenant, id)
	if err != nil {
		return struct{}{}, err
	}
	var w store.Write
	w.Invalidate(caller.Tenant)
	w.MustChange(errNoSubscription(), `DELETE FROM webhooks WHERE id = $1`, sub.key)
	s.outbox.Unsubscribe(&w, id.Tenant, sub.key)
	s.audit.Record(&w, caller.Did("webhook.unregister", id.String(), originOf(sub.URL)))
	return ack.Commit(ctx, s.db, &w, struct{}{})
}
