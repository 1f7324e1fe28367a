package outbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// ChannelName says how a delivery is sent. It is stored.
type ChannelName string

const (
	// Webhook carries a run's events to subscriptions. The others carry notices.
	Webhook ChannelName = "webhook"
	// Callback is a signed request to a run's callback or a person's notification URL.
	Callback ChannelName = "callback"
	Email    ChannelName = "email"
	Slack    ChannelName = "slack"
)

// Channels lists every name that a stored delivery may have.
var Channels = []ChannelName{Webhook, Callback, Email, Slack}

// Channel sends notices of one kind.
type Channel interface {
	// Origin names the server behind an address, and may be shown to the tenant's
	// admins. A tenant's notices to one origin share their slots and their health.
	Origin(address string) string
	// Slots is how many attempts one origin may have in flight, up to EndpointSlots.
	Slots() int
	// Send makes one attempt, and bounds its time. id is the same for every attempt. The store's caches have just been refreshed.
	Send(ctx context.Context, id ids.Bound, n Notice) Outcome
}

// Subscribers sends the events that Broadcast queues.
type Subscribers interface {
	// Subscriptions returns a tenant's, from a cache.
	Subscriptions(ctx context.Context, tenant string) (Subscriptions, error)
	// Send makes one attempt, and bounds its time. It calls load for the event,
	// so that a large one need not stay in memory while a receiver hangs.
	Send(ctx context.Context, id ids.Bound, subscription int64, load func() (Event, error)) Outcome
}

// Subscription is what the outbox knows of one. Its endpoint is its Key.
type Subscription struct {
	ID  ids.Bound
	Key int64
	// Revision changes with any of its settings.
	Revision int64
	Origin   string
	// Held says why it gets no attempts, if it gets none.
	Held Reason
	// RateLimit is the most attempts a second, or 0 for any number.
	RateLimit float64
}

// Subscriptions are in the order of their keys.
type Subscriptions []Subscription

// Index returns the place of a key, or -1.
func (all Subscriptions) Index(key int64) int {
	i, found := slices.BinarySearchFunc(all, key, func(s Subscription, key int64) int { return cmp.Compare(s.Key, key) })
	if !found {
		return -1
	}
	return i
}

// get returns the zero Subscription for one that is gone.
func (all Subscriptions) get(key int64) Subscription {
	if i := all.Index(key); i >= 0 {
		return all[i]
	}
	return Subscription{}
}

// Verdict is how an attempt ended.
type Verdict int

const (
	Accepted Verdict = iota
	// Failed is retried: the receiver did not take this message.
	Failed
	// Unreachable is retried: no message could have reached the endpoint.
	Unreachable
	// HostError is retried, and is not held against the endpoint.
	HostError
	// Refused makes a dead letter at once.
	Refused
	// Unwanted withdraws the delivery. Nothing was sent.
	Unwanted
	// Postponed tries again after RetryAfter, or a second, and does not count as an attempt.
	Postponed
)

// Outcome is what an attempt found.
type Outcome struct {
	Verdict Verdict
	// Reason goes with Refused and Unwanted.
	Reason Reason
	// Status is that of an HTTP response, if there was one.
	Status int
	// Problem is shown to the tenant. Cause goes only to the operator's log.
	Problem string
	Cause   error
	// RetryAfter is the wait that the receiver asked for.
	RetryAfter time.Duration
	// Origin is where the attempt went, if that can differ between attempts.
	Origin string
}

var (
	// ErrWithdrawn, from composing a notice, says that it is no longer wanted.
	ErrWithdrawn = errors.New("the notice is withdrawn")
	// ErrUndeliverable, from a Mailer, makes a dead letter at once, as for an address that does not exist.
	ErrUndeliverable = errors.New("the mail server refused the message for good")
)

// Postpone, from composing a notice, asks for it to be tried after that long. No attempt is spent.
type Postpone time.Duration

func (p Postpone) Error() string { return "the notice is put off for " + time.Duration(p).String() }

// NotSent is the outcome of an attempt that an error stopped before anything was
// sent. No attempt is spent on a withdrawn notice, or while the database is away.
func NotSent(problem string, cause error) Outcome {
	if wait, is := errors.AsType[Postpone](cause); is {
		return Outcome{Verdict: Postponed, RetryAfter: time.Duration(wait)}
	}
	switch {
	case errors.Is(cause, ErrWithdrawn):
		return Outcome{Verdict: Unwanted, Reason: ReasonNotWanted}
	case fault.Is(cause, fault.Unavailable):
		return Outcome{Verdict: Postponed}
	}
	return Outcome{Verdict: HostError, Problem: problem, Cause: cause}
}

// Reason says why a delivery is dead, withdrawn or held back. It is stored.
type Reason string

const (
	ReasonExhausted Reason = "retries_exhausted"
	// ReasonUnreadable is the protocol's word for a stored message that cannot be sent.
	ReasonUnreadable    Reason = "payload_unprojectable"
	ReasonExpired       Reason = "expired"
	ReasonPaused        Reason = "endpoint_paused"
	ReasonGone          Reason = "endpoint_gone"
	ReasonDeleted       Reason = "endpoint_deleted"
	ReasonMisconfigured Reason = "endpoint_misconfigured"
	ReasonEgressRefused Reason = "egress_refused"
	ReasonBounced       Reason = "bounced"
	ReasonClosed        Reason = "request_closed"
	ReasonNotWanted     Reason = "no_longer_wanted"
	ReasonUpToDate      Reason = "up_to_date"
)

var explanations = map[Reason]string{
	ReasonExhausted:     "every attempt failed",
	ReasonUnreadable:    "the stored message cannot be read",
	ReasonExpired:       "it waited too long behind other deliveries to the same endpoint",
	ReasonPaused:        "its endpoint was paused",
	ReasonGone:          "the receiver answered 410 Gone",
	ReasonDeleted:       "its endpoint was deleted",
	ReasonMisconfigured: "its endpoint's settings cannot be used",
	ReasonEgressRefused: "this host's egress policy refuses the destination",
	ReasonBounced:       "the recipient cannot be reached at this address",
	ReasonClosed:        "its request was closed before it was sent",
	ReasonNotWanted:     "its request is closed, or the recipient is no longer asked at this address",
	ReasonUpToDate:      "no earlier message needed updating",
}

// Explain puts the reason in words.
func (r Reason) Explain() string { return explanations[r] }
