package main

import (
	"context"
	"errors"
	"time"
)

// startup measures each system at rest, with no other running.
func startup(ctx context.Context, b *bench) (err error) {
	out := newTable("At rest", "System", "Idle RSS MiB", "Ready on a new database, ms", "Ready again, ms")
	for _, e := range b.entrants(b.engines.picked...) {
		err = errors.Join(err, b.withSystem(ctx, e.label(), e.engine, func(s *system) error {
			if _, err := e.prepare(b, ctx, s); err != nil {
				return err
			}
			first, err := s.restart(ctx)
			if err != nil {
				return err
			}
			later, err := b.timeStart(ctx, s)
			if err != nil {
				return err
			}
			if err := pause(ctx, b.duration); err != nil {
				return err
			}
			idle, err := s.footprint()
			out.add(s.name, idle.memory(), milliseconds(first), milliseconds(later))
			return err
		}))
	}
	out.print()
	return err
}

// timeStart is the median time to ready on the database that is there.
func (b *bench) timeStart(ctx context.Context, s *system) (_ time.Duration, err error) {
	starts := make([]time.Duration, b.repetitions)
	for i := 0; i < len(starts) && err == nil; i++ {
		starts[i], err = s.restart(ctx)
	}
	return percentile(starts, 50), err
}
