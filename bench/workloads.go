package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

// job takes one run from creation until it is seen complete, checking each answer.
type job func(ctx context.Context) error

type workload struct {
	name, title string
	// calls is how many requests each run must make to the receiver's calls endpoint.
	calls int64
	// keyed puts an Idempotency-Key on each request.
	keyed bool
	// aims has, by engine, how many times the best peer's rate wophost should reach.
	aims    map[string]float64
	prepare func(seat) job
}

// seat is one client's place in a load.
type seat struct {
	receiver *receiver
	target   *target
	client   *client
	driver   driver
}

var (
	threeNodes = workload{name: front.ThreeNodes, title: "Three nodes", aims: map[string]float64{sqlite: 8, postgres: 12}, prepare: runToEnd(front.ThreeNodes)}
	approval   = workload{name: "approval", title: "Approval", aims: map[string]float64{sqlite: 5, postgres: 8}, prepare: runApproval}
	threeCalls = workload{name: front.ThreeCalls, title: "Three HTTPS calls", calls: 3, aims: map[string]float64{postgres: 5}, prepare: runToEnd(front.ThreeCalls)}
	callback   = workload{name: "callback", title: "Approval by callback", prepare: runCallback}
	refund     = workload{name: front.Refund, title: "Refund", keyed: true, aims: map[string]float64{sqlite: 4, postgres: 4}, prepare: runRefund}
	workloads  = []workload{threeNodes, approval, threeCalls, callback, refund}
)

func (w workload) tenantIn(t *target) *tenant {
	if w.name == front.Refund {
		return t.shop.tenant
	}
	return t.tenant
}

func runToEnd(workflow string) func(seat) job {
	return func(s seat) job {
		return func(context.Context) error { return s.driver.complete(workflow) }
	}
}

func runApproval(s seat) job {
	return func(context.Context) error {
		run, err := s.driver.begin(front.Approval, "")
		if err != nil {
			return err
		}
		return s.driver.approve(run)
	}
}

func runCallback(s seat) job {
	box := s.receiver.newMailbox(s.target.tenant)
	return func(ctx context.Context) error {
		n, err := box.ask(ctx, s.client)
		if err != nil {
			return err
		}
		return s.driver.vote(n, completed)
	}
}

func runRefund(s seat) job {
	return func(ctx context.Context) error { return s.target.shop.refund(ctx, s.driver) }
}

// notice is a verified callback.
type notice struct {
	run, token, sequence string
	arrived              time.Time
}

func readNotice(body []byte) notice {
	fields := gjson.GetManyBytes(body, "runId", "token", "event.sequence")
	return notice{run: fields[0].Str, token: fields[1].Str, sequence: fields[2].Raw, arrived: time.Now()}
}

// mailbox is one client's callback URL.
type mailbox struct {
	creation string
	notices  chan notice
}

func (r *receiver) newMailbox(t *tenant) *mailbox {
	box := &mailbox{notices: make(chan notice, 1)}
	e := r.open(t.callbackSecret, func(c *fasthttp.RequestCtx) {
		box.notices <- readNotice(c.PostBody())
		acknowledge(c)
	})
	box.creation = fmt.Sprintf(`{"workflowId":%q,"callbackUrl":%q}`, front.Approval, e.url)
	return box
}

// ask creates a run that stops at a gate, and waits for its callback.
func (box *mailbox) ask(ctx context.Context, c *client) (notice, error) {
	run, err := c.create(box.creation)
	if err != nil {
		return notice{}, err
	}
	n, err := receive(ctx, box.notices, "callback with a valid signature")
	if err == nil && n.run != run {
		err = fmt.Errorf("a callback for %s came in place of the one for %s", n.run, run)
	}
	return n, err
}

func receive[T any](ctx context.Context, from <-chan T, what string) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-time.After(patience):
		return value, fmt.Errorf("no %s arrived", what)
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}
