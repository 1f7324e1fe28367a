package testrunner_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	asksLast = `id: ask
variables: [{name: amount, type: number, required: true}, {name: iban, type: string, required: true}]
nodes:
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {amount: "${amount}", iban: "${iban}"}}}`
	takesBack = `id: w
variables: [{name: amount, type: number, default: 720, input: true}, {name: iban, type: string, default: DE1, input: true}]
nodes:
- {id: ask, type: core.subWorkflow, config: {workflowId: ask, inputMapping: {amount: amount, iban: iban}, outputMapping: {amount: amount, iban: iban}}}
- {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/pay", body: {amount: "${amount}", iban: "${iban}"}}}
edges: [ask -> pay]`
	editsLast = "people: {ada: {}}\nresponses: {pay: {}}\ncases: [{name: c, steps: [{edit: g, by: ada, artifact: %s], expect: {%s}}]"
)

func TestAParentTakesBackAnEditAtItsChildsLastGate(t *testing.T) {
	const paid = "outcome: completed, calls: [{body: {amount: 650, iban: DE1}}]"
	wantPass(t, fmt.Sprintf(editsLast, "{amount: 650, iban: DE1}}", paid), takesBack, asksLast)

	keepsIBAN := strings.Replace(takesBack, `, iban: "${iban}"`, "", 1)
	wantPass(t, fmt.Sprintf(editsLast, "{amount: 720, iban: DE2}, refused: acts without iban}", "outcome: waiting"), keepsIBAN, asksLast)

	takesNothing := strings.Replace(takesBack, ", outputMapping: {amount: amount, iban: iban}", "", 1)
	wantPass(t, fmt.Sprintf(editsLast, "{amount: 650, iban: DE1}}", "outcome: failed, calls: [], error: {message: {contains: outputMapping}}"), takesNothing, asksLast)
}

func TestAParentThatWouldMissALastEditIsRefused(t *testing.T) {
	tiered := asksLast + `
- {id: s, type: core.noop}
- {id: cfo, type: core.approvalGate, config: {artifactData: {amount: "${amount}", iban: "${iban}"}}}
edges: [{from: s, to: g, condition: amount <= 1000}, {from: s, to: cfo, condition: amount > 1000}]`
	for _, c := range []struct{ parent, child, want string }{
		{strings.Replace(takesBack, "outputMapping: {amount:", "outputMapping: {approved:", 1), asksLast, "amount keeps its old value"},
		{takesBack, strings.Replace(asksLast, `"${amount}"`, `"${amount * 1}"`, 1), "keep what was approved in a variable"},
		{takesBack, tiered, "bound the edit with an editRule"},
	} {
		_, err := load(t, fmt.Sprintf(editsLast, "{amount: 1, iban: DE1}}", "outcome: completed"), c.parent, c.child)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
