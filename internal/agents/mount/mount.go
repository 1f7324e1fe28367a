// Package mount serves a caller's workflows as MCP tools, as the protocol's mcp family maps them.
package mount

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
)

// What discovery advertises. The protocol lets older revisions be served, but not advertised.
const (
	Revision = "2026-07-28"
	// ReviewedOn is when Revision was last checked to be MCP's newest. The protocol wants that every 90 days.
	ReviewedOn = "2027-01-02"
	// MaxRounds is where the official clients stop too.
	MaxRounds = 10
)

const instructions = "Each tool runs a workflow, which may wait for a person's approval, for minutes or for days. " +
	"When a result says that it is still waiting, call the same tool again with exactly the same arguments: that joins the open request. " +
	"You cannot approve a request yourself."

// Options configure a Mount.
type Options struct {
	Calls *agents.Service
	Audit *audit.Log
	// Wait is how long a call is held before the model is told to call again.
	Wait               time.Duration
	PublicURL, Version string
}

// Mount is safe for concurrent use.
type Mount struct {
	Options
	holds   agents.Holds
	cancels cancellable
	reads   *fair.Reads
	// handler gives the SDK's handler that answers with JSON, or the one that can stream progress.
	handler func() (plain, streaming http.Handler)
}

// New returns a Mount.
func New(options Options) *Mount {
	m := &Mount{Options: options, reads: fair.NewReads(options.Calls.DB.Contended)}
	m.handler = sync.OnceValues(func() (http.Handler, http.Handler) {
		server := m.newServer()
		handler := func(asJSON bool) http.Handler {
			// The check of the Host header would refuse a reverse proxy. A page that rebinds DNS has no key.
			return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
				&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: asJSON, DisableLocalhostProtection: true})
		}
		return handler(true), handler(false)
	})
	return m
}

// Request is one POST, from a caller whom the API has let in.
type Request struct {
	Caller auth.Principal
	Body   []byte
	// Serving ends when the host begins to shut down.
	Serving context.Context
	// Recheck is called before each wait. It fails once the caller's key has been revoked.
	Recheck func() error
	// EndTurn lets the tenant's next request begin, before this one waits. It may be called again.
	EndTurn func()
	// Reserve counts more memory against the request until it ends, or fails.
	Reserve func(bytes int64) error
	Tracer  *telemetry.Tracer
}

// exchange is a Request as the SDK's handlers find it in their context.
type exchange struct {
	Request
	// connected ends when the client hangs up or cancels. The SDK passes that on only in the newest revision.
	connected context.Context
	message
}

