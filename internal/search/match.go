package search

import (
	"context"
	"errors"
	"slices"
)

// Matching is the Condition that a row matches every clause, of which there is at
// least one. It sees what has been indexed, so call CatchUp first.
func (x *Index) Matching(tenant string, collection Collection, clauses ...Clause) Condition {
	m := &matcher{Index: x, tenant: tenant, collection: collection, reach: 2}
	for _, clause := range clauses {
		terms := make([]term, len(clause))
		for i, word := range clause {
			terms[i] = x.termOf(tenant, word)
		}
		m.clauses = append(m.clauses, terms)
	}
	return func(ctx context.Context, span Span) (found Found, err error) {
		const attempts = 5
		for range attempts {
			if found, err = m.next(ctx, span); !errors.Is(err, errMerged) {
				break
			}
			m.manifest = nil
		}
		return found, err
	}
}

type matcher struct {
	*Index
	tenant     string
	collection Collection
	clauses    [][]term
	manifest   *manifest
	// reach is how many segments to go back by. It grows, since a common word fills a page from the first.
	reach int
}

func (m *matcher) next(ctx context.Context, span Span) (found Found, err error) {
	if m.manifest == nil {
		if m.manifest, err = m.readManifest(ctx, m.tenant); err != nil {
			return found, err
		}
	}
	segments := m.manifest.of(m.collection)
	var ends []int64
	for _, s := range segments {
		if s.Most >= span.Least && s.Most+1 < span.Below {
			ends = append(ends, s.Most+1)
		}
	}
	if slices.Sort(ends); len(ends) > m.reach {
		span.Least = ends[len(ends)-1-m.reach]
	}
	const longestReach = 128
	m.reach, found.Least = min(4*m.reach, longestReach), span.Least
	segments = slices.DeleteFunc(segments, func(s segment) bool { return s.Most < span.Least || s.Least >= span.Below })
	for i, clause := range m.clauses {
		keys, err := m.lookUp(ctx, segments, clause, span)
		if err != nil {
			return found, err
		}
		if i > 0 {
			keys = intersection(found.Keys, keys)
		}
		if len(keys) <= len(found.Keys)/2 {
			// The clause that narrows most goes first next time, and spares reading the others.
			m.clauses[0], m.clauses[i] = clause, m.clauses[0]
		}
		if found.Keys = keys; len(keys) == 0 {
			break
		}
		segments = slices.DeleteFunc(segments, func(s segment) bool { return len(Span{s.Least, s.Most + 1}.of(keys)) == 0 })
	}
	return found, nil
}
