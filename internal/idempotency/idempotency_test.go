package idempotency

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

type receipt struct {
	Number int64  `json:"number"`
	Secret string `json:"secret"`
}

var payment = Request{
	Tenant: "acme", Endpoint: "pay", Key: "0123456789abcdefghijkl",
	Subject: "ana", Target: "invoice-1", Body: []byte(`{"amount":1}`),
}

// till is a service with one mutation, which adds to a counter.
type till struct {
	db    *store.DB
	clock storetest.Clock
	calls atomic.Int64
}

func newTill(t *testing.T) *till {
	shop := &till{}
	options := storetest.Migrated(t)
	options.Clock = shop.clock.Now
	shop.db = storetest.OpenWith(t, options)
	if err := shop.db.Exec(t.Context(), `INSERT INTO counters (name, value) VALUES ('paid', 0)`); err != nil {
		t.Fatal(err)
	}
	return shop
}

func (shop *till) host() *Store {
	return New(Options{DB: shop.db, Key: seal.NewKey([seal.KeyBytes]byte{1})})
}

// pay runs check, if there is one, before it commits.
func (shop *till) pay(ctx context.Context, host *Store, request Request, check func() error) (Answer, error) {
	return Do(ctx, host, request, http.StatusCreated, func(ack store.Ack[receipt]) (receipt, error) {
		number := shop.calls.Add(1)
		if check != nil {
			if err := check(); err != nil {
				return receipt{}, err
			}
		}
		var w store.Write
		w.Exec(`UPDATE counters SET value = value + 1 WHERE name = 'paid'`)
		return ack.Commit(ctx, shop.db, &w, receipt{Number: number, Secret: "whsec_hush"})
	})
}

func (shop *till) wantPaid(t *testing.T, want int64) {
	t.Helper()
	var paid int64
	if err := shop.db.QueryRow(t.Context(), `SELECT value FROM counters WHERE name = 'paid'`).Scan(&paid); err != nil || paid != want {
		t.Fatalf("paid %d times (%v), want %d", paid, err, want)
	}
}

func TestOnlyTheSameRequestIsReplayed(t *testing.T) {
	shop := newTill(t)
	host := shop.host()
	first, err := shop.pay(t.Context(), host, payment, nil)
	if err != nil || first.Replayed || first.Status != http.StatusCreated {
		t.Fatalf("first answer: %+v, %v", first, err)
	}
	again, err := shop.pay(t.Context(), shop.host(), payment, nil)
	if err != nil || !again.Replayed || again.Status != first.Status || !bytes.Equal(again.Body, first.Body) {
		t.Fatalf("second answer: %+v, %v", again, err)
	}
	for name, change := range map[string]func(*Request){
		"body":    func(r *Request) { r.Body = []byte(`{"amount":2}`) },
		"target":  func(r *Request) { r.Target = "invoice-2" },
		"subject": func(r *Request) { r.Subject = "ben" },
	} {
		other := payment
		change(&other)
		if _, err := shop.pay(t.Context(), host, other, nil); !fault.Is(err, fault.IdempotencyKeyMismatch) {
			t.Errorf("another %s: %v", name, err)
		}
	}
	shop.wantPaid(t, 1)

	otherTenant, otherEndpoint := payment, payment
	otherTenant.Tenant, otherEndpoint.Endpoint = "globex", "refund"
	for _, request := range []Request{otherTenant, otherEndpoint} {
		if answer, err := shop.pay(t.Context(), host, request, nil); err != nil || answer.Replayed {
			t.Errorf("%s %s: %+v, %v", request.Tenant, request.Endpoint, answer, err)
		}
	}
	shop.wantPaid(t, 3)
}

func TestRecordsHoldNothingInTheClear(t *testing.T) {
	shop := newTill(t)
	if _, err := shop.pay(t.Context(), shop.host(), payment, nil); err != nil {
		t.Fatal(err)
	}
	var name, answer []byte
	if err := shop.db.QueryRow(t.Context(), `SELECT lookup, answer FROM idempotency`).Scan(&name, &answer); err != nil {
		t.Fatal(err)
	}
	for _, private := range []string{"whsec_hush", payment.Key[:16], payment.Target} {
		if bytes.Contains(append(name, answer...), []byte(private)) {
			t.Errorf("the row holds %q", private)
		}
	}
}

