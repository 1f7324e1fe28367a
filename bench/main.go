// Command bench builds wophost and measures it through its public interfaces, on
// loopback, beside its peers. It prints Markdown; docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	sqlite   = "sqlite"
	postgres = "postgres"
)

type options struct {
	suites, engines, systems, workloads, clients, rows choice

	duration    time.Duration
	repetitions int
	keyed       bool
	steady      time.Duration
	timeout     time.Duration
	binary      string
	only        string
	against     string
	rounds      int
	all         bool
	quick       bool

	backlog, stored, streams, large int
}

type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"compare", compare}, {"distant", distant}, {"startup", startup}, {"delivery", delivery}, {"growth", growth}, {"vacuum", vacuum},
	{"breadth", breadth}, {"neighbours", neighbours}, {"versus", versus},
}

func main() {
	log.SetFlags(log.Ltime)
	// The generator shares the machine with what it measures.
	debug.SetGCPercent(800)
	if err := run(parseFlags()); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() *options {
	o := &options{}
	o.suites.define("suites", "suites to run", names(suites, func(s suite) string { return s.name }))
	o.engines.define("engines", "databases", []string{sqlite, postgres})
	o.systems.define("systems", "compare, distant, startup: systems", names(products, func(p product) string { return p.name }))
	o.workloads.define("workloads", "compare, distant, vacuum, versus: workloads", names(workloads, func(w workload) string { return w.name }))
	o.clients.define("clients", "compare, distant, versus: numbers of clients", []string{"64", "1"})
	flag.BoolVar(&o.keyed, "idempotency", false, "put an Idempotency-Key on each POST of every workload, as the refund always does")
	flag.DurationVar(&o.duration, "duration", time.Second, "length of a system's turn; other timed phases are multiples of it")
	flag.IntVar(&o.repetitions, "repetitions", 3, "times that a start or a request is timed, of which the median is reported")
	flag.DurationVar(&o.timeout, "timeout", time.Hour, "give up after this long")
	flag.StringVar(&o.binary, "binary", "", "measure this wophost executable in place of a new build")
	flag.IntVar(&o.backlog, "backlog", 100_000, "delivery: deliveries queued behind the hanging endpoints")
	flag.IntVar(&o.stored, "stored", 1_000_000, "growth: runs to store, a tenth of them waiting")
	flag.IntVar(&o.streams, "streams", 10_000, "growth: event streams to hold open")
	flag.DurationVar(&o.steady, "steady", 10*time.Minute, "vacuum: length of the steady load, which is reported in ten parts")
	flag.IntVar(&o.large, "large", 1000, "breadth: nodes, KiB of input, subscriptions and approvers, and a tenth of the events")
	flag.StringVar(&o.only, "only", "", "breadth: time only what has this in its name")
	flag.BoolVar(&o.all, "all", false, "breadth: print every row, not only the slowest")
	o.rows.define("rows", "neighbours: rows", rowNames())
	flag.BoolVar(&o.quick, "quick", false, "neighbours: a tenth of the stored runs and timeouts, on SQLite unless -engines is given")
	flag.StringVar(&o.against, "against", "", "versus: compare with this wophost executable; alone, it runs only that suite")
	flag.IntVar(&o.rounds, "rounds", 5, "turns that each system takes at a load; each round gives one ratio")
	flag.Parse()
	switch {
	case o.suites.given:
	case o.against != "":
		o.suites.picked = []string{"versus"}
	case o.rows.given || o.quick:
		o.suites.picked = []string{"neighbours"}
	}
	if o.quick && !o.engines.given {
		o.engines.picked = []string{sqlite}
	}
	return o
}

func run(o *options) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("%q is not a flag; choose suites with -suites", flag.Arg(0))
	}
	if min(o.duration, o.steady) <= 0 || min(o.repetitions, o.rounds, o.backlog, o.stored, o.streams, o.large) < 1 {
		return errors.New("durations, repetitions and sizes must be above 0")
	}
	if o.large > 1000 {
		return errors.New("-large is at most 1000, past which wophost refuses the inputs")
	}
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, errors.New("-timeout has passed"))
	defer cancel()

	b, err := openBench(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, context.Cause(ctx), b.close()) }()
	if err := b.describe(ctx); err != nil {
		return err
	}
	for _, s := range suites {
		if !o.suites.has(s.name) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		if failure := s.run(ctx, b); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		log.Printf("%s took %s", s.name, time.Since(began).Round(time.Second))
	}
	return err
}

// choice is a flag that picks some of a list, and all of it by default.
type choice struct {
	picked []string
	given  bool
}

func (c *choice) define(name, usage string, offered []string) {
	c.picked = offered
	flag.Func(name, usage+" (`list` from "+strings.Join(offered, ",")+")", func(text string) error {
		c.picked, c.given = strings.Split(text, ","), true
		for _, item := range c.picked {
			if !slices.Contains(offered, item) {
				return fmt.Errorf("%q is not one of %s", item, strings.Join(offered, ", "))
			}
		}
		return nil
	})
}

func (c *choice) has(item string) bool { return slices.Contains(c.picked, item) }

func names[T any](items []T, name func(T) string) (list []string) {
	for _, item := range items {
		list = append(list, name(item))
	}
	return list
}
