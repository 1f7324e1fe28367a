package webhooks

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/backoff"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
)

// subscribers is the outbox's view of the service.
type subscribers struct{ *Service }

func (s subscribers) Subscriptions(ctx context.Context, tenant string) (outbox.Subscriptions, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	return all.summaries, err
}

func (s subscribers) Send(ctx context.Context, id ids.Bound, key int64, load func() (outbox.Event, error)) outbox.Outcome {
	sub, err := s.current(ctx, id.Tenant, key)
	switch {
	case err != nil:
		return outbox.NotSent("the subscription could not be read", err)
	case sub == nil:
		return outbox.Outcome{Verdict: outbox.Unwanted, Reason: outbox.ReasonDeleted}
	case sub.Paused:
		return outbox.Outcome{Verdict: outbox.Postponed}
	}
	event, err := load()
	if err != nil {
		return outbox.NotSent("the event could not be read", err)
	}
	// An id needs no escaping, and the envelope must go out byte for byte.
	body := slices.Concat([]byte(`{"runId":"`+event.RunID.String()+`","event":`), event.JSON, []byte(`}`))
	sent := s.sendWebhook(ctx, sub, id, event, body)
	if sent.Reason == outbox.ReasonGone {
		// If this fails, the next delivery gets the same answer and tries again.
		sent.Cause = s.disable(ctx, sub)
	}
	return sent
}

// current returns nil only for a subscription that is surely gone.
func (s *Service) current(ctx context.Context, tenant string, key int64) (*subscription, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	if sub := all.byKey(key); sub != nil || err != nil {
		return sub, err
	}
	// It may have been registered on another host since the cache was refreshed.
	if err := s.db.Refresh(ctx); err != nil {
		return nil, err
	}
	all, err = s.subscriptions.Get(ctx, tenant)
	return all.byKey(key), err
}

func (s *Service) sendWebhook(ctx context.Context, sub *subscription, id ids.Bound, event outbox.Event, body []byte) outbox.Outcome {
	if sub.problem != nil {
		return outbox.Outcome{Verdict: outbox.Refused, Reason: outbox.ReasonMisconfigured, Problem: sub.problem.Error()}
	}
	request, messageID := sub.request(body), ""
	if sub.standard() || sub.StandardHeaders {
		messageID = id.Opaque
	}
	describe(request.Header, sub.id, id, event.Type)
	s.addTraceparent(ctx, request.Header, event.RunID)
	sub.Secrets.sign(request.Header, messageID, s.db.Now(), body)
	sent := s.exchange(ctx, request)
	sent.Origin = sub.origin
	// OpenWOP retries every status. Only Standard Webhooks gives this one a meaning.
	if sent.Status == http.StatusGone && messageID != "" {
		sent.Verdict, sent.Reason = outbox.Refused, outbox.ReasonGone
	}
	return sent
}

// Composer makes a notice's body as each attempt is sent, so that its token is
// fresh. It returns outbox.ErrWithdrawn for a notice that is no longer wanted.
type Composer func(context.Context, outbox.Notice) ([]byte, error)

// Callbacks returns the outbox's Callback channel.
func (s *Service) Callbacks(compose Composer) outbox.Channel {
	return callbacks{s, compose, &paths{origins: map[[2]string]*busyOrigin{}}}
}

type callbacks struct {
	*Service
	compose Composer
	paths   *paths
}

func (callbacks) Origin(url string) string { return originOf(url) }

func (callbacks) Slots() int { return outbox.EndpointSlots }

func (c callbacks) Send(ctx context.Context, id ids.Bound, n outbox.Notice) outbox.Outcome {
	return c.paths.inTurn(ctx, id.Tenant, n.Address, func() outbox.Outcome { return c.send(ctx, id, n) })
}

func (c callbacks) send(ctx context.Context, id ids.Bound, n outbox.Notice) outbox.Outcome {
	if err := c.outbox.Freshen(ctx, &n); err != nil {
		return outbox.NotSent("the settings could not be read", err)
	}
	secrets, err := c.callbackSecrets.Get(ctx, id.Tenant)
	if err != nil {
		return outbox.NotSent("the callback secret could not be read", err)
	}
	if secrets.unreadable {
		return outbox.Outcome{Verdict: outbox.Refused, Reason: outbox.ReasonMisconfigured, Problem: errCallbackSecretUnreadable.Message}
	}
	body, err := c.compose(ctx, n)
	if err != nil {
		return outbox.NotSent("the notice could not be composed", err)
	}
	request := newRequest(egress.Use{Tenant: id.Tenant, Purpose: egress.Callback}, n.Address, body)
	describe(request.Header, outbox.CallbackID(id.Tenant), id, n.Event.Type)
	c.addTraceparent(ctx, request.Header, n.Event.RunID)
	secrets.sign(request.Header, id.Opaque, c.db.Now(), body)
	return c.exchange(ctx, request)
}

// originOf is empty for what is no http or https URL.
func originOf(url string) string {
	origin, _ := egress.Origin(url)
	return origin
}

func newRequest(use egress.Use, url string, body []byte) egress.Request {
	const usualHeaders = 12
	header := make(http.Header, usualHeaders)
	header["Content-Type"] = []string{"application/json"}
	return egress.Request{Use: use, Method: http.MethodPost, URL: url, Header: header, Body: body, DiscardBody: true}
}

func (sub *subscription) request(body []byte) egress.Request {
	request := newRequest(egress.Use{Tenant: sub.id.Tenant, Purpose: egress.Webhook}, sub.URL, body)
	request.Method, request.Limits = sub.Method, sub.limits()
	for name, value := range sub.Headers {
		if !isReserved(name) {
			request.Header.Set(name, value)
		}
	}
	return request
}

func describe(header http.Header, webhook, delivery ids.Bound, eventType string) {
	header[HeaderWebhookID] = []string{webhook.String()}
	header[HeaderDeliveryID] = []string{delivery.String()}
	header[HeaderEventType] = []string{eventType}
}

// addTraceparent leaves alone a header that the subscription sets itself. A ping has no run.
func (s *Service) addTraceparent(ctx context.Context, header http.Header, run ids.Bound) {
	if s.options.Traceparent == nil || run.IsZero() || header["Traceparent"] != nil {
		return
	}
	if traceparent := s.options.Traceparent(ctx, run); traceparent != "" {
		header["Traceparent"] = []string{traceparent}
	}
}

func (s *Service) exchange(ctx context.Context, request egress.Request) outbox.Outcome {
	response, err := s.egress.Do(ctx, request)
	if refusal, isRefusal := errors.AsType[*egress.Refusal](err); isRefusal {
		return outbox.Outcome{Verdict: outbox.Refused, Reason: outbox.ReasonEgressRefused, Problem: refusal.Reason}
	}
	if failure, isFailure := errors.AsType[*egress.Failure](err); isFailure && !failure.MayHaveArrived() {
		return outbox.Outcome{Verdict: outbox.Unreachable, Problem: err.Error()}
	}
	switch {
	case err != nil:
		return outbox.Outcome{Verdict: outbox.Failed, Problem: err.Error()}
	case succeeded(response.Status):
		return outbox.Outcome{Verdict: outbox.Accepted, Status: response.Status}
	}
	sent := outbox.Outcome{
		Verdict: outbox.Failed, Status: response.Status, Problem: "the receiver answered " + strconv.Itoa(response.Status),
		RetryAfter: backoff.RetryAfter(response.Header, s.db.Now()),
	}
	if response.Status/100 == 3 {
		sent.Problem += ", and redirects are not followed"
	}
	return sent
}
