package store_test

import (
	"testing"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestTheStoreIsContendedOnlyByASecondTenant(t *testing.T) {
	db := storetest.Open(t)
	for _, step := range []struct {
		writer string
		want   bool
	}{{"acme", false}, {"", false}, {"/a job", false}, {"acme", false}, {"globex", true}} {
		if err := db.Exec(store.ForTenant(t.Context(), step.writer), `DELETE FROM settings WHERE name = 'absent'`); err != nil {
			t.Fatal(err)
		}
		if db.Contended() != step.want {
			t.Errorf("after a write by %q, Contended is %t", step.writer, !step.want)
		}
	}
}
