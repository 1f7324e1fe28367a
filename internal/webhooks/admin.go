package webhooks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Subscription is what an admin sees of a webhook: no secret, no header's value, and not the URL's query.
type Subscription struct {
	WebhookID ids.Bound `json:"webhookId"`
	URL       string    `json:"url"`
	Settings
	HeaderNames             []string                  `json:"headerNames"`
	PreviousSecretExpiresAt string                    `json:"previousSecretExpiresAt,omitempty"`
	Health                  outbox.SubscriptionHealth `json:"health"`
}

// Subscriptions is the body of GET /admin/webhooks.
type Subscriptions struct {
	Webhooks []Subscription `json:"webhooks"`
}

// List returns all of a tenant's subscriptions, newest first.
func (s *Service) List(ctx context.Context, tenant string) (Subscriptions, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	if err != nil {
		return Subscriptions{}, err
	}
	var list Subscriptions
	for _, sub := range slices.Backward(all.records) {
		shown, err := s.show(ctx, sub)
		if err != nil {
			return Subscriptions{}, err
		}
		list.Webhooks = append(list.Webhooks, shown)
	}
	return list, nil
}

// Get returns one subscription.
func (s *Service) Get(ctx context.Context, tenant string, id ids.Bound) (Subscription, error) {
	sub, err := s.find(ctx, tenant, id)
	if err != nil {
		return Subscription{}, err
	}
	return s.show(ctx, sub)
}

func (s *Service) show(ctx context.Context, sub *subscription) (Subscription, error) {
	shown := Subscription{WebhookID: sub.id, URL: withoutSecrets(sub.URL), Settings: sub.Settings, HeaderNames: slices.Sorted(maps.Keys(sub.Headers))}
	if sub.Secrets.overlapping(s.db.Now()) {
		shown.PreviousSecretExpiresAt = stamp.Millis(sub.Secrets.PreviousExpiresAt)
	}
	health, err := s.outbox.Health(ctx, sub.id.Tenant, sub.key)
	switch {
	case sub.problem != nil:
		health.Status, health.Problem = "invalid", sub.problem.Error()
	case sub.summary().Held == outbox.ReasonGone:
		health.Status, health.Problem = "disabled", outbox.ReasonGone.Explain()
	case sub.Paused:
		health.Status = "paused"
	}
	shown.Health = health
	return shown, err
}

// hidden stands for a part of a URL that may be a credential, as in url.URL.Redacted.
const hidden = "xxxxx"

// withoutSecrets masks a URL's password and its query.
func withoutSecrets(rawURL string) string {
	base, _, hasQuery := strings.Cut(withoutPassword(rawURL), "?")
	if hasQuery {
		return base + "?" + hidden
	}
	return base
}

// withoutPassword masks what is sent as an Authorization header, and leaves any other URL as it was spelled.
func withoutPassword(rawURL string) string {
	if u, err := url.Parse(rawURL); err == nil && u.User != nil {
		return u.Redacted()
	}
	return rawURL
}

// Update is the body of PATCH /admin/webhooks/{id}. A nil field stays as it is.
// Headers replaces all custom headers, and zero restores a number's default.
type Update struct {
	URL               *string            `json:"url,omitzero"`
	Events            *[]string          `json:"events,omitzero"`
	Tags              *[]string          `json:"tags,omitzero"`
	Method            *string            `json:"method,omitzero"`
	Headers           *map[string]string `json:"headers,omitzero"`
	ConnectTimeoutMs  *int64             `json:"connectTimeoutMs,omitzero"`
	ResponseTimeoutMs *int64             `json:"responseTimeoutMs,omitzero"`
	MaxResponseBytes  *int64             `json:"maxResponseBytes,omitzero"`
	RateLimit         *float64           `json:"rateLimit,omitzero"`
	StandardHeaders   *bool              `json:"standardHeaders,omitzero"`
}

