package console

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/diagram"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	timelineEvents = 100
	// liveWait is short because deliveries change without an event to end the wait.
	liveWait = 5 * time.Second
)

func (c *console) runRoutes(r *router) {
	r.section("Runs", "/console/runs", c.listRuns, "listRunSummaries")
	r.route("GET /console/runs/{id}", c.showRun, "getRun", "pollRunEvents")
	r.route("POST /console/runs/{id}/cancel", c.control("cancelRun", c.Runs.Cancel), "cancelRun")
	r.route("POST /console/runs/{id}/pause", c.control("pauseRun", c.Runs.Pause), "pauseRun")
	r.route("POST /console/runs/{id}/resume", c.control("resumeRun", c.Runs.Resume), "resumeRun")
	r.route("POST /console/runs/{id}/fork", c.forkRun, "forkRun")
}

type runList struct {
	Runs      []runs.Summary
	Filter    runs.Filter
	Statuses  []runs.Status
	Workflows []registry.Summary
	Older     string
}

func (c *console) listRuns(v *visit) error {
	list := runList{Statuses: runs.Statuses, Filter: runs.Filter{
		WorkflowID: v.query("workflow"), Status: runs.Status(v.query("status")), Tag: v.query("tag"), Cursor: v.query("cursor"), Limit: pageSize,
	}}
	found, err := c.Runs.Summaries(v.Context(), v.viewer.Tenant, list.Filter)
	if err != nil {
		return err
	}
	list.Runs, list.Older = found.Runs, v.older(found.NextCursor)
	if c.may(v, "getWorkflow") {
		if list.Workflows, err = c.Workflows.List(v.Context(), v.viewer.Tenant); err != nil {
			return err
		}
	}
	return c.render(v, page{Template: "runs", Title: "Runs", Data: list})
}

// graph is a workflow's diagram, with a run's states if it is of one.
type graph struct {
	diagram.Diagram
	OfRun  bool
	States map[string]string
}

type runDetail struct {
	runs.Snapshot
	Graph   graph
	Outputs jsontext.Value
	Events  []runs.Event
	// Earlier and Later link to the rest of a long timeline.
	Earlier, Later string
	Deliveries     webhooks.Page
}

// AwaitsResponse reports whether the run itself has an open interrupt.
func (r runDetail) AwaitsResponse() bool { return strings.HasPrefix(string(r.Status), "waiting-") }

// ChildOf is the run that an event says was started, if any.
func (runDetail) ChildOf(event runs.Event) *ids.Bound {
	var dispatched struct {
		Child *ids.Bound `json:"childRunId"`
	}
	if event.Type != "node.dispatched" || json.Unmarshal(event.Payload, &dispatched) != nil {
		return nil
	}
	return dispatched.Child
}

// sequence reads an event's number from the query.
func (v *visit) sequence(name string) (int64, bool) {
	number, err := strconv.ParseUint(v.query(name), 10, 32)
	return int64(number), err == nil
}

func (c *console) showRun(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	if after, ok := v.sequence("after"); ok {
		follower := c.Runs.Follow(id)
		defer follower.Close()
		if _, err := follower.Next(v.Context(), after, liveWait); err != nil {
			return err
		}
	}
	var run runDetail
	if run.Snapshot, err = c.Runs.Get(v.Context(), id); err != nil {
		return err
	}
	run.Graph = graph{Diagram: diagram.Draw(run.Workflow), OfRun: true}
	if err := json.Unmarshal(run.NodeStates, &run.Graph.States); err != nil {
		return err
	}
	if err := c.readOutputs(v, &run); err != nil {
		return err
	}
	from, paging := v.sequence("from")
	if !paging {
		from = max(run.LastSequence+1-timelineEvents, 0)
	}
	if err := c.readTimeline(v, &run, from); err != nil {
		return err
	}
	if c.may(v, "listDeliveries") {
		if run.Deliveries, err = c.Webhooks.Deliveries(v.Context(), id.Tenant, webhooks.Filter{RunID: id, Limit: 10}); err != nil {
			return err
		}
	}
	p := page{Template: "run", Title: run.WorkflowID + " run", Data: run}
	if !run.Status.Terminal() && !paging {
		p.Live = itemPath("runs", id) + "?after=" + strconv.FormatInt(run.LastSequence, 10)
	}
	return c.render(v, p)
}

// readOutputs takes them from run.completed, which ends the log.
func (c *console) readOutputs(v *visit, run *runDetail) error {
	if run.Status != runs.Completed {
		return nil
	}
	log, err := c.Runs.Read(v.Context(), run.RunID, run.LastSequence-1)
	if err != nil || len(log.Events) == 0 {
		return err
	}
	var completed struct {
		Outputs jsontext.Value `json:"outputs"`
	}
	err = json.Unmarshal(log.Events[0].Payload, &completed)
	run.Outputs = completed.Outputs
	return err
}

func (c *console) readTimeline(v *visit, run *runDetail, from int64) error {
	log, err := c.Runs.Read(v.Context(), run.RunID, from-1)
	if err != nil {
		return err
	}
	run.Events = log.Events[:min(len(log.Events), timelineEvents)]
	if from > 0 {
		run.Earlier = "?from=" + strconv.FormatInt(max(from-timelineEvents, 0), 10)
	}
	if next := from + int64(len(run.Events)); next <= run.LastSequence {
		run.Later = "?from=" + strconv.FormatInt(next, 10)
	}
	return nil
}

// control is the handler for a cancel, a pause or a resume.
func (c *console) control(operation string, command runCommand) handler {
	return func(v *visit) error {
		request := runs.ControlRequest{Reason: strings.TrimSpace(form.Typed(v.PostForm, "reason"))}
		if err := c.API.CheckBody(operation, request); err != nil {
			return err
		}
		return act(c, v, "runs", func(id ids.Bound, ack store.Ack[runs.Controlled]) (runs.Controlled, error) {
			return command(v.Context(), *v.viewer, id, request, ack)
		})
	}
}

type runCommand func(context.Context, auth.Principal, ids.Bound, runs.ControlRequest, store.Ack[runs.Controlled]) (runs.Controlled, error)

func (c *console) forkRun(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	from, err := strconv.ParseInt(v.PostForm.Get("from"), 10, 64)
	if err != nil {
		return fault.Invalid("from", "give the number of the event to fork from")
	}
	forked, err := once(c, v, func(ack store.Ack[runs.Forked]) (runs.Forked, error) {
		return c.Runs.Fork(v.Context(), *v.viewer, id, runs.ForkRequest{Mode: runs.ForkMode(v.PostForm.Get("mode")), FromSeq: &from}, ack)
	})
	if err != nil {
		return err
	}
	return c.redirect(v, itemPath("runs", forked.RunID))
}
