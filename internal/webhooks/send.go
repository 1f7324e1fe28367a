package webhooks

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
)

const mailTimeout = time.Minute

// verdict is how an attempt ended.
type verdict int

const (
	accepted verdict = iota
	// failed is the endpoint's fault, and is retried.
	failed
	// stumbled is this host's fault, and is retried.
	stumbled
	// refused and unreadable make a dead letter at once.
	refused
	unreadable
	// unwanted and postponed sent nothing, and do not count as attempts.
	unwanted
	postponed
)

// outcome is what an attempt found. Its problem is coarse enough for a tenant to see.
type outcome struct {
	verdict    verdict
	status     int
	problem    string
	retryAfter time.Duration
}

// Attempt is one try at a delivery.
type Attempt struct {
	At         string `json:"at"`
	DurationMs int64  `json:"durationMs"`
	// Status is absent if there was no HTTP response.
	Status int    `json:"status,omitzero"`
	Error  string `json:"error,omitempty"`
}

func (o outcome) attempt(started, ended time.Time) Attempt {
	return Attempt{At: stamp.Time(started), DurationMs: max(ended.Sub(started).Milliseconds(), 0), Status: o.status, Error: o.problem}
}

func (d *dispatcher) send(ctx context.Context, row *delivery) outcome {
	if row.event.Type == "" {
		return outcome{verdict: unreadable, problem: "the stored event is missing"}
	}
	if row.endpoint < 0 {
		return d.sendNotice(ctx, row)
	}
	sub, err := d.currentSubscription(ctx, row)
	switch {
	case err != nil:
		return d.stumble(row, "the subscription could not be read", err)
	case sub == nil:
		return outcome{verdict: unwanted}
	case sub.Paused:
		return outcome{verdict: postponed}
	}
	if row.size > smallBody {
		if err := d.db.QueryRow(ctx, `SELECT envelope FROM outbox_events WHERE id = $1`, row.eventKey).Scan(&row.event.JSON); err != nil {
			return d.stumble(row, "the event could not be read", err)
		}
	}
	// An id needs no escaping, and the envelope must go out byte for byte.
	body := slices.Concat([]byte(`{"runId":"`+row.event.RunID.String()+`","event":`), row.event.JSON, []byte(`}`))
	row.event.JSON = nil // a hanging attempt should hold one copy, not two
	return d.sendWebhook(ctx, sub, row.id, row.event.Type, body)
}

// currentSubscription returns nil only for a subscription that is surely gone.
func (d *dispatcher) currentSubscription(ctx context.Context, row *delivery) (*subscription, error) {
	all, err := d.subscriptions.Get(ctx, row.id.Tenant)
	if sub := all.byKey(row.endpoint); sub != nil || err != nil {
		return sub, err
	}
	// It may have been registered on another host since the cache was refreshed.
	if err := d.db.Refresh(ctx); err != nil {
		return nil, err
	}
	all, err = d.subscriptions.Get(ctx, row.id.Tenant)
	return all.byKey(row.endpoint), err
}

// stumble does not spend an attempt while the database is away.
func (d *dispatcher) stumble(row *delivery, problem string, cause error) outcome {
	if fault.Is(cause, fault.Unavailable) || d.sending.Err() != nil {
		return outcome{verdict: postponed}
	}
	d.log.Error(problem, "delivery", row.id, "error", cause)
	return outcome{verdict: stumbled, problem: problem}
}

func (s *Service) sendWebhook(ctx context.Context, sub *subscription, id ids.Bound, eventType string, body []byte) outcome {
	if sub.problem != nil {
		return outcome{verdict: refused, problem: sub.problem.Error()}
	}
	request, messageID := sub.request(body), ""
	if sub.standard() {
		messageID = id.Opaque
	}
	describe(request.Header, sub.id, id, eventType)
	sub.Secrets.sign(request.Header, messageID, s.db.Now(), body)
	return s.exchange(ctx, request)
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

func (s *Service) exchange(ctx context.Context, request egress.Request) outcome {
	response, err := s.egress.Do(ctx, request)
	if refusal, isRefusal := errors.AsType[*egress.Refusal](err); isRefusal {
		return outcome{verdict: refused, problem: refusal.Reason}
	}
	switch {
	case err != nil:
		return outcome{verdict: failed, problem: err.Error()}
	case succeeded(response.Status):
		return outcome{verdict: accepted, status: response.Status}
	}
	problem := "the receiver answered " + strconv.Itoa(response.Status)
	if response.Status/100 == 3 {
		problem += ", and redirects are not followed"
	}
	return outcome{verdict: failed, status: response.Status, problem: problem, retryAfter: retryAfter(response.Header, s.db.Now())}
}

func (d *dispatcher) sendNotice(ctx context.Context, row *delivery) outcome {
	var to address
	if d.unseal(addressLabel(row.id), row.address, &to) != nil {
		return outcome{verdict: unreadable, problem: "the stored address cannot be read"}
	}
	notice := Notice{Subject: row.subject, Event: row.event, URL: to.URL, Recipient: to.Recipient}
	if strings.HasPrefix(to.URL, mailto) {
		return d.sendMail(ctx, row, notice)
	}
	tenant := row.id.Tenant
	secrets, err := d.callbackSecrets.Get(ctx, tenant)
	if err != nil {
		return d.stumble(row, "the callback secret could not be read", err)
	}
	if secrets.unreadable {
		return outcome{verdict: refused, problem: errCallbackSecretUnreadable.Message}
	}
	body, err := d.composer.Compose(ctx, notice)
	if errors.Is(err, ErrWithdrawn) {
		return outcome{verdict: unwanted}
	} else if err != nil {
		return d.stumble(row, "the notice could not be composed", err)
	}
	request := newRequest(egress.Use{Tenant: tenant, Purpose: egress.Callback}, to.URL, body)
	describe(request.Header, CallbackID(tenant), row.id, row.event.Type)
	secrets.sign(request.Header, row.id.Opaque, d.db.Now(), body)
	return d.exchange(ctx, request)
}

func (d *dispatcher) sendMail(ctx context.Context, row *delivery, notice Notice) outcome {
	if d.mailer == nil {
		return outcome{verdict: refused, problem: "this host has no mail server (--smtp-url)"}
	}
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	err := d.mailer.Mail(ctx, notice)
	switch {
	case err == nil:
		return outcome{verdict: accepted}
	case errors.Is(err, ErrWithdrawn):
		return outcome{verdict: unwanted}
	case fault.Is(err, fault.Unavailable):
		return outcome{verdict: postponed}
	}
	d.log.Warn("an email was not sent", "delivery", row.id, "error", err)
	if errors.Is(err, ErrUndeliverable) {
		return outcome{verdict: refused, problem: ErrUndeliverable.Error()}
	}
	return outcome{verdict: failed, problem: "the mail server did not take the message"}
}
