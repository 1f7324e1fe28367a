package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// What a host must keep to, whatever one tenant does.
const (
	aimLatency  = 50 * time.Millisecond
	aimLateness = 250 * time.Millisecond
	aimStop     = 2 * time.Second
	aimMemory   = 512 << 20
)

const (
	// A host is killed at memoryCeiling, so that a missing bound cannot take the machine down.
	memoryCeiling = 3 * aimMemory
	// giveUp bounds each request and wait under load. Whatever takes longer has long missed its aim.
	giveUp = 10 * time.Second
	// overtime is how much longer a load that ends by itself is waited for.
	overtime = 6 * time.Second
	// quickDivisor shrinks the rows that are slow to set up.
	quickDivisor = 10

	allAtOnce = "all"
	twoHosts  = "votes"
)

func rowNames() []string {
	return append(names(noisyRows, func(r noisyRow) string { return r.name }), allAtOnce, twoHosts)
}

// neighbours has one tenant do each thing that could hurt another, and measures the other.
func neighbours(ctx context.Context, b *bench) (err error) {
	// With only as many as there are cores, the probe would wait behind the generator's own loads, 10 ms at a time.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 4))
	for _, engine := range b.engines.picked {
		t := newTable("Neighbours, "+engineNames[engine], "One tenant", "Neighbour's p99 ms", "Its latest timer, ms", "Peak RSS MiB",
			"Stopping a run, ms", "Slowest plain sync, ms", "Met", "Also seen")
		for i, row := range noisyRows {
			// The last row takes longest to set up, so its host goes on to serve them all at once.
			alone, thenAll := b.rows.has(row.name), i == len(noisyRows)-1 && b.rows.has(allAtOnce)
			if (alone || thenAll) && ctx.Err() == nil {
				err = errors.Join(err, b.withStreet(ctx, engine, row.flags, func(ctx context.Context, s *street) error { return s.try(ctx, t, row, alone, thenAll) }))
			}
		}
		t.print()
	}
	if b.rows.has(twoHosts) && b.engines.has(postgres) && ctx.Err() == nil {
		err = errors.Join(err, b.compareVotes(ctx))
	}
	return err
}

// street is a host with a quiet tenant, and the noisy ones that have been set up so far.
type street struct {
	*host
	metricsAddress string
	neighbour      *tenant
	noisy          []*noisy
}

func (b *bench) withStreet(ctx context.Context, engine string, flags []string, use func(context.Context, *street) error) error {
	metrics, err := freeAddress()
	if err != nil {
		return err
	}
	return b.withHost(ctx, engine, func(h *host) (err error) {
		s := &street{host: h, metricsAddress: metrics}
		ctx, cancel := context.WithCancelCause(ctx)
		var watching sync.WaitGroup
		defer watching.Wait()
		defer cancel(nil)
		watching.Go(func() { watchMemory(ctx, h.newest().pid, cancel) })
		if s.neighbour, err = h.newTenant(ctx, "neighbour"); err != nil {
			return err
		}
		if err := s.neighbour.define(timerWorkflow, timerDefinition); err != nil {
			return err
		}
		return use(ctx, s)
	}, append([]string{"--metrics-listen", metrics, "--log-level", "warn", "--shutdown-timeout", "1s"}, flags...)...)
}

var errOutOfMemory = fmt.Errorf("the host was killed at %s MiB", mebibytes(memoryCeiling))

func watchMemory(ctx context.Context, pid int, fail context.CancelCauseFunc) {
	for pause(ctx, 100*time.Millisecond) == nil {
		if rss, err := residentBytes(pid); err == nil && rss > memoryCeiling {
			fail(errOutOfMemory)
			_ = syscall.Kill(pid, syscall.SIGKILL) // it fails only if the host has just ended
		}
	}
}

