package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

const (
	refundAmount = 720
	mailDomain   = "@example.com"
)

// orderLines makes an order about 2 kB.
var orderLines = func() string {
	lines := make([]string, 20)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"sku":"SKU-%05d","name":"Ceramic mug, glaze no. %d","quantity":2,"price":18,"reason":"damaged"}`, 1000+37*i, i)
	}
	return "[" + strings.Join(lines, ",") + "]"
}()

// shop is all that one system's refunds call: the orders, the payments, the mail,
// the approvers and a subscriber. It refuses a request that is wrong.
type shop struct {
	front.Shop
	// tenant is the refunds' own, so that no other workload meets its subscription.
	tenant *tenant
	// refunds has the calls of each open refund, and inboxes what was sent about each run.
	refunds, inboxes sync.Map
}

type refundCalls struct{ lookups, payments, mails atomic.Int32 }

func (c *refundCalls) expect(lookups, payments, mails int32) error {
	if l, p, m := c.lookups.Load(), c.payments.Load(), c.mails.Load(); l != lookups || p != payments || m != mails {
		return fmt.Errorf("a refund has made %d lookups, %d payments and %d mails, not %d, %d and %d", l, p, m, lookups, payments, mails)
	}
	return nil
}

type inbox struct {
	notices     chan notice
	completions chan struct{}
}

func (r *receiver) openShop(t *tenant) *shop {
	s := &shop{tenant: t}
	e := r.open("", func(c *fasthttp.RequestCtx) {
		if !s.serve(c) {
			c.Error("the shop did not expect this request", http.StatusBadRequest)
		}
	})
	s.Shop = front.Shop{URL: e.url, Secret: t.callbackSecret}
	return s
}

func (s *shop) serve(c *fasthttp.RequestCtx) bool {
	_, path := splitEndpoint(c)
	body, header := c.PostBody(), &c.Request.Header
	if id, ok := strings.CutPrefix(path, front.LookupPath); ok {
		c.SuccessString("application/json", fmt.Sprintf(`{"refundId":%q,"amount":%d,"currency":"EUR","lines":%s}`, id, refundAmount, orderLines))
		return s.count(id, func(calls *refundCalls) { calls.lookups.Add(1) })
	}
	switch path {
	case front.PaymentPath:
		c.SuccessString("application/json", `{"status":"paid"}`)
		return string(header.Peek("Authorization")) == "Bearer "+front.PaymentsKey && header.Peek("Idempotency-Key") != nil &&
			gjson.GetBytes(body, "amount").Int() == refundAmount &&
			s.count(gjson.GetBytes(body, "refundId").Str, func(calls *refundCalls) { calls.payments.Add(1) })
	case front.MailPath:
		c.SuccessString("application/json", `{"status":"queued"}`)
		return s.count(strings.TrimSuffix(gjson.GetBytes(body, "to").Str, mailDomain), func(calls *refundCalls) { calls.mails.Add(1) })
	case front.NoticePath:
		acknowledge(c)
		n := readNotice(body)
		return signedBy(s.Secret, c) && bytes.Contains(body, []byte(`"SKU-01000"`)) && offer(s.inbox(n.run).notices, n)
	case front.EventPath:
		acknowledge(c)
		return signedBy(s.Secret, c) && gjson.GetBytes(body, "event.type").Str == "run.completed" &&
			offer(s.inbox(gjson.GetBytes(body, "runId").Str).completions, struct{}{})
	}
	return false
}

func (s *shop) count(refund string, add func(*refundCalls)) bool {
	calls, open := s.refunds.Load(refund)
	if open {
		add(calls.(*refundCalls))
	}
	return open
}

// inbox is made by whichever comes first: the run's first notice, or the answer with its id.
func (s *shop) inbox(run string) *inbox {
	box, ok := s.inboxes.Load(run)
	if !ok {
		box, _ = s.inboxes.LoadOrStore(run, &inbox{make(chan notice, len(front.Approvers)), make(chan struct{}, 1)})
	}
	return box.(*inbox)
}

func offer[T any](to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}

// refund takes one refund from its request until the subscriber has heard of its end.
func (s *shop) refund(ctx context.Context, d driver) error {
	id, calls := rand.Text(), &refundCalls{}
	s.refunds.Store(id, calls)
	defer s.refunds.Delete(id)
	run, err := d.begin(front.Refund, `{"refundId":"`+id+`","email":"`+id+mailDomain+`"}`)
	if err != nil {
		return err
	}
	box := s.inbox(run)
	defer s.inboxes.Delete(run)
	for _, status := range []string{waiting, completed} {
		n, err := receive(ctx, box.notices, "signed notice with the order")
		if err != nil {
			return err
		}
		if err := calls.expect(1, 0, 0); err != nil {
			return err
		}
		if err := d.vote(n, status); err != nil {
			return err
		}
	}
	if _, err := receive(ctx, box.completions, "signed run.completed"); err != nil {
		return err
	}
	return calls.expect(1, 1, 1)
}

// openShop sets up a tenant as a user of the refund example would, with the shop in place of the example's services.
func (h *host) openShop(ctx context.Context) (*shop, error) {
	example, err := os.ReadFile(filepath.Join(repository, "examples", "workflows", "refund.yaml"))
	if err != nil {
		return nil, err
	}
	t, err := h.newTenant(ctx, "shop")
	if err != nil {
		return nil, err
	}
	defer t.close()
	s := h.bench.receiver.openShop(t)
	definition := exampleOrigin.ReplaceAllLiteralString(string(example), s.URL)
	put := func(path, mediaType, body string) error {
		_, err := t.do(request{method: http.MethodPut, path: path, mediaType: mediaType, body: body, want: http.StatusOK})
		return err
	}
	for _, approver := range front.Approvers {
		err = errors.Join(err, put("/admin/approvers/"+approver, "", fmt.Sprintf(`{"groups":["finance"],"notificationUrl":%q}`, s.URL+front.NoticePath)))
	}
	_, subscribeErr := t.post("/webhooks", fmt.Sprintf(`{"url":%q,"events":["run.completed","run.failed"],"secret":%q}`, s.URL+front.EventPath, s.Secret), http.StatusCreated)
	return s, errors.Join(err, subscribeErr,
		put("/admin/secrets/PAYMENTS_KEY", "", fmt.Sprintf(`{"value":%q,"hosts":[%q]}`, front.PaymentsKey, h.bench.receiver.origin)),
		put("/admin/workflows/"+front.Refund, "application/yaml", definition))
}

// exampleOrigin matches every origin, so that none of the example's calls can leave the machine.
var exampleOrigin = regexp.MustCompile(`https?://[^/\s]+`)
