package runs

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

// addLines commits lines to a run's log as another build would have, and returns a host that has yet to read them.
func (g *rig) addLines(id ids.Bound, format int, lines string) *rig {
	var w store.Write
	w.Exec(`INSERT INTO run_log (run_id, last_sequence, version, records) SELECT id, last_sequence, version + 1, $2 FROM runs WHERE id = $1`, id.Key(), []byte(lines))
	w.Exec(`UPDATE runs SET version = version + 1, format = $2 WHERE id = $1`, id.Key(), format)
	equal(g.t, g.db.Commit(g.ctx, &w), nil)
	return g.another()
}

// headsNoCycle makes the fold panic, as a change in the order of edges would.
func headsNoCycle(nodeID string) string { return "1\t.cycle-repeated\t" + nodeID + "\t\t\n" }

func (g *rig) count(query string, args ...any) int {
	return must.Get(store.Column[int](g.db.QueryRow(g.ctx, query, args...)))
}

func TestARunThatCannotBeFoldedIsQuarantined(t *testing.T) {
	var log strings.Builder
	g := newRig(t)
	g.options.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
	g.define("gated", oneGate)
	request := CreateRequest{WorkflowID: "gated", ScopeID: "order 7", Dedup: true}
	broken, sound := must.Get(g.Create(g.ctx, ada, request, nil)).RunID, g.start("gated", `{}`)
	g = g.addLines(broken, 2, headsNoCycle("gate"))

	g.pass(2 * time.Hour)
	g.expect(sound, Failed, fault.ApprovalRejected)
	equal(t, g.expect(broken, WaitingApproval, fault.Internal).Owner.Subject, ada.Subject)
	equal(t, must.Get(g.Stats(g.ctx)), Stats{Quarantined: 1})
	equal(t, must.Get(g.Summaries(g.ctx, "acme", Filter{})).Runs[1].Quarantined, true)
	equal(t, must.Get(g.List(g.ctx, "acme", Filter{})).Runs[1].Quarantined, true)
	refused(t, g.answer(ada, broken, "gate", `{"action":"accept"}`), fault.RunStateConflict)
	equal(t, must.Get(g.Waits(g.ctx, ada, broken)).Waits[0].Message, "a host that can read its log")
	equal(t, strings.Count(log.String(), broken.String()), 1)

	equal(t, must.Get(g.Cancel(g.ctx, ada, broken, ControlRequest{Reason: "stuck"}, nil)).Status, Cancelled)
	contains(t, g.await(broken, "run.cancelled").Payload, `"reason":"stuck"`)
	g.expect(broken, Cancelled)
	equal(t, must.Get(g.Stats(g.ctx)), Stats{})
	equal(t, must.Get(g.interrupts.Stats(g.ctx)).Open, 0)
	_, err := g.Cancel(g.ctx, ada, broken, ControlRequest{}, nil)
	refused(t, err, fault.RunTerminal)
	must.Get(g.Create(g.ctx, ada, request, nil))
}

func TestABuildThatCanReadAQuarantinedRunGoesOnWithIt(t *testing.T) {
	g := newRig(t)
	g.define("slow", oneDelay)
	id := g.start("slow", `{}`)
	g = g.addLines(id, 2, headsNoCycle("wait"))
	g.pass(time.Hour)
	equal(t, g.db.Exec(g.ctx, `UPDATE run_log SET records = $1 WHERE version = 2`, []byte("1\t.format\t\t2\t\n")), nil)
	g = g.another()
	g.serve()
	g.await(id, "run.completed")
}

func TestCancelCrossesAQuarantinedRelative(t *testing.T) {
	g := newRig(t)
	g.define("child", oneGate)
	g.define("parent", `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}]`)
	for _, c := range []struct {
		childIsBroken, childIsCancelled bool
		parent                          Status
	}{{true, false, Cancelled}, {true, true, Failed}, {false, false, Cancelled}} {
		parent := g.start("parent", `{}`)
		child, cancelled := g.childOf(parent), parent
		if c.childIsBroken {
			g = g.addLines(child, 2, headsNoCycle("gate"))
		} else {
			g = g.addLines(parent, 2, headsNoCycle("call"))
		}
		if c.childIsCancelled {
			cancelled = child
		}
		must.Get(g.Cancel(g.ctx, ada, cancelled, ControlRequest{}, nil))
		g.pass(0)
		g.expect(parent, c.parent)
		g.expect(child, Cancelled)
	}
}

func TestARunThatALaterReleaseWroteIsLeftToIt(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	id := g.start("gated", `{}`)
	g = g.addLines(id, 99, "1\t.format\t\t99\t\n1\t.restricted-further\tgate\t\t\n")
	const row = `SELECT version + wake_at + quarantined FROM runs`
	before := g.count(row)

	refused(t, g.answer(ada, id, "gate", `{"action":"accept"}`), fault.Unavailable)
	_, err := g.Cancel(g.ctx, ada, id, ControlRequest{}, nil)
	refused(t, err, fault.Unavailable)
	g.pass(2 * time.Hour)
	equal(t, g.count(row), before)
	listed := must.Get(g.List(g.ctx, "acme", Filter{})).Runs[0]
	equal(t, listed.Status == WaitingApproval && !listed.Quarantined, true)
	contains(t, jsontext.Value(g.dump(id)), "node.suspended")
}
