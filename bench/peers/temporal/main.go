// Command temporal is the worker and the client that run the workloads on a Temporal server.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/wophost/wophost/bench/peers/front"
)

const (
	queue  = "bench"
	signal = "decision"
)

func main() {
	listen := flag.String("listen", "", "address to listen on")
	server := flag.String("server", "", "address of the Temporal server")
	callURL := flag.String("call", "", "URL that the steps of three-calls post to")
	flag.Parse()
	log.Fatal(serve(*listen, *server, *callURL))
}

func serve(listen, server, callURL string) error {
	c, err := client.Dial(client.Options{HostPort: server, Logger: sdklog.NewStructuredLogger(slog.Default())})
	if err != nil {
		return err
	}
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: 16, MaxConcurrentActivityTaskPollers: 16})
	w.RegisterWorkflowWithOptions(threeNodes, workflow.RegisterOptions{Name: front.ThreeNodes})
	w.RegisterWorkflowWithOptions(approval, workflow.RegisterOptions{Name: front.Approval})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error { return threeCalls(ctx, callURL) },
		workflow.RegisterOptions{Name: front.ThreeCalls})
	w.RegisterActivity(front.Call)
	if err := w.Start(); err != nil {
		return err
	}
	return front.Serve(listen, engine{c})
}

// threeNodes uses local activities, whose results share one commit.
func threeNodes(ctx workflow.Context) (err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
	for i := 0; i < 3 && err == nil; i++ {
		err = workflow.ExecuteLocalActivity(ctx, nothing).Get(ctx, nil)
	}
	return err
}

func nothing(context.Context) error { return nil }

// threeCalls needs ordinary activities, to commit each result before the next call.
func threeCalls(ctx workflow.Context, url string) (err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	for i := 0; i < 3 && err == nil; i++ {
		err = workflow.ExecuteActivity(ctx, front.Call, url).Get(ctx, nil)
	}
	return err
}

func approval(ctx workflow.Context) error {
	workflow.GetSignalChannel(ctx, signal).Receive(ctx, nil)
	return nil
}

type engine struct{ client client.Client }

func (e engine) Start(ctx context.Context, name, id string) error {
	_, err := e.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: queue, EnableEagerStart: true}, name)
	return err
}

func (e engine) AwaitGate(ctx context.Context, id string) error {
	history := e.client.GetWorkflowHistory(ctx, id, "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for history.HasNext() {
		event, err := history.Next()
		if err != nil || event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			return err
		}
	}
	return errors.New("the workflow ended before its gate")
}

func (e engine) Approve(ctx context.Context, id string) error {
	return e.client.SignalWorkflow(ctx, id, "", signal, "accept")
}

func (e engine) AwaitEnd(ctx context.Context, id string) error {
	return e.client.GetWorkflow(ctx, id, "").Get(ctx, nil)
}
