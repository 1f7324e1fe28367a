package search

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/store"
)

// Prune forgets the rows that are gone from a collection's table, which has the
// column id. It looks only at segments that have a key below the bound.
func (x *Index) Prune(ctx context.Context, collection Collection, table string, below int64) error {
	tenants, err := store.Collect(ctx, x.db, store.Column[string], `SELECT tenant FROM search_manifests`)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		ctx := store.ForTenant(ctx, tenant)
		m, err := x.readManifest(ctx, tenant)
		if err != nil {
			return err
		}
		for _, s := range m.of(collection) {
			if s.Least >= below {
				continue
			}
			if err := x.pruneSegment(ctx, tenant, s, table); err != nil && !errors.Is(err, errMerged) {
				return err
			}
		}
	}
	return nil
}

func (x *Index) pruneSegment(ctx context.Context, tenant string, s segment, table string) error {
	rows, err := x.lookUp(ctx, []segment{s}, []term{everyRow}, allKeys)
	if err != nil {
		return err
	}
	kept, err := store.Collect(ctx, x.db, store.Column[int64], `SELECT id FROM `+table+` WHERE id IN {keys}($1){/keys} ORDER BY id`, store.KeyList(rows))
	if err != nil || len(kept) == len(rows) {
		return err
	}
	return x.change(ctx, tenant, func(w *store.Write, m *manifest) (bool, error) {
		i, p := slices.Index(m.Segments, s), postings{}
		if i < 0 {
			return false, nil
		}
		if err := x.take(ctx, w, s, p); err != nil {
			return false, err
		}
		for t, keys := range p {
			p[t] = slices.DeleteFunc(keys, func(key int64) bool {
				_, isKept := slices.BinarySearch(kept, key)
				return !isKept
			})
		}
		if maps.DeleteFunc(p, func(_ term, keys []int64) bool { return len(keys) == 0 }); len(p) == 0 {
			m.Segments = slices.Delete(m.Segments, i, i+1)
		} else {
			m.Segments[i] = x.store(w, s.Collection, p, s.Dates)
		}
		return true, nil
	})
}
