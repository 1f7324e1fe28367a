package runs

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
)

func TestAReplayEndsARetriedCallWhereItsSourceDid(t *testing.T) {
	for name, wiring := range map[string]string{"Cleanup": "finally: [audit, revoke]", "Branches": "edges: [work -> audit, work -> revoke]"} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			audit := fmt.Sprintf("  - {id: audit, type: core.openwop.http.fetch, config: {method: POST, url: %q}}\n", s.URL+"/audit")
			g.define("access", "nodes:\n  - {id: work, type: core.noop}\n"+audit+s.call("revoke")+wiring)
			s.set("/audit", http.StatusServiceUnavailable)
			id := g.start("access", "{}")
			g.await(id, "node.retried")
			g.awaitNode(id, "node.completed", "revoke")
			s.set("/audit", 0)
			g.pass(time.Hour)
			g.await(id, "run.completed")
			equal(t, g.nodesOf(id, "node.completed"), "work revoke audit")

			replay := must.Get(g.fork(chief, id, Replay, 0))
			g.await(replay, "run.completed")
			equal(t, g.nodesOf(replay, "node.completed"), "work revoke audit")
			equal(t, g.nodesOf(replay, "replay.diverged"), "")
		})
	}
}

func TestAReplayStartsCleanupOnlyAfterWhatItFollowed(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", "nodes:\n  - {id: work, type: core.noop}\n"+s.call("audit")+"  - {id: note, type: core.noop}\n"+s.call("revoke")+"finally: [audit, note, revoke]")
	id := g.start("access", "{}")
	g.await(id, "run.completed")
	replay := must.Get(g.fork(chief, id, Replay, 0))
	g.await(replay, "run.completed")
	equal(t, g.nodesOf(replay, "node.completed"), "work audit note revoke")
}
