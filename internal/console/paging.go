package console

import "net/url"

// A service's cursor leads only onward, so an address carries the cursors of
// the pages before it. From further back than these, the way leads to the first page.
const (
	trailParameter = "back"
	maxTrail       = 25
)

// older is the link to the page after this one, with the same filters.
func (v *visit) older(cursor string) string {
	if cursor == "" {
		return ""
	}
	query := v.URL.Query()
	if query.Has("cursor") {
		trail := append(query[trailParameter], query.Get("cursor"))
		query[trailParameter] = trail[max(len(trail)-maxTrail, 0):]
	}
	query.Set("cursor", cursor)
	return "?" + query.Encode()
}

// newer is the link to the page before this one.
func newer(query url.Values) string {
	if !query.Has("cursor") {
		return ""
	}
	query.Del("cursor")
	if trail := query[trailParameter]; len(trail) > 0 {
		query.Set("cursor", trail[len(trail)-1])
		query[trailParameter] = trail[:len(trail)-1]
	}
	return "?" + query.Encode()
}

// pager holds a list's links, each empty at that end.
type pager struct{ Newer, Older string }

// Pager takes what older gave.
func (f frame) Pager(older string) pager { return pager{newer(f.Query), older} }
