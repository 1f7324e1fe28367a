package console

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

//go:embed templates static
var files embed.FS

// pages holds each page's template by name. One is parsed when it is first shown.
type pages map[string]func() *template.Template

func (c *console) loadPages() pages {
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	loaded := pages{}
	for _, name := range names {
		loaded[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.New("layout.html").Funcs(c.functions()).ParseFS(files, "templates/shared/*.html", name))
		})
	}
	return loaded
}

// page is what a handler asks to have drawn.
type page struct {
	Template, Title string
	// Narrow suits a page that is read from top to bottom.
	Narrow bool
	// Scripted lets the page run console.js. No page that decides a request or holds a credential does.
	Scripted bool
	// Live, when set, is the address whose answer replaces the page's live parts.
	Live string
	// Problem is shown at the top, and sets the status.
	Problem error
	Data    any
}

// frame is what a template sees.
type frame struct {
	page
	Viewer   *auth.Principal
	Sections []section
	CSRF     string
	Alert    string
	// AfterSignOut is where signing out leads.
	AfterSignOut string
	// Problems lists the fields at fault.
	Problems []fault.Problem
	// Here is the page to come back to if a form finds its session ended.
	Here   string
	Unsent *unsent

	Query url.Values
	may   func(operations ...string) bool
}

// May reports whether the viewer could call each of the API's operations.
func (f frame) May(operations ...string) bool { return f.may(operations...) }

// Once is a new idempotency key, for one form.
func (frame) Once() string { return rand.Text() }

func (c *console) render(v *visit, p page) error {
	f, status := frame{page: p, Viewer: v.viewer, CSRF: c.formToken(v), Here: v.page(), Unsent: v.unsent}, http.StatusOK
	f.Scripted, f.Query = p.Scripted || p.Live != "", v.URL.Query()
	f.may = func(operations ...string) bool { return c.may(v, operations...) }
	if token := v.PathValue("token"); token != "" {
		f.AfterSignOut = linkPath(token)
	} else if v.viewer != nil {
		f.Sections = c.sections(v)
	}
	header := v.w.Header()
	if p.Problem != nil {
		problem := fault.From(p.Problem)
		f.Alert, f.Problems, status = sentence(problem.Message), problem.Details.Problems, problem.Code.Status()
		if problem.RetryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int(max(problem.RetryAfter/time.Second, 1))))
		}
		if status >= http.StatusInternalServerError {
			// The pattern, because a path may hold a token.
			c.Log.Error("a page failed", "route", v.Pattern, "error", p.Problem)
		}
	}
	body := pacedBuffer{visit: v, work: fair.Computation{Tenant: store.TenantOf(v.Context())}}
	err := c.pages[p.Template]().Execute(&body, f)
	if body.work.Rest(); err != nil {
		return err
	}
	if f.Scripted {
		header.Set("Content-Security-Policy", contentPolicy+"; script-src 'self'; connect-src 'self'")
	}
	header.Set("Content-Type", "text/html; charset=utf-8")
	v.endTurn()
	v.w.WriteHeader(status)
	_, _ = body.page.WriteTo(v.w) // it fails only when the browser has gone
	return nil
}

// pacedBuffer has the drawing of a long page take turns.
type pacedBuffer struct {
	page    bytes.Buffer
	visit   *visit
	work    fair.Computation
	pacedAt int
}

func (b *pacedBuffer) Write(part []byte) (int, error) {
	// An ordinary page never waits.
	const ordinaryPage, paceEvery = 32 << 10, 4 << 10
	if b.page.Len() > max(ordinaryPage, b.pacedAt+paceEvery) {
		b.pacedAt = b.page.Len()
		if err := b.work.Pace(b.visit.Context()); err != nil {
			return 0, err
		}
	}
	return b.page.Write(part)
}

func (c *console) showError(v *visit, err error) {
	title := "That did not work"
	switch code := fault.From(err).Code; {
	case code == fault.InterruptTokenInvalid:
		title = "This link does not work"
	case code.Status() == http.StatusNotFound:
		title = "Not found"
	case code.Status() == http.StatusForbidden:
		title = "Not allowed"
	case code.Status() >= http.StatusInternalServerError:
		title = "Something went wrong"
	}
	if err := c.render(v, page{Template: "error", Title: title, Narrow: true, Problem: err}); err != nil {
		c.Log.Error("the error page failed", "error", err)
		http.Error(v.w, "internal error", http.StatusInternalServerError)
	}
}

// staticVersion changes with the static files, so browsers may keep them for ever.
var staticVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	entries, _ := files.ReadDir("static") // embedded, so it is there
	for _, entry := range entries {
		content, _ := files.ReadFile("static/" + entry.Name())
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

// Not from the system's table, which on Windows may say anything.
var staticTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	content, err := files.ReadFile("static/" + r.PathValue("file"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", staticTypes[path.Ext(r.PathValue("file"))])
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// During an upgrade, an older host may be asked for a newer host's version.
	if r.URL.Query().Get("v") == staticVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	_, _ = w.Write(content)
}
