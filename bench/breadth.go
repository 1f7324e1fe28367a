package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// probe times one operation, page or command.
type probe struct {
	name    string
	prepare func(*fixture) action
	// once is for what does not depend on a tenant, and is timed only for the first.
	once bool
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
	slack := openWorkspace(b.receiver)
	// With one attempt, a failure is a dead letter at once.
	flags := []string{"--max-webhooks", strconv.Itoa(b.large + 100*b.repetitions), "--retry-attempts", "1", "--slack-api-url", slack.url + "/"}
	for _, engine := range b.engines.picked {
		err = errors.Join(err, b.withHost(ctx, engine, func(h *host) error { return survey(ctx, h, slack, engineNames[engine]) }, flags...))
	}
	return err
}

func survey(ctx context.Context, h *host, slack *workspace, engine string) error {
	pages, pagesErr := pageProbes()
	operations, operationsErr := operationProbes(h)
	commands, commandsErr := commandProbes(ctx, h)
	if err := errors.Join(operationsErr, pagesErr, commandsErr); err != nil {
		return err
	}

	header := []string{"Median ms"}
	var fixtures []*fixture
	for i, s := range sizes(h.bench.large) {
		f, err := newFixture(ctx, h, slack, "tenant-"+strconv.Itoa(i), s)
		if err != nil {
			return fmt.Errorf("setting up %s: %w", s.title, err)
		}
		header, fixtures = append(header, s.title), append(fixtures, f)
	}
	var failures []error
	t := newTable("Operations, pages and commands, "+engine, header...)
	// The commands come first, since some copy the store, which every probe adds to.
	for _, group := range []struct {
		kind   string
		probes []probe
	}{{"commands", commands}, {"operations", operations}, {"pages", pages}, {"nodes", nodeProbes()}} {
		var timings []timing
		for _, p := range group.probes {
			if strings.Contains(p.name, h.bench.only) && ctx.Err() == nil {
				row, err := p.time(fixtures, h.bench.repetitions)
				timings, failures = append(timings, row), append(failures, err)
			}
		}
		addSlowest(t, group.kind, timings, h.bench.all)
	}
	t.print()
	return errors.Join(failures...)
}

// addSlowest adds the slowest rows, or all, and one that gives the worst of the rest.
func addSlowest(t *table, kind string, timings []timing, all bool) {
	const slowest = 6
	first := len(t.rows)
	addWorstFirst(t, timings)
	if !all && len(timings) > slowest+1 {
		worst := make([]time.Duration, len(t.header)-1)
		for _, row := range timings[slowest:] {
			for i, took := range row.times {
				worst[i] = max(worst[i], took)
			}
		}
		rest := []string{fmt.Sprintf("The other %d %s, at most", len(timings)-slowest, kind)}
		t.rows = append(t.rows[:first+slowest], append(rest, names(worst, milliseconds)...))
	}
	for i, row := range t.rows {
		t.rows[i] = append(row, slices.Repeat([]string{none}, len(t.header)-len(row))...)
	}
}

// time goes on after a failure, and returns the first.
func (p probe) time(fixtures []*fixture, repetitions int) (row timing, failure error) {
	if row.name = p.name; p.once {
		fixtures = fixtures[:1]
	}
	for _, f := range fixtures {
		took, err := repeat(repetitions, func() (action, error) {
			f.err = nil
			act := p.prepare(f)
			f.settle()
			return act, f.err
		})
		for _, cleanup := range f.cleanups {
			err = errors.Join(err, cleanup())
		}
		if f.cleanups = nil; err != nil && failure == nil {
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
		probes = append(probes, probe{name: name, prepare: func(f *fixture) action { return prepare(subject, recipes[name], f) }})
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
