package webhooks

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Event is one event of a run's log.
type Event struct {
	RunID    ids.Bound
	ID, Type string
	Sequence int64
	// JSON is the logged envelope.
	JSON []byte
}

// Notice announces an interrupt to the run's callback or to one person.
type Notice struct {
	// Subject is the interrupt's key.
	Subject int64
	// Event names what is announced. Of its JSON only the length is kept, to bound the bytes in flight.
	Event Event
	// URL is an https URL, or mailto: and an address.
	URL string
	// Recipient is an approver's id, or empty for the run's callback.
	Recipient string
}

// Composer makes a notice's body as each attempt is sent, so that its token is fresh.
type Composer interface {
	Compose(context.Context, Notice) ([]byte, error)
}

// Mailer sends a mailto: notice. Its errors go to the operator's log.
type Mailer interface {
	Mail(context.Context, Notice) error
}

var (
	// ErrWithdrawn, from a Composer or a Mailer, ends a notice that is no longer wanted.
	ErrWithdrawn = errors.New("the notice is withdrawn")
	// ErrUndeliverable, from a Mailer, makes a dead letter at once, as for an address that does not exist.
	ErrUndeliverable = errors.New("the mail server refused the message for good")
)

const (
	mailto = "mailto:"
	// sharedQueue holds a tenant's notices, but for those that are parked.
	sharedQueue = 0
	// mailEndpoint stands for the mail server. Every origin's hash is below it.
	mailEndpoint = -1
)

// Publish queues one run's events for each subscription that wants them.
func (s *Service) Publish(ctx context.Context, w *store.Write, tags []string, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	tenant := events[0].RunID.Tenant
	all, err := s.subscriptions.Get(ctx, tenant)
	if err != nil || len(all) == 0 {
		return err
	}
	now := s.now()
	var queues []int64
	for _, event := range events {
		var eventKey, key int64
		for _, sub := range all {
			if !sub.wants(event.Type, tags) {
				continue
			}
			if eventKey == 0 {
				eventKey = s.db.NewKey()
			}
			key = s.db.NewKey()
			w.Exec(`INSERT INTO deliveries (id, tenant, opaque, event, webhook, endpoint, queue, due_at, created_at)
				VALUES ($1, $2, $3, $4, $5, $5, $5, $6, $6)`, key, tenant, ids.New(tenant, key).Opaque, eventKey, sub.key, now)
			queues = append(queues, sub.key)
		}
		if eventKey != 0 {
			storeEvent(w, eventKey, key, event, event.JSON)
		}
	}
	s.announceAfter(w, tenant, queues, now)
	return nil
}

// Subscribed reports whether a tenant has any subscription, so that a run need not prepare events for nobody.
func (s *Service) Subscribed(ctx context.Context, tenant string) (bool, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	return len(all) > 0, err
}

// FanOut counts the subscriptions that the events of one node may go to, so that
// a run can keep the deliveries of one write within bounds.
func (s *Service) FanOut(ctx context.Context, tenant string, tags []string) (count int, err error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	for _, sub := range all {
		if sub.matches(tags) && slices.ContainsFunc(sub.Events, func(event string) bool { return !strings.HasPrefix(event, "run.") }) {
			count++
		}
	}
	return count, err
}

func storeEvent(w *store.Write, key, lastDelivery int64, e Event, envelope []byte) {
	w.Exec(`INSERT INTO outbox_events (id, last_delivery, run, run_opaque, event_id, type, sequence, size, envelope)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		key, lastDelivery, e.RunID.Key(), e.RunID.Opaque, e.ID, e.Type, e.Sequence, len(e.JSON), envelope)
}

// announceAfter wakes only this host. If it dies first, another's survey finds the rows.
func (s *Service) announceAfter(w *store.Write, tenant string, queues []int64, due int64) {
	if len(queues) > 0 {
		w.AfterCommit(func() {
			for _, queue := range queues {
				s.schedule.announce(tenant, queue, due)
			}
		})
	}
}

// address is the sealed part of a notice.
type address struct {
	URL       string `json:"url"`
	Recipient string `json:"recipient,omitempty"`
}

func addressLabel(delivery ids.Bound) string { return "notice " + delivery.String() }

// Notify queues a notice.
func (s *Service) Notify(_ context.Context, w *store.Write, n Notice) error {
	tenant, now := n.Event.RunID.Tenant, s.now()
	eventKey, key := s.db.NewKey(), s.db.NewKey()
	id := ids.New(tenant, key)
	sealed, err := s.sealJSON(addressLabel(id), address{URL: n.URL, Recipient: n.Recipient})
	if err != nil {
		return err
	}
	endpoint := s.endpointOf(n.URL)
	queue := s.schedule.queueFor(tenant, endpoint)
	w.Exec(`INSERT INTO deliveries (id, tenant, opaque, event, webhook, endpoint, queue, due_at, created_at, subject, address)
		VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $7, $8, $9)`, key, tenant, id.Opaque, eventKey, endpoint, queue, now, n.Subject, sealed)
	storeEvent(w, eventKey, key, n.Event, nil)
	s.announceAfter(w, tenant, []int64{queue}, now)
	return nil
}

// Withdraw ends the notices of an interrupt that have not been delivered.
func (s *Service) Withdraw(w *store.Write, subject int64) {
	w.Exec(`UPDATE deliveries SET state = 'withdrawn', ended_at = $2 WHERE ended_at = 0 AND subject > 0 AND subject = $1`,
		subject, s.now())
}

// endpointOf hashes with a secret, because a host name alone can be a credential.
func (s *Service) endpointOf(url string) int64 {
	if strings.HasPrefix(url, mailto) {
		return mailEndpoint
	}
	sum := sha256.Sum256([]byte(s.originSalt + originOf(url)))
	return mailEndpoint - 1 - int64(binary.BigEndian.Uint64(sum[:])&(math.MaxInt64>>1))
}

// originOf is empty for what is no http or https URL.
func originOf(url string) string {
	origin, _ := egress.Origin(url)
	return origin
}
