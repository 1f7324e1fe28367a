package runs

import (
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
)

func TestAccessIsNotApprovedAfterItsEnd(t *testing.T) {
	const head = "variables: [{name: end, type: string, required: true}]\nnodes:\n" +
		`  - {id: ask, type: core.approvalGate, config: {artifactData: {end: "${end}"}, timeout: 1d}}` + "\n"
	const hold = `  - {id: hold, type: core.flow.wait, config: {timestamp: "${nodes.ask.artifact.end}"}}` + "\n"
	g, s := newFlakyRig(t)
	g.define("held", head+s.call("open")+hold+s.call("revoke")+"edges: [ask -> open -> hold, open -> revoke]\nfinally: [revoke]")
	g.define("sent", head+s.call("grant", `body: {expiresAt: "${end}"}`)+"edges: [ask -> grant]")
	g.define("starts", head+hold+s.call("grant")+"edges: [ask -> hold -> grant]")
	in := func(d time.Duration) string { return `{"end":"` + g.db.Now().Add(d).Format(time.RFC3339) + `"}` }
	for _, workflowID := range []string{"held", "sent"} {
		late := g.launch(workflowID, in(time.Hour))
		g.pass(2 * time.Hour)
		refused(t, g.answer(bo, late, "ask", accepted), fault.InterruptAlreadyResolved)
		equal(t, g.approval(late).Outcome, gate.Lapsed)
		g.expect(g.launch(workflowID, in(-time.Hour)), Failed, fault.Validation)
	}
	equal(t, s.did(), "")

	inTime, started := g.launch("sent", in(3*time.Hour)), g.launch("starts", in(time.Hour))
	g.pass(2 * time.Hour)
	g.vote(bo, inTime, "ask", accepted)
	g.vote(bo, started, "ask", accepted)
	g.await(inTime, "run.completed")
	g.await(started, "run.completed")
	g.pass(2 * time.Hour)
	g.expect(g.replay(inTime, 0), Completed)
}
