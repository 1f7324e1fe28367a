package runs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

// askTwo starts a run whose gate takes an amount and a note, and whose next node reads an expression.
func (g *rig) askTwo(more, read string) ids.Bound {
	g.define("pay", `
nodes:
  - id: gate
    type: core.approvalGate
    config:
      requiredApprovals: 2
      resumeSchema: {type: object, properties: {amount: {type: number}, note: {type: string}}}
    `+more+`
  - {id: pay, type: core.identity, inputs: {paid: "${`+read+`}", by: "${nodes.gate.approvedBy}"}}
edges: [gate -> pay]`)
	return g.launch("pay", "{}")
}

const readsAmount = "nodes.gate.resumeValue.?amount.orValue(1000)"

func acceptWith(members string) string { return `{"action":"accept",` + members + `}` }

func (g *rig) tally(id ids.Bound) string {
	view := g.approval(id)
	return fmt.Sprintf("%s %d+%d %s", view.Outcome, view.Accepts, len(view.Superseded), []byte(view.Answer))
}

func TestVotesAddUpOnlyForTheSameAnswer(t *testing.T) {
	g := newRig(t)
	id := g.askTwo("", readsAmount)
	g.vote(ada, id, "gate", acceptWith(`"amount":200`))
	equal(t, g.tally(id), `pending 1+0 {"amount":200}`)
	g = g.another()
	g.vote(bo, id, "gate", acceptWith(`"amount":900`))
	equal(t, g.tally(id), `pending 1+1 {"amount":900}`)
	g.vote(bo, id, "gate", acceptWith(`"amount":300`))
	equal(t, g.tally(id), `pending 1+1 {"amount":300}`)
	refused(t, g.answer(cy, id, "gate", accepted), fault.VersionConflict)
	g.vote(cy, id, "gate", acceptWith(`"replacesAnswer":"`+g.approval(id).AnswerID+`"`))
	equal(t, g.tally(id), `pending 1+2 `)
	g.vote(bo, id, "gate", acceptWith(`"amount":300,"note":"fair","feedback":"a"`))
	g.vote(ada, id, "gate", acceptWith(`"amount":300.0,"note":"if we must","feedback":"b"`))
	equal(t, g.tally(id), `approved 2+3 {"amount":300}`)
	contains(t, g.find(id, "run.completed")[0].Payload, `{"by":["bo","ada"],"paid":300`)
}

func TestEveryMemberOfAnAnswerThatIsPassedOnWholeMustAgree(t *testing.T) {
	g := newRig(t)
	passedOn := g.askTwo("", "nodes.gate.resumeValue")
	g.define("last", "nodes: [{id: gate, type: core.approvalGate, config: {requiredApprovals: 2, resumeSchema: {properties: {note: {type: string}}}}}]")
	for _, id := range []ids.Bound{passedOn, g.launch("last", "{}")} {
		g.vote(ada, id, "gate", acceptWith(`"note":"canary"`))
		g.vote(bo, id, "gate", acceptWith(`"note":"full"`))
		equal(t, g.tally(id), `pending 1+1 {"note":"full"}`)
		refused(t, g.answer(cy, id, "gate", acceptWith(`"note":"`+strings.Repeat("x", 1<<16)+`"`)), fault.Validation)
		g.vote(ada, id, "gate", acceptWith(`"note":"full","feedback":"agreed"`))
		equal(t, g.approval(id).Outcome, gate.Approved)
	}
}

func TestASensitiveAnswerMustAgreeAndIsNotShown(t *testing.T) {
	g := newRig(t)
	id := g.askTwo("outputSensitivity: {resumeValue: true}", readsAmount)
	g.vote(ada, id, "gate", acceptWith(`"amount":200.25`))
	g.vote(bo, id, "gate", acceptWith(`"amount":900.25`))
	equal(t, g.tally(id), `pending 1+1 "[REDACTED]"`)
	ballot := must.Get(store.Column[[]byte](g.db.QueryRow(g.ctx, `SELECT ballot FROM interrupts`)))
	equal(t, strings.Contains(string(ballot), "900.25"), false)
	g = g.another()
	refused(t, g.answer(cy, id, "gate", accepted), fault.VersionConflict)
	g.vote(cy, id, "gate", acceptWith(`"amount":900.25`))
	equal(t, g.tally(id), `approved 2+1 "[REDACTED]"`)
}