// message is what is read of a request before the SDK reads it. Users' JSON stays as it was written.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Meta struct {
			ProgressToken jsontext.Value `json:"progressToken"`
			Traceparent   jsontext.Value `json:"traceparent"`
			Revision      string         `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities  struct {
				Elicitation *struct {
					Form, URL jsontext.Value `json:",case:ignore"`
				} `json:"elicitation"`
				Extensions map[string]jsontext.Value `json:"extensions"`
			} `json:"io.modelcontextprotocol/clientCapabilities"`
		} `json:"_meta"`
		Arguments      encodedSize              `json:"arguments"`
		Handshake      string                   `json:"protocolVersion"`
		RequestID      jsontext.Value           `json:"requestId"`
		TaskID         string                   `json:"taskId"`
		InputResponses map[string]inputResponse `json:"inputResponses"`
	} `json:"params"`
}

// encodedSize is the length of a value's JSON.
type encodedSize int

func (s *encodedSize) UnmarshalJSON(value []byte) error {
	*s = encodedSize(len(value))
	return nil
}

// The SDK decodes all but a tool's arguments into maps, which take up to this many times their JSON, and keeps them while a call is held.
const decodedTimes = 16

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// scopes are those of the operation of the API behind each method.
var scopes = map[string][]auth.Scope{
	"tools/list":   {auth.ManifestRead},
	"tools/call":   {auth.RunsCreate, auth.RunsRead},
	"tasks/get":    {auth.RunsRead},
	"tasks/update": {auth.RunsRead},
	"tasks/cancel": {auth.RunsRead},
}

// Serve answers in JSON-RPC. It returns only an error that is for HTTP to tell, such as a missing scope.
func (m *Mount) Serve(w http.ResponseWriter, r *http.Request, request Request) error {
	x := &exchange{Request: request, connected: r.Context()}
	// This also refuses a batch, in which one request could start any number of runs.
	if err := json.Unmarshal(request.Body, &x.message); err != nil {
		return x.refuse(w, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "send one JSON-RPC message, with no member given twice"})
	}
	if err := x.Caller.Require(scopes[x.Method]...); err != nil {
		return err
	}
	if err := x.Reserve(decodedTimes * int64(len(x.Body)-int(x.Params.Arguments))); err != nil {
		return err
	}
	if err := m.noteNegotiation(r, x); err != nil {
		return err
	}
	if refusal := x.checkHeaders(r.Header); refusal != nil {
		return x.refuse(w, refusal)
	}
	handler, streaming := m.handler()
	if x.Params.Meta.ProgressToken != nil {
		handler = streaming
		w.Header().Set("X-Accel-Buffering", "no")
	}
	defer m.cancels.follow(w, r, x)()
	// The message's own trace wins over that of the HTTP header.
	traced := x.Tracer.WithRequest(r.Context(), http.Header{"Traceparent": {agents.Traceparent(x.Params.Meta.Traceparent)}})
	r = r.WithContext(context.WithValue(traced, exchangeKey{}, x))
	r.Body = io.NopCloser(bytes.NewReader(request.Body))
	handler.ServeHTTP(w, r)
	return nil
}

func (x *exchange) revision(header http.Header) string {
	return cmp.Or(x.Params.Meta.Revision, header.Get("Mcp-Protocol-Version"))
}

func isServed(revision string) bool {
	return slices.Contains(mcp.SupportedProtocolVersions(), revision)
}

// checkHeaders covers what the SDK does not: it knows no tasks, and refuses an old revision in plain text.
func (x *exchange) checkHeaders(header http.Header) *jsonrpc.Error {
	revision := x.revision(header)
	switch {
	case revision != header.Get("Mcp-Protocol-Version"):
		return &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: "the MCP-Protocol-Version header must equal the protocolVersion in _meta"}
	case x.Params.TaskID != "" && cmp.Or(header.Get("Mcp-Name"), x.Params.TaskID) != x.Params.TaskID:
		return &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: "the Mcp-Name header must equal the taskId"}
	case revision != "" && !isServed(revision):
		data, _ := json.Marshal(mcp.UnsupportedProtocolVersionData{Supported: []string{Revision}, Requested: revision}) // a header's bytes that are not UTF-8 leave no data
		return &jsonrpc.Error{Code: mcp.CodeUnsupportedProtocolVersion, Message: "interop_version_unsupported: this host does not speak that revision of MCP", Data: data}
	}
	return nil
}

func (x *exchange) refuse(w http.ResponseWriter, refusal *jsonrpc.Error) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	return json.MarshalWrite(w, struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", x.ID, refusal})
}

// noteNegotiation audits a handshake or a refused revision, so that no downgrade is silent.
func (m *Mount) noteNegotiation(r *http.Request, x *exchange) error {
	requested, outcome := cmp.Or(x.Params.Handshake, x.revision(r.Header)), "accepted"
	switch {
	case requested == "":
		return nil
	case !isServed(requested):
		outcome = "refused"
	case x.Method != "initialize" && x.Method != "server/discover":
		return nil
	case requested != Revision:
		outcome = "downgraded"
	}
	var w store.Write
	peer := sha256.Sum256([]byte(x.Caller.Issuer + " " + x.Caller.Name()))
	m.Audit.Record(&w, x.Caller.Did("negotiation.decided", fmt.Sprintf("mcp peer %x", peer[:8]), fmt.Sprintf("requested %.32q: %s", requested, outcome)))
	return m.Calls.DB.Commit(r.Context(), &w)
}

func (m *Mount) newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "wophost", Version: m.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Extensions: map[string]any{tasksExtension: struct{}{}}},
	})
	m.addTasks(server)
	// Tools differ for each caller, so they are served here and not registered with the SDK.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
			defer func() {
				// This goroutine is the SDK's, where a panic would end the host.
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %v", cause)
				}
				if err != nil {
					result, err = nil, m.wireError(err)
				}
			}()
			switch request := request.(type) {
			case *mcp.ListToolsRequest:
				return m.listTools(ctx, request)
			case *mcp.CallToolRequest:
				return m.callTool(ctx, request)
			}
			result, err = next(ctx, method, request)
			if discovered, ok := result.(*mcp.DiscoverResult); ok && err == nil {
				discovered.SupportedVersions = []string{Revision}
			}
			return result, err
		}
	})
	return server
}

// awaitEncoding takes a turn at a processor for a large result, which the SDK encodes after its handler has returned.
func (m *Mount) awaitEncoding(ctx context.Context, bytes int) {
	const large, timePerByte = 64 << 10, 60 * time.Nanosecond
	if bytes > large {
		_ = fair.Reserve(ctx, exchangeOf(ctx).Caller.Tenant, time.Duration(bytes)*timePerByte) // a client that has gone only ends the wait
	}
}

// wireError gives a refusal its JSON-RPC code, and keeps the cause of any other failure from the caller.
func (m *Mount) wireError(err error) error {
	if _, coded := errors.AsType[*jsonrpc.Error](err); coded || errors.Is(err, context.Canceled) {
		return err
	}
	failure, code := fault.From(err), int64(jsonrpc.CodeInternalError)
	switch status := failure.Code.Status(); {
	case status == http.StatusInternalServerError:
		m.Calls.Log.Error("an MCP request failed", "error", err)
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
		code = jsonrpc.CodeInvalidParams
	}
	return &jsonrpc.Error{Code: code, Message: failure.Message, Data: fmt.Appendf(nil, `{"error":%q}`, failure.Code)}
}
