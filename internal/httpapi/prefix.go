package httpapi

import (
	"net/url"
	"slices"
	"strings"
)

var pageRoots = []string{"approve", "console"}

func firstSegment(path string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first
}

// removablePrefix is the public URL's path, if a request that still has it can be
// told from one whose proxy took it off. Leaving it on is the safer way, because
// nginx decodes %2F in any path that it rewrites.
func removablePrefix(public *url.URL, operations []*operation) string {
	first := firstSegment(public.Path)
	isTaken := slices.ContainsFunc(operations, func(op *operation) bool { return firstSegment(op.path) == first })
	if isTaken || slices.Contains(pageRoots, first) {
		return ""
	}
	return public.EscapedPath()
}

// removePrefix leaves an address without the prefix as it is.
func removePrefix(address *url.URL, prefix string) {
	rest, found := strings.CutPrefix(address.EscapedPath(), prefix)
	if !found || rest != "" && rest[0] != '/' {
		return
	}
	address.RawPath = "/" + strings.TrimPrefix(rest, "/")
	address.Path, _ = url.PathUnescape(address.RawPath) // EscapedPath is always valid
}