// applyTo returns the names of the fields that it set.
func (u Update) applyTo(sub *subscription) (fields []string) {
	set(&fields, "url", &sub.URL, u.URL)
	set(&fields, "events", &sub.Events, u.Events)
	set(&fields, "tags", &sub.Tags, u.Tags)
	set(&fields, "method", &sub.Method, u.Method)
	set(&fields, "headers", &sub.Headers, u.Headers)
	set(&fields, "connectTimeoutMs", &sub.ConnectTimeoutMs, u.ConnectTimeoutMs)
	set(&fields, "responseTimeoutMs", &sub.ResponseTimeoutMs, u.ResponseTimeoutMs)
	set(&fields, "maxResponseBytes", &sub.MaxResponseBytes, u.MaxResponseBytes)
	set(&fields, "rateLimit", &sub.RateLimit, u.RateLimit)
	set(&fields, "standardHeaders", &sub.StandardHeaders, u.StandardHeaders)
	// Only ASCII letters have a case here: Unicode would turn "poſt" into "POST".
	sub.Method = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, sub.Method)
	return fields
}

func set[T any](fields *[]string, name string, field, given *T) {
	if given != nil {
		*field = *given
		*fields = append(*fields, name)
	}
}

// Update changes a subscription, for its pending deliveries too. A new URL is
// checked, and challenged, as at registration.
func (s *Service) Update(ctx context.Context, caller auth.Principal, id ids.Bound, u Update, ack store.Ack[Subscription]) (Subscription, error) {
	return change(ctx, s, caller.Tenant, id, ack, func(w *store.Write, sub *subscription) (Subscription, error) {
		oldURL := sub.URL
		fields := u.applyTo(sub)
		if sub.problem = cmp.Or(sub.check(), checkHeaders(sub.Headers)); sub.problem != nil {
			return Subscription{}, sub.problem
		}
		if sub.StandardHeaders && standardKey(sub.Secrets.Current) == nil {
			return Subscription{}, fault.Invalid("standardHeaders", "standardHeaders needs a secret that starts with "+secretPrefix+"; rotate the secret first")
		}
		// A client that sends back what it was shown does not mean to replace what was hidden.
		if sub.URL == withoutSecrets(oldURL) {
			sub.URL = oldURL
		}
		if sub.URL != oldURL {
			if strings.HasSuffix(sub.URL, "?"+hidden) || strings.Contains(sub.URL, ":"+hidden+"@") {
				return Subscription{}, fault.Invalid("url", "url holds "+hidden+", which stands for a hidden query or password; give the whole URL")
			}
			if err := s.checkDestination(ctx, sub); err != nil {
				return Subscription{}, err
			}
		}
		s.audit.Record(w, caller.Did("webhook.update", id.String(), originOf(sub.URL)+" "+strings.Join(fields, ",")))
		return s.show(ctx, sub)
	})
}

// Pause stops attempts. Events go on being queued.
func (s *Service) Pause(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Subscription]) (Subscription, error) {
	return s.setPaused(ctx, caller, id, true, "webhook.pause", ack)
}

// Resume starts attempts again, at full speed even if the endpoint was being probed.
func (s *Service) Resume(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Subscription]) (Subscription, error) {
	return s.setPaused(ctx, caller, id, false, "webhook.resume", ack)
}

func (s *Service) setPaused(ctx context.Context, caller auth.Principal, id ids.Bound, paused bool, action string, ack store.Ack[Subscription]) (Subscription, error) {
	return change(ctx, s, caller.Tenant, id, ack, func(w *store.Write, sub *subscription) (Subscription, error) {
		sub.Paused, sub.DisabledAt = paused, ""
		s.audit.Record(w, caller.Did(action, id.String(), ""))
		return s.show(ctx, sub)
	})
}

var errChangedMeanwhile = errors.New("the subscription has changed since the attempt began")

// disable pauses a subscription whose receiver has answered 410 Gone, as Standard Webhooks asks.
func (s *Service) disable(ctx context.Context, tried *subscription) error {
	_, err := change(ctx, s, tried.id.Tenant, tried.id, nil, func(w *store.Write, sub *subscription) (none struct{}, _ error) {
		if sub.Paused || sub.URL != tried.URL {
			return none, errChangedMeanwhile
		}
		sub.Paused, sub.DisabledAt = true, stamp.Millis(s.now())
		s.audit.Record(w, audit.Entry{
			Tenant: sub.id.Tenant, Actor: "host",
			Action: "webhook.disable", Target: sub.id.String(), Detail: outbox.ReasonGone.Explain(),
		})
		return none, nil
	})
	if errors.Is(err, errChangedMeanwhile) || fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}
