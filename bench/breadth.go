package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// probe times one operation, page or command.
type probe struct {
	name    string
	prepare func(*fixture) action
}

// size is large in one way at most, so that a slow figure shows its cause.
type size struct {
	title string
	// crowd is how many the tenant has of everything that is listed.
	kilobytes, nodes, passes, crowd int
}

func sizes(large int) []size {
	const eventsPerPass = 5
	return []size{
		{"Small", 1, 1, 1, 1},
		{whole(large) + " kB input", large, 1, 1, 1},
		{whole(large) + " nodes", 1, large, 1, 1},
		{whole(10*large) + " events", 1, 1, 10 * large / eventsPerPass, 1},
		{whole(large) + " of each", 1, 1, 1, large},
	}
}

func breadth(ctx context.Context, b *bench) (err error) {
	// With one attempt, a failure is a dead letter at once.
	flags := []string{"--max-webhooks", strconv.Itoa(b.large + 100*b.repetitions), "--retry-attempts", "1"}
	for _, engine := range b.longEngines() {
		err = errors.Join(err, b.withHost(ctx, engine, func(h *host) error { return survey(ctx, h, engineNames[engine]) }, flags...))
	}
	return err
}

func survey(ctx context.Context, h *host, engine string) error {
	operations, operationsErr := operationProbes(h)
	commands, commandsErr := commandProbes(ctx, h)
	if err := errors.Join(operationsErr, commandsErr); err != nil {
		return err
	}

	header := []string{"Median ms"}
	var fixtures []*fixture
	for i, s := range sizes(h.bench.large) {
		f, err := newFixture(ctx, h, "tenant-"+strconv.Itoa(i), s)
		if err != nil {
			return fmt.Errorf("setting up %s: %w", s.title, err)
		}
		header, fixtures = append(header, s.title), append(fixtures, f)
	}
	pages, err := pageProbes(fixtures[0])
	failures := []error{err}
	for _, group := range []struct {
		title  string
		probes []probe
	}{{"Operations", operations}, {"Pages", pages}, {"Commands", commands}, {"Nodes", nodeProbes()}} {
		var timings []timing
		for _, p := range group.probes {
			if strings.Contains(p.name, h.bench.only) && ctx.Err() == nil {
				row, err := p.time(fixtures, h.bench.repetitions)
				timings, failures = append(timings, row), append(failures, err)
			}
		}
		t := newTable(group.title+", "+engine, header...)
		addWorstFirst(t, timings)
		t.print()
	}
	return errors.Join(failures...)
}

// time goes on after a failure, and returns the first.
func (p probe) time(fixtures []*fixture, repetitions int) (row timing, failure error) {
	row.name = p.name
	for _, f := range fixtures {
		took, err := repeat(repetitions, func() (action, error) {
			f.err = nil
			act := p.prepare(f)
			f.settle()
			return act, f.err
		})
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s (%s): %w", p.name, f.title, err)
		}
		row.times = append(row.times, percentile(took, 50))
	}
	return row, failure
}

// probesOf makes a probe of each recipe. A recipe's name may go on after a comma, to time a second use.
func probesOf[R any](recipes map[string]R, prepare func(subject string, recipe R, f *fixture) action) (probes []probe) {
	for _, name := range slices.Sorted(maps.Keys(recipes)) {
		subject, _, _ := strings.Cut(name, ",")
		probes = append(probes, probe{name, func(f *fixture) action { return prepare(subject, recipes[name], f) }})
	}
	return probes
}

// checkCover fails for a recipe of something that is gone, and prints what exists and has no recipe.
func checkCover[R any](existing []string, recipes map[string]R) (err error) {
	for name := range recipes {
		if subject, _, _ := strings.Cut(name, ","); !slices.Contains(existing, subject) {
			err = errors.Join(err, fmt.Errorf("%s is timed but does not exist", subject))
		}
	}
	untimed := slices.DeleteFunc(slices.Clone(existing), func(name string) bool {
		_, ok := recipes[name]
		return ok
	})
	if len(untimed) > 0 {
		fmt.Printf("Not timed: `%s`.\n\n", strings.Join(untimed, "`, `"))
	}
	return err
}
