package agents

import (
	"context"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

const maxDescriptionRunes = 4000

// ToolRequest asks for approval of a call to another server's tool.
type ToolRequest struct {
	WorkflowID string `json:"workflowId"`
	// Server is a name for people. Fingerprint tells it from another server of that name.
	Server      string         `json:"server"`
	Fingerprint string         `json:"fingerprint,omitempty"`
	Tool        string         `json:"tool"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Arguments   jsontext.Value `json:"arguments"`
	Timeout     string         `json:"timeout,omitempty"`
}

// Ask opens or joins the request. The workflow gets those of the inputs that it declares.
func (s *Service) Ask(ctx context.Context, caller auth.Principal, request ToolRequest) (Status, error) {
	wf, err := s.Workflows.Startable(ctx, caller.Tenant, request.WorkflowID)
	if err != nil {
		return Status{}, err
	}
	if !wf.Takes("artifact") {
		return Status{}, fault.Invalid("workflowId", "the workflow "+wf.ID+" must take the call's arguments as an input named artifact, and show it at its gate")
	}
	description := fmt.Sprintf("An agent asks to call the tool %s of the server %s. It runs once, with the arguments that you approve.", request.Tool, request.Server)
	if request.Description != "" {
		description += "\n\nThe server describes the tool so:\n" + clip.Runes(request.Description, maxDescriptionRunes)
	}
	inputs := expr.Values{
		"title": expr.String(fmt.Sprintf("Call %s on %s?", request.Tool, request.Server)), "description": expr.String(description),
		"artifact": expr.Plain(request.Arguments), "schema": expr.Plain(request.Schema),
		"server": expr.String(request.Server), "tool": expr.String(request.Tool),
	}
	if request.Timeout != "" {
		inputs["timeout"] = expr.String(request.Timeout)
	}
	maps.DeleteFunc(inputs, func(name string, value expr.Value) bool { return value.Real == nil || !wf.Takes(name) })
	return s.Open(ctx, caller, Call{
		WorkflowID: wf.ID, Inputs: inputs.Object().Real, Scope: fmt.Sprintf("%q %q %q", request.Server, request.Fingerprint, request.Tool),
	})
}
