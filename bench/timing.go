package main

import (
	"cmp"
	"slices"
	"time"
)

// action is the timed part of a probe.
type action func() error

// repeat times n actions, each prepared apart from the timing.
func repeat(n int, prepare func() (action, error)) (took []time.Duration, err error) {
	for range n {
		act, err := prepare()
		if err != nil {
			return nil, err
		}
		began := time.Now()
		if err := act(); err != nil {
			return nil, err
		}
		took = append(took, time.Since(began))
	}
	return took, nil
}

// timing is a row of times. Zero is a failure.
type timing struct {
	name  string
	times []time.Duration
}

func addWorstFirst(t *table, timings []timing) {
	slices.SortStableFunc(timings, func(a, b timing) int { return cmp.Compare(slices.Max(b.times), slices.Max(a.times)) })
	for _, row := range timings {
		cells := []string{"`" + row.name + "`"}
		for _, took := range row.times {
			if took == 0 {
				cells = append(cells, "failed")
			} else {
				cells = append(cells, milliseconds(took))
			}
		}
		t.add(cells...)
	}
}
