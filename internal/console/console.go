// Package console serves the pages for people: the approval page, sign-in and
// the console. It has no rules of its own: it checks a scope, calls the same
// service as the API, and draws the answer.
package console

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	maxFormBytes = 1 << 20
	pageSize     = 30
)

// Options are the services behind the pages.
type Options struct {
	DB  *store.DB
	Key *seal.Key
	Log *slog.Logger
	// PublicURL's path is put in front of every link. Requests arrive without it.
	PublicURL string
	Sessions  *auth.Sessions
	// Charge counts a request against a credential's rate limit.
	Charge func(credential string) error
	// OIDC is nil when there is no identity provider.
	OIDC       *oidc.Provider
	Audit      *audit.Log
	Runs       *runs.Engine
	Interrupts *interrupt.Service
	Workflows  *registry.Registry
	Webhooks   *webhooks.Service
}

type console struct {
	Options
	// prefix is the public URL's path, without a slash at the end.
	prefix string
	secure bool
	pages  pages
}

// New returns the handler for everything under /approve/ and /console.
func New(options Options) (http.Handler, error) {
	options.PublicURL = strings.TrimSuffix(options.PublicURL, "/")
	public, err := url.Parse(options.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("--public-url: %w", err)
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	c := &console{Options: options, prefix: public.EscapedPath(), secure: public.Scheme == "https"}
	c.pages = c.loadPages()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /console/static/{file}", serveStatic)
	open := func(pattern string, handle handler) { mux.Handle(pattern, c.serve(handle)) }
	open("GET /approve/{token}", c.showLink)
	open("POST /approve/{token}", c.respondByLink)
	open("POST /approve/{token}/resend", c.resendLink)
	open("POST /console/sign-in", c.signInWithKey)
	open("POST /console/sign-in/provider", c.beginSignIn)
	open("GET /console/callback", c.finishSignIn)
	open("POST /console/sign-out", c.signOut)
	open("/", func(*visit) error { return fault.New(fault.NotFound, "there is no page at this address") })

	route := func(pattern string, handle handler, scopes ...auth.Scope) { open(pattern, c.signedIn(handle, scopes)) }
	route("GET /console", c.home)
	route("GET /console/{$}", c.home)
	route("GET /console/approvals", c.listApprovals, auth.ApprovalsRespond)
	route("GET /console/approvals/{id}", c.showApproval)
	route("POST /console/approvals/{id}", c.respondInConsole, auth.ApprovalsRespond)
	route("GET /console/runs", c.listRuns, auth.RunsRead)
	route("GET /console/runs/{id}", c.showRun, auth.RunsRead)
	route("POST /console/runs/{id}/cancel", c.control(c.Runs.Cancel), auth.RunsCancel)
	route("POST /console/runs/{id}/pause", c.control(c.Runs.Pause), auth.RunsCancel)
	route("POST /console/runs/{id}/resume", c.control(c.Runs.Resume), auth.RunsCancel)
	route("POST /console/runs/{id}/fork", c.forkRun, auth.RunsCreate, auth.RunsRead)
	route("GET /console/workflows", c.listWorkflows, auth.ManifestRead)
	route("GET /console/workflows/{id}", c.showWorkflow, auth.ManifestRead)
	route("POST /console/workflows/{id}", c.startRun, auth.ManifestRead, auth.RunsCreate)
	route("GET /console/deliveries", c.listDeliveries, auth.Admin)
	route("GET /console/deliveries/{id}", c.showDelivery, auth.Admin)
	route("POST /console/deliveries/{id}/redeliver", c.redeliver, auth.Admin)
	route("GET /console/endpoints", c.listEndpoints, auth.Admin)
	route("GET /console/audit", c.listAudit, auth.AuditRead)
	return mux, nil
}

// visit is one request for a page.
type visit struct {
	*http.Request
	w http.ResponseWriter
	// cookie is the session cookie's value, which need not name a session.
	cookie string
	// viewer is nil unless someone is signed in.
	viewer *auth.Principal
}

type handler func(*visit) error

// contentPolicy admits nothing inline and nothing from elsewhere.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (c *console) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Robots-Tag", "noindex, nofollow")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		v := &visit{Request: r, w: w}
		err := c.admit(v)
		if err == nil {
			err = handle(v)
		}
		if err != nil && r.Context().Err() == nil {
			c.showError(v, err)
		}
	}
}

func (c *console) admit(v *visit) error {
	if err := c.DB.Refresh(v.Context()); err != nil {
		return err
	}
	if err := c.identify(v); err != nil || v.Method != http.MethodPost {
		return err
	}
	v.Body = http.MaxBytesReader(v.w, v.Body, maxFormBytes)
	if err := v.ParseForm(); err != nil {
		return fault.New(fault.Validation, "this form could not be read; it may hold 1 MiB at most")
	}
	for _, values := range v.PostForm {
		if !utf8.ValidString(strings.Join(values, " ")) {
			return fault.New(fault.Validation, "this form holds text that is not UTF-8")
		}
	}
	return c.checkOrigin(v)
}

func (c *console) signedIn(handle handler, scopes []auth.Scope) handler {
	return func(v *visit) error {
		if v.viewer == nil {
			return c.askToSignIn(v)
		}
		if err := v.viewer.Require(scopes...); err != nil {
			return err
		}
		return handle(v)
	}
}

// id returns the id in the path, provided that it is of the viewer's tenant.
func (v *visit) id() (ids.Bound, error) {
	id, err := ids.ParseSegment(v.PathValue("id"))
	if err != nil {
		return id, err
	}
	return id, id.Within(v.viewer.Tenant)
}

func (v *visit) query(name string) string { return v.URL.Query().Get(name) }

// older is the link to the page after this one, with the same filters.
func (v *visit) older(cursor string) string {
	if cursor == "" {
		return ""
	}
	query := v.URL.Query()
	query.Set("cursor", cursor)
	return "?" + query.Encode()
}

// redirect sends the browser to a path of this handler.
func (c *console) redirect(v *visit, path string) error {
	v.w.Header().Set("Location", c.prefix+path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// section is one entry of the console's menu.
type section struct {
	Name, Path string
	Current    bool
	scope      auth.Scope
}

// sections returns those that the viewer may open.
func (v *visit) sections() (open []section) {
	for _, s := range []section{
		{Name: "Inbox", Path: "/console/approvals", scope: auth.ApprovalsRespond},
		{Name: "Runs", Path: "/console/runs", scope: auth.RunsRead},
		{Name: "Workflows", Path: "/console/workflows", scope: auth.ManifestRead},
		{Name: "Deliveries", Path: "/console/deliveries", scope: auth.Admin},
		{Name: "Endpoints", Path: "/console/endpoints", scope: auth.Admin},
		{Name: "Audit", Path: "/console/audit", scope: auth.AuditRead},
	} {
		if s.Current = strings.HasPrefix(v.URL.Path, s.Path); v.viewer.Has(s.scope) {
			open = append(open, s)
		}
	}
	return open
}

func (c *console) home(v *visit) error {
	sections := v.sections()
	if len(sections) == 0 {
		return fault.New(fault.Forbidden, "your scopes open no part of the console; sign in with a key that has runs:read or approvals:respond")
	}
	return c.redirect(v, sections[0].Path)
}

// act does something to the item in the path, and then shows it.
func (c *console) act(v *visit, section string, do func(ids.Bound) error) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	if err := do(id); err != nil {
		return err
	}
	return c.redirect(v, itemPath(section, id))
}
