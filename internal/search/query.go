package search

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/store"
)

const maxQueryWords = 32

// Query is what q, from and to ask of a list. The zero value matches everything.
type Query struct {
	// Words must all be found.
	Words []string
	// From is the first moment that matches, and To the first that does not. Either may be zero.
	From, To time.Time
}

// idPrefix is what precedes an id's own part in an id, or in an address that ends in one.
var idPrefix = regexp.MustCompile(`\S*(?:/|~2F|%2F)([0-9a-z]{24,})\b`)

// Parse reads a query as it is typed.
func Parse(q, from, to string, now time.Time) (query Query, err error) {
	query.Words = slices.Compact(slices.Sorted(split(idPrefix.ReplaceAllString(q, "$1"))))
	if len(query.Words) > maxQueryWords {
		return query, fault.Invalid("q", fmt.Sprintf("q may have %d words at most", maxQueryWords))
	}
	if len(query.Words) == 0 && strings.TrimSpace(q) != "" {
		return query, fault.Invalid("q", "q needs a letter or a digit: punctuation is not searched")
	}
	if query.From, err = parseTime("from", from, now, 0); err != nil {
		return query, err
	}
	if query.To, err = parseTime("to", to, now, 1); err != nil {
		return query, err
	}
	if !query.To.IsZero() && query.To.Before(query.From) {
		return query, fault.Invalid("to", "to is earlier than from")
	}
	return query, nil
}

// parseTime takes a date as the start of that day in UTC, or of one that many days later.
func parseTime(name, text string, now time.Time, daysLater int) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, daysLater), nil
	}
	// An offset's plus sign that was not escaped in a URL arrives as a space.
	if at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); err == nil {
		return at, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	return time.Time{}, fault.Invalid(name, name+" must be a date (2027-01-31), a time with its zone (2027-01-31T09:00:00Z) or an age (90m, 12h, 7d)")
}

// IsZero reports whether the query matches everything.
func (q Query) IsZero() bool { return len(q.Words) == 0 && q.From.IsZero() && q.To.IsZero() }

// Covers reports whether a moment is between From and To.
func (q Query) Covers(at time.Time) bool {
	return !at.Before(q.From) && (q.To.IsZero() || at.Before(q.To))
}

// Span holds the keys from Least up to, and not including, Below.
type Span struct{ Least, Below int64 }

// Span holds the keys of the rows that may be dated between From and To. A row's
// key is minted a moment before or after its time is read, so test each with Covers.
func (q Query) Span(below int64) Span {
	const slack = time.Second
	span := Span{Least: store.KeyAt(q.From.Add(-slack)), Below: math.MaxInt64}
	if !q.To.IsZero() {
		span.Below = store.KeyAt(q.To.Add(slack))
	}
	span.Below = min(span.Below, below)
	return span
}

// Clause is matched by a row that has any of its terms.
type Clause []string

// Clauses returns one for each word.
func (q Query) Clauses() []Clause {
	clauses := make([]Clause, len(q.Words))
	for i, word := range q.Words {
		clauses[i] = Clause{word}
	}
	return clauses
}

// Party is the term of a person who asked for an approval or responded to it.
func Party(name string) string { return "party:" + identity.Fold(name) }

// ID returns the words of an id: its own part, and the end of that, which the console shows.
func ID(opaque string) []string {
	const shown = 8
	return []string{opaque, opaque[max(len(opaque)-shown, 0):]}
}
