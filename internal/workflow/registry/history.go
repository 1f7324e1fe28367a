package registry

import (
	"context"
	"errors"

	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// AsOf is Get for a run that holds an approval: it gives the revision that was current at a time, in Unix
// milliseconds. That is the current one for a time of zero, and for a workflow that has no earlier revision.
func (r *Registry) AsOf(ctx context.Context, tenant, id string, since int64) (*workflow.Workflow, error) {
	if _, isCommon := r.common[id]; isCommon || since == 0 {
		return r.Get(ctx, tenant, id)
	}
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	return r.openAsOf(ctx, tenant, s, id, stamp.Millis(since))
}

// openAsOf compares times as their stamps, which sort as they do.
func (r *Registry) openAsOf(ctx context.Context, tenant string, s *listing, id, at string) (*workflow.Workflow, error) {
	for found := s.entries[id]; found.UpdatedAt > at; {
		var err error
		found, err = scanEntry(r.db.QueryRow(ctx, `SELECT definition, summary FROM workflow_revisions
			WHERE tenant = $1 AND workflow = $2 AND revision < $3 ORDER BY revision DESC LIMIT 1`, tenant, id, found.Revision))
		switch {
		case errors.Is(err, store.ErrNoRows):
			return r.open(ctx, s, id)
		case err != nil:
			return nil, err
		case found.UpdatedAt <= at:
			return r.Pinned(ctx, found.key)
		}
	}
	return r.open(ctx, s, id)
}
