package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/wophost/wophost/bench/peers/front"
)

const (
	// everyEvent matches the eventsPerRun events of a three-node run.
	everyEvent   = `["run.started","node.started","node.completed","run.completed"]`
	eventsPerRun = 8

	webhookSecret    = "a secret for the benchmark's receiver"
	hangingEndpoints = 100
)

// delivery gives each of its measurements a new host.
func delivery(ctx context.Context, b *bench) (err error) {
	out := newPerEngine("Delivery", b.engines.picked)
	for _, engine := range b.engines.picked {
		for _, measure := range []func(context.Context, *host, recorder) error{deliveryRate, idleCallbacks, fairness} {
			err = errors.Join(err, b.withHost(ctx, engine, func(h *host) error { return measure(ctx, h, out.column(engine)) }))
		}
	}
	out.print()
	return err
}

// subscribe returns the path of a new subscription to a three-node run's events.
func (t *tenant) subscribe(e *endpoint) (string, error) {
	answer, err := t.post("/webhooks", fmt.Sprintf(`{"url":%q,"events":%s,"secret":%q}`, e.url, everyEvent, e.secret), http.StatusCreated)
	return "/admin/webhooks/" + inURL(gjson.GetBytes(answer, "webhookId").Str), err
}

func (t *tenant) createRuns(ctx context.Context, n int, workflow string) error {
	return spread(ctx, t.clients(manyClients), n, func(c *client, _ int) error {
		_, err := c.create(creation(workflow))
		return err
	})
}

// awaitEmpty waits until a list has nothing under the given member.
func (c *client) awaitEmpty(ctx context.Context, path, member string) error {
	return until(ctx, path+" to be empty", 2*time.Millisecond, func() (bool, error) {
		answer, err := c.get(path)
		return gjson.GetBytes(answer, member).Raw == "[]", err
	})
}

func deliveryRate(ctx context.Context, h *host, record recorder) error {
	t, err := h.newTenant(ctx, "acme")
	if err != nil {
		return err
	}
	e := h.bench.receiver.open(webhookSecret, acknowledge)
	subscription, err := t.subscribe(e)
	if err != nil {
		return err
	}
	runs := max(1, h.bench.backlog/4/eventsPerRun)
	deliveries := int64(runs * eventsPerRun)
	timeFrom := func(what string, begin func() error) error {
		began, want := time.Now(), e.received.Load()+deliveries
		if err := begin(); err != nil {
			return err
		}
		if err := until(ctx, "deliveries", time.Millisecond, func() (bool, error) { return e.received.Load() >= want, nil }); err != nil {
			return err
		}
		if err := t.awaitEmpty(ctx, "/admin/deliveries?state=pending&limit=1", "deliveries"); err != nil {
			return err
		}
		record(fmt.Sprintf("Deliveries/s, %s %s", whole(deliveries), what), whole(float64(deliveries)/time.Since(began).Seconds()))
		if extra := e.received.Load() - want; extra > 0 {
			return fmt.Errorf("%d deliveries came twice", extra)
		}
		return nil
	}
	create := func() error { return t.createRuns(ctx, runs, front.ThreeNodes) }
	tell := func(verb string) error {
		_, err := t.post(subscription+"/"+verb, "", http.StatusOK)
		return err
	}
	if err := timeFrom("sent while their runs are created", create); err != nil {
		return err
	}
	if err := errors.Join(tell("pause"), create()); err != nil {
		return err
	}
	return timeFrom("already queued", func() error { return tell("resume") })
}

// timeCallbacks times callbacks from the start of the create request, with a rest before each.
func timeCallbacks(ctx context.Context, h *host, t *tenant, span time.Duration) (string, error) {
	box := h.bench.receiver.newMailbox(t)
	var latencies []time.Duration
	for end := time.Now().Add(span); time.Now().Before(end); {
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return "", err
		}
		began := time.Now()
		n, err := box.ask(ctx, t.client)
		if err != nil {
			return "", err
		}
		latencies = append(latencies, n.arrived.Sub(began))
	}
	return fmt.Sprintf("%s / %s / %s (n=%d)", milliseconds(percentile(latencies, 50)), milliseconds(percentile(latencies, 99)),
		milliseconds(percentile(latencies, 100)), len(latencies)), nil
}

func idleCallbacks(ctx context.Context, h *host, record recorder) error {
	t, err := h.newTenant(ctx, "acme")
	if err != nil {
		return err
	}
	latency, err := timeCallbacks(ctx, h, t, 2*h.bench.duration)
	if err == nil {
		record("Create to callback on an idle host, p50 / p99 / most, ms", latency)
	}
	return err
}

func fairness(ctx context.Context, h *host, record recorder) error {
	noisy, noisyErr := h.newTenant(ctx, "noisy")
	quiet, quietErr := h.newTenant(ctx, "quiet")
	if err := errors.Join(noisyErr, quietErr); err != nil {
		return err
	}
	ctx, release := context.WithCancel(ctx)
	defer release()
	hanging := h.bench.receiver.open(webhookSecret, func(*fasthttp.RequestCtx) { <-ctx.Done() })
	for range hangingEndpoints {
		if _, err := noisy.subscribe(hanging); err != nil {
			return err
		}
	}
	runs := max(1, h.bench.backlog/hangingEndpoints/eventsPerRun)
	if err := noisy.createRuns(ctx, runs, front.ThreeNodes); err != nil {
		return err
	}
	// By default this outlasts the response time-out, so it takes in a wave of failures and retries.
	latency, err := timeCallbacks(ctx, h, quiet, 12*h.bench.duration)
	if err != nil {
		return err
	}
	used, usedErr := h.footprint()
	answer, err := noisy.get("/admin/webhooks")
	var pending int64
	for _, count := range gjson.GetBytes(answer, "webhooks.#.health.pending").Array() {
		pending += count.Int()
	}
	record(fmt.Sprintf("The same while another tenant has %s deliveries for %d hanging subscriptions", whole(runs*eventsPerRun*hangingEndpoints), hangingEndpoints), latency)
	record("Of those, fanned out by the end", whole(pending))
	record("Attempts left hanging meanwhile", whole(hanging.received.Load()))
	record("Highest RSS meanwhile, MiB", mebibytes(used.own.peak))
	return errors.Join(usedErr, err)
}
