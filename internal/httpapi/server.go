// Package httpapi serves api/openapi.yaml. It authenticates, validates and
// maps errors, and leaves every rule to the services that it calls.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
)

// Server is the host's HTTP handler.
type Server struct {
	Options
	router *echo.Echo
	public *url.URL
	// prefix is taken off the paths that have it.
	prefix   string
	capacity *capacity
	reads    *fair.Reads
	// serving ends when the server starts to drain.
	serving   context.Context
	drain     context.CancelFunc
	outageLog rate.Sometimes
}

// New returns a Server with a route for each operation of the document.
func New(options Options) (*Server, error) {
	document, err := api.Requests()
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.MaxInFlight = cmp.Or(options.MaxInFlight, DefaultMaxInFlight)
	options.ClientTimeout = cmp.Or(options.ClientTimeout, 30*time.Second)
	s := &Server{Options: options, router: echo.New(), outageLog: rate.Sometimes{Interval: 10 * time.Second}}
	s.serving, s.drain = context.WithCancel(context.Background())
	s.reads = fair.NewReads(s.DB.Contended)
	if s.capacity, err = newCapacity(s.MaxInFlight, s.RateLimit); err != nil {
		return nil, err
	}
	if s.public, err = url.Parse(s.PublicURL); err != nil {
		return nil, err
	}
	operations := operationsOf(document)
	s.prefix = removablePrefix(s.public, operations)
	if err := s.allowOrigins(operations); err != nil {
		return nil, err
	}
	return s, s.route(operations, s.handlers())
}

func (s *Server) route(operations []*operation, handlers map[string]handler) error {
	if len(handlers) > len(operations) {
		return fmt.Errorf("there are %d handlers for the document's %d operations", len(handlers), len(operations))
	}
	// The protocol has no code for a wrong method, so that too is not found.
	notFound := s.serve(&operation{id: "unknown", isProtocol: true}, func(*call) error {
		return fault.New(fault.NotFound, "this host serves no such method and path; /openapi.json lists what it does")
	})
	s.router.HTTPErrorHandler = func(_ error, e echo.Context) { _ = notFound(e) }
	for _, op := range operations {
		if handlers[op.id] == nil {
			return fmt.Errorf("the document's operation %s has no handler", op.id)
		}
		serve := wholeSegments(s.serve(op, handlers[op.id]), notFound)
		s.router.Add(op.method, routeOf(op.path), serve)
		if op.id == "getHealth" || op.id == "getReadiness" {
			// HAProxy's health check asks with OPTIONS unless it is told otherwise.
			s.router.OPTIONS(routeOf(op.path), serve)
		} else {
			// Otherwise echo answers 204. The CORS middleware takes preflights first.
			s.router.OPTIONS(routeOf(op.path), notFound)
		}
		if op.method == http.MethodPost && strings.Contains(op.path, "}:") {
			// Otherwise a GET takes the verb for the end of an id.
			s.router.GET(routeOf(op.path), notFound)
		}
		if op.method == http.MethodGet && !op.needsBearer {
			s.router.HEAD(routeOf(op.path), serve)
		}
		if op.id == "postMCP" {
			s.router.GET(op.path, onlyPostMCP)
			s.router.DELETE(op.path, onlyPostMCP)
		}
		if op.path == resourceMetadataPath {
			s.router.GET(routeOf(op.path+s.public.EscapedPath()), serve)
		}
	}
	return nil
}

// wholeSegments keeps a route's last parameter from taking in a longer path, as echo lets it.
func wholeSegments(serve, notFound echo.HandlerFunc) echo.HandlerFunc {
	return func(e echo.Context) error {
		if values := e.ParamValues(); len(values) > 0 && strings.Contains(values[len(values)-1], "/") {
			return notFound(e)
		}
		return serve(e)
	}
}

// Drain ends streams and long polls and fails /readyz, so that a shutdown need
// wait only for the requests that are doing work.
func (s *Server) Drain() { s.drain() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		// Set for every route, because net/http reads on through a body that
		// was refused. It fails only on a closed connection.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.ClientTimeout))
	}
	if s.prefix != "" {
		removePrefix(r.URL, s.prefix)
	}
	switch {
	case r.URL.Path == "/" && r.Method == http.MethodGet:
		http.Redirect(w, r, s.public.EscapedPath()+"/console", http.StatusFound)
	case slices.Contains(pageRoots, firstSegment(r.URL.Path)):
		_ = s.serve(pages, s.servePage)(s.router.NewContext(r, w)) // serve answers every error itself
	default:
		// Otherwise echo routes on the decoded path, and %252F cannot be told from %2F.
		r.URL.RawPath = r.URL.EscapedPath()
		s.router.ServeHTTP(w, r)
	}
}

// pages stands for every page, so that they count toward the host's limits.
var pages = &operation{id: "page"}

func (s *Server) servePage(c *call) error {
	// A page may wait for a run or for the identity provider before it is written.
	const making = 30 * time.Second
	c.setWriteDeadline(time.Now().Add(making + s.ClientTimeout))
	c.request.Body = &meteredBody{ReadCloser: c.request.Body, call: c}
	s.Pages.ServeHTTP(c.response, c.request)
	return nil
}

func (s *Server) serve(op *operation, handle handler) echo.HandlerFunc {
	return func(e echo.Context) error {
		request := e.Request()
		c := &call{server: s, op: op, ctx: s.Tracer.WithRequest(request.Context(), request.Header), echo: e, request: request, response: e.Response()}
		header := c.response.Header()
		header["Cache-Control"], header["X-Content-Type-Options"] = noStore, noSniff
		started := time.Now()
		if err := s.run(c, handle); err != nil {
			s.fail(c, err)
		}
		// The operation stands for the path, which may hold a token.
		if s.Log.Enabled(c.ctx, slog.LevelDebug) {
			s.Log.Debug("request", "operation", op.id, "status", c.response.Status, "tenant", c.tenant,
				"credential", c.caller.Credential, "took", time.Since(started))
		}
		return nil
	}
}

// run takes a call through each check, in the order that the protocol gives them.
func (s *Server) run(c *call, handle handler) (err error) {
	defer recoverInto(&err)
	if c.op.isProtocol {
		if err := c.negotiate(); err != nil {
			return err
		}
	}
	// A busy host is still alive, and must not be restarted for it.
	if c.op.id == "getHealth" {
		return handle(c)
	}
	defer s.capacity.leave(c)
	if err := s.capacity.enter(); err != nil {
		return err
	}
	if err := s.authorize(c); err != nil {
		if _, err := c.recheck(err); err != nil {
			return err
		}
	}
	if err = s.runAuthorized(c, handle); err != nil {
		// A key that has been revoked is told so, whatever else is wrong.
		if again, refusal := c.recheck(err); !again {
			return refusal
		}
	}
	return err
}

func (s *Server) runAuthorized(c *call, handle handler) error {
	if err := s.capacity.enterShare(c); err != nil {
		return err
	}
	if err := c.readArguments(); err != nil {
		return err
	}
	if err := s.readBody(c); err != nil {
		return err
	}
	return s.capacity.inTurn(c, handle)
}

// whileServing returns a context for a wait that must not hold up a shutdown.
func (s *Server) whileServing(c *call) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.ctx)
	stop := context.AfterFunc(s.serving, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
