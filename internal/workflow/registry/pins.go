package registry

import (
	"context"
	"fmt"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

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
	return r.rememberStored(ctx, wf.Unlinked())
}

func (r *Registry) storeDefinition(w *store.Write, wf *workflow.Workflow) {
	w.Exec(`INSERT INTO workflow_definitions (id, hash, document) VALUES ($1, $2, $3) ON CONFLICT (hash) DO NOTHING`,
		r.db.NewKey(), wf.Hash, []byte(wf.Document))
}

func (r *Registry) rememberStored(ctx context.Context, wf *workflow.Workflow) (key int64, err error) {
	if err := r.db.QueryRow(ctx, `SELECT id FROM workflow_definitions WHERE hash = $1`, wf.Hash).Scan(&key); err != nil {
		return 0, err
	}
	r.remember(key, wf)
	return key, nil
}

func (r *Registry) remember(key int64, wf *workflow.Workflow) {
	r.compiled.add(key, wf)
	r.pins.Add(wf.Hash, key)
}

// Pinned returns the definition that Pin stored, whatever rules have been added since.
func (r *Registry) Pinned(ctx context.Context, key int64) (*workflow.Workflow, error) {
	if wf := r.compiled.get(key); wf != nil {
		return wf, nil
	}
	// A thousand runs that wake together compile their definition once.
	if err := r.loading.Lock(ctx, key); err != nil {
		return nil, err
	}
	defer r.loading.Unlock(key)
	if wf := r.compiled.get(key); wf != nil {
		return wf, nil
	}
	var stored []byte
	if err := r.db.QueryRow(ctx, `SELECT document FROM workflow_definitions WHERE id = $1`, key).Scan(&stored); err != nil {
		return nil, fmt.Errorf("read workflow definition %d: %w", key, err)
	}
	release, err := r.awaitCompiler(ctx, store.TenantOf(ctx), len(stored))
	if err != nil {
		return nil, err
	}
	defer release()
	wf, err := workflow.Restore(stored, r.catalog)
	if err != nil {
		return nil, fault.New(fault.Internal, "a stored workflow definition is damaged").Because(err)
	}
	if seen, _ := r.findings.ContainsOrAdd(key, findingsOf(wf.Problems, wf.Warnings)); !seen && len(wf.Problems) > 0 {
		r.log.Warn("a stored workflow breaks a newer rule; fix it and push it again",
			"tenant", store.TenantOf(ctx), "workflow", wf.ID, "problems", len(wf.Problems), "at", wf.Problems[0].Path, "first", wf.Problems[0].Message)
	}
	r.remember(key, wf)
	return wf, nil
}

const (
	// A definition of this size may hold all the expressions that one may have.
	// Compiling it takes a processor for a second or two, so the host compiles one at a time.
	largeDefinitionBytes = 256 << 10
	// Each tenant may compile this much at any time, so that an ordinary definition never waits for another tenant's.
	ordinaryDefinitionBytes = 32 << 10
)

// awaitCompiler waits for the tenant's turn to compile a definition of that size.
func (r *Registry) awaitCompiler(ctx context.Context, tenant string, bytes int) (release func(), err error) {
	// A short text can hold costly patterns, or aliases that are written out, so none counts as less than ordinary.
	amount := int64(max(bytes, ordinaryDefinitionBytes))
	if err := r.compilers.Acquire(ctx, tenant, amount); err != nil {
		return nil, err
	}
	return func() { r.compilers.Release(tenant, amount) }, nil
}
