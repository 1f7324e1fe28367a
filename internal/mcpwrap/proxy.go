// Package mcpwrap stands between an MCP client and a server, and holds each tool call for a person's approval.
//
// It relays JSON-RPC messages and takes no part in the handshake, so the two ends
// may speak any revision and any extension. It keeps nothing on disk: the host
// knows which request is open for a call, and lets each approval be claimed once.
package mcpwrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/client"
)

// Options configure Run.
type Options struct {
	Host *client.Client
	// WorkflowID is the workflow that asks.
	WorkflowID string
	// Name is what approvers call the server. Fingerprint tells it from another of that name.
	Name, Fingerprint string
	Policy            Policy
	// Timeout is how long approvers have, or empty for the workflow's default.
	Timeout string
	// Wait is how long a call is held before the model is told to call again.
	Wait time.Duration
	Log  *slog.Logger
}

type proxy struct {
	Options
	agent, server mcp.Connection
	held          sync.WaitGroup
	holds         agents.Holds

	mu sync.Mutex
	// giveUp ends the wait of each held call.
	giveUp map[jsonrpc.ID]context.CancelFunc
	// onResponse has a function for each response that is not simply passed on.
	onResponse map[jsonrpc.ID]func(*jsonrpc.Response) *jsonrpc.Response
	tools      map[string]tool
	// continuations are the approved arguments of calls that the server has paused to ask the client something.
	continuations map[continuation]approved
}

// Run relays until either side closes or ctx ends.
func Run(ctx context.Context, agent, server mcp.Transport, options Options) (err error) {
	p := &proxy{
		Options: options, giveUp: map[jsonrpc.ID]context.CancelFunc{}, tools: map[string]tool{},
		onResponse: map[jsonrpc.ID]func(*jsonrpc.Response) *jsonrpc.Response{}, continuations: map[continuation]approved{},
	}
	if p.server, err = server.Connect(ctx); err != nil {
		return fmt.Errorf("start the MCP server: %w", err)
	}
	defer p.server.Close()
	if p.agent, err = agent.Connect(ctx); err != nil {
		return err
	}
	defer p.agent.Close()

	relaying, stop := context.WithCancelCause(ctx)
	go func() { stop(fmt.Errorf("the MCP server has stopped: %s", p.relayFromServer(relaying).Error())) }()
	stop(p.relayFromAgent(relaying))
	p.held.Wait()
	if err := context.Cause(relaying); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (p *proxy) relayFromAgent(ctx context.Context) error {
	for {
		message, err := p.agent.Read(ctx)
		if err != nil {
			return err
		}
		request, _ := message.(*jsonrpc.Request)
		switch {
		case request == nil:
		// A lenient server must not read as a call what passed here as something else.
		case strings.EqualFold(strings.TrimSpace(request.Method), "tools/call"):
			p.takeCall(ctx, request)
			continue
		case request.Method == "tools/list" && request.IsCall():
			p.await(request.ID, p.noteToolList)
		case request.Method == "notifications/cancelled":
			p.cancel(cancelledID(request))
		}
		p.toServer(ctx, message)
	}
}

func (p *proxy) relayFromServer(ctx context.Context) error {
	for {
		message, err := p.server.Read(ctx)
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *jsonrpc.Response:
			p.respond(ctx, message)
		case *jsonrpc.Request:
			if message.Method == "notifications/tools/list_changed" {
				p.forgetTools()
			}
			p.toAgent(ctx, message)
		}
	}
}

// await has see look at the response to a request first. It passes on what see returns, unless that is nil.
func (p *proxy) await(id jsonrpc.ID, see func(*jsonrpc.Response) *jsonrpc.Response) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onResponse[id] = see
}

func (p *proxy) respond(ctx context.Context, response *jsonrpc.Response) {
	p.mu.Lock()
	see := p.onResponse[response.ID]
	delete(p.onResponse, response.ID)
	p.mu.Unlock()
	if see != nil {
		response = see(response)
	}
	if response != nil {
		p.toAgent(ctx, response)
	}
}

func (p *proxy) toServer(ctx context.Context, message jsonrpc.Message) {
	err := p.server.Write(ctx, message)
	if request, _ := message.(*jsonrpc.Request); err != nil && request != nil && request.IsCall() {
		p.respond(ctx, &jsonrpc.Response{ID: request.ID, Error: wireError(err)})
	}
}

// wireError keeps a server's own refusal, by which clients choose a revision. It drops the URL, which may hold a secret.
func wireError(err error) *jsonrpc.Error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	} else if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return refusal
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the MCP server cannot be reached: " + err.Error()}
}

// toAgent drops a failure to write, since the read beside it ends the relay.
func (p *proxy) toAgent(ctx context.Context, message jsonrpc.Message) {
	_ = p.agent.Write(ctx, message)
}

func failure(id jsonrpc.ID, code int64, message string) *jsonrpc.Response {
	return &jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: code, Message: message}}
}