func TestOnlyFinalRefusalsAreRecorded(t *testing.T) {
	shop := newTill(t)
	host := shop.host()
	for i, test := range []struct {
		failure  error
		recorded bool
	}{
		{fault.New(fault.NotFound, "no such invoice"), true},
		{fault.New(fault.RunTerminal, "ended"), true},
		{fault.New(fault.WebhookURLRejected, "refused"), true},
		{fault.New(fault.ForkPointInvalid, "past the end"), true},
		{fault.Invalid("amount", "too low"), false},
		{fault.New(fault.Forbidden, "not yours"), false},
		{fault.New(fault.Unauthenticated, "who?"), false},
		{fault.New(fault.RateLimited, "slow down"), false},
		{fault.New(fault.Unavailable, "away"), false},
		{&fault.Error{Code: fault.RunAlreadyActive, Message: "later", RetryAfter: time.Second}, false},
		{errors.New("a bug"), false},
	} {
		request := payment
		request.Key += strings.Repeat("x", i)
		first, err := shop.pay(t.Context(), host, request, func() error { return test.failure })
		if test.recorded != (err == nil) || !test.recorded && !errors.Is(err, test.failure) {
			t.Fatalf("%v: first answer %+v, %v", test.failure, first, err)
		}
		want := http.StatusCreated
		if test.recorded {
			want = fault.From(test.failure).Code.Status()
		}
		if retry, err := shop.pay(t.Context(), host, request, nil); err != nil || retry.Status != want || retry.Replayed != test.recorded {
			t.Errorf("%v: retry %+v, %v", test.failure, retry, err)
		}
	}
}

func TestDuplicatesInOneProcessRunOnce(t *testing.T) {
	shop := newTill(t)
	host := shop.host()
	var fresh atomic.Int64
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			answer, err := shop.pay(t.Context(), host, payment, nil)
			if err != nil || answer.Status != http.StatusCreated {
				t.Errorf("%+v, %v", answer, err)
			}
			if !answer.Replayed {
				fresh.Add(1)
			}
		})
	}
	callers.Wait()
	if fresh.Load() != 1 || shop.calls.Load() != 1 {
		t.Errorf("%d fresh answers from %d calls", fresh.Load(), shop.calls.Load())
	}
}

func TestTheHostThatLosesARaceReplaysTheWinner(t *testing.T) {
	for name, outcome := range map[string]error{
		"it goes on to commit":       nil,
		"it sees the winner's work":  fault.New(fault.RunTerminal, "paid already"),
		"it fails for another cause": fault.Invalid("amount", "nothing is due"),
	} {
		t.Run(name, func(t *testing.T) {
			shop := newTill(t)
			var winner Answer
			loser, err := shop.pay(t.Context(), shop.host(), payment, func() (err error) {
				if winner, err = shop.pay(t.Context(), shop.host(), payment, nil); err != nil {
					t.Fatal(err)
				}
				return outcome
			})
			if err != nil || !loser.Replayed || !bytes.Equal(loser.Body, winner.Body) {
				t.Errorf("the loser got %s, %v; the winner %s", loser.Body, err, winner.Body)
			}
			shop.wantPaid(t, 1)
		})
	}
}

func TestADuplicateWaitsOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Store
		s.running.TryLock(lookup{1})
		err := s.lock(t.Context(), lookup{1})
		if !fault.Is(err, fault.IdempotencyInFlight) || fault.From(err).RetryAfter == 0 {
			t.Errorf("got %v", err)
		}
	})
}

func TestPruneKeepsRecordsForTheirRetention(t *testing.T) {
	shop := newTill(t)
	host := shop.host()
	for _, step := range []struct {
		later time.Duration
		paid  int64
	}{{0, 1}, {Retention - time.Minute, 1}, {2 * time.Minute, 2}} {
		shop.clock.Advance(step.later)
		if err := host.Prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := shop.pay(t.Context(), host, payment, nil); err != nil {
			t.Fatal(err)
		}
		shop.wantPaid(t, step.paid)
	}
}

func TestCheckKey(t *testing.T) {
	for key, valid := range map[string]bool{
		strings.Repeat("a", 21):                false,
		strings.Repeat("a", 22):                true,
		strings.Repeat("~", 128):               true,
		strings.Repeat("a", 129):               false,
		"6f1c2a9e-0b7d-4c55-9d0e-3a8b1f2c4d6e": true,
		"with a space 0123456789abcdef":        false,
		"0123456789abcdefghijkl\n":             false,
	} {
		if err := CheckKey(key); valid != (err == nil) {
			t.Errorf("%q: %v", key, err)
		}
	}
}
