package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"
)

// system is wophost or a peer, on a new database.
type system struct {
	name     string
	dir      string
	address  string
	database *database // nil on SQLite
	// launch spawns the processes, of which the last answers HTTP on address.
	launch func(ctx context.Context) error
	// ready fails until the system can take a run.
	ready     func(*client) error
	processes []*process
}

var engineNames = map[string]string{sqlite: "SQLite", postgres: "PostgreSQL"}

// withSystem gives use a system that has not been started, and removes it afterwards.
func (b *bench) withSystem(ctx context.Context, name, engine string, use func(*system) error) (err error) {
	s := &system{name: name, ready: askReadyz}
	if s.address, err = freeAddress(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(b.dir, "system-"); err != nil {
		return err
	}
	if engine == postgres {
		if s.database, err = openDatabase(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.database.close()) }()
	}
	defer func() {
		s.stop()
		err = errors.Join(err, os.RemoveAll(s.dir))
	}()
	return use(s)
}

func (s *system) spawn(ctx context.Context, env []string, program string, args ...string) error {
	p, err := spawn(ctx, s.dir, env, program, args...)
	if err == nil {
		s.processes = append(s.processes, p)
	}
	return err
}

func (s *system) newest() *process { return s.processes[len(s.processes)-1] }

// restart stops the system if it is running, and times its start until it is ready.
func (s *system) restart(ctx context.Context) (time.Duration, error) {
	s.stop()
	c := newClient(s.address, "")
	defer c.close()
	began := time.Now()
	if err := s.launch(ctx); err != nil {
		return 0, err
	}
	err := s.newest().await(ctx, func() bool { return s.ready(c) == nil })
	return time.Since(began), err
}

func askReadyz(c *client) error {
	_, err := c.get("/readyz")
	return err
}

func (s *system) stop() {
	for _, p := range slices.Backward(s.processes) {
		p.stop()
	}
	s.processes = nil
}

func (s *system) pids() (pids []int) {
	for _, p := range s.processes {
		pids = append(pids, p.pid)
	}
	return pids
}

// footprint is what a system and its PostgreSQL server use.
type footprint struct{ own, database usage }

func (s *system) footprint() (f footprint, err error) {
	var errs [3]error
	var pids []int
	pids, errs[0] = s.database.pids()
	f.database, errs[1] = usageOf(pids...)
	f.own, errs[2] = usageOf(s.pids()...)
	return f, errors.Join(errs[:]...)
}

func (f footprint) memory() string {
	if f.database.pss == 0 {
		return mebibytes(f.own.rss)
	}
	return mebibytes(f.own.rss) + " + " + mebibytes(f.database.pss)
}

// effort is what has been spent on a system so far. Unlike a footprint, it is cheap to take.
type effort struct {
	// cpu is that of the system and its PostgreSQL server.
	cpu, generatorCPU time.Duration
	// roundTrips are counted only for a database that is away.
	roundTrips int64
}

func (s *system) effort() (e effort, err error) {
	pids, err := s.database.pids()
	for _, pid := range append(pids, s.pids()...) {
		e.cpu += cpuTime(pid)
	}
	e.generatorCPU = cpuTime(os.Getpid())
	if s.database != nil && err == nil {
		var ended time.Duration
		ended, err = s.database.endedCPU()
		e.cpu += ended
	}
	if s.database.isAway() {
		e.roundTrips = s.database.relay.roundTrips.Load()
	}
	return e, err
}

// settle waits a while for the work that a load left behind, such as
// compaction, so that it counts against this system and does not slow the next.
func (s *system) settle(ctx context.Context) (effort, error) {
	const step, longest = 40 * time.Millisecond, 3 * time.Second
	now, err := s.effort()
	for range longest / step {
		before := now
		if err := errors.Join(err, pause(ctx, step)); err != nil {
			return now, err
		}
		if now, err = s.effort(); now.cpu-before.cpu < step/8 {
			break
		}
	}
	return now, err
}
