package document

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/suggest"
)

const (
	maxProblems   = 50
	maxQuoteBytes = 80
	maxListed     = 25
)

// Report collects the mistakes in one document. The zero value is ready to use.
type Report struct {
	problems []fault.Problem
	count    int
}

// Place is an item, or a path beneath one that is followed only if a problem is found there.
type Place struct {
	Item *Item
	Path []string
}

// At is the place that path leads to from the item.
func (it *Item) At(path ...string) Place { return Place{Item: it, Path: path} }

// At is the place that path leads to from p.
func (p Place) At(path ...string) Place {
	return Place{Item: p.Item, Path: slices.Concat(p.Path, path)}
}

// Add records a mistake. When the place does not exist, its nearest parent is blamed.
func (r *Report) Add(at Place, format string, args ...any) {
	if r.count++; r.Full() {
		return
	}
	it := at.Item
	for _, key := range at.Path {
		child := it.Get(key)
		if child == nil {
			break
		}
		it = child
	}
	problem := fault.Problem{Path: it.path(), Message: fmt.Sprintf(format, args...)}
	for it.line == 0 && it.parent != nil {
		it = it.parent
	}
	problem.Line, problem.Column = it.line, it.column
	if slices.Contains(r.problems, problem) {
		r.count--
		return
	}
	r.problems = append(r.problems, problem)
}

// Unknown records a name that is none of the valid ones. It returns the valid
// name that was probably meant, if there is one.
func (r *Report) Unknown(at Place, what, name string, valid []string) (meant string) {
	var hint string
	if !r.Full() {
		meant = suggest.Nearest(name, valid)
	}
	switch {
	case meant != "":
		hint = fmt.Sprintf("; did you mean %s?", Quote(meant))
	case len(valid) > 0 && len(valid) <= maxListed:
		hint = "; expected one of: " + strings.Join(valid, ", ")
	}
	r.Add(at, "unknown %s %s%s", what, Quote(name), hint)
	return meant
}

// Count is the number of mistakes so far.
func (r *Report) Count() int { return r.count }

// Full reports whether further mistakes are only counted.
func (r *Report) Full() bool { return r.count > maxProblems }

// Problems lists the mistakes in the order of the document.
func (r *Report) Problems() []fault.Problem {
	problems := slices.SortedStableFunc(slices.Values(r.problems), func(a, b fault.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if r.Full() {
		problems = append(problems, fault.Problem{Message: fmt.Sprintf("only the first %d problems are listed", maxProblems)})
	}
	return problems
}

// Quote makes a user's name safe and short enough for a message.
func Quote(name string) string { return strconv.Quote(shorten(name)) }

func shorten(text string) string { return clip.Bytes(text, maxQuoteBytes) }
