package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/wophost/wophost/internal/fair"
)

const userAgent = "wophost"

// Resolver looks names up. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer opens connections: to a literal address, or to the operator's proxy. *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options configure a Client. The zero value reaches the public internet over https.
type Options struct {
	// Allow and Deny hold hosts, *.suffixes, addresses, CIDR ranges and origins,
	// each optionally followed by ";tenant=NAME" and ";for=PURPOSE". Deny wins.
	Allow, Deny []string
	// AllowPrivate admits plain http, loopback and private ranges.
	AllowPrivate bool
	// CAFiles are PEM files of roots to trust beside the system's.
	CAFiles []string
	// Proxy is the URL of an HTTP proxy through which every connection is tunnelled, if any.
	Proxy string
	// Limits apply where a request gives none.
	Limits Limits

	Resolver Resolver
	Dialer   Dialer
	// OnRefusal is told of each refusal by Check and Do.
	OnRefusal func(use Use, origin string, refusal *Refusal)
	// OnProxyFailure is told why the proxy gave no tunnel. A tenant learns only that it could not connect.
	OnProxyFailure func(error)
}

// Client makes guarded requests. It is safe for concurrent use.
type Client struct {
	policy    policy
	limits    Limits
	resolver  Resolver
	dialer    Dialer
	onRefusal func(Use, string, *Refusal)
	transport *http.Transport
	pool      pool
	// connecting counts the connections that have just begun.
	connecting *fair.Pool
}

// New checks the options and reads the CA files.
func New(o Options) (*Client, error) {
	allow, err := parseRules("allow", o.Allow)
	if err != nil {
		return nil, err
	}
	deny, err := parseRules("deny", o.Deny)
	if err != nil {
		return nil, err
	}
	if err := o.Limits.Validate(Webhook); err != nil {
		return nil, fmt.Errorf("egress: %w", err)
	}
	if o.Resolver == nil {
		o.Resolver = net.DefaultResolver
	}
	if o.Dialer == nil {
		o.Dialer = &net.Dialer{}
	}
	roots, err := loadRoots(o.CAFiles)
	if err != nil {
		return nil, err
	}
	if o.Proxy != "" {
		if o.Dialer, err = newProxy(o, roots); err != nil {
			return nil, err
		}
	}
	return &Client{
		policy:     policy{allow: allow, deny: deny, allowPrivate: o.AllowPrivate},
		limits:     o.Limits.or(Limits{DefaultConnect, DefaultResponse, DefaultBody}),
		resolver:   o.Resolver,
		dialer:     o.Dialer,
		onRefusal:  o.OnRefusal,
		transport:  newTransport(o.Dialer, roots),
		connecting: fair.NewPool(fair.Limits{Size: math.MaxInt64, PerTenant: tenantHandshakes}),
	}, nil
}

// Limits gives the limits of a request that sets none.
func (c *Client) Limits() Limits { return c.limits }

// Close closes the idle connections.
func (c *Client) Close() { c.pool.closeIdle() }

// Request is one request to make.
type Request struct {
	Use    Use
	Method string
	// URL's userinfo, if any, is sent as Basic authorization unless Header has its own.
	URL string
	// Header cannot set Host or the body's framing.
	Header http.Header
	Body   []byte
	Limits Limits
	// DiscardBody reads the response's body, within the limits, but does not keep it.
	DiscardBody bool
	// AwaitRoom, if set, is called before a body that may be large is read, with the most that it
	// can come to. The wait is no part of the time limit.
	AwaitRoom func(ctx context.Context, bytes int64) error
}

// Response is an answer of any status, redirects included.
type Response struct {
	Status int
	Header http.Header
	// Body is as it was sent, still compressed if the receiver compressed it.
	Body []byte
	// Cut is set when the body passed the size or time limit, or broke off.
	Cut bool
}

// Do checks the request afresh and sends it at most once. The error is a
// *Refusal or a *Failure.
func (c *Client) Do(ctx context.Context, r Request) (Response, error) {
	if err := r.validate(); err != nil {
		return Response{}, malformed(err)
	}
	limits := r.Limits.or(c.limits)
	u, o, addresses, err := c.admit(ctx, r.Use, r.URL)
	if err != nil {
		return Response{}, err
	}
	conn, err := c.connect(ctx, r.Use.Tenant, o, addresses, limits.Connect)
	if err != nil {
		return Response{}, err
	}
	defer c.pool.put(conn)

	ctx, deadline := withDeadline(ctx, limits.Response)
	defer deadline.end()
	resp, err := conn.RoundTrip(r.outgoing(u, o).WithContext(ctx))
	if err != nil {
		conn.Close()
		if ctx.Err() != nil {
			return Response{}, &Failure{StageTimeout, context.Cause(ctx)}
		}
		return Response{}, &Failure{StageResponse, err}
	}
	defer resp.Body.Close()
	body, cut := r.readBody(ctx, resp, limits.Body, deadline)
	return Response{Status: resp.StatusCode, Header: resp.Header, Body: body, Cut: cut}, nil
}

func (r Request) validate() error {
	// A method and a header name are both tokens.
	if !httpguts.ValidHeaderFieldName(r.Method) || strings.EqualFold(r.Method, http.MethodConnect) {
		return errors.New("the method is not valid")
	}
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name is not valid")
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("the value of the %s header is not valid", name)
			}
		}
	}
	return r.Limits.Validate(r.Use.Purpose)
}

func (r Request) outgoing(u *url.URL, o origin) *http.Request {
	// net/http drops Host and the framing headers only under their canonical names.
	header := make(http.Header, len(r.Header)+1)
	header["User-Agent"] = []string{userAgent}
	for name, values := range r.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	u.Host = o.authority()
	req := &http.Request{Method: r.Method, URL: u, Header: header, ContentLength: int64(len(r.Body))}
	if len(r.Body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(r.Body))
	}
	if u.User != nil && header.Get("Authorization") == "" {
		password, _ := u.User.Password()
		req.SetBasicAuth(u.User.Username(), password)
	}
	return req
}
