package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/schedules"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/slack"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/triggers"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

const (
	maxFormBytes = 1 << 20
	pageSize     = 30
)

// Contract is what the API's document says of each operation, by its id. Pages
// ask it, so that a scope or a rule is stated once.
type Contract interface {
	Scopes(operations ...string) ([]auth.Scope, error)
	CheckBody(operation string, request any) error
}

// Options are the services behind the pages.
type Options struct {
	DB  *store.DB
	Key *seal.Key
	Log *slog.Logger
	// PublicURL's path is put in front of every link. Requests arrive without it.
	PublicURL   string
	API         Contract
	Idempotency *idempotency.Store
	Sessions    *auth.Sessions
	// Tenants has the operator's suspensions. It may be nil.
	Tenants *tenants.Service
	// Charge counts a request against a credential's rate limit.
	Charge func(credential string) error
	// OIDC is nil when there is no identity provider.
	OIDC       *oidc.Provider
	Keys       *auth.Keys
	Approvers  *approvers.Directory
	Secrets    *secrets.Service
	OAuth      *oauth.Service
	Triggers   *triggers.Service
	Schedules  *schedules.Service
	Audit      *audit.Log
	Runs       *runs.Engine
	Interrupts *interrupt.Service
	Workflows  *registry.Registry
	Webhooks   *webhooks.Service
	Outbox     *outbox.Outbox
	Slack      *slack.Service
}

type console struct {
	Options
	// prefix is the public URL's path, without a slash at the end.
	prefix string
	secure bool
	pages  pages
	menu   []section
	reads  *fair.Reads
}

// New returns the handler for everything under /approve/ and /console.
func New(options Options) (http.Handler, error) {
	options.PublicURL = strings.TrimSuffix(options.PublicURL, "/")
	public, err := url.Parse(options.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("--public-url: %w", err)
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	c := &console{Options: options, prefix: public.EscapedPath(), secure: public.Scheme == "https", reads: fair.NewReads(options.DB.Contended)}
	c.pages = c.loadPages()
	return c.routes()
}

// visit is one request for a page.
type visit struct {
	*http.Request
	w http.ResponseWriter
	// cookie is the session cookie's value, which need not name a session.
	cookie string
	// viewer is nil unless someone is signed in.
	viewer *auth.Principal
	// unsent is set when the form could not be taken and has become a draft.
	unsent *unsent
	// endTurn lets the tenant's next such page be drawn.
	endTurn func()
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
		v := &visit{Request: r, w: w, endTurn: func() {}}
		defer func() { v.endTurn() }()
		err := c.admit(v)
		if err == nil {
			err = handle(v)
		} else if errors.Is(err, errStaleForm) && v.hasItsWish() {
			err = c.redirect(v, v.next())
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
	if token := v.PathValue("token"); token != "" && v.viewer == nil {
		// The form's memory is to count against the link's tenant. A bad link is refused later, once the form is read.
		if claims, err := c.Interrupts.ReadToken(v.Context(), token); err == nil && !fair.MoveSeat(v.Context(), claims.RunID.Tenant) {
			return errTooManyPages
		}
	}
	v.Body = http.MaxBytesReader(v.w, v.Body, maxFormBytes)
	if err := v.ParseForm(); fault.Is(err, fault.Unavailable) {
		return err
	} else if err != nil {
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

// redirect sends the browser to a path of this handler.
func (c *console) redirect(v *visit, path string) error {
	v.w.Header().Set("Location", c.prefix+path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// act does something, once, to the item in the path, and then shows it.
func act[T any](c *console, v *visit, section string, do func(ids.Bound, store.Ack[T]) (T, error)) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	if _, err := once(c, v, func(ack store.Ack[T]) (T, error) { return do(id, ack) }); err != nil {
		return err
	}
	return c.redirect(v, itemPath(section, id))
}

// remove deletes, once, what the path names, and then shows the list that it was in.
func remove(c *console, v *visit, list string, do func(context.Context, auth.Principal, string, store.Ack[struct{}]) (struct{}, error)) error {
	_, err := once(c, v, func(ack store.Ack[struct{}]) (struct{}, error) {
		return do(v.Context(), *v.viewer, v.PathValue("id"), ack)
	})
	if err != nil {
		return err
	}
	return c.redirect(v, list)
}
