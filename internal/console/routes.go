package console

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// router gathers the routes. Its err says that one of them names an operation that the API lacks.
type router struct {
	*console
	mux *http.ServeMux
	err error
}

// open adds a page that anyone may ask for.
func (r *router) open(pattern string, handle handler) { r.mux.Handle(pattern, r.serve(handle)) }

// route adds a page for whoever is signed in and may call each of the API's operations.
func (r *router) route(pattern string, handle handler, operations ...string) {
	scopes, err := r.API.Scopes(operations...)
	r.err = errors.Join(r.err, err)
	r.open(pattern, r.signedIn(handle, scopes))
}

// section adds a page to the menu too.
func (r *router) section(name, path string, handle handler, operations ...string) {
	r.route("GET "+path, handle, operations...)
	r.menu = append(r.menu, section{Name: name, Path: path, operations: operations})
}

// setting is section for a page that the menu keeps under Settings.
func (r *router) setting(name, path string, handle handler, operations ...string) {
	r.section(name, path, handle, operations...)
	r.menu[len(r.menu)-1].isSetting = true
}

func (c *console) routes() (http.Handler, error) {
	r := &router{console: c, mux: http.NewServeMux()}
	r.mux.HandleFunc("GET /console/static/{file}", serveStatic)
	r.open("/", func(*visit) error { return fault.New(fault.NotFound, "there is no page at this address") })
	r.route("GET /console", c.home)
	r.route("GET /console/{$}", c.home)
	// In the menu's order.
	for _, add := range []func(*router){
		c.sessionRoutes,
		c.inboxRoutes,
		c.awayRoutes,
		c.approvalRoutes,
		c.runRoutes,
		c.historyRoutes,
		c.workflowRoutes,
		c.deliveryRoutes,
		c.auditRoutes,
		c.approverRoutes,
		c.stuckRoutes,
		c.keyRoutes,
		c.secretRoutes,
		c.oauthRoutes,
		c.hookRoutes,
		c.scheduleRoutes,
		c.slackRoutes,
	} {
		add(r)
	}
	return r.mux, r.err
}

// section is one entry of the console's menu.
type section struct {
	Name, Path string
	Current    bool
	// Parts are the pages that it gathers.
	Parts []section

	operations []string
	isSetting  bool
}

// may reports whether the viewer could call each of the API's operations.
func (c *console) may(v *visit, operations ...string) bool {
	scopes, err := c.API.Scopes(operations...)
	if err != nil {
		panic(err) // a misspelt name in this package
	}
	return v.viewer != nil && v.viewer.Require(scopes...) == nil
}

// sections returns those that the viewer may open.
func (c *console) sections(v *visit) (open []section) {
	settings := section{Name: "Settings"}
	for _, s := range c.menu {
		switch s.Current = strings.HasPrefix(v.URL.Path, s.Path); {
		case !c.may(v, s.operations...):
		case s.isSetting:
			settings.Parts, settings.Path, settings.Current = append(settings.Parts, s), cmp.Or(settings.Path, s.Path), settings.Current || s.Current
		default:
			open = append(open, s)
		}
	}
	if settings.Parts != nil {
		open = append(open, settings)
	}
	return open
}

func (c *console) home(v *visit) error {
	sections := c.sections(v)
	if len(sections) == 0 {
		return fault.New(fault.Forbidden, "your scopes open no part of the console; sign in with a key that has runs:read or approvals:respond")
	}
	return c.redirect(v, sections[0].Path)
}
