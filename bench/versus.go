package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
)

// build is one of the two builds of wophost, running.
type build struct {
	*target
	idle footprint
}

// versus measures two builds by turns. It polls, as the older may not know Prefer: wait.
func versus(ctx context.Context, b *bench) (err error) {
	if b.against == "" {
		return nil
	}
	version, err := output(exec.CommandContext(ctx, b.against, "version"))
	if err != nil {
		return err
	}
	fmt.Printf("The other build is %s.\n\n", version)
	older := *b
	older.wophost = b.against
	out := newTable("Beside another build", "Workload", "Runs/s, 64 clients", "The other's", "Ratio", "CPU a run", "p50, one client")
	for _, engine := range b.engines.picked {
		err = errors.Join(err, b.withBuild(ctx, engine, func(this build) error {
			return older.withBuild(ctx, engine, func(other build) error { return b.compareBuilds(ctx, out, engineNames[engine], this, other) })
		}))
	}
	out.print()
	return err
}

func (b *bench) withBuild(ctx context.Context, engine string, use func(build) error) error {
	return b.withHost(ctx, engine, func(h *host) error {
		idle, err := h.footprint()
		if err != nil {
			return err
		}
		t, err := h.newTenant(ctx, "acme")
		if err != nil {
			return err
		}
		return use(build{&target{system: h.system, tenant: t, newDriver: newPollingDriver, catchUp: catchUp}, idle})
	})
}

func (b *bench) compareBuilds(ctx context.Context, out *table, engine string, this, other build) error {
	for _, w := range b.chosenWorkloads() {
		if w.name == refund.name {
			continue // an older build may refuse today's example
		}
		row := []string{w.title + ", " + engine, none, none, none, none, none}
		for _, l := range b.loads(w) {
			both, err := b.alternate(ctx, l, b.duration/2, this.target, other.target)
			if err != nil {
				return err
			}
			ours, theirs := both[0], both[1]
			if l.clients == 1 {
				row[5] = ours.over(theirs, turn.p50Seconds).String()
				continue
			}
			row[1], row[2] = whole(ours.median(turn.runsPerSecond)), whole(theirs.median(turn.runsPerSecond))
			row[3], row[4] = ours.over(theirs, turn.runsPerSecond).String(), ours.over(theirs, turn.cpuSeconds).String()
		}
		out.add(row...)
	}
	used, thisErr := this.footprint()
	otherUsed, otherErr := other.footprint()
	out.add("Idle and highest RSS in MiB, "+engine, mebibytes(this.idle.own.rss)+", "+mebibytes(used.own.peak),
		mebibytes(other.idle.own.rss)+", "+mebibytes(otherUsed.own.peak), none, none, none)
	return errors.Join(thisErr, otherErr)
}
