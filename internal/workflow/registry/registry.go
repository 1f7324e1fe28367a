// Package registry finds the workflows that a tenant may run, stores each
// tenant's own, and keeps the exact definition of every run.
package registry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/keylock"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	cachedTenants = 1024
	// cachedBytes bounds the compiled definitions that no run is holding.
	cachedBytes = 64 << 20
	// cachedKeys bounds the caches whose entries are small.
	cachedKeys    = 8192
	fixturePrefix = "conformance-"
)

// Options are the parts and sources of a Registry.
type Options struct {
	DB      *store.DB
	Audit   *audit.Log
	Catalog workflow.Catalog
	// Tenants has the quotas on what is stored. It may be nil.
	Tenants *tenants.Service
	// Log gets the warnings about definitions. It may be nil.
	Log *slog.Logger
	// Folders hold definitions that every tenant may run.
	Folders []string
	// BuiltIn are the sources of the definitions that come with the host.
	BuiltIn [][]byte
	// OnChange, if set, adds to the write that pushes a tenant's workflow, or deletes it; wf is then nil.
	OnChange func(w *store.Write, tenant, id string, wf *workflow.Workflow)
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
	db       *store.DB
	audit    *audit.Log
	catalog  workflow.Catalog
	tenants  *tenants.Service
	onChange func(w *store.Write, tenant, id string, wf *workflow.Workflow)
	// common holds the built-in and folder workflows.
	common   map[string]entry
	listings *store.Cache[string, *listing]
	log      *slog.Logger
	compiled *compiledCache
	// pins maps a hash to its stored definition's key.
	pins     *lru.Cache[string, int64]
	findings *lru.Cache[int64, Findings]

	// compilers is shared out by the size of the definitions being compiled.
	compilers *fair.Pool
	// loading is locked by a definition's key, and linking by tenant.
	loading keylock.Locks[int64]
	linking keylock.Locks[string]
}

// entry is a workflow as a listing knows it. One of workflow and key is set.
type entry struct {
	Summary
	calls    []string
	workflow *workflow.Workflow
	key      int64
	format   int
	// replaced is the revision of a folder workflow that has had an earlier one.
	replaced *Summary
}

// listing is all that one tenant can run, as of one moment.
type listing struct {
	entries map[string]entry
	// parents maps a workflow to one that calls it.
	parents map[string]string
	// startable remembers the workflows that passed Startable.
	startable sync.Map
	// links holds the *workflow.Link of each parent that was asked for.
	links sync.Map
}

// New loads the folders. Its error lists every mistake in them.
func New(options Options) (*Registry, error) {
	r := &Registry{
		db: options.DB, audit: options.Audit, catalog: options.Catalog, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		tenants: options.Tenants, onChange: options.OnChange, common: map[string]entry{}, compiled: newCompiledCache(cachedBytes),
		compilers: fair.NewPool(fair.Limits{Size: largeDefinitionBytes, Assured: ordinaryDefinitionBytes}),
	}
	r.listings = store.NewCache(options.DB, cachedTenants, store.KeyIsTenant, r.loadListing)
	var err error
	if r.findings, err = lru.New[int64, Findings](cachedKeys); err != nil {
		return nil, err
	}
	if r.pins, err = lru.New[string, int64](cachedKeys); err != nil {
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
		r.logWarnings("", wf)
	}
	calls := newCallTree(r.common)
	for _, wf := range workflows {
		if err := calls.check(wf.ID); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Registry) logWarnings(tenant string, wf *workflow.Workflow) {
	for _, line := range wf.WarningLines() {
		r.log.Warn("a workflow loaded with a warning", "tenant", tenant, "workflow", wf.ID, "warning", line)
	}
}

// Fixtures lists the loaded workflows that belong to the protocol's conformance suite.
func (r *Registry) Fixtures() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.common)), func(id string) bool { return !strings.HasPrefix(id, fixturePrefix) })
}

// Shared lists the built-in and folder workflows, by id.
func (r *Registry) Shared() (all []*workflow.Workflow) {
	for _, id := range slices.Sorted(maps.Keys(r.common)) {
		all = append(all, r.common[id].workflow)
	}
	return all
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
	case found.format > workflow.Format:
		return nil, errNewerFormat
	default:
		return r.Pinned(ctx, found.key)
	}
}

var errNewerFormat = fault.New(fault.Unavailable, "the workflow was stored by a newer version of wophost than this host runs")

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
	if _, known := s.startable.Load(id); !known {
		if err := s.checkStartable(wf); err != nil {
			return nil, err
		}
		s.startable.Store(id, true)
	}
	if len(wf.Calls) == 0 {
		return wf, nil
	}
	link, err := r.link(ctx, tenant, s, id)
	if err != nil {
		return nil, err
	}
	return link.Apply(wf), nil
}

func (s *listing) checkStartable(wf *workflow.Workflow) error {
	if !wf.Active {
		return fault.Invalid("workflowId", "the workflow "+wf.ID+" is not active")
	}
	isManual := func(trigger workflow.Trigger) bool { return trigger.Type == workflow.TriggerManual }
	if parent, isChild := s.parents[wf.ID]; isChild && !slices.ContainsFunc(wf.Triggers, isManual) {
		return fault.New(fault.Forbidden,
			fmt.Sprintf("the workflow %s is a child of %s; to start it directly, give it a manual trigger", wf.ID, parent))
	}
	calls := newCallTree(s.entries)
	calls.needChildren = true
	if err := calls.check(wf.ID); err != nil {
		return fault.New(fault.NodeConfigInvalid, err.Error())
	}
	return nil
}
