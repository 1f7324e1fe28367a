package interrupt

import (
	"testing"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func TestTheLookForLostSignalsSeesAQuestionAndAnEnd(t *testing.T) {
	f := newFixture(t)
	g := f.open(approval(gate.Policy{}))
	versions := func() []int64 {
		return must.Get(store.Collect(t.Context(), f.db, func(row store.Row) (version int64, err error) {
			err = row.Scan(new(int64), &version)
			return version, err
		}, string(ballotSizes), store.KeyList([]int64{g.ID.Key()})))
	}
	fresh := versions()
	f.vote(g, as(key("ana")), `{"action":"ask","question":"Why?"}`, gate.Pending)
	asked := versions()
	f.close(g, nil)
	if closed := versions(); fresh[0] == asked[0] || len(closed) != 0 {
		t.Errorf("fresh %v, with a question %v, closed %v", fresh, asked, closed)
	}
}
