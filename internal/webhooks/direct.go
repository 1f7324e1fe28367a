package webhooks

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// The types of the two messages that are sent while a caller waits, not through the outbox.
const (
	TypeVerification = "openwop.webhook.verification"
	TypePing         = "wophost.ping"
)

const (
	challengeTimeout     = 10 * time.Second
	challengeBytes       = 64 << 10
	directCallsPerTenant = 16
	directCallsPerHost   = 1024
)

var errTooManyDirectCalls = &fault.Error{Code: fault.RateLimited, RetryAfter: time.Second,
	Message: fmt.Sprintf("a tenant may have at most %d pings and endpoint verifications under way", directCallsPerTenant)}

// Challenge is the body of an endpoint verification. The receiver echoes Challenge.
type Challenge struct {
	Type      string `json:"type,omitempty"`
	Challenge string `json:"challenge"`
}

// challenge proves that whoever runs the endpoint expects these deliveries.
func (s *Service) challenge(ctx context.Context, sub *subscription) error {
	if !s.directCalls.TryAcquire(sub.id.Tenant, 1) {
		return errTooManyDirectCalls
	}
	defer s.directCalls.Release(sub.id.Tenant, 1)
	asked := Challenge{Type: TypeVerification, Challenge: rand.Text()}
	body, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	request := sub.request(body)
	request.Limits, request.DiscardBody = egress.Limits{Response: challengeTimeout, Body: challengeBytes}, false
	sub.Secrets.signStandard(request.Header, rand.Text(), s.db.Now(), body)

	ctx, cancel := context.WithTimeout(ctx, challengeTimeout)
	defer cancel()
	response, err := s.egress.Do(ctx, request)
	var echoed Challenge
	switch {
	case err != nil:
		return unverified(err.Error())
	case !succeeded(response.Status):
		return unverified(fmt.Sprintf("it answered %d", response.Status))
	case json.Unmarshal(response.Body, &echoed) != nil || echoed.Challenge != asked.Challenge:
		return unverified(`its answer was not {"challenge": <the challenge that it was sent>}`)
	}
	return nil
}

func unverified(why string) error {
	return fault.New(fault.WebhookEndpointUnverified, "the endpoint did not pass verification: "+why).With(fault.Details{Field: "url"})
}

// Pinged is how a test message fared.
type Pinged struct {
	Delivered bool `json:"delivered"`
	outbox.Attempt
}

// Ping sends one signed test message at once, even to a paused subscription, and
// does not retry. It counts toward the endpoint's health, and a success ends slow probing.
func (s *Service) Ping(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Pinged]) (Pinged, error) {
	sub, err := s.find(ctx, caller.Tenant, id)
	if err != nil {
		return Pinged{}, err
	}
	body, err := json.Marshal(struct {
		Type      string    `json:"type"`
		WebhookID ids.Bound `json:"webhookId"`
	}{TypePing, id})
	if err != nil {
		return Pinged{}, err
	}
	if !s.directCalls.TryAcquire(id.Tenant, 1) {
		return Pinged{}, errTooManyDirectCalls
	}
	defer s.directCalls.Release(id.Tenant, 1)
	started := s.db.Now()
	sent := s.sendWebhook(ctx, sub, ids.New(id.Tenant, s.db.NewKey()), outbox.Event{Type: TypePing}, body)
	var w store.Write
	result := Pinged{Delivered: sent.Verdict == outbox.Accepted, Attempt: s.outbox.RecordPing(&w, id.Tenant, sub.key, sent, started)}
	s.audit.Record(&w, caller.Did("webhook.ping", id.String(), ""))
	return ack.Commit(ctx, s.db, &w, result)
}

func succeeded(status int) bool {
	return status >= http.StatusOK && status < http.StatusMultipleChoices
}
