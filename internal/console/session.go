package console

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/store"
)

const (
	sessionCookie = "wophost-session"
	attemptCookie = "wophost-sign-in"
	attemptLife   = 10 * time.Minute
	// pageField is the page that a form was drawn on.
	pageField = "page"
)

func (c *console) sessionRoutes(r *router) {
	r.open("POST /console/sign-in", c.signInWithKey)
	r.open("POST /console/sign-in/provider", c.beginSignIn)
	r.open("GET /console/callback", c.finishSignIn)
	r.open("POST /console/sign-out", c.signOut)
}

// cookieName has the prefix with which browsers stop a sibling domain, or
// plain http, from planting the cookie.
func (c *console) cookieName(name string) string {
	switch {
	case c.secure && c.prefix == "":
		return "__Host-" + name
	case c.secure:
		return "__Secure-" + name
	}
	return name
}

// setCookie keeps a value for life, or until the browser closes if that is 0. A negative life deletes it.
func (c *console) setCookie(v *visit, name, value string, life time.Duration) {
	// Lax, because people arrive by a link in a message and must still be signed in.
	http.SetCookie(v.w, &http.Cookie{
		Name: c.cookieName(name), Value: value, Path: c.prefix + "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: c.secure, SameSite: http.SameSiteLaxMode,
	})
}

