package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"strconv"
	"time"
)

// entrant is one system on one engine, with all that was measured of it.
type entrant struct {
	name   string
	isPeer bool

	firstStart, laterStart time.Duration
	idle                   footprint
	results                map[cell]result
	// syncs is by workload.
	syncs map[string]float64
}

type cell struct {
	workload string
	clients  int
	keyed    bool
}

var systemNames = map[string]string{"wophost": "wophost", "dbos": "DBOS", "temporal": "Temporal"}

// compare measures one system at a time. It reports the others if one fails.
func compare(ctx context.Context, b *bench) (err error) {
	var entrants []*entrant
	for _, name := range b.systems.picked {
		for _, engine := range b.engines.picked {
			if name == "temporal" && engine != sqlite {
				continue // the development server has no other
			}
			if name == "temporal" && !hasProgram(name) {
				log.Print("left out Temporal: temporal is not on PATH")
				continue
			}
			err = errors.Join(err, b.withSystem(ctx, systemNames[name], engine, func(s *system) error {
				e := &entrant{name: s.name, isPeer: name != "wophost", results: map[cell]result{}, syncs: map[string]float64{}}
				entrants = append(entrants, e)
				return b.enter(ctx, e, name, s)
			}))
		}
	}
	b.reportComparison(entrants)
	return err
}

func (b *bench) enter(ctx context.Context, e *entrant, name string, s *system) (err error) {
	var h *host
	switch name {
	case "wophost":
		h = b.newHost(s)
	case "dbos":
		err = b.prepareDBOS(ctx, s)
	case "temporal":
		err = b.prepareTemporal(ctx, s)
	}
	if err != nil {
		return err
	}
	if e.firstStart, err = s.restart(ctx); err != nil {
		return err
	}
	if e.laterStart, err = b.timeStart(ctx, s); err != nil {
		return err
	}
	if err := pause(ctx, b.duration); err != nil {
		return err
	}
	if e.idle, err = s.footprint(); err != nil {
		return err
	}
	t := &tenant{address: s.address}
	if h != nil {
		if t, err = h.newTenant(ctx, "acme"); err != nil {
			return err
		}
	}
	for _, w := range workloads {
		if b.workloads.has(w.name) && (!e.isPeer || !w.wophostOnly) {
			err = errors.Join(err, b.runWorkload(ctx, e, s, t, w))
		}
	}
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

// cells lists a workload's loads: many clients first, and no key before a key.
func (b *bench) cells(w workload) (cells []cell) {
	for _, text := range b.clients.picked {
		clients, _ := strconv.Atoi(text) // the flag offers only numbers
		cells = append(cells, cell{w.name, clients, false})
		if b.keyed {
			cells = append(cells, cell{w.name, clients, true})
		}
	}
	return cells
}

func (b *bench) runWorkload(ctx context.Context, e *entrant, s *system, t *tenant, w workload) error {
	// A peer's workflow id is its idempotency key, so a peer has only one way to run.
	for _, c := range slices.DeleteFunc(b.cells(w), func(c cell) bool { return c.keyed && e.isPeer }) {
		r, err := b.measure(ctx, s, t, load{w, c.clients, c.keyed})
		if err != nil {
			return err
		}
		log.Printf("%s, %s, %d clients, keyed %t: %s runs/s", s.name, w.name, c.clients, c.keyed, figure(r.rate()))
		e.results[c] = r
	}
	if !hasProgram("strace") {
		return nil
	}
	c := t.clients(1)[0]
	defer c.close()
	if syncs, err := s.syncsPerRun(ctx, w.prepare(b.receiver, t, c)); err != nil {
		log.Printf("%s, %s: syncs were not counted: %v", s.name, w.name, err)
	} else {
		e.syncs[w.name] = syncs
	}
	return nil
}
