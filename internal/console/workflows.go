package console

import (
	"net/url"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

func (c *console) workflowRoutes(r *router) {
	// The list shows only what getWorkflow would, so it does not need the scope of listWorkflows.
	r.section("Workflows", "/console/workflows", c.listWorkflows, "getWorkflow")
	r.route("GET /console/workflows/{id}", c.showWorkflow, "getWorkflow")
	r.route("POST /console/workflows/{id}", c.startRun, "getWorkflow", "createRun")
}

func (c *console) listWorkflows(v *visit) error {
	workflows, err := c.Workflows.ListChecked(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "workflows", Title: "Workflows", Data: workflows})
}

type workflowDetail struct {
	*workflow.Workflow
	Findings registry.Findings
	Graph    graph
	Start    startForm
	// Started is the new run, for a viewer who may not open its page.
	Started *ids.Bound
}

func (c *console) readWorkflow(v *visit) (workflowDetail, error) {
	wf, err := c.Workflows.Get(v.Context(), v.viewer.Tenant, v.PathValue("id"))
	if err != nil {
		return workflowDetail{}, err
	}
	return workflowDetail{Workflow: wf, Start: newStartForm(v.viewer.Tenant, wf)}, nil
}

func (c *console) drawWorkflow(v *visit, detail workflowDetail, problem error) error {
	var err error
	if detail.Findings, err = c.Workflows.Check(v.Context(), v.viewer.Tenant, detail.ID); err != nil {
		return err
	}
	detail.Graph = newGraph(detail.Workflow, v.query("node"))
	return c.render(v, page{Template: "workflow", Title: detail.Name, Scripted: true, Problem: problem, Data: detail})
}

func (c *console) showWorkflow(v *visit) error {
	detail, err := c.readWorkflow(v)
	if err != nil {
		return err
	}
	if started, err := ids.Parse(v.query("started")); err == nil {
		detail.Started = &started
	}
	if draft, fields := c.draft(v, detail.ID), detail.Start.fields(); draft != nil {
		form.Restore(c.withSecrets(v, draft, fields), fields...)
	}
	return c.drawWorkflow(v, detail, nil)
}

func (c *console) startRun(v *visit) error {
	detail, err := c.readWorkflow(v)
	if err != nil {
		return err
	}
	fields := detail.Start.fields()
	request, mistake := detail.Start.read(c.withSecrets(v, v.PostForm, fields))
	created, err := once(c, v, func(ack store.Ack[runs.Created]) (none runs.Created, err error) {
		if mistake != nil {
			return none, mistake
		}
		if err := c.API.CheckBody("createRun", request); err != nil {
			return none, err
		}
		return c.Runs.Create(v.Context(), *v.viewer, request, ack)
	})
	if err != nil {
		return c.drawWorkflow(v, detail, form.Blame(err, fields...))
	}
	c.dropDraft(v)
	if !c.may(v, "getRun") {
		return c.redirect(v, "/console/workflows/"+detail.ID+"?started="+url.QueryEscape(created.RunID.String()))
	}
	return c.redirect(v, itemPath("runs", created.RunID))
}
