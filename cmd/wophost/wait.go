package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
)

const exitCodesHelp = `the exit code says how the run ended:
  0  it completed, and every approval in it was accepted as asked
  1  it failed, went on without a decision at a gate, or, with
     --require-approval, completed without an approval
  3  an approval was rejected
  4  an approval timed out, or --timeout passed
  5  the host could not be reached
  6  it was cancelled
  7  an approver edited the artifact or sent it back`

var endings = map[client.Outcome]exitError{
	client.Failed:     {exitFailure, "the run failed"},
	client.Undecided:  {exitFailure, "the run went on without a decision"},
	client.Unapproved: {exitFailure, "the run completed, but nothing in it was approved"},
	client.Rejected:   {exitRejected, "rejected"},
	client.TimedOut:   {exitTimedOut, "nobody answered in time"},
	client.Cancelled:  {exitCancelled, "the run was cancelled"},
	client.Edited:     {exitNotAsAsked, "approved only with an edit"},
	client.SentBack:   {exitNotAsAsked, "sent back for changes"},
}

// farewellTimeout fits in the few seconds that a CI runner leaves between its signal and its kill.
const farewellTimeout = 5 * time.Second

// waiter follows a run to its end.
type waiter struct {
	timeout, patience             time.Duration
	cancelOnExit, requireApproval bool
}

func (w *waiter) flags(f *pflag.FlagSet) {
	w.patience = 5 * time.Minute
	f.BoolVar(&w.requireApproval, "require-approval", false, "wait for the run to end; exit 0 only if a gate was granted too")
	durationFlag(f, &w.timeout, "timeout", "stop waiting after this long (default: never)")
	durationFlag(f, &w.patience, "reconnect-for", "while waiting, how long to keep trying a host that is away")
}

// begin gives the context that bounds the whole wait.
func (w *waiter) begin(cmd *cobra.Command, c *client.Client) (context.Context, context.CancelFunc) {
	c.Patience = w.patience
	c.OnRetry = func(err error) { cmd.PrintErrf("%s; trying again\n", printable(err.Error())) }
	if w.timeout == 0 {
		return context.WithCancel(cmd.Context())
	}
	return context.WithTimeout(cmd.Context(), w.timeout)
}

func runsWatchCommand() *cobra.Command {
	cmd := define("watch RUN", "Print a run's events until it ends", `wophost runs watch "$RUN"`)
	cmd.Long = "Print a run's events, one a line, until it ends.\n\nThen " + exitCodesHelp
	var w waiter
	w.flags(cmd.Flags())
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		ctx, cancel := w.begin(cmd, c)
		defer cancel()
		return w.verdict(w.follow(ctx, c, args[0], func(event client.Event) {
			if wantsJSON(cmd) {
				fmt.Fprintln(cmd.OutOrStdout(), printable(string(event.JSON)))
			} else {
				showEvent(cmd.OutOrStdout(), event)
			}
		}))
	})
}

func (w *waiter) createAndWait(cmd *cobra.Command, c *client.Client, create client.Request) error {
	ctx, cancel := w.begin(cmd, c)
	defer cancel()
	run, err := createOrJoin(ctx, c, create)
	if err != nil {
		return w.verdict(client.End{}, err)
	}
	if !wantsJSON(cmd) {
		fmt.Fprintln(cmd.OutOrStdout(), printable(run.RunID))
	}
	end, err := w.follow(ctx, c, run.RunID, func(event client.Event) { showEvent(cmd.ErrOrStderr(), event) })
	if err != nil && w.cancelOnExit {
		cancelAbandoned(cmd, c, run.RunID)
	}
	if wantsJSON(cmd) {
		// The outcome is empty if the wait ended before the run did.
		if err := showJSON(cmd.OutOrStdout(), struct {
			createdRun
			client.End
		}{run, end}); err != nil {
			return err
		}
	}
	return w.verdict(end, err)
}

func (w *waiter) follow(ctx context.Context, c *client.Client, runID string, each func(client.Event)) (client.End, error) {
	end, err := c.Follow(ctx, runID, each)
	if w.requireApproval && end.Outcome == client.Completed && !end.Granted {
		end.Outcome = client.Unapproved
	}
	return end, err
}

// abandonedReason marks a run that --cancel-on-exit cancelled.
const abandonedReason = "the command that was waiting for it ended"

// createOrJoin passes over each run that an earlier try of the same job gave up
// on. Each next key follows from that run, so tries that overlap still share one.
// A run that had an approval is not passed over, as it may have acted on it.
func createOrJoin(ctx context.Context, c *client.Client, create client.Request) (run createdRun, err error) {
	// The true status, but at once: --cancel-on-exit can do nothing until it has the id.
	create.Wait = new(0)
	for {
		var created struct {
			createdRun
			Status string `json:"status"`
		}
		err := c.Call(ctx, create, &created)
		if run = created.createdRun; err != nil || create.IdempotencyKey == "" || created.Status != "cancelled" {
			return run, notCreated(err)
		}
		end, err := c.Peek(ctx, run.RunID)
		if err != nil || end.Outcome != client.Cancelled || end.Message != abandonedReason || end.Granted {
			return run, err
		}
		create.IdempotencyKey = idempotencyKey(create.IdempotencyKey, run.RunID)
	}
}

func cancelAbandoned(cmd *cobra.Command, c *client.Client, runID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), farewellTimeout)
	defer cancel()
	switch err := c.Call(ctx, cancelRequest(runID, abandonedReason), nil); {
	case err == nil:
		cmd.PrintErrln("Cancelled the run.")
	case !fault.Is(err, fault.RunTerminal):
		cmd.PrintErrln("Could not cancel the run:", printable(err.Error()))
	}
}

func (w *waiter) verdict(end client.End, err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return exitError{exitTimedOut, fmt.Sprintf("the run did not end within --timeout %s", (*duration)(&w.timeout))}
	case err != nil:
		return err
	case end.Outcome == client.Completed:
		return nil
	}
	exit := endings[end.Outcome]
	if end.NodeID != "" {
		exit.message += " at " + end.NodeID
	}
	if end.Message != "" {
		exit.message += ": " + printable(end.Message)
	}
	if end.Message == abandonedReason && end.Granted {
		exit.message += "\nIt had been approved, and may have acted. To start another run all the same, use a new --key"
	}
	return exit
}

func showEvent(out io.Writer, event client.Event) {
	line := []string{event.Timestamp, fmt.Sprintf("%-19s", event.Type), event.NodeID}
	textAt := textsOf(event.Payload)
	for _, path := range []string{"data.title", "action", "resolvedBy.subjectId", "reason", "error.message"} {
		if text := textAt(path); text != "" {
			line = append(line, text)
		}
	}
	fmt.Fprintln(out, printable(strings.TrimSpace(strings.Join(line, "  "))))
}
