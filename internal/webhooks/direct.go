package webhooks

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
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
)

// directCalls bounds each tenant's challenges and pings, which the schedule does not see.
type directCalls struct {
	mu       sync.Mutex
	inFlight map[string]int
}

func (d *directCalls) enter(tenant string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inFlight[tenant] >= directCallsPerTenant {
		return &fault.Error{Code: fault.RateLimited, RetryAfter: time.Second,
			Message: fmt.Sprintf("a tenant may have at most %d pings and endpoint verifications under way", directCallsPerTenant)}
	}
	if d.inFlight == nil {
		d.inFlight = map[string]int{}
	}
	d.inFlight[tenant]++
	return nil
}

func (d *directCalls) leave(tenant string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inFlight[tenant]--; d.inFlight[tenant] == 0 {
		delete(d.inFlight, tenant)
	}
}

// Challenge is the body of an endpoint verification. The receiver echoes Challenge.
type Challenge struct {
	Type      string `json:"type,omitempty"`
	Challenge string `json:"challenge"`
}

// challenge proves that whoever runs the endpoint expects these deliveries.
func (s *Service) challenge(ctx context.Context, sub *subscription) error {
	if err := s.direct.enter(sub.id.Tenant); err != nil {
		return err
	}
	defer s.direct.leave(sub.id.Tenant)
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
	Attempt
}

// Ping sends one signed test message at once, even to a paused subscription, and
// does not retry. A success ends slow probing.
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
	if err := s.direct.enter(id.Tenant); err != nil {
		return Pinged{}, err
	}
	defer s.direct.leave(id.Tenant)
	started := s.db.Now()
	sent := s.sendWebhook(ctx, sub, ids.New(id.Tenant, s.db.NewKey()), TypePing, body)
	result := Pinged{Delivered: sent.verdict == accepted, Attempt: sent.attempt(started, s.db.Now())}
	if result.Delivered {
		s.schedule.forgive(id.Tenant, sub.key)
	}
	var w store.Write
	s.audit.Record(&w, caller.Did("webhook.ping", id.String(), ""))
	return ack.Commit(ctx, s.db, &w, result)
}

func succeeded(status int) bool {
	return status >= http.StatusOK && status < http.StatusMultipleChoices
}
