package console

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/diagram"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/workflow"
)

func (c *console) listWorkflows(v *visit) error {
	workflows, err := c.Workflows.List(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "workflows", Title: "Workflows", Data: workflows})
}

type workflowDetail struct {
	*workflow.Workflow
	Graph  graph
	Inputs []*form.Field
	// Tags and CallbackURL are what was sent, kept to be drawn again beside an error.
	Tags, CallbackURL string
	// Started is the new run, for a viewer who may not open its page.
	Started *ids.Bound
}

func (c *console) readWorkflow(v *visit) (workflowDetail, error) {
	wf, err := c.Workflows.Get(v.Context(), v.viewer.Tenant, v.PathValue("id"))
	if err != nil {
		return workflowDetail{}, err
	}
	detail := workflowDetail{Workflow: wf, Graph: graph{Diagram: diagram.Draw(wf)}}
	for i, variable := range wf.Variables {
		if variable.Sensitive {
			variable.Default = nil
		}
		field := form.FromType("input."+strconv.Itoa(i), variable.Name, variable.Type, variable.Format, variable.Default)
		field.Key, field.Hint, field.Required = variable.Name, variable.Description, variable.Required
		if variable.Sensitive && variable.Type == "string" {
			field.Control = form.Password
		}
		detail.Inputs = append(detail.Inputs, field)
	}
	return detail, nil
}

func (c *console) drawWorkflow(v *visit, detail workflowDetail, problem error) error {
	return c.render(v, page{Template: "workflow", Title: detail.Name, Problem: problem, Data: detail})
}

func (c *console) showWorkflow(v *visit) error {
	detail, err := c.readWorkflow(v)
	if err != nil {
		return err
	}
	if started, err := ids.Parse(v.query("started")); err == nil {
		detail.Started = &started
	}
	return c.drawWorkflow(v, detail, nil)
}

func splitTags(list string) (tags []string, err error) {
	for tag := range strings.SplitSeq(list, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
		if len(tags) > limits.Tags || utf8.RuneCountInString(tag) > limits.TagLength {
			return nil, fault.Invalid("tags", fmt.Sprintf("a run may have %d tags of %d characters at most", limits.Tags, limits.TagLength))
		}
	}
	return tags, nil
}

func (c *console) startRun(v *visit) error {
	detail, err := c.readWorkflow(v)
	if err != nil {
		return err
	}
	detail.Tags, detail.CallbackURL = v.PostForm.Get("tags"), strings.TrimSpace(v.PostForm.Get("callback"))
	inputs, err := form.ReadAll(detail.Inputs, v.PostForm)
	if err != nil {
		return c.drawWorkflow(v, detail, err)
	}
	request := runs.CreateRequest{WorkflowID: detail.ID, Inputs: form.Object(inputs...), Transport: "ui"}
	if request.Tags, err = splitTags(detail.Tags); err != nil {
		return c.drawWorkflow(v, detail, err)
	}
	if detail.CallbackURL != "" {
		request.CallbackURL = &detail.CallbackURL
	}
	created, err := c.Runs.Create(v.Context(), *v.viewer, request, nil)
	if err != nil {
		return c.drawWorkflow(v, detail, err)
	}
	if !v.viewer.Has(auth.RunsRead) {
		return c.redirect(v, "/console/workflows/"+detail.ID+"?started="+url.QueryEscape(created.RunID.String()))
	}
	return c.redirect(v, itemPath("runs", created.RunID))
}
