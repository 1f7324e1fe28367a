// Package suggest finds the name that someone probably meant.
package suggest

import (
	"cmp"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Longer texts are no names, and comparing them would be slow.
const maxNameBytes = 80

// Nearest finds a name that differs by a slip, or that has the given one as its
// first or last word. It is for the message about a name that is refused anyway.
func Nearest(name string, valid []string) string {
	if name == "" || len(name) > maxNameBytes {
		return ""
	}
	name = strings.ToLower(name)
	var best, containing string
	bestDistance := 2 + min(len(name)/4, 2)
	for _, candidate := range valid {
		if len(candidate) > maxNameBytes {
			continue
		}
		lower := strings.ToLower(candidate)
		if distance := levenshtein.ComputeDistance(name, lower); distance < min(bestDistance, len(name)) {
			best, bestDistance = candidate, distance
		}
		if containing == "" && len(name) > 2 && (strings.HasPrefix(lower, name) || strings.HasSuffix(lower, name)) {
			containing = candidate
		}
	}
	return cmp.Or(best, containing)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// IsSlip reports whether two names are so alike that one must be a mistake for
// the other, as dry_run for dryRun or flaged for flagged. It is strict enough
// to refuse something on: error and errors, or line1 and line2, are no slips.
func IsSlip(a, b string) bool {
	if a == b || len(a) > maxNameBytes || len(b) > maxNameBytes {
		return false
	}
	a, b = separators.Replace(strings.ToLower(a)), separators.Replace(strings.ToLower(b))
	const endings, shortest = "0123456789sd", 6
	return a == b || min(len(a), len(b)) >= shortest && levenshtein.ComputeDistance(a, b) == 1 &&
		strings.TrimRight(a, endings) != strings.TrimRight(b, endings)
}
