package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/oidc"
	"github.com/wophost/wophost/internal/oidc/oidctest"
	"github.com/wophost/wophost/internal/store/storetest"
)

// visitor keeps cookies and the last form token, and follows no redirect.
type visitor struct {
	t      *testing.T
	client http.Client
	csrf   string
}

type answer struct {
	status int
	header http.Header
	body   string
}

var (
	csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
	newerLink = regexp.MustCompile(`href="([^"]+)" rel="prev"`)
	olderLink = regexp.MustCompile(`href="([^"]+)" rel="next"`)
)

func newVisitor(t *testing.T) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t: t, client: http.Client{
		Jar: jar, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (v *visitor) send(method, address, form string, header http.Header) answer {
	v.t.Helper()
	request, _ := http.NewRequestWithContext(v.t.Context(), method, address, strings.NewReader(form))
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if found := csrfField.FindSubmatch(body); found != nil {
		v.csrf = string(found[1])
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

func (v *visitor) get(address string) answer { return v.send(http.MethodGet, address, "", nil) }

func (v *visitor) post(address, form string) answer {
	return v.send(http.MethodPost, address, "csrf="+v.csrf+"&"+form, nil)
}

func (s *site) signIn(key string) *visitor {
	v := newVisitor(s.t)
	v.get(s.URL + "/console")
	v.want(v.post(s.URL+"/console/sign-in", "key="+key), http.StatusSeeOther, "")
	v.get(s.URL + "/console/runs")
	return v
}

func (v *visitor) want(got answer, status int, text string) {
	v.t.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		v.t.Errorf("got %d, want %d with %q:\n%s", got.status, status, text, got.body)
	}
}

func runPage(run hosttest.Run) string { return "/console" + run.Path }

func TestOpeningALinkChangesNothingAndLeaksNothing(t *testing.T) {
	s, v := startSite(t, ""), newVisitor(t)
	run, link := s.ask("review", object{})
	page := v.get(link)
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		v.want(v.send(method, link+"?action=accept&revision=0&csrf="+v.csrf, "", nil), http.StatusOK, "")
	}
	for name, want := range map[string]string{
		"Content-Security-Policy": "default-src 'none'", "X-Frame-Options": "DENY", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store",
	} {
		if got := page.header.Get(name); !strings.Contains(got, want) || strings.Contains(got, "script-src") {
			t.Errorf("%s: %q", name, got)
		}
	}
	if len(run.Events("interrupt.resolved")) > 0 || page.header.Get("Set-Cookie") != "" {
		t.Error("opening the link changed something")
	}
}

func TestForgedAndStaleFormsDecideNothing(t *testing.T) {
	s := startSite(t, "")
	run, link := s.ask("review", object{})
	alice, starter := s.signIn(s.Key("acme", "alice")), s.signIn(s.admin.Key)
	const accept = "action=accept&revision=0"
	alice.want(alice.send(http.MethodPost, link, accept, nil), http.StatusForbidden, "out of date")
	alice.want(alice.send(http.MethodPost, link, accept+"&csrf="+starter.csrf, nil), http.StatusForbidden, "out of date")
	alice.want(alice.send(http.MethodPost, link, accept+"&csrf="+alice.csrf, http.Header{"Sec-Fetch-Site": {"cross-site"}}), http.StatusForbidden, "another site")
	alice.want(alice.post(link, "action=accept&revision=1"), http.StatusConflict, "edited this")
	alice.want(alice.post(link, "action=timeout&revision=0"), http.StatusBadRequest, "offers")
	alice.want(alice.post(link, "action=edit-accept&revision=0&edit.0=kept&edit.2=many"), http.StatusBadRequest, "kept</textarea>")
	alice.want(alice.post(link, accept+"&comment=%ff"), http.StatusBadRequest, "UTF-8")
	if len(run.Events("interrupt.resolved")) > 0 {
		t.Fatal("the gate was decided")
	}
	alice.want(alice.post(link, accept), http.StatusSeeOther, "")
	starter.want(starter.post(link, "action=reject&revision=0"), http.StatusConflict, "settled before")
}

func TestAnApprovalAsksForWhatItsResumeSchemaNeeds(t *testing.T) {
	s, v := startSite(t, ""), newVisitor(t)
	schema := object{"required": []string{"ticket"}, "properties": object{"action": true, "ticket": object{"type": "integer", "title": "Change ticket"}}}
	gate := object{"id": "gate", "type": "core.approvalGate", "config": object{"resumeSchema": schema}}
	s.admin.Do(http.MethodPut, "/admin/workflows/change", object{"id": "change", "nodes": []object{gate}}).Want(http.StatusOK)
	run, link := s.ask("change", object{})
	v.want(v.get(link), http.StatusOK, "Change ticket")
	v.want(v.post(link, "action=accept&revision=0&comment=kept"), http.StatusBadRequest, "kept</textarea>")
	v.want(v.post(link, "action=accept&revision=0&extra.1=42"), http.StatusSeeOther, "")
	if got := resumeValue(run); got.At("ticket").String() != "42" {
		t.Errorf("resumed with %s", got)
	}
}

func TestPagesAreLimitedByTenantAndScope(t *testing.T) {
	s := startSite(t, "")
	run, _ := s.ask("review", object{})
	page, request := s.URL+runPage(run), s.URL+"/console/approvals/"+url.PathEscape(run.ID)
	delivery := s.URL + "/console/deliveries/" + url.PathEscape(s.admin.Get("/admin/deliveries").Text("deliveries.0.deliveryId"))
	changes := []string{page + "/cancel", page + "/pause", page + "/resume", page + "/fork", request, delivery + "/redeliver"}
	const form = "action=accept&revision=0&mode=replay&from=0"

	outsider := s.signIn(s.Key("other", "admin", auth.AllScopes()...))
	outsider.want(outsider.get(s.URL+"/console/runs"), http.StatusOK, "No runs yet")
	for _, address := range []string{page, request, delivery, s.URL + "/console/deliveries?run=" + run.ID} {
		outsider.want(outsider.get(address), http.StatusForbidden, "another tenant")
	}
	reader, nobody := s.signIn(s.Key("acme", "reader", auth.RunsRead)), newVisitor(t)
	nobody.want(nobody.get(page), http.StatusOK, "API key")
	for _, address := range changes {
		outsider.want(outsider.post(address, form), http.StatusForbidden, "another tenant")
		reader.want(reader.post(address, form), http.StatusForbidden, "needs the scope")
		nobody.want(nobody.post(address, form), http.StatusUnauthorized, "session has ended")
	}
	for _, path := range []string{"workflows/review", "approvers", "approvers/ana", "approvers/ana/delete", "keys", "keys/k/revoke", "secrets", "secrets/S/delete"} {
		reader.want(reader.post(s.URL+"/console/"+path, ""), http.StatusForbidden, "needs the scope")
	}
	for _, section := range []string{"approvals", "workflows", "workflows/review", "deliveries", "endpoints", "audit", "approvers", "approvers/ana", "keys", "secrets", "stuck"} {
		reader.want(reader.get(s.URL+"/console/"+section), http.StatusForbidden, "needs the scope")
	}
	if shown := reader.get(page); shown.status != http.StatusOK || strings.Contains(shown.body, "/cancel") || strings.Contains(shown.body, "/deliveries") || strings.Contains(shown.body, "/workflows") {
		t.Errorf("a reader is shown:\n%s", shown.body)
	}
	run.Await("waiting-approval")
}

func TestStartingARunThatTheViewerMayNotReadSaysItStarted(t *testing.T) {
	s := startSite(t, "")
	starter := s.signIn(s.Key("acme", "starter", auth.ManifestRead, auth.RunsCreate))
	sent := starter.post(s.URL+"/console/workflows/questions", "")
	starter.want(starter.get(s.URL+sent.header.Get("Location")), http.StatusOK, s.admin.Get("/runs").Text("runs.0.runId"))
}

func TestSessionEndsOnSignOutAndWithItsKey(t *testing.T) {
	s := startSite(t, "")
	runs, other := s.URL+"/console/runs", s.URL
	if storetest.OnPostgres() {
		other = hosttest.Start(t, func(c *host.Config) { c.Storage = s.Storage }).URL
	}
	key := s.admin.Post("/admin/keys", object{"subject": "alice"}).Want(http.StatusCreated)
	leaving, staying := s.signIn(key.Text("key")), s.signIn(key.Text("key"))
	address, _ := url.Parse(runs)
	copied := newVisitor(t)
	copied.client.Jar.SetCookies(address, leaving.client.Jar.Cookies(address))
	copied.want(copied.get(other+"/console/runs"), http.StatusOK, "No runs yet")
	leaving.want(leaving.post(other+"/console/sign-out", ""), http.StatusSeeOther, "")
	copied.want(copied.get(runs), http.StatusOK, "API key")

	staying.want(staying.get(other+"/console/runs"), http.StatusOK, "No runs yet")
	s.admin.Do(http.MethodDelete, "/admin/keys/"+key.Text("keyId"), nil).Want(http.StatusNoContent)
	staying.want(staying.get(other+"/console/runs"), http.StatusOK, "API key")
}

func TestSignInReturnsOnlyToThisHost(t *testing.T) {
	s := startSite(t, "")
	for next, want := range map[string]string{
		"/console/runs?tag=a": "/console/runs?tag=a", "https://evil.example": "/console", "//evil.example": "/console", `/console/../\evil.example`: "/console",
	} {
		v := newVisitor(t)
		v.get(s.URL + "/console")
		header := v.post(s.URL+"/console/sign-in", url.Values{"key": {s.admin.Key}, "next": {next}}.Encode()).header
		if cookie := header.Get("Set-Cookie"); header.Get("Location") != want || !strings.Contains(cookie, "HttpOnly; SameSite=Lax") {
			t.Errorf("%s: %v", next, header)
		}
	}
}

func TestProviderSignInBelongsToOneBrowserAndAMappedLogin(t *testing.T) {
	s := startSite(t, "")
	comeBack := func(claims oidctest.Claims) (*visitor, string) {
		s.issuer.SignInAs(claims)
		v := newVisitor(t)
		v.get(s.URL + "/console")
		away := strings.TrimPrefix(v.post(s.URL+"/console/sign-in/provider", "").header.Get("Refresh"), "0; url=")
		return v, v.get(away).header.Get("Location")
	}
	v, callback := comeBack(oidctest.Claims{"sub": "u1", "tenant": "acme", "scope": "runs:read"})
	victim := newVisitor(t)
	victim.want(victim.get(callback), http.StatusUnauthorized, "another browser")
	v.want(v.get(callback), http.StatusSeeOther, "")
	v.want(v.get(s.URL+"/console/runs"), http.StatusOK, "No runs yet")
	s.Clock.Advance(oidc.DefaultMaxLifetime)
	v.want(v.get(s.URL+"/console/runs"), http.StatusOK, "API key")
	s.Clock.Advance(-oidc.DefaultMaxLifetime)

	v, callback = comeBack(oidctest.Claims{"sub": "u2"})
	v.want(v.get(callback), http.StatusForbidden, "no tenant")
}

func TestCookieIsSecureAndConfinedUnderHTTPS(t *testing.T) {
	for public, want := range map[string]*regexp.Regexp{
		"https://example.com":     regexp.MustCompile(`^__Host-.*; Path=/; HttpOnly; Secure;`),
		"https://example.com/ops": regexp.MustCompile(`^__Secure-.*; Path=/ops/; HttpOnly; Secure;`),
	} {
		server := hosttest.Start(t, func(c *host.Config) { c.PublicURL = public })
		if cookie := newVisitor(t).get(server.URL + "/console").header.Get("Set-Cookie"); !want.MatchString(cookie) {
			t.Errorf("%s: %s", public, cookie)
		}
	}
}

func TestFormsKeepToTheLimitsOfTheAPI(t *testing.T) {
	s := startSite(t, "")
	v, start := s.signIn(s.admin.Key), s.URL+"/console/workflows/review"
	v.want(v.post(start, "tags="+strings.Repeat("a,", 101)), http.StatusBadRequest, "100")
	v.want(v.post(start, "inputs.draft="+strings.Repeat("[", 70)+strings.Repeat("]", 70)), http.StatusBadRequest, "levels deep")
	v.want(v.post(start, "callbackUrl=ftp://localhost/"), http.StatusBadRequest, `value="ftp://localhost/"`)
	v.want(v.post(start, "inputs.title="+strings.Repeat("a", 1<<20)), http.StatusBadRequest, "1 MiB")
	v.want(v.get(s.URL+"/console/runs"), http.StatusOK, "No runs yet")
	run, _ := s.ask("review", object{})
	v.want(v.post(s.URL+runPage(run)+"/pause", "reason="+strings.Repeat("a", 513)), http.StatusBadRequest, "512")
}

func TestARunLinksToItsChildAndPagesALongTimeline(t *testing.T) {
	s := startSite(t, "")
	nodes := []object{{"id": "call", "type": "core.subWorkflow", "config": object{"workflowId": "event"}}}
	for i := range 55 {
		nodes = append(nodes, object{"id": "n" + strconv.Itoa(i), "type": "core.noop"})
	}
	s.admin.Do(http.MethodPut, "/admin/workflows/parent", object{"id": "parent", "nodes": nodes}).Want(http.StatusOK)
	run := s.admin.CreateRun(object{"workflowId": "parent"})
	hosttest.Eventually(t, "every noop", func() bool { return len(run.Events("node.completed")) == 55 })
	v := s.signIn(s.admin.Key)
	latest, first := v.get(s.URL+runPage(run)), v.get(s.URL+runPage(run)+"?from=0")
	v.want(latest, http.StatusOK, `href="?from=0#timeline">Earlier`)
	v.want(first, http.StatusOK, `href="?from=100#timeline">Later`)
	child := run.Events("node.dispatched")[0].Text("payload.childRunId")
	if !strings.Contains(first.body+latest.body, strings.Replace(child, "/", "~2F", 1)+`">Open the child run`) {
		t.Errorf("no link to %s", child)
	}
}

func TestRunsArePagedUnderTheirFilter(t *testing.T) {
	s := startSite(t, "")
	for range 31 {
		s.admin.CreateRun(object{"workflowId": "event", "tags": []string{"a&b"}})
	}
	s.admin.CreateRun(object{"workflowId": "event"})
	v := s.signIn(s.admin.Key)
	first := v.get(s.URL + "/console/runs?tag=a%26b").body
	second := v.get(s.URL + "/console/runs" + html.UnescapeString(olderLink.FindStringSubmatch(first)[1])).body
	if strings.Count(first, "<li>") != 30 || strings.Count(second, "<li>") != 1 || olderLink.MatchString(second) || !strings.Contains(second, `value="a&amp;b"`) {
		t.Errorf("the second page is:\n%s", second)
	}
	if back := v.get(s.URL + "/console/runs" + html.UnescapeString(newerLink.FindStringSubmatch(second)[1])).body; strings.Count(back, "<li>") != 30 || newerLink.MatchString(back) {
		t.Errorf("the way back leads to:\n%s", back)
	}
}

func TestPagesShareTheRateLimitOfTheAPI(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, func(c *host.Config) { c.RateLimit = 0.01 })
	ana, v := server.As("acme", "ana"), newVisitor(t)
	v.get(server.URL + "/console")
	v.want(v.post(server.URL+"/console/sign-in", "key="+ana.Key), http.StatusSeeOther, "")
	v.want(v.get(server.URL+"/console/runs"), http.StatusTooManyRequests, "over its limit")
	ana.Do(http.MethodGet, "/runs", nil).WantError(http.StatusTooManyRequests, "rate_limited")

	again := newVisitor(t)
	again.get(server.URL + "/console")
	again.want(again.post(server.URL+"/console/sign-in", "key="+ana.Key), http.StatusTooManyRequests, "over its limit")
}
