package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"strconv"
	"time"
)

// product is wophost or a peer.
type product struct {
	name, title string
	// program must be on PATH, unless it is "".
	program string
	// engines are those that it runs on. Any store on the local disk counts as SQLite.
	engines []string
	// lacks names the workloads that it does not run.
	lacks []string
	// prepare sets the system's launch. It returns what makes a target of the running system.
	prepare func(*bench, context.Context, *system) (attach func() (*target, error), err error)
}

var products = []product{
	{name: "wophost", title: "wophost", engines: []string{sqlite, postgres}, prepare: (*bench).prepareWophost},
	{name: "restate", title: "Restate", program: "restate-server", engines: []string{sqlite}, lacks: []string{callback.name}, prepare: (*bench).prepareRestate},
	{name: "dbos", title: "DBOS", engines: []string{sqlite, postgres}, lacks: []string{callback.name}, prepare: (*bench).prepareDBOS},
	{name: "temporal", title: "Temporal", program: "temporal", engines: []string{sqlite}, lacks: []string{callback.name, refund.name}, prepare: (*bench).prepareTemporal},
}

// entrant is one product on one engine, with all that was measured of it.
type entrant struct {
	product
	engine string
	target *target
	// results is by workload.
	results map[string]*result
}

type result struct {
	// turns is by the number of clients.
	turns  map[int]turns
	memory string
	syncs  string
}

func (e *entrant) isPeer() bool { return e.name != "wophost" }

func (e *entrant) label() string {
	if len(e.engines) == 1 {
		return e.title
	}
	return e.title + ", " + engineNames[e.engine]
}

// entrants lists the chosen products on each of the engines.
func (b *bench) entrants(engines ...string) (entrants []*entrant) {
	for _, engine := range engines {
		for _, p := range products {
			switch {
			case !b.systems.has(p.name) || !slices.Contains(p.engines, engine):
			case p.program != "" && !hasProgram(p.program):
				log.Printf("left out %s: %s is not on PATH", p.title, p.program)
			default:
				entrants = append(entrants, &entrant{product: p, engine: engine, results: map[string]*result{}})
			}
		}
	}
	return entrants
}

// compare measures wophost beside its peers.
func compare(ctx context.Context, b *bench) error {
	entrants := b.entrants(b.engines.picked...)
	err := b.withEntrants(ctx, entrants, 0, func() error { return b.contest(ctx, entrants, b.chosenWorkloads()) })
	printRatios("Beside the best peer", entrants, true)
	printDetails("Each system", entrants, "Syncs a run", func(r *result) string { return r.syncs })
	return err
}

// distant repeats the comparison with PostgreSQL a millisecond away.
func distant(ctx context.Context, b *bench) error {
	if !b.engines.has(postgres) {
		return nil
	}
	entrants := b.entrants(postgres)
	err := b.withEntrants(ctx, entrants, time.Millisecond, func() error {
		return b.contest(ctx, entrants, slices.DeleteFunc(b.chosenWorkloads(), func(w workload) bool { return w.name == callback.name }))
	})
	printRatios("With the database 1 ms away", entrants, false)
	printDetails("Each system, 1 ms away", entrants, "Round trips a run", func(r *result) string {
		if r.turns[1] == nil {
			return none
		}
		return figure(r.turns[1].median(func(t turn) float64 { return t.roundTrips }))
	})
	printDelays(entrants)
	return err
}

// withEntrants keeps all of them running during use, each on a new database that is a round trip of delay away.
func (b *bench) withEntrants(ctx context.Context, entrants []*entrant, delay time.Duration, use func() error) error {
	if len(entrants) == 0 {
		return use()
	}
	e := entrants[0]
	return b.withSystem(ctx, e.label(), e.engine, func(s *system) error {
		if delay > 0 {
			if err := s.database.moveAway(ctx, delay); err != nil {
				return err
			}
		}
		attach, err := e.prepare(b, ctx, s)
		if err != nil {
			return err
		}
		if _, err := s.restart(ctx); err != nil {
			return err
		}
		if e.target, err = attach(); err != nil {
			return err
		}
		return b.withEntrants(ctx, entrants[1:], delay, use)
	})
}

// contest goes on to the other workloads if one fails.
func (b *bench) contest(ctx context.Context, entrants []*entrant, chosen []workload) (err error) {
	for _, w := range chosen {
		able := slices.DeleteFunc(slices.Clone(entrants), func(e *entrant) bool { return slices.Contains(e.lacks, w.name) })
		err = errors.Join(err, b.runWorkload(ctx, able, w))
	}
	return err
}

func (b *bench) runWorkload(ctx context.Context, entrants []*entrant, w workload) error {
	var targets []*target
	for _, e := range entrants {
		targets = append(targets, e.target)
		e.results[w.name] = &result{turns: map[int]turns{}, memory: none, syncs: none}
	}
	for _, l := range b.loads(w) {
		all, err := b.alternate(ctx, l, b.duration, targets...)
		if err != nil {
			return err
		}
		for i, e := range entrants {
			r := e.results[w.name]
			r.turns[l.clients] = all[i]
			if l.clients == manyClients {
				used, err := e.target.footprint()
				if err != nil {
					return err
				}
				r.memory = used.memory()
			}
		}
	}
	for _, e := range entrants {
		if !hasProgram("strace") || e.target.database.isAway() {
			continue
		}
		if syncs, err := b.syncsPerRun(ctx, e.target, w); err != nil {
			log.Printf("%s, %s: syncs were not counted: %v", e.label(), w.name, err)
		} else {
			e.results[w.name].syncs = figure(syncs)
		}
	}
	return nil
}

func (o *options) chosenWorkloads() []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !o.workloads.has(w.name) })
}

func (o *options) loads(w workload) (loads []load) {
	for _, text := range o.clients.picked {
		clients, _ := strconv.Atoi(text) // the flag offers only numbers
		loads = append(loads, load{w, clients})
	}
	return loads
}
