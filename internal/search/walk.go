package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/store"
)

// Condition gives the highest keys in a span that meet it. It goes as far down as is cheap.
type Condition func(ctx context.Context, span Span) (Found, error)

// Found holds, in ascending order, every key that meets a condition from Least to the span's end.
type Found struct {
	Keys  []int64
	Least int64
}

// Newest is what a query found that asked for the highest keys of a span, up to a limit.
func Newest(keys []int64, span Span, limit int) Found {
	if slices.Sort(keys); len(keys) < limit {
		return Found{span.of(keys), span.Least}
	}
	return Found{span.of(keys), max(keys[0], span.Least)}
}

// Selecting is the Condition that a query selects a key. The query is given the
// tenant, a key to stay below, a limit and then args, and returns the highest keys.
func Selecting(db *store.DB, tenant, query string, args ...any) Condition {
	const mostKeys = 4096
	limit := 32
	return func(ctx context.Context, span Span) (Found, error) {
		limit = min(4*limit, mostKeys)
		keys, err := store.Collect(ctx, db, store.Column[int64], query, append([]any{tenant, span.Below, limit}, args...)...)
		return Newest(keys, span, limit), err
	}
}

// buffered asks a condition again only when a span starts below what it last found.
func buffered(condition Condition) Condition {
	var last *Found
	return func(ctx context.Context, span Span) (Found, error) {
		if last == nil || span.Below <= last.Least {
			found, err := condition(ctx, span)
			if err != nil {
				return found, err
			}
			last = &found
		}
		return Found{span.of(last.Keys), last.Least}, nil
	}
}

// Any is the Condition that one of several is met.
func Any(conditions ...Condition) Condition {
	for i, condition := range conditions {
		conditions[i] = buffered(condition)
	}
	return func(ctx context.Context, span Span) (Found, error) {
		either := Found{Least: span.Least}
		for _, condition := range conditions {
			found, err := condition(ctx, span)
			if err != nil {
				return found, err
			}
			either = Found{union(either.Keys, found.Keys), max(either.Least, found.Least)}
		}
		return Found{Span{either.Least, span.Below}.of(either.Keys), either.Least}, nil
	}
}

// maxRounds bounds the queries of one page, when conditions that many rows meet have few in common.
const maxRounds = 40

const defaultMaxSkipped = 4000

// Listing describes one page of a list.
type Listing[T any] struct {
	Span  Span
	Limit int
	// Conditions must all be met, and there is at least one.
	Conditions []Condition
	// Load reads rows, newest first. It leaves out those that are gone or do not belong.
	Load func(ctx context.Context, keys []int64) ([]T, error)
	Key  func(T) int64
	// MaxSkipped ends a page once Load has left out so many rows. Zero means defaultMaxSkipped.
	MaxSkipped int
}

// Page returns the newest rows, and the key below which the list goes on, or 0 at
// its end. A page may be short, or empty, and not be the last.
func (l Listing[T]) Page(ctx context.Context) (rows []T, next int64, err error) {
	conditions := make([]Condition, len(l.Conditions))
	for i, condition := range l.Conditions {
		conditions[i] = buffered(condition)
	}
	span, skipped := l.Span, 0
	work := fair.Computation{Tenant: store.TenantOf(ctx)}
	defer work.Rest()
	for round := 0; span.Below > span.Least; round++ {
		if round == maxRounds || skipped >= cmp.Or(l.MaxSkipped, defaultMaxSkipped) {
			return rows, span.Below, nil
		}
		if err := work.Pace(ctx); err != nil {
			return nil, 0, err
		}
		var keys []int64
		if keys, span.Below, err = meet(ctx, conditions, span); err != nil {
			return nil, 0, err
		}
		if most := (l.Limit + 1) << min(round/2, 2); len(keys) > most {
			keys = keys[len(keys)-most:]
			span.Below = keys[0]
		} else if len(keys) == 0 {
			continue
		}
		work.Rest()
		loaded, err := l.Load(ctx, keys)
		if err != nil {
			return nil, 0, err
		}
		skipped += len(keys) - len(loaded)
		if rows = append(rows, loaded...); len(rows) > l.Limit {
			return rows[:l.Limit], l.Key(rows[l.Limit-1]), nil
		}
	}
	return rows, 0, nil
}

// meet returns the highest keys that meet every condition, and the key below which there may be more.
func meet(ctx context.Context, conditions []Condition, span Span) (keys []int64, below int64, err error) {
	all := make([]Found, len(conditions))
	known := span.Least
	for i, condition := range conditions {
		if all[i], err = condition(ctx, span); err != nil {
			return nil, 0, err
		}
		if len(all[i].Keys) == 0 {
			return nil, all[i].Least, nil
		}
		known, span.Below = max(known, all[i].Least), all[i].Keys[len(all[i].Keys)-1]+1
	}
	below = known
	for i, found := range all {
		if within := (Span{known, span.Below}).of(found.Keys); i == 0 {
			keys = within
		} else {
			keys = intersection(keys, within)
		}
		// Nothing can match above the next key of any one condition.
		if rest := (Span{0, known}).of(found.Keys); len(rest) > 0 {
			below = min(below, rest[len(rest)-1]+1)
		} else {
			below = min(below, found.Least)
		}
	}
	return keys, below, nil
}
