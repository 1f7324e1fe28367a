package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store/storetest"
	"github.com/wophost/wophost/internal/workflow/registry"
)

var acme = auth.Principal{Subject: auth.Subject{ID: "ada", Tenant: "acme"}}

const refund = "id: refund\nnodes: [{id: finance, type: core.approvalGate}]\n"

func write(t *testing.T, files map[string]string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func options(t *testing.T, files map[string]string) registry.Options {
	db := storetest.Open(t)
	return registry.Options{
		DB: db, Catalog: nodes.NewCatalog(), Audit: audit.New(audit.Options{DB: db, Key: seal.NewKey([seal.KeyBytes]byte{1})}),
		Folders: []string{write(t, files)}, BuiltIn: [][]byte{[]byte(calling("approval"))},
	}
}

func open(t *testing.T, options registry.Options) *registry.Registry {
	t.Helper()
	r, err := registry.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func calling(id string, children ...string) string {
	source := "id: " + id + "\nnodes:\n- {id: start, type: core.noop}\n"
	for _, child := range children {
		source += "- {id: " + child + ", type: core.subWorkflow, config: {workflowId: " + child + "}}\n"
	}
	return source
}

func put(t *testing.T, r *registry.Registry, source string) (registry.Summary, error) {
	checked, err := r.Put(t.Context(), acme, strings.Fields(source)[1], []byte(source), nil)
	return checked.Summary, err
}

func mustPut(t *testing.T, r *registry.Registry, source string) registry.Summary {
	t.Helper()
	summary, err := put(t, r, source)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func wantCode(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %s with %q", err, code, text)
	}
}

func TestARunKeepsItsDefinitionThroughChangeDeletionAndRestart(t *testing.T) {
	ctx, options := t.Context(), options(t, nil)
	r := open(t, options)
	first := mustPut(t, r, refund)
	if again := mustPut(t, r, refund+"# a comment"); again != first || first.Revision != 1 || first.UpdatedBy != "ada" {
		t.Errorf("%+v, then %+v", first, again)
	}
	started, err := r.Startable(ctx, "acme", "refund")
	if err != nil {
		t.Fatal(err)
	}
	key, err := r.Pin(ctx, started)
	if err != nil {
		t.Fatal(err)
	}
	second := mustPut(t, r, calling("refund"))
	if current, err := r.Get(ctx, "acme", "refund"); err != nil || current.Hash != second.Hash || second.Revision != 2 {
		t.Errorf("after a change: %+v, %v", second, err)
	}
	_, err = r.Get(ctx, "globex", "refund")
	wantCode(t, err, fault.NotFound, "refund")
	_, err = r.Revision(ctx, "globex", "refund", 1)
	wantCode(t, err, fault.NotFound, "refund")
	if _, err := r.Delete(ctx, acme, "refund", nil); err != nil {
		t.Fatal(err)
	}
	_, err = r.Startable(ctx, "acme", "refund")
	wantCode(t, err, fault.NotFound, "refund")

	r = open(t, options)
	if pinned, err := r.Pinned(ctx, key); err != nil || pinned.Hash != first.Hash {
		t.Errorf("after a restart: %v", err)
	}
	if old, err := r.Revision(ctx, "acme", "refund", 1); err != nil || old.Hash != first.Hash {
		t.Errorf("the first revision: %v", err)
	}
	third := mustPut(t, r, refund)
	if revisions, err := r.Revisions(ctx, "acme", "refund"); err != nil || !slices.Equal(revisions, []registry.Summary{third, second, first}) {
		t.Errorf("%+v, %v", revisions, err)
	}
}

func TestCommonWorkflowsCannotBeShadowed(t *testing.T) {
	ctx, r := t.Context(), open(t, options(t, map[string]string{"a.yaml": calling("conformance-a")}))
	for _, id := range []string{"approval", "conformance-a"} {
		_, err := put(t, r, calling(id))
		wantCode(t, err, fault.Forbidden, "every tenant shares")
		_, err = r.Delete(ctx, acme, id, nil)
		wantCode(t, err, fault.Forbidden, "every tenant shares")
	}
	_, err := r.Put(ctx, acme, "other", []byte(refund), nil)
	wantCode(t, err, fault.Validation, "differs")
	_, err = put(t, r, refund+"tenantId: globex")
	wantCode(t, err, fault.Validation, "tenantId")
	mustPut(t, r, calling("conformance-b"))
	listed, err := r.List(ctx, "acme")
	if err != nil || len(listed) != 3 || listed[0].Source != registry.SourceBuiltIn || listed[2].Source != registry.SourceTenant {
		t.Errorf("%+v, %v", listed, err)
	}
	if fixtures := r.Fixtures(); !slices.Equal(fixtures, []string{"conformance-a"}) {
		t.Errorf("the fixtures are %v", fixtures)
	}
}

func TestFoldersThatCannotWorkAreRefused(t *testing.T) {
	options := options(t, nil)
	for want, files := range map[string]map[string]string{
		"built-in":    {"a.yaml": calling("approval")},
		"a -> b -> a": {"a.yaml": calling("a", "b"), "b.yaml": calling("b", "a")},
		"tenantId":    {"a.yaml": calling("a") + "tenantId: acme"},
	} {
		options.Folders = []string{write(t, files)}
		if _, err := registry.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestParentsAndChildren(t *testing.T) {
	ctx, r := t.Context(), open(t, options(t, nil))
	start := func(id string) error {
		_, err := r.Startable(ctx, "acme", id)
		return err
	}
	mustPut(t, r, calling("parent", "child"))
	wantCode(t, start("parent"), fault.NodeConfigInvalid, "child, which is not loaded")
	mustPut(t, r, calling("child")+"status: draft")
	wantCode(t, start("parent"), fault.NodeConfigInvalid, "child, which is not active")
	wantCode(t, start("child"), fault.Validation, "not active")
	mustPut(t, r, calling("child"))
	wantCode(t, start("child"), fault.Forbidden, "manual trigger")
	mustPut(t, r, calling("child")+"triggers: [manual]")
	if parent, child := start("parent"), start("child"); parent != nil || child != nil {
		t.Error(parent, child)
	}
	_, err := put(t, r, calling("child", "parent"))
	wantCode(t, err, fault.Validation, "child -> parent -> child")
	_, err = r.Delete(ctx, acme, "child", nil)
	wantCode(t, err, fault.VersionConflict, "parent calls child")

	for depth := 1; depth < 8; depth++ {
		mustPut(t, r, calling(fmt.Sprint("d", depth), fmt.Sprint("d", depth-1)))
	}
	_, err = put(t, r, calling("d8", "d7"))
	wantCode(t, err, fault.Validation, "at most 8 deep")
}

func TestRacingPutsLeaveOneCurrentRevision(t *testing.T) {
	r := open(t, options(t, nil))
	accepted := make(chan registry.Summary, 8)
	var racers sync.WaitGroup
	for i := range cap(accepted) {
		racers.Go(func() {
			if summary, err := put(t, r, fmt.Sprint(calling("w"), "version: ", i)); err == nil {
				accepted <- summary
			} else {
				wantCode(t, err, fault.VersionConflict, "try again")
			}
		})
	}
	racers.Wait()
	revisions, err := r.Revisions(t.Context(), "acme", "w")
	if err != nil || len(revisions) != len(accepted) {
		t.Fatalf("%d accepted, %d kept, %v", len(accepted), len(revisions), err)
	}
	if current, err := r.Describe(t.Context(), "acme", "w"); err != nil || current != revisions[0] {
		t.Errorf("%+v is current, %v", current, err)
	}
}
