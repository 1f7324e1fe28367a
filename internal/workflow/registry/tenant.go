package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	maxTenantWorkflows = 1000
	listedRevisions    = 100
)

// Summary describes one revision of a workflow without its definition.
type Summary struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Hash    string `json:"hash"`
	Active  bool   `json:"active"`
	Source  Source `json:"source"`
	// The rest is set for a tenant's own workflows. Revisions count from 1.
	Revision  int64  `json:"revision,omitzero"`
	UpdatedAt string `json:"updatedAt,omitempty"`
	UpdatedBy string `json:"updatedBy,omitempty"`
}

func summarize(wf *workflow.Workflow, source Source) Summary {
	return Summary{ID: wf.ID, Name: wf.Name, Version: wf.Version, Hash: wf.Hash, Active: wf.Active, Source: source}
}

// storedSummary is the summary column of a revision.
type storedSummary struct {
	Summary
	Calls []string `json:"calls,omitempty"`
	// Format is the writer's workflow.Format. The first release left it out.
	Format int `json:"format"`
}

func scanEntry(row store.Row) (entry, error) {
	var key int64
	var summary []byte
	var stored storedSummary
	if err := row.Scan(&key, &summary); err != nil {
		return entry{}, err
	}
	err := json.Unmarshal(summary, &stored)
	return entry{Summary: stored.Summary, calls: stored.Calls, key: key, format: stored.Format}, err
}

func (r *Registry) loadListing(ctx context.Context, tenant string) (*listing, error) {
	own, err := store.Collect(ctx, r.db, scanEntry,
		`SELECT definition, summary FROM workflow_revisions WHERE tenant = $1 AND live = 1`, tenant)
	if err != nil {
		return nil, err
	}
	s := &listing{entries: make(map[string]entry, len(own)+len(r.common)), parents: map[string]string{}}
	for _, e := range own {
		s.entries[e.ID] = e
	}
	maps.Copy(s.entries, r.common)
	for id, e := range s.entries {
		for _, child := range e.calls {
			s.parents[child] = min(cmp.Or(s.parents[child], id), id)
		}
	}
	return s, nil
}

// List returns every workflow that the tenant may run, by id.
func (r *Registry) List(ctx context.Context, tenant string) ([]Summary, error) {
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, 0, len(s.entries))
	for _, id := range slices.Sorted(maps.Keys(s.entries)) {
		summaries = append(summaries, s.entries[id].Summary)
	}
	return summaries, nil
}

// Describe returns the summary of a workflow's current definition.
func (r *Registry) Describe(ctx context.Context, tenant, id string) (Summary, error) {
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return Summary{}, err
	}
	found, ok := s.entries[id]
	if !ok {
		return Summary{}, notFound(id)
	}
	return found.Summary, nil
}

// Revisions lists the latest revisions of a tenant's workflow, newest first.
// They outlive its deletion.
func (r *Registry) Revisions(ctx context.Context, tenant, id string) ([]Summary, error) {
	if common, ok := r.common[id]; ok {
		return []Summary{common.Summary}, nil
	}
	if !workflow.ValidID(id) {
		return nil, notFound(id)
	}
	summaries, err := store.Collect(ctx, r.db, func(row store.Row) (Summary, error) {
		e, err := scanEntry(row)
		return e.Summary, err
	}, `SELECT definition, summary FROM workflow_revisions WHERE tenant = $1 AND workflow = $2 ORDER BY revision DESC LIMIT $3`,
		tenant, id, listedRevisions)
	if err == nil && len(summaries) == 0 {
		return nil, notFound(id)
	}
	return summaries, err
}

// Revision returns one revision of a tenant's workflow.
func (r *Registry) Revision(ctx context.Context, tenant, id string, revision int64) (*workflow.Workflow, error) {
	if !workflow.ValidID(id) {
		return nil, notFound(id)
	}
	var key int64
	err := r.db.QueryRow(ctx, `SELECT definition FROM workflow_revisions WHERE tenant = $1 AND workflow = $2 AND revision = $3`,
		tenant, id, revision).Scan(&key)
	if errors.Is(err, store.ErrNoRows) {
		return nil, fault.New(fault.NotFound, fmt.Sprintf("there is no revision %d of the workflow %s", revision, id))
	} else if err != nil {
		return nil, err
	}
	return r.Pinned(ctx, key)
}

var errChangedMeanwhile = fault.New(fault.VersionConflict, "another request changed the workflow at the same moment; try again")

