package testrunner_test

import "testing"

func TestAFallbackDoesNotPayWhileAnEarlierAttemptIsInDoubt(t *testing.T) {
	const workflow = `id: w
variables: [{name: amount, type: number, default: 100, input: true}]
nodes:
- {id: g, type: core.approvalGate, config: {artifactData: {amount: "${amount}"}}}
- {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/pay", body: {amount: "${amount}"}}}
- {id: backup, type: core.openwop.http.fetch, config: {method: POST, url: "https://b.example/transfers", body: {cents: "${amount}"}}}
- {id: declined, type: core.identity, inputs: {inDoubt: "${has(nodes.pay.inDoubt)}"}}
edges:
- g -> pay
- {from: pay, to: backup, condition: "outputs.status in [422, 429, 503]"}
- {from: pay, to: declined, condition: outputs.status == 402}`
	const paysElsewhere, stops = "outcome: completed, calls: {backup: 1}", "outcome: failed, calls: {backup: 0}"
	for answers, want := range map[string]string{
		"{status: 422}":                  paysElsewhere,
		"{status: 429}, {status: 422}":   paysElsewhere,
		"{status: 500}, {status: 503}":   paysElsewhere,
		"{fail: timeout}, {status: 429}": stops,
		"{fail: timeout}, {status: 503}": stops,
		"{status: 504}, {status: 503}":   stops,
		"{status: 500}, {status: 422}":   stops,
		"{fail: timeout}, {status: 402}": "outcome: completed, outputs: {inDoubt: true}",
		"{status: 402}":                  "outcome: completed, outputs: {inDoubt: false}",
	} {
		wantPass(t, `people: {ada: {}}
responses: {backup: {}, pay: [`+answers+`]}
cases: [{name: "`+answers+`", steps: [{accept: g, by: ada}, {pass: 5m}], expect: {`+want+`}}]`, workflow)
	}
}
