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
	// Stored is set for a document that was accepted once. No rule may then
	// change how it is read, or stop the reading early.
	Stored bool
	// OnUnsafe, if set, hears of each mistake recorded by Unsafe, listed or not.
	OnUnsafe func(*Item, string)

	problems, warnings []fault.Problem
	count              int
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

// nearestItem is the item at the place or, if there is none, its nearest parent.
func (p Place) nearestItem() *Item {
	it := p.Item
	for _, key := range p.Path {
		child := it.Get(key)
		if child == nil {
			break
		}
		it = child
	}
	return it
}

func problemAt(it *Item, message string) fault.Problem {
	path := it.path()
	for it.line == 0 && it.parent != nil {
		it = it.parent
	}
	return fault.Problem{Line: it.line, Column: it.column, Path: path, Message: message}
}

// Add records a mistake.
func (r *Report) Add(at Place, format string, args ...any) {
	if r.count++; r.count > maxProblems {
		return
	}
	if problem := problemAt(at.nearestItem(), fmt.Sprintf(format, args...)); slices.Contains(r.problems, problem) {
		r.count--
	} else {
		r.problems = append(r.problems, problem)
	}
}

// Unsafe records a mistake that keeps what holds it from being carried out,
// even in a stored document.
func (r *Report) Unsafe(at Place, format string, args ...any) {
	r.Add(at, format, args...)
	if r.OnUnsafe != nil {
		r.OnUnsafe(at.nearestItem(), fmt.Sprintf(format, args...))
	}
}

// Warn records something that is allowed and probably not meant.
func (r *Report) Warn(at Place, format string, args ...any) {
	if len(r.warnings) == maxProblems {
		return
	}
	if warning := problemAt(at.nearestItem(), fmt.Sprintf(format, args...)); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// Unknown records a name that is none of the valid ones.
func (r *Report) Unknown(at Place, what, name string, valid []string) {
	if r.count > maxProblems {
		valid = nil
	}
	r.Add(at, "%s", Unknown(what, name, valid))
}

// Unknown says that a name is none of the valid ones, and which was probably meant.
func Unknown(what, name string, valid []string) string {
	message := "unknown " + what + " " + Quote(name)
	if meant := suggest.Nearest(name, valid); meant != "" {
		return message + "; did you mean " + Quote(meant) + "?"
	} else if len(valid) > 0 && len(valid) <= maxListed {
		return message + "; expected one of: " + clip.Bytes(strings.Join(valid, ", "), maxListed*maxQuoteBytes)
	}
	return message
}

// Count is the number of mistakes so far.
func (r *Report) Count() int { return r.count }

// Full reports whether there is no point in looking for more mistakes.
func (r *Report) Full() bool { return r.count > maxProblems && !r.Stored }

// Problems lists the mistakes in the order of the document.
func (r *Report) Problems() []fault.Problem {
	problems := r.inOrder(r.problems)
	if r.count > maxProblems {
		problems = append(problems, fault.Problem{Message: fmt.Sprintf("only the first %d problems are listed", maxProblems)})
	}
	return problems
}

// Warnings lists the warnings in the order of the document.
func (r *Report) Warnings() []fault.Problem { return r.inOrder(r.warnings) }

func (r *Report) inOrder(problems []fault.Problem) []fault.Problem {
	sorted := slices.SortedStableFunc(slices.Values(problems), func(a, b fault.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if r.Stored {
		// These would be places in the stored JSON, which is not what the author wrote.
		for i := range sorted {
			sorted[i].Line, sorted[i].Column = 0, 0
		}
	}
	return sorted
}

// Quote makes a user's name safe and short enough for a message.
func Quote(name string) string { return strconv.Quote(shorten(name)) }

func shorten(text string) string { return clip.Bytes(text, maxQuoteBytes) }
