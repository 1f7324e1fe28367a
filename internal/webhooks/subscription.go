package webhooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// Settings are the parts of a subscription that are stored in the clear.
type Settings struct {
	Events              []string `json:"events"`
	Tags                []string `json:"tags"`
	SignatureAlgorithms []string `json:"signatureAlgorithms"`
	Method              string   `json:"method"`
	// Zero means the host's default.
	ConnectTimeoutMs  int64 `json:"connectTimeoutMs"`
	ResponseTimeoutMs int64 `json:"responseTimeoutMs"`
	MaxResponseBytes  int64 `json:"maxResponseBytes"`
	// RateLimit is the most attempts a second that each host starts. Zero means no limit.
	RateLimit float64 `json:"rateLimit"`
	// StandardHeaders sends those of Standard Webhooks to a receiver that did not opt in, and so was not challenged.
	StandardHeaders bool `json:"standardHeaders,omitzero"`
	Paused          bool `json:"paused"`
	// DisabledAt is set while it is paused because its receiver answered 410 Gone.
	DisabledAt string `json:"disabledAt,omitempty"`
	CreatedAt  string `json:"createdAt"`
}

func (s Settings) standard() bool { return slices.Contains(s.SignatureAlgorithms, AlgorithmStandard) }

func (s Settings) limits() egress.Limits {
	return egress.Limits{
		Connect:  time.Duration(s.ConnectTimeoutMs) * time.Millisecond,
		Response: time.Duration(s.ResponseTimeoutMs) * time.Millisecond,
		Body:     s.MaxResponseBytes,
	}
}

// confidential is the sealed part of a subscription. A URL may hold a secret too.
type confidential struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Secrets keyring           `json:"secrets"`
}

type subscription struct {
	id       ids.Bound
	key      int64
	revision int64
	Settings
	confidential
	// origin is that of the URL as it was loaded.
	origin string
	// problem says why a stored row cannot be used. It fails only its own deliveries.
	problem error
}

var errUnreadable = errors.New("the stored subscription cannot be read; register it again")

func (sub *subscription) label() string { return "webhook " + sub.id.String() }

func (sub *subscription) summary() outbox.Subscription {
	summary := outbox.Subscription{ID: sub.id, Key: sub.key, Revision: sub.revision, Origin: sub.origin}
	switch {
	case sub.DisabledAt != "" && sub.Paused:
		summary.Held = outbox.ReasonGone
	case sub.Paused:
		summary.Held = outbox.ReasonPaused
	case sub.problem == nil:
		summary.RateLimit = sub.RateLimit
	}
	return summary
}

// subscriptions are one tenant's, oldest first. They are shared and never changed.
type subscriptions struct {
	records []*subscription
	// summaries has what the outbox needs of each record.
	summaries outbox.Subscriptions
	byEvent   map[string][]*subscription
}

func (all subscriptions) byKey(key int64) *subscription {
	if i := all.summaries.Index(key); i >= 0 {
		return all.records[i]
	}
	return nil
}

// wanting returns the keys of those that get an event of a run with these tags.
func (all subscriptions) wanting(eventType string, tags []string) (keys []int64) {
	var runHas map[string]bool
	for _, sub := range all.byEvent[eventType] {
		if len(sub.Tags) > 0 && runHas == nil {
			runHas = make(map[string]bool, len(tags))
			for _, tag := range tags {
				runHas[tag] = true
			}
		}
		if len(sub.Tags) == 0 || slices.ContainsFunc(sub.Tags, func(tag string) bool { return runHas[tag] }) {
			keys = append(keys, sub.key)
		}
	}
	return keys
}

func (s *Service) loadSubscriptions(ctx context.Context, tenant string) (subscriptions, error) {
	// The outbox may be waiting for this read, with other tenants' deliveries behind it.
	records, err := s.readSubscriptions(store.ForJob(ctx, "subscriptions "+tenant), tenant)
	all := subscriptions{records: records, byEvent: map[string][]*subscription{}}
	for _, sub := range records {
		all.summaries = append(all.summaries, sub.summary())
		for _, event := range slices.Compact(slices.Sorted(slices.Values(sub.Events))) {
			all.byEvent[event] = append(all.byEvent[event], sub)
		}
	}
	return all, err
}

