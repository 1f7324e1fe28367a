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
	launch    func(ctx context.Context) error
	processes []*process
}

var engineNames = map[string]string{sqlite: "SQLite", postgres: "PostgreSQL"}

// withSystem gives use a system that has not been started, and removes it afterwards.
func (b *bench) withSystem(ctx context.Context, name, engine string, use func(*system) error) (err error) {
	s := &system{name: name + ", " + engineNames[engine]}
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
		defer func() { err = errors.Join(err, s.database.Remove()) }()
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
	err := s.newest().await(ctx, func() bool {
		_, err := c.get("/readyz")
		return err == nil
	})
	return time.Since(began), err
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

// footprint is what a system, its PostgreSQL server and the load generator use.
type footprint struct{ own, database, generator usage }

func (s *system) footprint() (f footprint, err error) {
	var errs [4]error
	var pids []int
	pids, errs[0] = s.database.pids()
	f.database, errs[1] = usageOf(pids...)
	f.own, errs[2] = usageOf(s.pids()...)
	f.generator, errs[3] = usageOf(os.Getpid())
	return f, errors.Join(errs[:]...)
}

func (f footprint) cpu() time.Duration { return f.own.cpu + f.database.cpu }

func (f footprint) memory() string {
	if f.database.pss == 0 {
		return mebibytes(f.own.rss)
	}
	return mebibytes(f.own.rss) + " + " + mebibytes(f.database.pss)
}
