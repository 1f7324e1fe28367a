package main

import (
	"context"
	"errors"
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
	// wophostOnly marks what no peer has.
	wophostOnly bool
	prepare     func(*receiver, *tenant, *client) job
}

var (
	threeNodes = workload{name: front.ThreeNodes, title: "Three-node run", prepare: runThreeNodes}
	approval   = workload{name: "approval", title: "Approval round trip", prepare: runApproval}
	workloads  = []workload{
		threeNodes,
		approval,
		{name: front.ThreeCalls, title: "Three steps with an HTTPS call each", calls: 3, prepare: runThreeCalls},
		{name: "callback", title: "Create, HTTPS callback, resolve by token", wophostOnly: true, prepare: runCallback},
	}
)

func runThreeNodes(_ *receiver, _ *tenant, c *client) job {
	return func(context.Context) error {
		run, err := c.create(creation(front.ThreeNodes))
		if err == nil {
			_, err = c.await(run, "", completed)
		}
		return err
	}
}

func runApproval(_ *receiver, _ *tenant, c *client) job {
	return func(context.Context) error {
		run, err := c.create(creation(front.Approval))
		if err != nil {
			return err
		}
		seen, err := c.await(run, "", waiting)
		if err != nil {
			return err
		}
		return c.finish(run, gatePath(run), seen)
	}
}

func (c *client) finish(run, resolvePath, seen string) error {
	err := c.accept(run, resolvePath)
	if err == nil {
		_, err = c.await(run, seen, completed)
	}
	return err
}

// runThreeCalls streams, since a poll would return after each of the run's commits.
func runThreeCalls(_ *receiver, _ *tenant, c *client) job {
	return func(context.Context) error {
		run, err := c.create(creation(front.ThreeCalls))
		if err != nil {
			return err
		}
		return c.follow(run)
	}
}

func runCallback(r *receiver, t *tenant, c *client) job {
	box := r.newMailbox(t)
	return func(ctx context.Context) error {
		n, err := box.ask(ctx, c)
		if err != nil {
			return err
		}
		return c.finish(n.run, "/interrupts/"+n.token, n.sequence)
	}
}

// notice is a verified callback.
type notice struct {
	run, token, sequence string
	arrived              time.Time
}

// mailbox is one client's callback URL.
type mailbox struct {
	creation string
	notices  chan notice
}

func (r *receiver) newMailbox(t *tenant) *mailbox {
	box := &mailbox{notices: make(chan notice, 1)}
	e := r.open(t.callbackSecret, func(c *fasthttp.RequestCtx) {
		fields := gjson.GetManyBytes(c.PostBody(), "runId", "token", "event.sequence")
		box.notices <- notice{run: fields[0].Str, token: fields[1].Str, sequence: fields[2].Raw, arrived: time.Now()}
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
	select {
	case n := <-box.notices:
		if n.run != run {
			return n, fmt.Errorf("a callback for %s came in place of the one for %s", n.run, run)
		}
		return n, nil
	case <-time.After(patience):
		return notice{}, errors.New("no callback with a valid signature arrived")
	case <-ctx.Done():
		return notice{}, context.Cause(ctx)
	}
}