func (c *console) readCookie(v *visit, name string) string {
	if cookie, err := v.Cookie(c.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

var errTooManyPages = &fault.Error{Code: fault.RateLimited, Message: "too many pages are being loaded at once; try again", RetryAfter: time.Second}

// countVisit counts a visit against its tenant's share of open pages, and its credential's rate.
func (c *console) countVisit(v *visit, tenant, credential string) error {
	if !fair.MoveSeat(v.Context(), tenant) {
		return errTooManyPages
	}
	if err := c.Charge(credential); err != nil {
		return err
	}
	return c.awaitTurn(v, tenant)
}

// awaitTurn waits until the tenant may have another such page drawn. What stops a run does not wait.
func (c *console) awaitTurn(v *visit, tenant string) error {
	if v.endTurn(); v.Pattern == cancelRoute || v.Pattern == pauseRoute {
		return nil
	}
	ctx, end, err := c.reads.Begin(v.Context(), tenant, v.Pattern)
	if err == nil {
		v.Request, v.endTurn = v.WithContext(ctx), end
	}
	return err
}

func (c *console) identify(v *visit) error {
	if v.cookie = c.readCookie(v, sessionCookie); v.cookie == "" {
		return nil
	}
	viewer, err := c.Sessions.Principal(v.Context(), v.cookie)
	if err == nil {
		v.viewer, v.Request = &viewer, v.WithContext(store.ForTenant(v.Context(), viewer.Tenant))
		// Whoever is signed in to a suspended tenant may still leave it.
		if err := c.Tenants.CheckActive(viewer.Tenant); err != nil && v.URL.Path != "/console/sign-out" {
			return err
		}
		return c.countVisit(v, viewer.Tenant, viewer.Credential)
	}
	if fault.From(err).Code.Status() != http.StatusUnauthorized {
		return err
	}
	return nil
}

// formToken proves that a form was drawn for the browser that holds the cookie.
func (c *console) formToken(v *visit) string {
	return base64.RawURLEncoding.EncodeToString(c.Key.Derive("console form " + v.cookie))
}

// checkOrigin refuses a forged form. http.CrossOriginProtection will not do:
// over plain http, a page with no referrer posts with the origin "null".
func (c *console) checkOrigin(v *visit) error {
	site := v.Header.Get("Sec-Fetch-Site")
	current := hmac.Equal([]byte(v.PostForm.Get("csrf")), []byte(c.formToken(v)))
	if site == "same-origin" && !current {
		// The browser vouches for the form, so its owner has signed in or out in another tab.
		c.keepDraft(v)
	}
	if site == "cross-site" || site == "same-site" || !current {
		return errStaleForm
	}
	return nil
}

var errStaleForm = fault.New(fault.Forbidden, "nothing was changed, because this form is out of date or came from another site; go back, reload the page and try again")

// hasItsWish recognises the second click on Sign in or Sign out, which comes with the cookie that the first one set.
func (v *visit) hasItsWish() bool {
	return v.URL.Path == "/console/sign-in" && v.viewer != nil || v.URL.Path == "/console/sign-out" && v.viewer == nil
}

// signInForm is drawn in place of whatever needs it, so that the address to
// return to, which may hold a token, never travels in a query.
type signInForm struct {
	Next, CSRF  string
	HasProvider bool
}

func (c *console) offerSignIn(v *visit, next string) *signInForm {
	if v.cookie == "" {
		// It names no session, but gives the form's token something to be tied to.
		v.cookie = rand.Text()
		c.setCookie(v, sessionCookie, v.cookie, 0)
	}
	return &signInForm{Next: next, CSRF: c.formToken(v), HasProvider: c.hasProvider()}
}

func (c *console) hasProvider() bool { return c.OIDC != nil && c.OIDC.SignsIn() }

func (c *console) askToSignIn(v *visit) error {
	if v.Method == http.MethodPost {
		c.keepDraft(v)
		return c.showSignIn(v, v.page(), fault.New(fault.Unauthenticated, "nothing was changed, because your session has ended"))
	}
	return c.showSignIn(v, v.page(), nil)
}

func (c *console) showSignIn(v *visit, next string, problem error) error {
	return c.render(v, page{Template: "sign-in", Title: "Sign in", Narrow: true, Problem: problem, Data: c.offerSignIn(v, next)})
}

// page is the one that is asked for, or the one that a form was sent from.
func (v *visit) page() string {
	if v.Method == http.MethodPost {
		return ownPage(v.PostForm.Get(pageField))
	}
	return v.URL.RequestURI()
}

// next is where a form asks to return to.
func (v *visit) next() string { return ownPage(v.PostForm.Get("next")) }

// ownPage keeps a redirect among these pages.
func ownPage(next string) string {
	ours := strings.HasPrefix(next, "/console/") || strings.HasPrefix(next, "/approve/")
	if !ours || len(next) > 2048 || strings.Contains(next, "..") {
		return "/console"
	}
	return next
}

func (c *console) signInWithKey(v *visit) error {
	if v.cookie == "" {
		return c.showSignIn(v, v.next(), fault.New(fault.Unauthenticated, "signing in needs cookies; allow them for this site and try again"))
	}
	session, err := c.Sessions.OpenWithKey(v.Context(), strings.TrimSpace(v.PostForm.Get("key")), c.Charge)
	return c.enter(v, session, err, v.next())
}

// enter replaces the browser's session with a new one, unless opening that failed.
func (c *console) enter(v *visit, session auth.Session, failure error, next string) error {
	if failure != nil {
		return c.showSignIn(v, next, failure)
	}
	if err := c.closeSession(v); err != nil {
		return err
	}
	// The cookie outlasts its session, so that a form sent late is still known to be genuine and is kept as a draft.
	c.setCookie(v, sessionCookie, session.Secret, session.Lifetime+7*draftLife)
	return c.redirect(v, next)
}

func (c *console) closeSession(v *visit) error {
	if v.viewer == nil {
		return nil
	}
	return c.Sessions.Close(v.Context(), v.cookie)
}

func (c *console) signOut(v *visit) error {
	if err := c.closeSession(v); err != nil {
		return err
	}
	c.setCookie(v, sessionCookie, "", -time.Second)
	c.setCookie(v, draftCookie, "", -time.Second)
	return c.redirect(v, v.next())
}

// pendingSignIn is what a browser carries, sealed, to the provider and back.
type pendingSignIn struct {
	oidc.Attempt
	Next    string
	Expires time.Time
}

var errNoProvider = fault.New(fault.NotFound, "this host has no identity provider; sign in with an API key")

func (c *console) callbackURL() string { return c.PublicURL + "/console/callback" }

func (c *console) beginSignIn(v *visit) error {
	if !c.hasProvider() {
		return errNoProvider
	}
	address, attempt, err := c.OIDC.Begin(v.Context(), c.callbackURL())
	if err != nil {
		return c.showSignIn(v, v.next(), err)
	}
	pending, err := json.Marshal(pendingSignIn{Attempt: attempt, Next: v.next(), Expires: c.DB.Now().Add(attemptLife)})
	if err != nil {
		return err
	}
	// The cookie outlasts the attempt, so that a second try still leads to the same page.
	c.setCookie(v, attemptCookie, c.seal(attemptCookie, pending), draftLife)
	// A redirect would count as the form going to another site, which the content policy forbids.
	v.w.Header().Set("Refresh", "0; url="+address)
	return c.render(v, page{Template: "leaving", Title: "Signing in", Narrow: true, Data: address})
}

func (c *console) finishSignIn(v *visit) error {
	if !c.hasProvider() {
		return errNoProvider
	}
	var pending pendingSignIn
	plain, ok := c.unseal(attemptCookie, c.readCookie(v, attemptCookie))
	if !ok || json.Unmarshal(plain, &pending) != nil || c.DB.Now().After(pending.Expires) {
		return c.showSignIn(v, ownPage(pending.Next), fault.New(fault.Unauthenticated, "this sign-in took too long or was started in another browser; try again"))
	}
	c.setCookie(v, attemptCookie, "", -time.Second)
	login, err := c.OIDC.Finish(v.Context(), c.callbackURL(), pending.Attempt, v.URL.Query())
	if err != nil {
		return c.showSignIn(v, pending.Next, err)
	}
	session, err := c.Sessions.OpenWithLogin(v.Context(), login, c.OIDC.SessionLifetime())
	return c.enter(v, session, err, pending.Next)
}
