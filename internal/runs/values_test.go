package runs

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

func (g *rig) storedLog(id ids.Bound) []byte {
	return bytes.Join(must.Get(store.Collect(g.ctx, g.db, store.Column[[]byte], `SELECT records FROM run_log WHERE run_id = $1`, id.Key())), nil)
}

func TestAValueThatNodesPassOnIsStoredOnce(t *testing.T) {
	const nodes, size = 20, 50_000
	g := newRig(t)
	var chain, order strings.Builder
	for i := range nodes {
		fmt.Fprintf(&chain, "  - {id: n%d, type: core.identity, inputs: {order: '${order}', card: '${card}'}}\n", i)
		if fmt.Fprintf(&order, "n%d -> ", i); i == nodes/2 {
			order.WriteString("gate -> ")
		}
	}
	g.define("pass", "variables: [{name: order, type: string}, {name: card, type: string, sensitive: true}]\nnodes:\n"+chain.String()+
		"  - {id: gate, type: core.approvalGate, config: {artifactData: {order: '${order}'}}}\n  - {id: end, type: core.noop}\nedges: ["+order.String()+"end]")
	public := `"` + strings.Repeat("o", size) + `"`
	id := g.start("pass", `{"order":`+public+`,"card":"`+strings.Repeat("hush ", size/5)+`"}`)
	g.pass(0)
	// A host that has only the log goes on to share what is in it.
	g = g.another()
	g.decide(id, "gate", "accept")
	g.pass(0)
	events := g.events(id)
	fork := must.Get(g.fork(person("root", auth.Admin), id, Branch, int64(len(events)-3)))
	replay := must.Get(g.fork(ada, id, Replay, 0))
	g.pass(0)

	for _, run := range []ids.Bound{id, fork, replay} {
		g := g.another()
		g.expect(run, Completed)
		if stored := g.storedLog(run); len(stored) > 3*size || bytes.Contains(stored, []byte("hush ")) {
			t.Fatalf("%d bytes are stored, or a sensitive value is unsealed", len(stored))
		}
		whole := g.events(run)
		equal(t, strings.Count(g.dump(run), `"outputs":{"card":"[REDACTED]","order":`+public+`}`), nodes)
		for after := 0; after < len(whole)-1; after += 7 {
			follower := g.Follow(run)
			for i, event := range must.Get(follower.Next(g.ctx, int64(after), 0)).Events {
				equal(t, string(event.JSON), string(whole[after+1+i].JSON))
			}
			follower.Close()
		}
	}
	equal(t, len(must.Get(g.Diff(g.ctx, id, fork)).EventDiffs), 0)
	// A page counts what it has to read, not what is stored.
	equal(t, len(must.Get(g.List(g.ctx, "acme", Filter{})).Runs), 1)

	anomalies := func() int { return len(must.Get(g.options.Audit.Verify(g.ctx, "acme", 0, math.MaxInt64)).Anomalies) }
	equal(t, anomalies(), 0)
	var first []byte
	equal(t, g.db.QueryRow(g.ctx, `SELECT records FROM run_log WHERE run_id = $1 AND version = 1`, id.Key()).Scan(&first), nil)
	altered := bytes.Replace(first, []byte(`"oo`), []byte(`"ox`), 1)
	equal(t, g.db.Exec(g.ctx, `UPDATE run_log SET records = $1 WHERE run_id = $2 AND version = 1`, altered, id.Key()), nil)
	equal(t, anomalies(), 1)
	equal(t, must.Get(g.another().Get(g.ctx, id)).Quarantined, true)
}
