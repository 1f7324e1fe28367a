package testrunner_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachCallNeedsOnlyItsOwnMember(t *testing.T) {
	const workflow = `id: w
variables: [{name: userId, type: string, default: u1, input: true}, {name: salary, type: number, default: 100, input: true}, {name: title, type: string, default: Dev, input: true}]
nodes:
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {userId: "${userId}", salary: "${salary}", title: "${title}"}}}
- {id: one, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/payroll", body: {id: "${userId}", salary: "${salary}"}}}
- {id: two, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/directory", body: {id: "${userId}", title: "${title}"}}}
edges: [g -> one -> two]`
	const both, salary, title = "userId: u1, salary: 90, title: Lead", "userId: u1, salary: 90, title: Dev", "userId: u1, salary: 100, title: Lead"
	for _, c := range []struct {
		changes       []string
		edit, refused string
	}{
		{nil, both, ""},
		{nil, salary, ""},
		{[]string{"g -> one -> two", "g -> one, g -> two"}, title, ""},
		{[]string{"/payroll", "/payments"}, both, ""},
		{[]string{"/directory", "/payments"}, salary, `"two" acts without salary`},
		{[]string{"/directory", "/invoices/approve"}, salary, `"two" acts without salary`},
		{[]string{`{id: "${userId}", title: "${title}"}`, `{id: "${userId}"}`, `salary: "${salary}"}}}`, `salary: "${salary}", title: "${title}"}}}`}, salary, `"two" acts without salary`},
		{[]string{`{id: "${userId}", title`, `{title`}, "userId: u2, salary: 100, title: Dev", `"two" acts without userId`},
		{[]string{"g -> one -> two", "g -> one, {from: one, to: two, condition: outputs.status == 201}"}, title, `"one" acts without title`},
	} {
		step, expect := "}", "outcome: completed, calls: [{body: {salary: "+strings.NewReplacer("userId: u1, salary: ", "", ", title", "}}, {body: {title").Replace(c.edit)+"}}]"
		if c.refused != "" {
			step, expect = ", refused: '"+c.refused+"'}", "outcome: waiting"
		}
		wantPass(t, fmt.Sprintf("people: {ada: {}}\nresponses: {one: {}, two: {}}\ncases: [{name: c, steps: [{edit: g, by: ada, artifact: {%s}%s], expect: {%s}}]", c.edit, step, expect),
			strings.NewReplacer(c.changes...).Replace(workflow))
	}
}
