// Package registry finds the workflows that a tenant may run, stores each
// tenant's own, and keeps the exact definition of every run.
package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	cachedTenants     = 1024
	cachedDefinitions = 1024
	fixturePrefix     = "conformance-"
)

// Options are the parts and sources of a Registry.
type Options struct {
	DB      *store.DB
	Audit   *audit.Log
	Catalog workflow.Catalog
	// Tenants has the quotas on what is stored. It may be nil.
	Tenants *tenants.Service
	// Folders hold definitions that every tenant may run.
	Folders []string
	// BuiltIn are the sources of the definitions that come with the host.
	BuiltIn [][]byte
}

// Source says where a definition comes from.
type Source string

// A tenant cannot replace or delete a definition from the first two.
const (
	SourceBuiltIn Source = "built-in"
	SourceFolder  Source = "folder"
	SourceTenant  Source = "tenant"
)

// Registry finds the workflows that a tenant may run, and keeps the exact
// definition of every run.
type Registry struct {
	db      *store.DB
	audit   *audit.Log
	catalog workflow.Catalog
	tenants *tenants.Service
	// common holds the built-in and folder workflows.
	common   map[string]entry
	listings *store.Cache[string, *listing]
	compiled *lru.Cache[int64, *workflow.Workflow]
	// pins maps a hash to its stored definition's key.
	pins *lru.Cache[string, int64]
}

// entry is a workflow as a listing knows it. One of workflow and key is set.
type entry struct {
	Summary
	calls    []string
	workflow *workflow.Workflow
	key      int64
}

// listing is all that one tenant can run, as of one moment.
type listing struct {
	entries map[string]entry
	// parents maps a workflow to one that calls it.
	parents map[string]string
	// startable remembers the workflows that passed Startable.
	startable sync.Map
}

// New loads the folders. Its error lists every mistake in them.
func New(options Options) (*Registry, error) {
	r := &Registry{db: options.DB, audit: options.Audit, catalog: options.Catalog, tenants: options.Tenants, common: map[string]entry{}}
	r.listings = store.NewCache(options.DB, cachedTenants, store.KeyIsTenant, r.loadListing)
	var err error
	if r.compiled, err = lru.New[int64, *workflow.Workflow](cachedDefinitions); err != nil {
		return nil, err
	}
	if r.pins, err = lru.New[string, int64](cachedDefinitions); err != nil {
		return nil, err
	}
	for _, source := range options.BuiltIn {
		wf, err := workflow.Parse(string(SourceBuiltIn), source, options.Catalog)
		if err != nil {
			return nil, err
		}
		wf.OnlyDeclared = true
		r.common[wf.ID] = entry{Summary: summarize(wf, SourceBuiltIn), calls: wf.Calls, workflow: wf}
	}
	workflows, err := workflow.Load(options.Folders, options.Catalog)
	if err != nil {
		return nil, err
	}
	for _, wf := range workflows {
		if _, taken := r.common[wf.ID]; taken {
			return nil, fmt.Errorf("a workflow file has the id %s, which belongs to a built-in workflow", wf.ID)
		}
		if wf.Tenant != "" {
			return nil, fmt.Errorf("the workflow %s has a tenantId, but every tenant may run those in a folder; push it to its tenant instead", wf.ID)
		}
		r.common[wf.ID] = entry{Summary: summarize(wf, SourceFolder), calls: wf.Calls, workflow: wf}
	}
	calls := newCallTree(r.common)
	for _, wf := range workflows {
		if err := calls.check(wf.ID); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Fixtures lists the loaded workflows that belong to the protocol's conformance suite.
func (r *Registry) Fixtures() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.common)), func(id string) bool { return !strings.HasPrefix(id, fixturePrefix) })
}

// Get returns the current definition of a workflow.
func (r *Registry) Get(ctx context.Context, tenant, id string) (*workflow.Workflow, error) {
	if common, ok := r.common[id]; ok {
		return common.workflow, nil
	}
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	return r.open(ctx, s, id)
}

func (r *Registry) open(ctx context.Context, s *listing, id string) (*workflow.Workflow, error) {
	found, ok := s.entries[id]
	switch {
	case !ok:
		return nil, notFound(id)
	case found.workflow != nil:
		return found.workflow, nil
	default:
		return r.Pinned(ctx, found.key)
	}
}

func notFound(id string) error {
	return fault.New(fault.NotFound, "there is no workflow "+document.Quote(id))
}

// Startable is Get for a run that no parent starts. It refuses a workflow that
// is inactive, that is meant only as a child, or whose children could not run.
func (r *Registry) Startable(ctx context.Context, tenant, id string) (*workflow.Workflow, error) {
	s, err := r.listings.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	wf, err := r.open(ctx, s, id)
	if err != nil {
		return nil, err
	}
	if _, known := s.startable.Load(id); known {
		return wf, nil
	}
	if !wf.Active {
		return nil, fault.Invalid("workflowId", "the workflow "+id+" is not active")
	}
	isManual := func(trigger workflow.Trigger) bool { return trigger.Type == workflow.TriggerManual }
	if parent, isChild := s.parents[id]; isChild && !slices.ContainsFunc(wf.Triggers, isManual) {
		return nil, fault.New(fault.Forbidden,
			fmt.Sprintf("the workflow %s is a child of %s; to start it directly, give it a manual trigger", id, parent))
	}
	calls := newCallTree(s.entries)
	calls.needChildren = true
	if err := calls.check(id); err != nil {
		return nil, fault.New(fault.NodeConfigInvalid, err.Error())
	}
	s.startable.Store(id, true)
	return wf, nil
}

// Pin makes sure that the exact definition is stored, and returns the key by
// which Pinned finds it for as long as the database lives.
func (r *Registry) Pin(ctx context.Context, wf *workflow.Workflow) (int64, error) {
	if key, ok := r.pins.Get(wf.Hash); ok {
		return key, nil
	}
	var w store.Write
	r.storeDefinition(&w, wf)
	if err := r.db.Commit(ctx, &w); err != nil {
		return 0, err
	}
	var key int64
	if err := r.db.QueryRow(ctx, `SELECT id FROM workflow_definitions WHERE hash = $1`, wf.Hash).Scan(&key); err != nil {
		return 0, err
	}
	r.remember(key, wf)
	return key, nil
}

func (r *Registry) storeDefinition(w *store.Write, wf *workflow.Workflow) {
	w.Exec(`INSERT INTO workflow_definitions (id, hash, document) VALUES ($1, $2, $3) ON CONFLICT (hash) DO NOTHING`,
		r.db.NewKey(), wf.Hash, []byte(wf.Document))
}

// Pinned returns the definition that Pin stored.
func (r *Registry) Pinned(ctx context.Context, key int64) (*workflow.Workflow, error) {
	if wf, ok := r.compiled.Get(key); ok {
		return wf, nil
	}
	var source []byte
	if err := r.db.QueryRow(ctx, `SELECT document FROM workflow_definitions WHERE id = $1`, key).Scan(&source); err != nil {
		return nil, fmt.Errorf("read workflow definition %d: %w", key, err)
	}
	wf, err := workflow.Restore(source, r.catalog)
	if err != nil {
		return nil, fault.New(fault.Internal, "a stored workflow definition no longer loads").Because(err)
	}
	r.remember(key, wf)
	return wf, nil
}

func (r *Registry) remember(key int64, wf *workflow.Workflow) {
	r.compiled.Add(key, wf)
	r.pins.Add(wf.Hash, key)
}
