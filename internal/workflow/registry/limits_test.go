package registry_test

import (
	"fmt"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func TestAFullTenantCanReplaceAWorkflowButAddNone(t *testing.T) {
	o := options(t, nil)
	r := open(t, o)
	mustPut(t, r, calling("first"))
	var w store.Write
	for i := range 999 {
		id := fmt.Sprint("copy", i)
		w.Exec(`INSERT INTO workflow_revisions (tenant, workflow, revision, live, definition, summary)
			SELECT tenant, $1, 1, 1, definition, $2 FROM workflow_revisions WHERE tenant = 'acme' AND workflow = 'first'`, id, []byte(`{"id":"`+id+`"}`))
	}
	w.Invalidate("acme")
	must.Do(o.DB.Commit(t.Context(), &w))
	mustPut(t, r, calling("first")+"name: Renamed")
	_, err := put(t, r, calling("more"))
	wantCode(t, err, fault.StorageLimitExceeded, "at most 1000 workflows")
}