// Put makes a definition, in JSON or YAML, the current revision of the caller's
// workflow. Sending the current definition again changes nothing. Runs under
// way keep the definition they started with.
func (r *Registry) Put(ctx context.Context, caller auth.Principal, id string, source []byte, ack store.Ack[Checked]) (Checked, error) {
	wf, err := r.parse(ctx, caller.Tenant, source)
	if err != nil {
		return Checked{}, err
	}
	s, err := r.listings.Get(ctx, caller.Tenant)
	if err != nil {
		return Checked{}, err
	}
	if err := r.checkPut(caller.Tenant, id, wf, s); err != nil {
		return Checked{}, err
	}
	link, err := r.checkWithChildren(ctx, caller.Tenant, s, wf)
	if err != nil {
		return Checked{}, err
	}
	var w store.Write
	current, findings := s.entries[id], Findings{Warnings: link.Warnings}
	if current.Hash == wf.Hash {
		return ack.Commit(ctx, r.db, &w, Checked{current.Summary, findings})
	}
	if err := r.tenants.CheckStorage(ctx, caller.Tenant); err != nil {
		return Checked{}, err
	}
	r.tenants.Stored(&w, caller.Tenant, len(source))
	summary := summarize(wf, SourceTenant)
	summary.UpdatedAt, summary.UpdatedBy = stamp.Time(r.db.Now()), caller.ID
	err = r.db.QueryRow(ctx, `SELECT COALESCE(MAX(revision), 0) + 1 FROM workflow_revisions WHERE tenant = $1 AND workflow = $2`,
		caller.Tenant, id).Scan(&summary.Revision)
	if err != nil {
		return Checked{}, err
	}
	stored, err := json.Marshal(storedSummary{Summary: summary, Calls: wf.Calls, Format: workflow.Format})
	if err != nil {
		return Checked{}, err
	}
	// Invalidating first takes a lock that puts racing writers in turn.
	w.Invalidate(caller.Tenant)
	r.storeDefinition(&w, wf)
	w.Exec(retireRevision, caller.Tenant, id)
	w.MustChange(errChangedMeanwhile, `INSERT INTO workflow_revisions (tenant, workflow, revision, live, definition, summary)
		VALUES ($1, $2, $3, 1, (SELECT id FROM workflow_definitions WHERE hash = $4), $5) ON CONFLICT DO NOTHING`,
		caller.Tenant, id, summary.Revision, wf.Hash, stored)
	if r.onChange != nil {
		r.onChange(&w, caller.Tenant, id, wf)
	}
	r.audit.Record(&w, caller.Did("workflow.put", id, fmt.Sprintf("revision %d, sha256 %s", summary.Revision, wf.Hash)))
	checked, err := ack.Commit(ctx, r.db, &w, Checked{summary, findings})
	if err == nil {
		r.compiled.forget(current.key)
		r.logWarnings(caller.Tenant, wf)
		// If this fails, the first run compiles the definition again.
		_, _ = r.rememberStored(ctx, wf)
	}
	return checked, err
}

func (r *Registry) parse(ctx context.Context, tenant string, source []byte) (*workflow.Workflow, error) {
	release, err := r.awaitCompiler(ctx, tenant, len(source))
	if err != nil {
		return nil, err
	}
	defer release()
	return workflow.Parse("", source, r.catalog)
}

func (r *Registry) checkWithChildren(ctx context.Context, tenant string, s *listing, wf *workflow.Workflow) (*workflow.Link, error) {
	if err := r.linking.Lock(ctx, tenant); err != nil {
		return nil, err
	}
	defer r.linking.Unlock(tenant)
	linker := r.linker(ctx, s)
	if err := linker.Check(wf); err != nil {
		return nil, err
	}
	return linker.Link(wf)
}

const retireRevision = `UPDATE workflow_revisions SET live = 0 WHERE tenant = $1 AND workflow = $2 AND live = 1`

func (r *Registry) checkPut(tenant, id string, wf *workflow.Workflow, s *listing) error {
	_, replaces := s.entries[id]
	switch {
	case wf.ID != id:
		return fault.Invalid("id", "the definition's id, "+wf.ID+", differs from the one in the path")
	case wf.Tenant != "" && wf.Tenant != tenant:
		return fault.Invalid("tenantId", "the definition's tenantId is not the caller's tenant")
	case !replaces && len(s.entries)-len(r.common) >= maxTenantWorkflows:
		return fault.New(fault.StorageLimitExceeded, fmt.Sprintf("a tenant may have at most %d workflows", maxTenantWorkflows))
	}
	if err := r.refuseCommon(id); err != nil {
		return err
	}
	entries := maps.Clone(s.entries)
	entries[id] = entry{calls: wf.Calls}
	if err := newCallTree(entries).check(id); err != nil {
		return fault.Invalid("nodes", err.Error())
	}
	return nil
}

func (r *Registry) refuseCommon(id string) error {
	if common, ok := r.common[id]; ok {
		return fault.New(fault.Forbidden, fmt.Sprintf("%s is a %s workflow that every tenant shares, so it cannot be changed here", id, common.Source))
	}
	return nil
}

// Delete withdraws the caller's workflow, unless another one calls it. Runs
// under way go on.
func (r *Registry) Delete(ctx context.Context, caller auth.Principal, id string, ack store.Ack[struct{}]) (none struct{}, err error) {
	if err := r.refuseCommon(id); err != nil {
		return none, err
	}
	s, err := r.listings.Get(ctx, caller.Tenant)
	if err != nil {
		return none, err
	}
	if _, ok := s.entries[id]; !ok {
		return none, notFound(id)
	}
	if parent, isChild := s.parents[id]; isChild && s.entries[parent].Source == SourceTenant {
		return none, fault.New(fault.VersionConflict, fmt.Sprintf("the workflow %s calls %s; change or delete it first", parent, id))
	}
	var w store.Write
	w.Invalidate(caller.Tenant)
	w.MustChange(notFound(id), retireRevision, caller.Tenant, id)
	if r.onChange != nil {
		r.onChange(&w, caller.Tenant, id, nil)
	}
	r.audit.Record(&w, caller.Did("workflow.delete", id, ""))
	defer r.compiled.forget(s.entries[id].key)
	return ack.Commit(ctx, r.db, &w, none)
}
