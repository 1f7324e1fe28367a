package store_test

import (
	"testing"

	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestACrowdOfWatchersWakesInItsTenantsTurns(t *testing.T) {
	db := storetest.Open(t)
	db.AwaitListening()
	watch := func(topic string, count int) (watches []*store.Watch) {
		for range count {
			watches = append(watches, db.WatchFor("acme", topic))
		}
		return watches
	}
	few, crowd := watch("few", 16), watch("crowd", 100)
	hear := func(topic string, watches []*store.Watch) string {
		return fairtest.TurnOf(func() {
			db.Signal(topic)
			for _, watch := range watches {
				<-watch.C
			}
		})
	}
	if turn := hear("crowd", crowd); turn != fairtest.None {
		t.Errorf("the only tenant's crowd waited for the turn of %s", turn)
	}
	storetest.Contend(t, db)
	if turn := hear("few", few); turn != fairtest.None {
		t.Errorf("a few waited for the turn of %s", turn)
	}
	if turn := hear("crowd", crowd); turn != "acme" {
		t.Errorf("a crowd waited for the turn of %s", turn)
	}

	// Those that were woken first hear a signal that comes while the rest still wait.
	db.Signal("crowd")
	<-crowd[0].C
	db.Signal("crowd")
	<-crowd[0].C
	db.AwaitCrowds()
}

func TestAWatcherIsWokenOnceForAChangeThatItMissed(t *testing.T) {
	db := storetest.Open(t)
	if !db.Shared() {
		t.Skip("only PostgreSQL can be shared")
	}
	db.AwaitListening()
	const versions = `SELECT id, id * 10 FROM (VALUES (1::bigint), (2)) AS rows (id) WHERE id IN {keys}($1){/keys}`
	current, behind, gone := db.Watch("1"), db.Watch("2"), db.Watch("3")
	current.Expect(versions, 1, 10)
	behind.Expect(versions, 2, 19)
	gone.Expect(versions, 3, 30)
	must.Get(db.WakeMissed(t.Context()))
	if len(current.C) != 0 || len(behind.C) != 1 || len(gone.C) != 1 || current.Missed() || !behind.Missed() {
		t.Fatalf("woken: %d, %d, %d", len(current.C), len(behind.C), len(gone.C))
	}
	<-behind.C
	if must.Get(db.WakeMissed(t.Context())); len(behind.C) != 0 {
		t.Error("a watcher that has not looked since was woken again")
	}
}
