package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs"
)

const (
	retriesAtOnce = 8
	// retryPatience rides out a quota that the retries themselves have filled.
	retryPatience = 2 * time.Minute
)

// What can become of one run.
const (
	wasRetried     = "retried"
	wouldBeRetried = "would be retried"
	retriedBefore  = "already retried"
	notRetryable   = "skipped"
)

type retryResult struct {
	RunID     string `json:"runId"`
	Result    string `json:"result"`
	RetriedAs string `json:"retriedAs,omitempty"`
	Note      string `json:"note,omitempty"`
}

func runsRetryCommand() *cobra.Command {
	cmd := define("retry [RUN...]", "Go on with failed runs from where they failed",
		`wophost runs retry "$RUN"`, "wophost runs retry --workflow payout --since 2h --dry-run", `wophost runs retry "$RUN" --definition latest`)
	cmd.Long = "Go on with failed runs from where they failed. No completed call is repeated, no approver is asked again,\n" +
		"and a run is retried once however often this is run."
	cmd.Args = cobra.ArbitraryArgs
	f := cmd.Flags()
	workflowID := f.String("workflow", "", "retry this workflow's failed runs, in place of naming runs")
	since := f.String("since", "", "those that failed after this RFC 3339 `time`, or within this long")
	definition := f.String("definition", "", "latest uses today's definition, and needs the scope admin")
	dryRun := f.Bool("dry-run", false, "say what would be retried, and change nothing")
	complete(cmd, "definition", runs.LatestDefinition)
	for _, name := range []string{"workflow", "since", "definition"} {
		ignoreEnvironment(cmd, name)
	}

	return remote(cmd, func(cmd *cobra.Command, named []string, c *client.Client) (err error) {
		if err := refuseEmpty(cmd, "workflow", "since", "definition"); err != nil {
			return err
		}
		chosen := named
		switch {
		case slices.Contains(named, ""):
			return usageErrorf("an argument is empty; is a shell variable unset?")
		case len(named) > 0 && *workflowID+*since != "", len(named) == 0 && *since == "":
			return usageErrorf("give either the ids of runs, or --since with or without --workflow")
		case len(named) == 0:
			if chosen, err = failedSince(cmd.Context(), c, *workflowID, *since); err != nil {
				return err
			}
		}
		c.Patience = retryPatience
		one := retryOne
		if *dryRun {
			one = previewOne
		}
		results, stopped := retryEach(cmd, chosen, func(ctx context.Context, id string) (retryResult, error) { return one(ctx, c, id, *definition) })
		if stopped != nil && len(results) == 0 {
			return stopped
		}
		err = showList(cmd, results, "No run has failed in that time and is still to be retried.",
			[]column{{"RUN", "runId"}, {"RESULT", "result"}, {"RETRY", "retriedAs"}, {"NOTE", "note"}})
		skipped := summarizeRetries(cmd, results)
		if stopped == nil && skipped > 0 && len(named) > 0 {
			stopped = fmt.Errorf("%s cannot be retried", plural(skipped, "run"))
		}
		return errors.Join(stopped, err)
	})
}

// failedSince lists runs oldest first. A run may fail long after it started, so every failed one is looked at.
func failedSince(ctx context.Context, c *client.Client, workflowID, since string) (found []string, err error) {
	from, err := parseMoment("--since", since)
	if err != nil {
		return nil, err
	}
	items, _, err := c.List(ctx, "/admin/runs", url.Values{"status": {"failed"}, "workflowId": {workflowID}, "limit": {"100"}}, "runs", 0)
	for _, item := range slices.Backward(items) {
		var run struct {
			RunID       string    `json:"runId"`
			CompletedAt time.Time `json:"completedAt"`
			RetriedAs   string    `json:"retriedAs"`
		}
		if err := json.Unmarshal(item, &run); err != nil {
			return nil, err
		}
		if run.RetriedAs == "" && !run.CompletedAt.Before(from) {
			found = append(found, run.RunID)
		}
	}
	return found, err
}

// retryEach stops at the first error that is not about one run, and returns the results so far.
func retryEach(cmd *cobra.Command, runIDs []string, one func(context.Context, string) (retryResult, error)) ([]retryResult, error) {
	var (
		results  = make([]retryResult, len(runIDs))
		progress sync.Mutex
		done     int
		reported = time.Now()
	)
	group, ctx := errgroup.WithContext(cmd.Context())
	group.SetLimit(retriesAtOnce)
	for i, id := range runIDs {
		group.Go(func() error {
			result, err := one(ctx, id)
			if fault.Is(err, fault.RunStateConflict) || fault.Is(err, fault.RunAlreadyActive) || fault.Is(err, fault.NotFound) {
				result = retryResult{Result: notRetryable, Note: fault.From(err).Message}
			} else if err != nil {
				return err
			}
			result.RunID = id
			results[i] = result
			progress.Lock()
			defer progress.Unlock()
			if done++; time.Since(reported) > time.Second {
				cmd.PrintErrf("%d of %d\n", done, len(runIDs))
				reported = time.Now()
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(results, func(r retryResult) bool { return r.RunID == "" }), err
}

func retryOne(ctx context.Context, c *client.Client, id, definition string) (retryResult, error) {
	var answer runs.Retried
	err := c.Call(ctx, client.Request{Method: http.MethodPost, Path: client.Path("admin", "runs", id, "retry"), Body: runs.RetryRequest{Definition: definition}}, &answer)
	result := retryResult{Result: wasRetried, RetriedAs: answer.RunID.String(), Note: changesNote(answer.Changes)}
	if answer.AlreadyRetried {
		result.Result = retriedBefore
	}
	return result, err
}

func previewOne(ctx context.Context, c *client.Client, id, definition string) (retryResult, error) {
	request := client.Request{Method: http.MethodGet, Path: client.Path("admin", "runs", id, "retry")}
	if definition != "" {
		request.Query = url.Values{"definition": {definition}}
	}
	var preview runs.RetryPreview
	switch err := c.Call(ctx, request, &preview); {
	case err != nil:
		return retryResult{}, err
	case !preview.RetriedAs.IsZero():
		return retryResult{Result: retriedBefore, RetriedAs: preview.RetriedAs.String()}, nil
	case !preview.Retryable:
		return retryResult{Result: notRetryable, Note: preview.Reason}, nil
	}
	return retryResult{Result: wouldBeRetried, Note: strings.TrimSpace("at " + strings.Join(preview.Nodes, ", ") + " " + changesNote(preview.Changes))}, nil
}

func changesNote(changes []string) string {
	if len(changes) == 0 {
		return ""
	}
	return "(changed: " + strings.Join(changes, "; ") + ")"
}

func summarizeRetries(cmd *cobra.Command, results []retryResult) (skipped int) {
	counts := map[string]int{}
	for _, r := range results {
		counts[r.Result]++
	}
	var parts []string
	for _, result := range []string{wasRetried, wouldBeRetried, retriedBefore, notRetryable} {
		if counts[result] > 0 {
			parts = append(parts, fmt.Sprint(counts[result], " ", result))
		}
	}
	if parts != nil {
		cmd.PrintErrln(strings.Join(parts, ", ") + ".")
	}
	return counts[notRetryable]
}
