package mount

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	// A page ends with the tool that reaches either of these.
	toolsInPage = 100
	pageBytes   = 1 << 20
	// listTTL is how long a client may keep the list, in milliseconds. A call is always judged by today's definition.
	listTTL = 10_000
)

// listTools offers the workflows that the caller could start. A cursor is the last name given.
func (m *Mount) listTools(ctx context.Context, request *mcp.ListToolsRequest) (*mcp.ListToolsResult, error) {
	tenant, after := exchangeOf(ctx).Caller.Tenant, ""
	if request.Params != nil {
		after = request.Params.Cursor
	}
	ctx, end, err := m.reads.Begin(ctx, tenant, "tools/list")
	if err != nil {
		return nil, err
	}
	defer end()
	summaries, err := m.Calls.Workflows.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	names := []string{agents.ReplyTool}
	for _, summary := range summaries {
		names = append(names, summary.ID)
	}
	slices.Sort(names)
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{TTLMs: listTTL, CacheScope: "private"}}
	size := 0
	for _, name := range slices.Compact(names) {
		switch {
		case name <= after:
		case len(list.Tools) == toolsInPage || size >= pageBytes:
			list.NextCursor = list.Tools[len(list.Tools)-1].Name
		case name == agents.ReplyTool:
			list.Tools = append(list.Tools, &mcp.Tool{Name: name, Description: agents.ReplyDescription, InputSchema: agents.ReplySchema})
		default:
			if wf, err := m.Calls.Workflows.Startable(ctx, tenant, name); err == nil {
				tool, bytes := toolOf(wf)
				list.Tools, size = append(list.Tools, tool), size+bytes
			} else if fault.From(err).Code.Status() >= http.StatusInternalServerError {
				return nil, err
			}
		}
	}
	m.awaitEncoding(ctx, size)
	return list, nil
}

func toolOf(wf *workflow.Workflow) (_ *mcp.Tool, bytes int) {
	properties := expr.Values{}
	var required []expr.Value
	for _, input := range wf.Inputs() {
		keywords, _ := expr.Plain(input.Schema()).Members() // it is an object
		switch {
		case input.Sensitive:
			keywords["writeOnly"] = expr.Bool(true)
		case input.Default != nil:
			keywords["default"] = expr.Plain(input.Default)
		}
		if input.Required && input.Default == nil {
			required = append(required, expr.String(input.Name))
		}
		properties[input.Name] = keywords.Object()
	}
	schema := expr.Values{
		"type": expr.String("object"), "properties": properties.Object(), "required": expr.Array(required), "additionalProperties": expr.Bool(false),
	}
	encoded, description := json.RawMessage(schema.Object().Real), cmp.Or(wf.Description, wf.Name)
	return &mcp.Tool{Name: wf.ID, Title: wf.Name, Description: description, InputSchema: encoded}, len(encoded) + len(description)
}
