package runs

import (
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

func TestAHostThatSeemsAloneActsOnNoStaleRun(t *testing.T) {
	g := newRig(t)
	if !g.db.Shared() {
		t.Skip("only PostgreSQL can be shared")
	}
	for !g.db.SeemsAlone() {
		time.Sleep(10 * time.Millisecond)
	}
	// This engine has the same connections, so the store cannot tell that it is another host.
	other := g.another()
	g.define("two", `nodes:
  - {id: first, type: core.approvalGate, config: {title: First}}
  - {id: second, type: core.approvalGate, config: {title: Second}}
edges: [first -> second]
`)
	// The cached run would take the answer, and the stored one does not.
	id := g.start("two", `{}`)
	other.decide(id, "first", "accept")
	refused(t, g.answer(ada, id, "first", `{"action":"reject"}`), fault.InterruptAlreadyResolved)
	g.expect(id, WaitingApproval)

	// The cached run would refuse the answer, and the stored one takes it.
	id = g.start("two", `{}`)
	other.decide(id, "first", "accept")
	g.decide(id, "second", "accept")
	g.expect(id, Completed)
}

func TestAFollowerHearsOfAChangeWhoseSignalWasLost(t *testing.T) {
	g := newRig(t)
	if !g.db.Shared() {
		t.Skip("only PostgreSQL can be shared")
	}
	g.define("one", "nodes: [{id: gate, type: core.approvalGate, config: {title: Go}}]")
	id := g.start("one", `{}`)
	seen, follower := g.expect(id, WaitingApproval).LastSequence, g.Follow(id)
	defer follower.Close()
	next := func() Log { return must.Get(follower.Next(g.ctx, seen, 20*time.Millisecond)) }
	equal(t, next().Status, WaitingApproval)

	// This stands for another host's commit, and signals nothing.
	if err := g.db.Exec(g.ctx, `UPDATE runs SET status = 'cancelled', last_sequence = last_sequence + 1 WHERE id = $1`, id.Key()); err != nil {
		t.Fatal(err)
	}
	must.Get(g.db.WakeMissed(g.ctx))
	equal(t, next().Status, Cancelled)
}
