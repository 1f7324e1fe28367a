package main

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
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

func posted(id func(*fixture) string, form url.Values) page {
	return func(f *fixture, path string) action {
		path = f.fill(path, id(f))
		return func() error { return f.browser.submit(path, form, http.StatusSeeOther) }
	}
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

	"GET /console/schedules/{workflow}/schedule":        shown((*fixture).activeSchedule),
	"POST /console/schedules/{workflow}/schedule/pause": posted((*fixture).activeSchedule, url.Values{}),

	"GET /console/deliveries/{id}":            shown(sharedDelivery),
	"POST /console/deliveries/{id}/redeliver": posted(sharedDelivery, url.Values{}),
	"GET /console/audit, verify":              listed("?verify"),
}

var menuLink = regexp.MustCompile(`href="(/console/[a-z-]+)"`)

// pageProbes adds to the recipes every list that the console's menus lead to.
func pageProbes(f *fixture) ([]probe, error) {
	all := maps.Clone(pages)
	seen := map[string]bool{}
	for queue := []string{"/console/workflows"}; len(queue) > 0; queue = queue[1:] {
		text, err := f.browser.send(request{method: http.MethodGet, path: queue[0], want: http.StatusOK})
		if err != nil {
			return nil, err
		}
		for _, link := range menuLink.FindAllStringSubmatch(string(text), -1) {
			if path := link[1]; !seen[path] {
				seen[path], queue, all["GET "+path] = true, append(queue, path), listed("")
			}
		}
	}
	return probesOf(all, func(route string, prepare page, f *fixture) action {
		_, path, _ := strings.Cut(route, " ")
		return prepare(f, path)
	}), nil
}
