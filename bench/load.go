package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const manyClients = 64

// target is a running system, with what the workloads need to drive it.
type target struct {
	*system
	tenant    *tenant
	shop      *shop
	newDriver func(*client) driver
	// catchUp finishes the work for a tenant that the system has put off. It is nil if there is none.
	catchUp func(context.Context, *tenant) error
}

// load is a closed loop: each client starts a run when its last one is complete.
type load struct {
	workload
	clients int
}

// tally is what a running load's clients and its timekeeper share.
type tally struct {
	finished         atomic.Int64
	recording, ended atomic.Bool
}

// window lets the load run for d, or longer until it has finished enough runs,
// which a slow system under many clients needs for a rate that means something.
func (t *tally) window(ctx context.Context, d time.Duration, enough int) (rate float64, err error) {
	began, before := time.Now(), t.finished.Load()
	if err := pause(ctx, d); err != nil {
		return 0, err
	}
	var runs int64
	err = until(ctx, "runs to finish", time.Millisecond, func() (bool, error) {
		runs = t.finished.Load() - before
		return runs >= int64(enough), nil
	})
	return float64(runs) / time.Since(began).Seconds(), err
}

// apply keeps loads on a target until during returns. It gives the latencies of
// the runs that ended while the tally was recording.
func (b *bench) apply(ctx context.Context, t *target, count *tally, during func(context.Context) error, loads ...load) ([]time.Duration, error) {
	var latencies []*[]time.Duration
	var callsDue atomic.Int64
	callsDue.Store(b.receiver.calls.received.Load())
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range loads {
		for _, c := range l.tenantIn(t).clients(l.clients) {
			c.keyed = b.keyed || l.keyed
			d, took := t.newDriver(c), new([]time.Duration)
			latencies = append(latencies, took)
			run := l.prepare(seat{b.receiver, t, c, d})
			group.Go(func() error {
				defer d.close()
				for !count.ended.Load() {
					began := time.Now()
					if err := run(ctx); err != nil {
						return fmt.Errorf("%s, %s, %d clients: %w", t.name, l.name, l.clients, err)
					}
					if count.recording.Load() {
						*took = append(*took, time.Since(began))
					}
					callsDue.Add(l.calls)
					count.finished.Add(1)
				}
				return nil
			})
		}
	}
	group.Go(func() error {
		defer count.ended.Store(true)
		return during(ctx)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if extra := b.receiver.calls.received.Load() - callsDue.Load(); extra != 0 {
		return nil, fmt.Errorf("%s: the calls of its runs are off by %+d", t.name, extra)
	}
	var all []time.Duration
	for _, took := range latencies {
		all = append(all, *took...)
	}
	return all, nil
}

// turn is one timed stretch of a load on one system.
type turn struct {
	rate      float64
	latencies []time.Duration
	// These are for one run. The system's CPU includes what it used afterwards, to catch up.
	cpu, cpuAfterwards, generatorCPU time.Duration
	roundTrips                       float64
}

func (t turn) runsPerSecond() float64 { return t.rate }
func (t turn) p50Seconds() float64    { return percentile(t.latencies, 50).Seconds() }
func (t turn) cpuSeconds() float64    { return t.cpu.Seconds() }

// takeTurn warms a load up, times it for span, and waits until the system is at rest again.
func (b *bench) takeTurn(ctx context.Context, t *target, l load, span time.Duration) (r turn, err error) {
	if l.clients == 1 {
		span /= 2 // one client's runs vary little
	}
	before, err := t.effort()
	if err != nil {
		return r, err
	}
	var count tally
	r.latencies, err = b.apply(ctx, t, &count, func(ctx context.Context) error {
		if _, err := count.window(ctx, span/5, l.clients); err != nil {
			return err
		}
		count.recording.Store(true)
		defer count.recording.Store(false)
		r.rate, err = count.window(ctx, span, 2*l.clients)
		return err
	}, l)
	if err != nil {
		return r, err
	}
	atEnd, err := t.effort()
	if err != nil {
		return r, err
	}
	if t.catchUp != nil {
		if err := t.catchUp(ctx, l.tenantIn(t)); err != nil {
			return r, err
		}
	}
	after, err := t.settle(ctx)
	runs := time.Duration(count.finished.Load())
	r.cpu, r.cpuAfterwards = (after.cpu-before.cpu)/runs, (after.cpu-atEnd.cpu)/runs
	// A load that went on would have had to find the time for that work too.
	r.rate = 1 / (1/r.rate + r.cpuAfterwards.Seconds()/float64(runtime.NumCPU()))
	r.generatorCPU = (atEnd.generatorCPU - before.generatorCPU) / runs
	r.roundTrips = float64(after.roundTrips-before.roundTrips) / float64(runs)
	return r, err
}

// turns has one system's turn in each round.
type turns []turn

// alternate gives the targets a turn each, round after round, so that all meet the
// same drift in the machine's speed. Every other round goes backwards.
func (b *bench) alternate(ctx context.Context, l load, span time.Duration, targets ...*target) ([]turns, error) {
	// Connections, caches and prepared statements take longer to warm than a turn allows.
	for _, t := range targets {
		if _, err := b.takeTurn(ctx, t, l, span/4); err != nil {
			return nil, err
		}
	}
	all := make([]turns, len(targets))
	for round := range b.rounds {
		for i := range targets {
			if round%2 == 1 {
				i = len(targets) - 1 - i
			}
			taken, err := b.takeTurn(ctx, targets[i], l, span)
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], taken)
		}
	}
	for i, t := range targets {
		log.Printf("%s, %s, %d clients: %s runs/s, p50 %s ms; CPU µs a run: %s, of which %s afterwards; the generator's %s", t.name, l.name, l.clients,
			figure(all[i].median(turn.runsPerSecond)), figure(1e3*all[i].median(turn.p50Seconds)), whole(1e6*all[i].median(turn.cpuSeconds)),
			whole(1e6*all[i].median(func(t turn) float64 { return t.cpuAfterwards.Seconds() })),
			whole(1e6*all[i].median(func(t turn) float64 { return t.generatorCPU.Seconds() })))
	}
	return all, nil
}

func (ts turns) median(figureOf func(turn) float64) float64 {
	var figures []float64
	for _, t := range ts {
		figures = append(figures, figureOf(t))
	}
	return percentile(figures, 50)
}

func (ts turns) p99() time.Duration {
	var pooled []time.Duration
	for _, t := range ts {
		pooled = append(pooled, t.latencies...)
	}
	return percentile(pooled, 99)
}

// ratios has one system's figure over another's, for each round.
type ratios []float64

func (ts turns) over(others turns, figureOf func(turn) float64) (r ratios) {
	for round := range ts {
		r = append(r, figureOf(ts[round])/figureOf(others[round]))
	}
	return r
}

func (r ratios) median() float64 { return percentile(r, 50) }

func (r ratios) String() string {
	if r.median() < 2 {
		return fmt.Sprintf("%.2f× (%.2f–%.2f)", r.median(), slices.Min(r), slices.Max(r))
	}
	return fmt.Sprintf("%.1f× (%.1f–%.1f)", r.median(), slices.Min(r), slices.Max(r))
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
