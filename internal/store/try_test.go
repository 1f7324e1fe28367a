package store_test

import (
	"testing"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestTrySaysWhetherARowChangedAndALoneWriteStopsLingering(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	for _, want := range []bool{true, false} {
		var w store.Write
		changed := !want
		w.Try(&changed, `INSERT INTO settings (name, value) VALUES ('tried', $1) ON CONFLICT DO NOTHING`, []byte{1})
		w.Linger()
		if must.Do(db.Commit(t.Context(), &w)); changed != want {
			t.Errorf("changed = %v, want %v", changed, want)
		}
	}
}