func (s *Service) readSubscriptions(ctx context.Context, tenant string) ([]*subscription, error) {
	return store.Collect(ctx, s.db, func(row store.Row) (*subscription, error) {
		sub := &subscription{id: ids.Bound{Tenant: tenant}}
		var settings, sealed []byte
		if err := row.Scan(&sub.key, &sub.id.Opaque, &sub.revision, &settings, &sealed); err != nil {
			return nil, err
		}
		if errors.Join(json.Unmarshal(settings, &sub.Settings), s.unseal(sub.label(), sealed, &sub.confidential)) != nil {
			sub.problem = errUnreadable
		} else {
			sub.problem, sub.origin = sub.check(), originOf(sub.URL)
		}
		if sub.problem != nil {
			s.log.Error("a stored subscription is not valid, so its deliveries fail", "webhook", sub.id, "problem", sub.problem)
		}
		return sub, nil
	}, `SELECT id, opaque, revision, settings, sealed FROM webhooks WHERE tenant = $1 ORDER BY id`, tenant)
}

// find returns a subscription of the tenant, which the caller must not change.
func (s *Service) find(ctx context.Context, tenant string, id ids.Bound) (*subscription, error) {
	if err := id.Within(tenant); err != nil {
		return nil, err
	}
	all, err := s.subscriptions.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if sub := all.byKey(id.Key()); sub != nil && sub.id == id {
		return sub, nil
	}
	return nil, errNoSubscription()
}

func errNoSubscription() error { return fault.New(fault.NotFound, "no such webhook") }

func (s *Service) encode(sub *subscription) (settings, sealed []byte, err error) {
	if settings, err = json.Marshal(sub.Settings); err != nil {
		return nil, nil, err
	}
	sealed, err = s.sealJSON(sub.label(), sub.confidential)
	return settings, sealed, err
}

// change commits an edited copy of a subscription. If another change gets there
// first, it starts again from that one.
func change[T any](ctx context.Context, s *Service, tenant string, id ids.Bound, ack store.Ack[T],
	edit func(w *store.Write, sub *subscription) (T, error),
) (T, error) {
	return untilUncontested(ctx, s.db, func() (none T, _ error) {
		stored, err := s.find(ctx, tenant, id)
		if err != nil {
			return none, err
		}
		if errors.Is(stored.problem, errUnreadable) {
			return none, fault.New(fault.VersionConflict, errUnreadable.Error())
		}
		var w store.Write
		w.Invalidate(tenant)
		sub := *stored
		sub.revision++
		result, err := edit(&w, &sub)
		if err != nil {
			return none, err
		}
		settings, sealed, err := s.encode(&sub)
		if err != nil {
			return none, err
		}
		w.MustChange(errContested, `UPDATE webhooks SET revision = $2, settings = $3, sealed = $4 WHERE id = $1 AND revision = $5`,
			sub.key, sub.revision, settings, sealed, stored.revision)
		w.AfterCommit(func() { s.outbox.Retry(tenant, sub.key) })
		return ack.Commit(ctx, s.db, &w, result)
	})
}

var errContested = errors.New("another change came first")

func untilUncontested[T any](ctx context.Context, db *store.DB, try func() (T, error)) (T, error) {
	for {
		result, err := try()
		if !errors.Is(err, errContested) {
			return result, err
		}
		if err := db.Refresh(ctx); err != nil {
			return result, err
		}
	}
}

func (s *Service) sealJSON(label string, value any) ([]byte, error) {
	plain, err := json.Marshal(value)
	return s.key.Seal(label, plain), err
}

func (s *Service) unseal(label string, sealed []byte, value any) error {
	plain, err := s.key.Open(label, sealed)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, value)
}
