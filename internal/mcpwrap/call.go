package mcpwrap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/client"
)

// toolCall is the params of tools/call. The names are matched in any case, and a
// repeated one is an error, so that the server cannot read another tool or other arguments.
type toolCall struct {
	Name      string         `json:"name,case:ignore"`
	Arguments jsontext.Value `json:"arguments,omitzero,case:ignore"`
	Meta      struct {
		ProgressToken jsontext.Value `json:"progressToken,omitzero"`
		Rest          members        `json:",embed"`
	} `json:"_meta,omitzero"`
	RequestState string  `json:"requestState,omitempty"`
	Rest         members `json:",embed"`

	id jsonrpc.ID
}

// approved is arguments that a person has said yes to.
type approved struct {
	arguments jsontext.Value
	edited    bool
}

// continuation names a call that the client will repeat with the answers that the server asked it for.
type continuation struct{ tool, arguments, requestState string }

func (p *proxy) takeCall(ctx context.Context, request *jsonrpc.Request) {
	call := &toolCall{id: request.ID}
	err := json.Unmarshal(request.Params, call)
	switch {
	case !request.IsCall():
		p.Log.Warn("dropped a tool call that has no id")
	case err != nil:
		p.toAgent(ctx, failure(call.id, jsonrpc.CodeInvalidParams, "the tool call cannot be read: "+err.Error()))
	case p.Policy.denies(call.Name):
		p.toAgent(ctx, call.refusal(fmt.Sprintf("The tool %q may not be used here, and it did not run. Do not try to do this another way.", call.Name)))
	case call.Name == agents.ReplyTool:
		p.held.Go(func() { p.toAgent(ctx, p.reply(ctx, call)) })
	case p.Policy.allows(call.Name):
		p.toServer(p.sending(ctx, call), request)
	default:
		p.hold(ctx, call)
	}
}

// hold waits for a person, out of the way of other messages.
func (p *proxy) hold(ctx context.Context, call *toolCall) {
	waiting, giveUp := context.WithCancel(ctx)
	p.mu.Lock()
	p.giveUp[call.id] = giveUp
	yes, continues := p.continuations[call.continuation(call.RequestState)]
	continues = continues && (call.RequestState != "" || call.Rest["inputResponses"] != nil)
	if continues {
		delete(p.continuations, call.continuation(call.RequestState))
	}
	p.mu.Unlock()

	p.held.Go(func() {
		var err error
		if !continues {
			yes, err = p.ask(waiting, call)
		}
		p.mu.Lock()
		delete(p.giveUp, call.id)
		p.mu.Unlock()
		defer giveUp()
		switch {
		case waiting.Err() != nil: // a cancelled request gets no response
		case errors.Is(err, errNoSuchTool):
			p.toAgent(ctx, failure(call.id, jsonrpc.CodeInvalidParams, fmt.Sprintf("unknown tool %q", call.Name)))
		case err != nil:
			p.toAgent(ctx, call.refusal(p.explain(err)))
		default:
			p.run(ctx, call, yes)
		}
	})
}

func (p *proxy) explain(err error) string {
	if text, ok := errors.AsType[notRun](err); ok {
		return string(text)
	}
	p.Log.Error("cannot ask for approval", "error", err)
	return "The tool did not run, because its approval could not be obtained: " + err.Error() + ". Try again later, or tell your user."
}

// cancelledID reads notifications/cancelled. What it cannot read gives an id that no request has.
func cancelledID(notice *jsonrpc.Request) jsonrpc.ID {
	var params mcp.CancelledParams
	_ = json.Unmarshal(notice.Params, &params)
	id, _ := jsonrpc.MakeID(params.RequestID)
	return id
}

func (p *proxy) cancel(id jsonrpc.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if giveUp := p.giveUp[id]; giveUp != nil {
		giveUp()
	}
}

func (call *toolCall) continuation(requestState string) continuation {
	return continuation{call.Name, string(call.Arguments), requestState}
}

// run sends the server the call as it was approved.
func (p *proxy) run(ctx context.Context, call *toolCall, yes approved) {
	sent := *call
	sent.Arguments = yes.arguments
	params, err := json.Marshal(&sent)
	if err != nil {
		p.toAgent(ctx, failure(call.id, jsonrpc.CodeInternalError, err.Error()))
		return
	}
	p.await(call.id, func(response *jsonrpc.Response) *jsonrpc.Response {
		var result toolResult
		switch {
		case response.Error != nil || json.Unmarshal(response.Result, &result) != nil:
		case result.ResultType == "input_required":
			p.mu.Lock()
			defer p.mu.Unlock()
			p.continuations[call.continuation(result.RequestState)] = yes
		case yes.edited && result.Content != nil:
			// The model would otherwise report what it asked for as what was done.
			result.Content = append(result.Content, text("The approver edited this call. It ran with these arguments: "+string(yes.arguments)))
			return success(call.id, result)
		}
		return response
	})
	p.toServer(p.sending(ctx, &sent), &jsonrpc.Request{ID: call.id, Method: "tools/call", Params: params})
}

func (p *proxy) sending(ctx context.Context, call *toolCall) context.Context {
	t, _ := p.knownTool(call.Name)
	return context.WithValue(ctx, callKey{}, mirroredCall{t.InputSchema, call.Arguments})
}

func (p *proxy) reply(ctx context.Context, call *toolCall) *jsonrpc.Response {
	var reply agents.Reply
	err := json.Unmarshal(call.Arguments, &reply, json.RejectUnknownMembers(true))
	if err == nil {
		err = p.Host.Call(ctx, client.Request{
			Method: http.MethodPost, Path: client.Path("approvals", strings.TrimSpace(reply.ApprovalID), "replies"), Body: map[string]string{"text": reply.Text},
		}, nil)
	}
	if err != nil {
		return call.refusal("The reply was not sent: " + err.Error())
	}
	return call.result(agents.ReplySent, false)
}

type toolResult struct {
	ResultType   string           `json:"resultType,omitempty"`
	Content      []jsontext.Value `json:"content"`
	IsError      bool             `json:"isError,omitzero"`
	RequestState string           `json:"requestState,omitempty"`
	Rest         members          `json:",embed"`
}

func text(words string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, words) // it replaces what is not UTF-8
	return jsontext.Value(`{"type":"text","text":` + string(quoted) + `}`)
}

// refusal is an error even when the call only waits: a client that checks a
// tool's output schema takes nothing else, and no program may mistake it for success.
func (call *toolCall) refusal(words string) *jsonrpc.Response { return call.result(words, true) }

func (call *toolCall) result(words string, isError bool) *jsonrpc.Response {
	// In revision 2025-11-25, a call that asks for a task can be answered only by one.
	if call.Rest["task"] != nil {
		return failure(call.id, jsonrpc.CodeInvalidRequest, words)
	}
	result := toolResult{Content: []jsontext.Value{text(words)}, IsError: isError}
	if call.Meta.Rest[mcp.MetaKeyProtocolVersion] != nil {
		result.ResultType = "complete"
	}
	return success(call.id, result)
}