func (s *street) try(ctx context.Context, out *table, row noisyRow, alone, thenAll bool) error {
	if err := s.setUp(ctx, row); err != nil {
		return err
	}
	if alone {
		if !row.setsDeadline {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		if err := s.measure(ctx, out, row.title, !thenAll && !row.leavesCalls); err != nil || !thenAll {
			return err
		}
	}
	others := slices.DeleteFunc(slices.Clone(noisyRows[:len(noisyRows)-1]), func(r noisyRow) bool { return r.onlyAlone })
	for _, last := range []bool{false, true} {
		for _, other := range others {
			if other.setsDeadline != last {
				continue
			}
			if err := s.setUp(ctx, other); err != nil {
				return err
			}
		}
	}
	return s.measure(ctx, out, "All at once, a tenant for each, but for the floods", true)
}

func (s *street) setUp(ctx context.Context, row noisyRow) error {
	began := time.Now()
	n, err := s.newNoisy(ctx, row)
	if err != nil {
		return fmt.Errorf("%s, setting up %s: %w", s.name, row.name, errors.Join(err, context.Cause(ctx)))
	}
	if took := time.Since(began); took > 2*time.Second {
		log.Printf("%s: %s took %s to set up", s.name, row.name, took.Round(time.Second))
	}
	s.noisy = append(s.noisy, n)
	return nil
}

// flush writes out what setting up, and earlier rows, have left in memory. Otherwise the kernel
// does that half a minute later, in the midst of a measurement, and every commit waits for the disk.
func (s *street) flush(ctx context.Context) error {
	defer syscall.Sync()
	return s.database.settle(ctx)
}

// outcome is one row of the table.
type outcome struct {
	probes
	stop time.Duration
	sync time.Duration
	peak uint64
	// seen has the rows' own findings, and missed what else went wrong.
	seen, missed []string
}

// measure runs every noisy tenant's load beside the neighbour. If it is the last to use the host, it also times a shutdown.
func (s *street) measure(ctx context.Context, out *table, title string, isLast bool) error {
	window := 3 * s.bench.duration
	if len(s.noisy) > 1 {
		window *= 2
	}
	loading, endLoad := context.WithCancel(ctx)
	defer endLoad()
	var loads, awaited sync.WaitGroup
	for _, n := range s.noisy {
		awaited.Add(1)
		loads.Go(func() { n.run(loading, window, sync.OnceFunc(awaited.Done)) })
	}
	awaited.Go(func() { _ = pause(ctx, window) }) // an early end is reported below

	probing, endProbes := context.WithCancel(ctx)
	go func() {
		awaited.Wait()
		endProbes()
	}()
	var o outcome
	var disk sync.WaitGroup
	var diskErr error
	disk.Go(func() { o.sync, diskErr = slowestSync(probing, s.dir) })
	o.probes = probeNeighbour(probing, s.neighbour)
	disk.Wait()
	awaited.Wait()
	used, err := s.footprint()
	err = errors.Join(err, diskErr)
	o.peak = used.own.peak
	endLoad()
	defer loads.Wait()
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOutOfMemory):
		out.add(title, none, none, "over "+mebibytes(memoryCeiling), none, none, "**No**", cause.Error())
		log.Printf("%s: %s | %v", s.name, title, cause)
		return nil
	case cause != nil || err != nil:
		return errors.Join(cause, err)
	case isLast && !s.stopsInTime():
		o.missed = append(o.missed, "SIGTERM did not stop the host in 3 s")
	}
	loads.Wait()
	for _, n := range s.noisy {
		o.add(n, len(s.noisy) > 1)
	}
	cells := o.cells(title)
	out.add(cells...)
	log.Printf("%s: %s", s.name, strings.Join(cells, " | "))
	return nil
}

func (s *street) stopsInTime() bool {
	began := time.Now()
	s.stop()
	return time.Since(began) < killAfter
}

func (o *outcome) add(n *noisy, isAmongOthers bool) {
	o.stop = max(o.stop, n.stopTook)
	for _, miss := range n.missed {
		if isAmongOthers {
			miss = n.row.name + ": " + miss
		}
		o.missed = append(o.missed, miss)
	}
	if !isAmongOthers {
		o.seen = append(n.seen, n.answers.String())
	}
}

func (o *outcome) cells(title string) []string {
	if o.failures > 0 {
		o.missed = append(o.missed, fmt.Sprintf("%d of the neighbour's requests failed, as %.160s", o.failures, o.firstFailure))
	}
	p99, latest := percentile(o.latencies, 99), percentile(o.lateness, 100)
	met := "Yes"
	if p99 >= aimLatency || latest >= aimLateness || o.peak >= aimMemory || o.stop >= aimStop || len(o.missed) > 0 {
		met = "**No**"
	}
	notes := slices.DeleteFunc(slices.Concat(o.missed, o.seen), func(note string) bool { return note == "" })
	return []string{title, milliseconds(p99), milliseconds(latest), mebibytes(o.peak), milliseconds(o.stop), milliseconds(o.sync), met, strings.Join(notes, "; ")}
}
