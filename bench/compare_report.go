package main

import (
	"fmt"
	"slices"
	"time"
)

func (b *bench) reportComparison(entrants []*entrant) {
	for _, w := range workloads {
		t := newTable(w.title, "System", "Clients", "Runs/s", "Range", "Rate to best peer", "p50 ms", "p50 to best peer", "p99 ms",
			"CPU µs a run", "Generator µs", "RSS MiB", "Syncs a run")
		for _, c := range b.cells(w) {
			bestRate, bestMedian := bestPeer(entrants, c)
			for _, e := range entrants {
				if _, measured := e.results[c]; measured {
					t.add(e.row(c, bestRate, bestMedian)...)
				}
			}
		}
		t.print()
	}
	t := newTable("At rest", "System", "Idle RSS MiB", "Ready on a new database, ms", "Ready again, ms")
	for _, e := range entrants {
		if e.idle.own.rss > 0 {
			t.add(e.name, e.idle.memory(), milliseconds(e.firstStart), milliseconds(e.laterStart))
		}
	}
	t.print()
}

// bestPeer gives the highest rate and the lowest median of any peer on either engine, or zeros.
func bestPeer(entrants []*entrant, c cell) (rate float64, median time.Duration) {
	c.keyed = false
	for _, e := range entrants {
		if r, measured := e.results[c]; measured && e.isPeer {
			rate = max(rate, r.rate())
			if p50 := percentile(r.latencies, 50); median == 0 || p50 < median {
				median = p50
			}
		}
	}
	return rate, median
}

func (e *entrant) row(c cell, bestRate float64, bestMedian time.Duration) []string {
	r := e.results[c]
	median := percentile(r.latencies, 50)
	name, rateRatio, medianRatio, syncs := e.name, none, none, none
	if c.keyed {
		name += ", `Idempotency-Key`"
	}
	if !e.isPeer && bestRate > 0 {
		rateRatio, medianRatio = times(r.rate()/bestRate), times(median.Seconds()/bestMedian.Seconds())
	}
	if n, counted := e.syncs[c.workload]; counted && c.clients == 1 && !c.keyed {
		syncs = fmt.Sprintf("%.1f", n)
	}
	return []string{
		name, whole(c.clients), figure(r.rate()), whole(slices.Min(r.rates)) + "–" + whole(slices.Max(r.rates)), rateRatio,
		milliseconds(median), medianRatio, milliseconds(percentile(r.latencies, 99)),
		whole(r.cpu.Microseconds()), whole(r.generatorCPU.Microseconds()), r.after.memory(), syncs,
	}
}
