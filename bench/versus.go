package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
)

// contender is one of the two builds, with its host running.
type contender struct {
	*host
	tenant *tenant
	idle   footprint
}

// versus measures two builds in turns, so that both meet the same drift in the machine's speed.
func versus(ctx context.Context, b *bench) (err error) {
	if b.against == "" {
		return nil
	}
	version, err := output(exec.CommandContext(ctx, b.against, "version"))
	if err != nil {
		return err
	}
	fmt.Printf("Against %s. A ratio is this build's figure over that one's: the median of %d pairs, and their range.\n\n", version, b.pairs)
	// One measurement is half of a pair, so it is short and not repeated.
	brief := *b.options
	brief.duration, brief.repetitions = b.duration/2, 1
	ours, theirs := *b, *b
	ours.options, theirs.options, theirs.wophost = &brief, &brief, b.against
	for _, engine := range b.engines.picked {
		t := newTable("Side by side, "+engineNames[engine], "Workload", "Clients", "Runs/s", "The other's", "Rate", "p50", "CPU a run")
		err = errors.Join(err, ours.withContender(ctx, engine, func(this contender) error {
			return theirs.withContender(ctx, engine, func(other contender) error { return b.alternate(ctx, t, this, other) })
		}))
		t.print()
	}
	return err
}

func (b *bench) withContender(ctx context.Context, engine string, use func(contender) error) error {
	return b.withHost(ctx, engine, func(h *host) (err error) {
		c := contender{host: h}
		if c.idle, err = h.footprint(); err != nil {
			return err
		}
		if c.tenant, err = h.newTenant(ctx, "acme"); err != nil {
			return err
		}
		return use(c)
	})
}

func (b *bench) alternate(ctx context.Context, out *table, this, other contender) error {
	for _, w := range workloads {
		if !b.workloads.has(w.name) {
			continue
		}
		for _, text := range b.clients.picked {
			clients, _ := strconv.Atoi(text) // the flag offers only numbers
			pairs, err := b.measurePairs(ctx, [2]contender{this, other}, load{workload: w, clients: clients})
			if err != nil {
				return err
			}
			out.add(w.title, text, whole(pairs.medianRate(0)), whole(pairs.medianRate(1)), pairs.ratio(result.rate),
				pairs.ratio(func(r result) float64 { return percentile(r.latencies, 50).Seconds() }),
				pairs.ratio(func(r result) float64 { return r.cpu.Seconds() }))
		}
	}
	used, thisErr := this.footprint()
	otherUsed, otherErr := other.footprint()
	out.add("Idle RSS, MiB", none, mebibytes(this.idle.own.rss), mebibytes(other.idle.own.rss), none, none, none)
	out.add("Highest RSS, MiB", none, mebibytes(used.own.peak), mebibytes(otherUsed.own.peak), none, none, none)
	return errors.Join(thisErr, otherErr)
}

// pairs holds this build's result and the other's, measured back to back.
type pairs [][2]result

func (b *bench) measurePairs(ctx context.Context, both [2]contender, l load) (all pairs, err error) {
	all = make(pairs, b.pairs)
	for i := range all {
		// They take turns at going first.
		for _, side := range []int{i % 2, 1 - i%2} {
			c := both[side]
			if all[i][side], err = c.bench.measure(ctx, c.system, c.tenant, l); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (all pairs) medianRate(side int) float64 {
	var rates []float64
	for _, pair := range all {
		rates = append(rates, pair[side].rate())
	}
	return percentile(rates, 50)
}

func (all pairs) ratio(figureOf func(result) float64) string {
	var ratios []float64
	for _, pair := range all {
		ratios = append(ratios, figureOf(pair[0])/figureOf(pair[1]))
	}
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", percentile(ratios, 50), slices.Min(ratios), slices.Max(ratios))
}
