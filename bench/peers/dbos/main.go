// Command dbos runs the workloads on DBOS Transact.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"github.com/wophost/wophost/bench/peers/front"
)

func main() {
	listen := flag.String("listen", "", "address to listen on")
	file := flag.String("sqlite", "", "SQLite file")
	databaseURL := flag.String("postgres", "", "PostgreSQL URL, in place of -sqlite")
	callURL := flag.String("call", "", "URL that the steps of three-calls post to")
	flag.Parse()
	log.Fatal(serve(*listen, *file, *databaseURL, *callURL))
}

func serve(listen, file, databaseURL, callURL string) (err error) {
	config := dbos.Config{
		AppName: "bench", DatabaseURL: databaseURL,
		// Without a version, DBOS hashes its own executable at each start.
		ApplicationVersion: "1",
		Logger:             slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if databaseURL == "" {
		// DBOS's own pool uses synchronous=NORMAL, which does not sync a commit.
		config.SQLiteSystemDB, err = sql.Open("sqlite", file+"?_txlock=immediate&_pragma=busy_timeout(5000)"+
			"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)&_pragma=cache_size(-65536)")
		if err != nil {
			return err
		}
		// More connections only contend for the write lock.
		config.SQLiteSystemDB.SetMaxOpenConns(1)
	}
	e := &engine{callURL: callURL}
	if e.dbos, err = dbos.NewContext(context.Background(), config); err != nil {
		return err
	}
	dbos.RegisterWorkflow(e.dbos, e.workflow)
	if err := dbos.Launch(e.dbos); err != nil {
		return err
	}
	return front.Serve(listen, e)
}

type engine struct {
	dbos    dbos.Context
	callURL string
	runs    sync.Map
}

// run wakes those who wait for a workflow in process, which is DBOS's best case.
type run struct {
	handle           dbos.WorkflowHandle[string]
	atGate, approved chan struct{}
}

const topic = "decision"

func (e *engine) workflow(ctx dbos.Context, name string) (string, error) {
	nothing := func(context.Context) (string, error) { return "", nil }
	switch name {
	case front.ThreeNodes:
		return threeSteps(ctx, nothing)
	case front.ThreeCalls:
		return threeSteps(ctx, func(ctx context.Context) (string, error) { return front.Call(ctx, e.callURL) })
	case front.Approval:
		return e.gate(ctx)
	}
	return "", fmt.Errorf("no workflow is named %q", name)
}

func threeSteps(ctx dbos.Context, step dbos.Step[string]) (result string, err error) {
	for i := 0; i < 3 && err == nil; i++ {
		result, err = dbos.RunAsStep(ctx, step)
	}
	return result, err
}

// gate enters Recv only once the message is stored, because on SQLite a waiting
// Recv is woken by a fixed poll of one second. A recovered run goes straight in.
func (e *engine) gate(ctx dbos.Context) (string, error) {
	id, err := dbos.GetWorkflowID(ctx)
	if err != nil {
		return "", err
	}
	if r, err := e.find(id); err == nil {
		close(r.atGate)
		<-r.approved
	}
	return dbos.Recv[string](ctx, topic, 24*time.Hour)
}

func (e *engine) find(id string) (*run, error) {
	found, ok := e.runs.Load(id)
	if !ok {
		return nil, fmt.Errorf("this process did not start %s", id)
	}
	return found.(*run), nil
}

func (e *engine) Start(_ context.Context, workflow, id string) (err error) {
	r := &run{atGate: make(chan struct{}), approved: make(chan struct{})}
	e.runs.Store(id, r)
	r.handle, err = dbos.RunWorkflow(e.dbos, e.workflow, workflow, dbos.WithWorkflowID(id))
	return err
}

func (e *engine) AwaitGate(_ context.Context, id string) error {
	r, err := e.find(id)
	if err == nil {
		<-r.atGate
	}
	return err
}

func (e *engine) Approve(_ context.Context, id string) error {
	r, err := e.find(id)
	if err != nil {
		return err
	}
	defer close(r.approved)
	return dbos.Send(e.dbos, id, "accept", topic)
}

func (e *engine) AwaitEnd(_ context.Context, id string) error {
	r, err := e.find(id)
	if err != nil {
		return err
	}
	e.runs.Delete(id)
	_, err = r.handle.GetResult()
	return err
}
