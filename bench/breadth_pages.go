package main

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// page prepares a visit. Its path still has the route's parameters.
type page func(f *fixture, path string) action

// shown is a page about the given thing.
func shown(id func(*fixture) string) page {
	return func(f *fixture, path string) action {
		path = f.fill(path, id(f))
		return func() error { return f.browser.visit(path) }
	}
}

func listed(query string) page {
	return func(f *fixture, path string) action { return func() error { return f.browser.visit(path + query) } }
}

// answering is a page that gives a status other than 200.
func answering(status int) page {
	return func(f *fixture, path string) action {
		return func() error {
			_, err := f.browser.send(request{method: http.MethodGet, path: strings.TrimSuffix(path, "{$}"), want: status})
			return err
		}
	}
}

func posted(id func(*fixture) string, sent url.Values) page {
	return filled(id, http.StatusSeeOther, func(*fixture) url.Values { return sent })
}

// filled posts a form that differs each time.
func filled(id func(*fixture) string, status int, fill func(*fixture) url.Values) page {
	return func(f *fixture, path string) action {
		path, sent := f.fill(path, id(f)), fill(f)
		return func() error { return f.browser.submit(path, sent, status) }
	}
}

// form takes names and values by turns.
func form(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Add(pair[0], pair[1])
	}
	return values
}

// added posts a form to a list.
func added(fill func(*fixture) url.Values) page { return filled(fixed(""), http.StatusSeeOther, fill) }

// ofSchedule is for a route whose trigger is a schedule.
func ofSchedule(p page) page {
	return func(f *fixture, path string) action { return p(f, strings.Replace(path, "{trigger}", "schedule", 1)) }
}

func endpointForm(f *fixture) url.Values {
	return form("url", f.echo.url, "events", "run.failed", "tags", "unused", "method", `"POST"`)
}

// postedApart posts from a session of its own.
func postedApart(open func(*tenant) (*session, error), status int) page {
	return func(f *fixture, path string) action {
		s, err := open(f.tenant)
		f.check(err)
		return func() error { return s.submit(path, url.Values{"key": {f.key}}, status) }
	}
}

func fixed(text string) func(*fixture) string { return func(*fixture) string { return text } }

func endedRun(f *fixture) string       { return f.endedRun }
func sharedDelivery(f *fixture) string { return f.delivery }
func sharedToken(f *fixture) string    { return f.token(f.waitingRun) }

var acceptForm = url.Values{"action": {"accept"}, "revision": {"0"}}

