package registry

import (
	"context"
	"errors"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// folderTenant, which no tenant can be called, owns the revisions of folder workflows. None of them is live.
const folderTenant = "/folders"

// RecordFolders notes each folder workflow that has changed since a host last started, for AsOf. It must come before any other use.
func (r *Registry) RecordFolders(ctx context.Context) error {
	var w store.Write
	isChanged := false
	for id, e := range r.common {
		if e.Source != SourceFolder {
			continue
		}
		last, err := r.revisionBefore(ctx, folderTenant, id, math.MaxInt64)
		if err != nil && !errors.Is(err, store.ErrNoRows) {
			return err
		}
		if last.Hash != e.Hash {
			revision := last.Revision + 1
			last.Summary, isChanged = e.Summary, true
			last.Revision, last.UpdatedAt = revision, stamp.Time(r.db.Now())
			stored, err := json.Marshal(storedSummary{Summary: last.Summary, Calls: e.calls, Format: workflow.Format})
			if err != nil {
				return err
			}
			r.storeDefinition(&w, e.workflow)
			w.Exec(`INSERT INTO workflow_revisions (tenant, workflow, revision, live, definition, summary)
				VALUES ($1, $2, $3, 0, (SELECT id FROM workflow_definitions WHERE hash = $4), $5) ON CONFLICT DO NOTHING`, folderTenant, id, revision, e.Hash, stored)
		}
		if last.Revision > 1 {
			e.replaced = &last.Summary
			r.common[id] = e
		}
	}
	if !isChanged {
		return nil
	}
	return r.db.Commit(ctx, &w)
}

// history gives the entry's place among its revisions, and the tenant that they are stored under.
func (e entry) history(tenant string) (Summary, string) {
	if e.replaced != nil {
		return *e.replaced, folderTenant
	}
	return e.Summary, tenant
}

func (r *Registry) revisionBefore(ctx context.Context, tenant, id string, revision int64) (entry, error) {
	return scanEntry(r.db.QueryRow(ctx, `SELECT definition, summary FROM workflow_revisions
		WHERE tenant = $1 AND workflow = $2 AND revision < $3 ORDER BY revision DESC LIMIT 1`, tenant, id, revision))
}

// AsOf is Get for a run that holds an approval: it gives the revision that was current at a time, in Unix
// milliseconds. That is the current one for a time of zero, and for a workflow that has no earlier revision.
func (r *Registry) AsOf(ctx context.Context, tenant, id string, since int64) (*workflow.Workflow, error) {
	if common, isCommon := r.common[id]; since == 0 || isCommon && (common.replaced == nil || common.replaced.UpdatedAt <= stamp.Millis(since)) {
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
	for later, owner := s.entries[id].history(tenant); later.UpdatedAt > at; {
		found, err := r.revisionBefore(ctx, owner, id, later.Revision)
		later = found.Summary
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
