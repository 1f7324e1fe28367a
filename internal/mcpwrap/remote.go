package mcpwrap

import (
	"bufio"
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const versionHeader = "Mcp-Protocol-Version"

// Remote is a server that speaks Streamable HTTP.
type Remote struct {
	URL string
	// Header goes with every request, such as the server's own credentials.
	Header http.Header
}

// remoteConn adds to the SDK's connection what the SDK does only for a session
// of its own: the negotiated version, the stream of the older revisions, and calls that overlap.
type remoteConn struct {
	mcp.Connection
	remote   Remote
	client   *http.Client
	incoming chan jsonrpc.Message
	// open ends when the connection does, with the reason as its cause.
	open  context.Context
	close context.CancelCauseFunc

	mu         sync.Mutex
	initialize jsonrpc.ID
	version    string
	inFlight   map[jsonrpc.ID]context.CancelFunc
}

// Connect implements mcp.Transport. It sends nothing yet.
func (r Remote) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	c := &remoteConn{remote: r, incoming: make(chan jsonrpc.Message), inFlight: map[jsonrpc.ID]context.CancelFunc{}}
	// A redirect would carry the credentials, and an approved call, to another server.
	c.client = &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if c.Connection, err = (&mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: c.client}).Connect(ctx); err != nil {
		return nil, err
	}
	c.open, c.close = context.WithCancelCause(ctx)
	go func() {
		for {
			message, err := c.Connection.Read(c.open)
			if err != nil {
				c.close(err)
				return
			}
			c.receive(message)
		}
	}()
	return c, nil
}

func (c *remoteConn) Close() error {
	defer c.close(nil)
	return c.Connection.Close()
}

func (c *remoteConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.open.Done():
		return nil, context.Cause(c.open)
	}
}

func (c *remoteConn) receive(message jsonrpc.Message) {
	if response, ok := message.(*jsonrpc.Response); ok {
		var result struct {
			Version string `json:"protocolVersion"`
		}
		c.mu.Lock()
		delete(c.inFlight, response.ID)
		if response.ID == c.initialize && json.Unmarshal(response.Result, &result) == nil {
			c.initialize, c.version = jsonrpc.ID{}, result.Version
		}
		c.mu.Unlock()
	}
	select {
	case c.incoming <- message:
	case <-c.open.Done():
	}
}

func (c *remoteConn) Write(ctx context.Context, message jsonrpc.Message) error {
	request, _ := message.(*jsonrpc.Request)
	switch {
	case request == nil:
	case request.IsCall():
		c.startCall(ctx, request)
		return nil
	case request.Method == "notifications/initialized":
		defer func() { go c.listen() }()
	case request.Method == "notifications/cancelled":
		c.mu.Lock()
		hangUp, hasHandshake := c.inFlight[cancelledID(request)], c.version != ""
		delete(c.inFlight, cancelledID(request))
		c.mu.Unlock()
		if hangUp != nil {
			defer hangUp()
		}
		// In the newest revision, hanging up is the whole of it.
		if !hasHandshake {
			return nil
		}
	}
	return c.Connection.Write(ctx, message)
}

// startCall does not wait, since a server may send nothing until it has the result.
func (c *remoteConn) startCall(ctx context.Context, request *jsonrpc.Request) {
	// Only a cancellation ends this context. The proxy's own may well outlive a million calls.
	ctx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	c.mu.Lock()
	c.inFlight[request.ID] = hangUp
	if request.Method == "initialize" {
		c.initialize = request.ID
	}
	c.mu.Unlock()
	go func() {
		if err := c.Connection.Write(ctx, request); err != nil && ctx.Err() == nil {
			c.receive(&jsonrpc.Response{ID: request.ID, Error: wireError(err)})
		}
	}()
}

// listen relays what a server of an older revision says outside any call. It may offer no such stream.
func (c *remoteConn) listen() {
	for c.listenOnce() {
		select {
		case <-time.After(time.Second):
		case <-c.open.Done():
		}
	}
}

func (c *remoteConn) listenOnce() (again bool) {
	request, err := http.NewRequestWithContext(c.open, http.MethodGet, c.remote.URL, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Accept", "text/event-stream")
	if session := c.SessionID(); session != "" {
		request.Header.Set("Mcp-Session-Id", session)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return c.open.Err() == nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	var data []byte
	for lines.Scan() {
		if more, isData := strings.CutPrefix(lines.Text(), "data:"); isData {
			data = append(data, more...)
		} else if lines.Text() == "" {
			if message, err := jsonrpc.DecodeMessage(data); err == nil {
				c.receive(message)
			}
			data = nil
		}
	}
	return true
}

// RoundTrip adds the headers that the SDK cannot know.
func (c *remoteConn) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, c.remote.Header)
	if call, ok := request.Context().Value(callKey{}).(mirroredCall); ok && request.Header.Get("Mcp-Method") != "" {
		mirrorArguments(request.Header, call.schema, call.arguments)
	}
	c.mu.Lock()
	if c.version != "" && request.Header.Get(versionHeader) == "" {
		request.Header.Set(versionHeader, c.version)
	}
	c.mu.Unlock()
	return http.DefaultTransport.RoundTrip(request)
}

// callKey finds, in the context of a write, the tool call that is being sent.
type callKey struct{}

type mirroredCall struct{ schema, arguments jsontext.Value }

// mirrorArguments copies into headers the arguments that a schema marks with
// x-mcp-header. The newest revision demands it over HTTP, and a stdio client does not do it.
func mirrorArguments(header http.Header, schema, value jsontext.Value) {
	var marks struct {
		Header     string  `json:"x-mcp-header"`
		Properties members `json:"properties"`
	}
	if value == nil || json.Unmarshal(schema, &marks) != nil {
		return
	}
	var inner members
	switch kind := value.Kind(); {
	case kind == '{' && json.Unmarshal(value, &inner) == nil:
		for name, property := range marks.Properties {
			mirrorArguments(header, property, inner[name])
		}
	case marks.Header != "" && kind != 'n' && kind != '[':
		text := string(value)
		if kind == '"' {
			_ = json.Unmarshal(value, &text) // the whole call has been read as JSON already
		}
		if text != strings.TrimSpace(text) || strings.HasPrefix(text, "=?base64?") || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
		}
		header.Set("Mcp-Param-"+marks.Header, text)
	}
}