var pages = map[string]page{
	"GET /console":               answering(http.StatusSeeOther),
	"GET /console/{$}":           answering(http.StatusSeeOther),
	"GET /console/static/{file}": shown(fixed("style.css")),
	"POST /console/sign-in":      postedApart((*tenant).visitor, http.StatusSeeOther),
	"POST /console/sign-out":     postedApart((*tenant).signIn, http.StatusSeeOther),
	// The host has no identity provider.
	"POST /console/sign-in/provider": postedApart((*tenant).visitor, http.StatusNotFound),
	"GET /console/callback":          answering(http.StatusNotFound),

	"GET /approve/{token}":         shown(sharedToken),
	"POST /approve/{token}":        posted(newToken, acceptForm),
	"POST /approve/{token}/resend": posted(sharedToken, url.Values{}),
	"GET /console/approvals/{id}":  shown(waitingRun),
	"POST /console/approvals/{id}": posted((*fixture).newRun, acceptForm),

	"GET /console/runs/{id}":         shown(endedRun),
	"POST /console/runs/{id}/cancel": posted((*fixture).newRun, url.Values{}),
	"POST /console/runs/{id}/pause":  posted((*fixture).newRun, url.Values{}),
	"POST /console/runs/{id}/resume": posted((*fixture).newPausedRun, url.Values{}),
	"POST /console/runs/{id}/fork":   posted(endedRun, url.Values{"mode": {"replay"}, "from": {"0"}}),

	"GET /console/workflows/{id}": shown(fixed(sample)),
	"POST /console/workflows/{id}": func(f *fixture, path string) action {
		// Percent-encoding doubles the JSON, and a form holds 1 MiB.
		return posted(fixed(sample), url.Values{"inputs.data": {records(f.kilobytes * 500)}})(f, path)
	},

	"GET /console/schedules/{workflow}/{trigger}":         ofSchedule(shown((*fixture).activeSchedule)),
	"POST /console/schedules/{workflow}/{trigger}/pause":  ofSchedule(posted((*fixture).activeSchedule, form())),
	"POST /console/schedules/{workflow}/{trigger}/resume": ofSchedule(posted((*fixture).pausedSchedule, form())),

	"POST /approve/{token}/reply":           posted(func(f *fixture) string { return f.token(f.newAskedRun()) }, form("text", "It is attached.")),
	"POST /console/approvals/{id}/reply":    posted((*fixture).newAskedRun, form("text", "It is attached.")),
	"POST /console/approvals/{id}/reassign": filled((*fixture).newRun, http.StatusSeeOther, func(f *fixture) url.Values { return form("to", f.newApprover(), "reason", "On leave") }),
	"POST /console/approvals":               added(func(f *fixture) url.Values { return form("action", "accept", "pick", f.newRun()+" 0") }),
	"GET /console/approvals/next":           answering(http.StatusSeeOther),
	"POST /console/approvals/away": added(func(f *fixture) url.Values {
		return form("away.from", lastDay, "away.until", lastDay, "away.delegate", f.newApprover())
	}),

	"GET /console/runs/{id}, whole": func(f *fixture, path string) action { return shown(endedRun)(f, path+"?whole=1") },
	"POST /console/runs/{id}/retry": posted((*fixture).newFailedRun, form()),
	"POST /console/runs/retry":      filled(fixed(""), http.StatusOK, func(f *fixture) url.Values { return form("run", f.newFailedRun()) }),

	"POST /console/approvers":             added(func(f *fixture) url.Values { return form("id", newName(f)) }),
	"GET /console/approvers/{id}":         shown(fixed(admin)),
	"POST /console/approvers/{id}":        posted((*fixture).newApprover, form("name", "Renamed")),
	"POST /console/approvers/{id}/delete": posted((*fixture).newApprover, form()),

	"POST /console/endpoints":                    filled(fixed(""), http.StatusOK, endpointForm),
	"POST /console/endpoints/callback-secret":    posted(fixed(""), form()),
	"GET /console/endpoints/{id}":                shown(sharedWebhook),
	"POST /console/endpoints/{id}":               filled((*fixture).newWebhook, http.StatusSeeOther, endpointForm),
	"POST /console/endpoints/{id}/ping":          filled((*fixture).newWebhook, http.StatusOK, blank),
	"POST /console/endpoints/{id}/rotate-secret": filled((*fixture).newWebhook, http.StatusOK, blank),
	"POST /console/endpoints/{id}/pause":         posted((*fixture).newWebhook, form()),
	"POST /console/endpoints/{id}/resume":        posted((*fixture).newPausedWebhook, form()),
	"POST /console/endpoints/{id}/delete":        posted((*fixture).newWebhook, form()),

	"GET /console/hooks/{workflow}/{trigger}":                shown(fixed(sample)),
	"POST /console/hooks/{workflow}/{trigger}/secret":        posted((*fixture).signedHook, form("secret", newSigningSecret())),
	"POST /console/hooks/{workflow}/{trigger}/rotate-secret": posted(fixed(sample), form()),

	"POST /console/keys":             filled(fixed(""), http.StatusOK, func(*fixture) url.Values { return form("subject", "colleague", "scopes", `"runs:read"`) }),
	"POST /console/keys/{id}/revoke": posted((*fixture).newKey, form()),
	"POST /console/secrets": added(func(f *fixture) url.Values {
		return form("name", newName(f), "value", "a value to keep sealed", "hosts", "api.example.com")
	}),
	"POST /console/secrets/{id}/delete": posted((*fixture).newSecret, form()),
	"POST /console/oauth": added(func(f *fixture) url.Values {
		return form("name", newName(f), "tokenUrl", f.echo.url, "clientId", "bench", "clientSecret", "a secret to keep sealed", "hosts", "api.example.com")
	}),
	"POST /console/oauth/{id}/delete": posted((*fixture).newProvider, form()),

	"POST /console/slack": added(func(f *fixture) url.Values {
		// A host on plain HTTP is offered only Socket Mode, and the stand-in has no socket.
		f.cleanups = append(f.cleanups, func() error { f.connected(); return f.err })
		return form("botToken", f.slackToken(), "appToken", "xapp-"+f.name)
	}),
	"POST /console/slack/disconnect":         posted((*fixture).connected, form()),
	"POST /console/slack/people/{id}/unlink": posted((*fixture).newLinked, form()),
	"POST /console/slack/people/{id}": func(f *fixture, path string) action {
		approver := f.newLinkable()
		return filled(fixed(approver), http.StatusOK, func(*fixture) url.Values { return form("user", memberOf(approver)) })(f, path)
	},

	"POST /console/deliveries/redeliver":      posted(fixed(""), form()),
	"GET /console/deliveries/{id}":            shown(sharedDelivery),
	"POST /console/deliveries/{id}/redeliver": posted(sharedDelivery, url.Values{}),
	"GET /console/audit, verify":              listed("?verify"),
}

func blank(*fixture) url.Values { return form() }

func pageProbes() ([]probe, error) {
	routes, err := consoleRoutes()
	if err != nil {
		return nil, err
	}
	all := maps.Clone(pages)
	for _, route := range routes {
		// A list needs no recipe.
		if all[route] == nil && strings.HasPrefix(route, "GET ") && !strings.Contains(route, "{") {
			all[route] = listed("")
		}
	}
	return probesOf(all, func(route string, prepare page, f *fixture) action {
		_, path, _ := strings.Cut(route, " ")
		return prepare(f, path)
	}), checkCover(routes, all)
}
