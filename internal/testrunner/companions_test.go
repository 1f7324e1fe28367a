package testrunner_test

import (
	"fmt"
	"testing"
)

func TestAnEditLeavesNoPartOfItsLookupBehind(t *testing.T) {
	const record = `{id: r1, supplier: Acme, supplierId: s1, iban: DE1, amount: 50, tax: 5, units: 10, unitPrice: 5, currency: EUR, version: "2", digest: d2,
  role: admin, rights: [all], email: a@a.example, text: Hi, html: <p>Hi</p>, subject: News, rows: [1, 2], ibans: [DE1, DE2]}`
	for _, c := range []struct {
		member, edited, other string
		isRefused             bool
	}{
		{"units", "2", "amount", true},
		{"amount", "10", "tax", true},
		{"version", `"1"`, "digest", true},
		{"supplier", "Beta", "iban", true},
		{"supplier", "Beta", "supplierId", true},
		{"role", "viewer", "rights", true},
		{"text", "Bye", "html", true},
		{"rows", "[2]", "ibans", true},
		{"amount", "10", "iban", false},
		{"amount", "10", "supplier", false},
		{"amount", "10", "version", false},
		{"units", "2", "unitPrice", false},
		{"supplier", "Beta", "id", false},
		{"supplier", "Beta", "currency", false},
		{"role", "viewer", "email", false},
		{"text", "Bye", "subject", false},
	} {
		for _, waiver := range []string{"", ", edited." + c.member} {
			step, want := "", "completed"
			if c.isRefused && waiver == "" {
				step, want = ", refused: would send nodes.get.body."+c.other, "waiting"
			}
			wantPass(t, fmt.Sprintf("people: {ada: {}}\nresponses: {do: {}, get: {body: %s}}\ncases: [{name: %s and %s, steps: [{edit: g, by: ada, artifact: {%[2]s: %[4]s}%s}], expect: {outcome: %s}}]",
				record, c.member, c.other, c.edited, step, want), fmt.Sprintf(`id: w
nodes:
- {id: get, type: core.openwop.http.fetch, config: {url: "https://a.example/r1"}}
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept], artifactData: {%[1]s: "${nodes.get.body.%[1]s}"}}}
- {id: do, type: core.openwop.http.fetch, withoutApproval: [get%[3]s], config: {method: POST, url: "https://a.example", body: {a: "${nodes.g.artifact.%[1]s}", b: "${nodes.get.body.%[2]s}"}}}
edges: [get -> g -> do]`, c.member, c.other, waiver))
		}
	}
}
