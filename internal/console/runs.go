package console

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	cancelRoute = "POST /console/runs/{id}/cancel"
	pauseRoute  = "POST /console/runs/{id}/pause"
)

func (c *console) runRoutes(r *router) {
	r.section("Runs", "/console/runs", c.listRuns, "listRunSummaries")
	r.route("GET /console/runs/{id}", c.showRun, "getRun", "pollRunEvents")
	r.route(cancelRoute, c.control("cancelRun", c.Runs.Cancel), "cancelRun")
	r.route(pauseRoute, c.control("pauseRun", c.Runs.Pause), "pauseRun")
	r.route("POST /console/runs/{id}/resume", c.control("resumeRun", c.Runs.Resume), "resumeRun")
	r.route("POST /console/runs/{id}/retry", c.retryRun, "retryRun")
	r.route("POST /console/runs/retry", c.retryRuns, "retryRun")
	r.route("POST /console/runs/{id}/fork", c.forkRun, "forkRun")
}

type runList struct {
	Runs []runRow
	// Search is what was typed into the one search box.
	Search    string
	Filter    runs.Filter
	Statuses  []runs.Status
	Workflows []registry.Summary
	Older     string
	Indexing  bool
}

type runRow struct {
	runs.Summary
	Starter string
	Tags    []string
}

func (c *console) listRuns(v *visit) error {
	search := strings.TrimSpace(cmp.Or(v.query("q"), v.query("tag")))
	if found, err := c.findByID(v, search); err != nil {
		return err
	} else if found != "" {
		return c.redirect(v, found)
	}
	list := runList{Search: search, Statuses: runs.Statuses, Filter: runs.Filter{
		WorkflowID: v.query("workflow"), Status: runs.Status(v.query("status")), Cursor: v.query("cursor"), Limit: pageSize,
	}}
	var err error
	if list.Filter.Search, err = c.searchOf(v); err != nil {
		return err
	}
	found, err := c.Runs.Summaries(v.Context(), v.viewer.Tenant, list.Filter)
	if err != nil {
		return err
	}
	list.Older, list.Indexing = v.older(found.NextCursor), found.Indexing
	for _, summary := range found.Runs {
		row := runRow{Summary: summary}
		// A run that cannot be read, or has just been pruned, is listed without its starter.
		if start, err := c.Runs.Start(v.Context(), summary.RunID); err == nil {
			row.Tags = start.Tags
			if row.Starter, err = c.nameOf(v.Context(), start.Owner.Subject); err != nil {
				return err
			}
		}
		list.Runs = append(list.Runs, row)
	}
	if c.may(v, "getWorkflow") {
		if list.Workflows, err = c.Workflows.List(v.Context(), v.viewer.Tenant); err != nil {
			return err
		}
	}
	return c.render(v, page{Template: "runs", Title: "Runs", Scripted: true, Data: list})
}

// findByID returns the page of the run or the request that text names, if there
// is one. It takes an id with or without its tenant, and an address that ends in one.
func (c *console) findByID(v *visit, text string) (string, error) {
	opaque := path.Base(strings.NewReplacer("~2F", "/", "%2F", "/").Replace(text))
	id, err := ids.Parse(v.viewer.Tenant + "/" + opaque)
	if err != nil || id.Key() == 0 {
		return "", nil
	}
	if _, err = c.Runs.Get(v.Context(), id); !fault.Is(err, fault.NotFound) {
		return itemPath("runs", id), err
	}
	if _, err = c.Interrupts.Get(v.Context(), *v.viewer, id, 0); !fault.Is(err, fault.NotFound) {
		return itemPath("approvals", id), err
	}
	return "", nil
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
