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
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"github.com/wophost/wophost/bench/peers/front"
)

func main() {
	var e engine
	listen := flag.String("listen", "", "address to listen on")
	file := flag.String("sqlite", "", "SQLite file")
	databaseURL := flag.String("postgres", "", "PostgreSQL URL, in place of -sqlite")
	flag.StringVar(&e.callURL, "call", "", "URL that the steps of three-calls post to")
	flag.StringVar(&e.shop.URL, "shop", "", "URL of the services that a refund calls")
	flag.StringVar(&e.shop.Secret, "secret", "", "secret that signs a refund's notices, links and events")
	flag.Parse()
	log.Fatal(e.serve(*listen, *file, *databaseURL))
}

func (e *engine) serve(listen, file, databaseURL string) (err error) {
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
	if e.dbos, err = dbos.NewContext(context.Background(), config); err != nil {
		return err
	}
	dbos.RegisterWorkflow(e.dbos, e.workflow)
	dbos.RegisterWorkflow(e.dbos, e.refund)
	if err := dbos.Launch(e.dbos); err != nil {
		return err
	}
	return front.Serve(listen, e)
}

type engine struct {
	dbos    dbos.Context
	callURL string
	shop    front.Shop
	runs    sync.Map
}

// run wakes those who wait for a workflow in process, which is DBOS's best case.
type run struct {
	handle dbos.WorkflowHandle[string]
	// atGate gets a value each time the workflow begins to wait, and stored each time a message for it is stored.
	atGate, stored chan struct{}
	messages       atomic.Int32
}

const topic = "decision"

func (e *engine) workflow(ctx dbos.Context, name string) (string, error) {
	switch name {
	case front.ThreeNodes:
		nothing := func(context.Context) (string, error) { return "", nil }
		return inTurn(ctx, nothing, nothing, nothing)
	case front.ThreeCalls:
		call := func(ctx context.Context) (string, error) { return front.Call(ctx, e.callURL) }
		return inTurn(ctx, call, call, call)
	case front.Approval:
		id, err := dbos.GetWorkflowID(ctx)
		if err != nil {
			return "", err
		}
		return e.receive(ctx, id, 24*time.Hour)
	}
	return "", fmt.Errorf("no workflow is named %q", name)
}

func inTurn(ctx dbos.Context, steps ...dbos.Step[string]) (result string, err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		result, err = dbos.RunAsStep(ctx, steps[i])
	}
	return result, err
}

// receive enters Recv only once the message is stored, because on SQLite a waiting
// Recv is woken by a fixed poll of one second. A recovered run goes straight in.
func (e *engine) receive(ctx dbos.Context, id string, timeout time.Duration) (string, error) {
	if r, err := e.find(id); err == nil {
		r.atGate <- struct{}{}
		<-r.stored
	}
	return dbos.Recv[string](ctx, topic, timeout)
}

// send returns how many messages the workflow has been sent.
func (e *engine) send(id, message string, options ...dbos.SendOption) (int, error) {
	r, err := e.find(id)
	if err != nil {
		return 0, err
	}
	if err := dbos.Send(e.dbos, id, message, topic, options...); err != nil {
		return 0, err
	}
	r.stored <- struct{}{}
	return int(r.messages.Add(1)), nil
}

func (e *engine) track(id string) *run {
	const most = len(front.Approvers)
	r := &run{atGate: make(chan struct{}, most), stored: make(chan struct{}, most)}
	e.runs.Store(id, r)
	return r
}

func (e *engine) find(id string) (*run, error) {
	found, ok := e.runs.Load(id)
	if !ok {
		return nil, fmt.Errorf("this process did not start %s", id)
	}
	return found.(*run), nil
}

func (e *engine) Start(_ context.Context, workflow, id string) (err error) {
	r := e.track(id)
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
	_, err := e.send(id, "accept")
	return err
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
