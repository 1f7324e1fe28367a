package front

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// The rules of examples/workflows/refund.yaml.
const (
	ApprovalAbove = 500
	RefundTimeout = 72 * time.Hour
)

// Approvers are the people in finance, who must all accept.
var Approvers = [...]string{"ada", "bob"}

// The services of a Shop, as paths below its URL.
const (
	LookupPath  = "/refunds/"
	PaymentPath = "/v1/refunds"
	MailPath    = "/send"
	NoticePath  = "/notices"
	EventPath   = "/events"
)

// PaymentsKey authorises a payment.
const PaymentsKey = "a-key-for-the-benchmarks-payments"

// RefundRequest is the input of Refund.
type RefundRequest struct {
	RefundID string `json:"refundId"`
	Email    string `json:"email"`
}

// Order is the result of the lookup. The approvers are shown all of Body.
type Order struct {
	Amount int             `json:"amount"`
	Body   json.RawMessage `json:"body"`
}

// Shop has the steps of Refund, for a peer to make durable.
type Shop struct {
	URL string
	// Secret signs notices and events.
	Secret string
}

// Lookup fetches the order.
func (s Shop) Lookup(ctx context.Context, r RefundRequest) (order Order, err error) {
	if order.Body, err = send(ctx, http.MethodGet, s.URL+LookupPath+r.RefundID, nil, nil); err != nil {
		return order, err
	}
	err = json.Unmarshal(order.Body, &order)
	return order, err
}

// Notify sends each approver the order and their own token. It is one step, to spare a peer a commit.
func (s Shop) Notify(ctx context.Context, run string, order Order, tokens [len(Approvers)]string) error {
	var group errgroup.Group
	for i, token := range tokens {
		group.Go(func() error {
			return s.sendSigned(ctx, NoticePath, fmt.Appendf(nil, `{"runId":%q,"token":%q,"approver":{"id":%q},"order":%s}`, run, token, Approvers[i], order.Body))
		})
	}
	return group.Wait()
}

// Pay makes the payment.
func (s Shop) Pay(ctx context.Context, r RefundRequest, order Order) (string, error) {
	header := http.Header{"Authorization": {"Bearer " + PaymentsKey}, "Idempotency-Key": {"refund-" + r.RefundID}}
	receipt, err := send(ctx, http.MethodPost, s.URL+PaymentPath, header, fmt.Appendf(nil, `{"refundId":%q,"amount":%d}`, r.RefundID, order.Amount))
	return string(receipt), err
}

// Tell mails the customer.
func (s Shop) Tell(ctx context.Context, r RefundRequest, order Order) (string, error) {
	header := http.Header{"Idempotency-Key": {"refund-notice-" + r.RefundID}}
	receipt, err := send(ctx, http.MethodPost, s.URL+MailPath, header, fmt.Appendf(nil, `{"to":%q,"text":"We have refunded %d."}`, r.Email, order.Amount))
	return string(receipt), err
}

// Announce tells the subscriber that the run is complete.
func (s Shop) Announce(ctx context.Context, run string) error {
	return s.sendSigned(ctx, EventPath, fmt.Appendf(nil, `{"runId":%q,"event":{"type":"run.completed"}}`, run))
}

func (s Shop) sendSigned(ctx context.Context, path string, body []byte) error {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Openwop-Timestamp": {now}, "Openwop-Signature": {Signature(s.Secret, []byte(now), body)}}
	_, err := send(ctx, http.MethodPost, s.URL+path, header, body)
	return err
}

// Signature is the value of OpenWOP-Signature.
func Signature(secret string, timestamp, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(timestamp)
	mac.Write([]byte{'.'})
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
