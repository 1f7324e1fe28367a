package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const manyClients = 64

// load is a closed loop: each client starts a run when its last one is complete.
type load struct {
	workload
	clients int
	keyed   bool
}

type result struct {
	// rates has the runs a second of each repetition.
	rates     []float64
	latencies []time.Duration
	// cpu and generatorCPU are for one run.
	cpu, generatorCPU time.Duration
	after             footprint
}

func (r result) rate() float64 { return percentile(r.rates, 50) }

// tally is what a running load's clients and its timekeeper share.
type tally struct {
	finished         atomic.Int64
	recording, ended atomic.Bool
}

// window lets the load run for d, or longer until it has finished enough runs,
// which a slow system under many clients needs for a rate that means something.
func (t *tally) window(ctx context.Context, d time.Duration, enough int) (runs int64, took time.Duration, err error) {
	began, before := time.Now(), t.finished.Load()
	if err := pause(ctx, d); err != nil {
		return 0, 0, err
	}
	err = until(ctx, "runs to finish", time.Millisecond, func() (bool, error) {
		runs = t.finished.Load() - before
		return runs >= int64(enough), nil
	})
	return runs, time.Since(began), err
}

// measure warms a load up, then times its repetitions back to back.
func (b *bench) measure(ctx context.Context, s *system, t *tenant, l load) (r result, err error) {
	var count tally
	callsBefore := b.receiver.calls.received.Load()
	latencies := make([][]time.Duration, l.clients)
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range t.clients(l.clients) {
		c.keyed = l.keyed
		run := l.prepare(b.receiver, t, c)
		group.Go(func() error {
			defer c.close()
			for !count.ended.Load() {
				began := time.Now()
				if err := run(ctx); err != nil {
					return err
				}
				if count.recording.Load() {
					latencies[i] = append(latencies[i], time.Since(began))
				}
				count.finished.Add(1)
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		defer count.ended.Store(true)
		r, err = b.keepTime(ctx, s, &count, l.clients)
		return err
	})
	if err := group.Wait(); err != nil {
		return r, fmt.Errorf("%s, %s, %d clients: %w", s.name, l.name, l.clients, err)
	}
	r.latencies = slices.Concat(latencies...)
	if calls, runs := b.receiver.calls.received.Load()-callsBefore, count.finished.Load(); calls != runs*l.calls {
		return r, fmt.Errorf("%s: %d runs of %s made %d calls", s.name, runs, l.name, calls)
	}
	return r, nil
}

func (b *bench) keepTime(ctx context.Context, s *system, count *tally, clients int) (r result, err error) {
	span := b.duration
	if clients == 1 {
		span /= 2 // one client's runs vary little
	}
	if _, _, err := count.window(ctx, span/3, clients); err != nil {
		return r, err
	}
	before, err := s.footprint()
	if err != nil {
		return r, err
	}
	count.recording.Store(true)
	defer count.recording.Store(false)
	var total int64
	for range b.repetitions {
		runs, took, err := count.window(ctx, span, 2*clients)
		if err != nil {
			return r, err
		}
		total += runs
		r.rates = append(r.rates, float64(runs)/took.Seconds())
	}
	r.after, err = s.footprint()
	r.cpu = (r.after.cpu() - before.cpu()) / time.Duration(total)
	r.generatorCPU = (r.after.generator.cpu - before.generator.cpu) / time.Duration(total)
	return r, err
}

// spread shares n numbered tasks among clients.
func spread(ctx context.Context, clients []*client, n int, task func(c *client, i int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range clients {
		group.Go(func() error {
			defer c.close()
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := task(c, i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// percentile is by nearest rank, and zero for no values.
func percentile[T cmp.Ordered](values []T, p float64) (value T) {
	if len(values) == 0 {
		return value
	}
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}
