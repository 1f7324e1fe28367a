package httpapi

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

type workflowList struct {
	Workflows []registry.Checked `json:"workflows"`
}

type revisionList struct {
	Revisions []registry.Summary `json:"revisions"`
}

func (s *Server) workflowHandlers() map[string]handler {
	current := func(c *call) (*workflow.Workflow, error) {
		return s.Workflows.Get(c.ctx, c.tenant, c.arg("workflowId").text)
	}
	asStored := func(wf *workflow.Workflow) jsontext.Value { return wf.Document }
	return map[string]handler{
		"getWorkflow":           definition((*workflow.Workflow).ProtocolDocument, current),
		"getWorkflowDefinition": definition(asStored, current),
		"getWorkflowRevision": definition(asStored, func(c *call) (*workflow.Workflow, error) {
			return s.Workflows.Revision(c.ctx, c.tenant, c.arg("workflowId").text, c.arg("revision").number)
		}),
		"listWorkflows": query(func(c *call) (workflowList, error) {
			workflows, err := s.Workflows.ListChecked(c.ctx, c.tenant)
			return workflowList{workflows}, err
		}),
		"listWorkflowRevisions": query(func(c *call) (revisionList, error) {
			revisions, err := s.Workflows.Revisions(c.ctx, c.tenant, c.arg("workflowId").text)
			return revisionList{revisions}, err
		}),
		// The registry reads the text itself, so that it can give each mistake's line.
		"putWorkflow": action(func(c *call, ack store.Ack[registry.Checked]) (registry.Checked, error) {
			return s.Workflows.Put(c.ctx, c.caller, c.arg("workflowId").text, c.body, ack)
		}),
		"deleteWorkflow": actionOnNamed("workflowId", s.Workflows.Delete),
	}
}

func definition(form func(*workflow.Workflow) jsontext.Value, find func(*call) (*workflow.Workflow, error)) handler {
	return func(c *call) error {
		wf, err := find(c)
		if err != nil || c.unchanged(wf.Hash) {
			return err
		}
		return c.sendJSON(http.StatusOK, form(wf))
	}
}
