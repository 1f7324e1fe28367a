package mcpwrap

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/wophost/wophost/internal/agents"
)

// maxToolPages stops a server whose list never ends.
const maxToolPages = 100

// members are the parts of a JSON object that are passed on unread.
type members = map[string]jsontext.Value

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	InputSchema jsontext.Value `json:"inputSchema,omitzero"`
	Rest        members        `json:",embed"`
}

type toolList struct {
	Tools      []tool  `json:"tools"`
	NextCursor string  `json:"nextCursor,omitempty"`
	Rest       members `json:",embed"`
}

// readToolList remembers what the server says of its tools, to show it to approvers.
func (p *proxy) readToolList(response *jsonrpc.Response) (list toolList, err error) {
	if response.Error != nil {
		return list, response.Error
	}
	if err := json.Unmarshal(response.Result, &list); err != nil {
		return list, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range list.Tools {
		p.tools[t.Name] = t
	}
	return list, nil
}

// noteToolList hides the denied tools from the agent, and adds the one for replies.
func (p *proxy) noteToolList(response *jsonrpc.Response) *jsonrpc.Response {
	list, err := p.readToolList(response)
	if err != nil {
		return response
	}
	offered := make([]tool, 0, len(list.Tools)+1)
	for _, t := range list.Tools {
		if !p.Policy.denies(t.Name) && t.Name != agents.ReplyTool {
			offered = append(offered, t)
		}
	}
	if list.NextCursor == "" {
		offered = append(offered, tool{Name: agents.ReplyTool, Description: agents.ReplyDescription, InputSchema: jsontext.Value(agents.ReplySchema)})
	}
	list.Tools = offered
	return success(response.ID, list)
}

func (p *proxy) forgetTools() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.tools)
}

func (p *proxy) knownTool(name string) (tool, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, known := p.tools[name]
	return t, known
}

var errNoSuchTool = errors.New("the server has no such tool")

// findTool asks the server itself when the client has not, as after a restart of the proxy.
func (p *proxy) findTool(ctx context.Context, call *toolCall) (tool, error) {
	var list toolList
	for page := 0; ; page++ {
		if t, known := p.knownTool(call.Name); known {
			return t, nil
		}
		if page > 0 && list.NextCursor == "" || page == maxToolPages {
			return tool{}, errNoSuchTool
		}
		response, err := p.listTools(ctx, call, list.NextCursor)
		if err == nil {
			list, err = p.readToolList(response)
		}
		if err != nil {
			return tool{}, fmt.Errorf("list the server's tools: %w", err)
		}
	}
}

func (p *proxy) listTools(ctx context.Context, call *toolCall, cursor string) (*jsonrpc.Response, error) {
	// The newest revision wants the client's version and capabilities with each request.
	params, err := json.Marshal(struct {
		Meta   members `json:"_meta,omitempty"`
		Cursor string  `json:"cursor,omitempty"`
	}{call.Meta.Rest, cursor})
	if err != nil {
		return nil, err
	}
	id, err := jsonrpc.MakeID("wophost-" + rand.Text())
	if err != nil {
		return nil, err
	}
	answered := make(chan *jsonrpc.Response, 1)
	p.await(id, func(response *jsonrpc.Response) *jsonrpc.Response {
		answered <- response
		return nil
	})
	p.toServer(ctx, &jsonrpc.Request{ID: id, Method: "tools/list", Params: params})
	select {
	case response := <-answered:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func success(id jsonrpc.ID, result any) *jsonrpc.Response {
	encoded, err := json.Marshal(result, json.Deterministic(true))
	if err != nil {
		return failure(id, jsonrpc.CodeInternalError, err.Error())
	}
	return &jsonrpc.Response{ID: id, Result: encoded}
}
