package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestALiteralInTheArtifactIsTheOneSent(t *testing.T) {
	const other = "make the two agree"
	l := func(title, shown, sent string) []string {
		return withArtifact(shown, approved(title+" ${version}", "POST", "do", "version", sent))
	}
	checkLoads(t, named, []loadCase{
		{"an environment", `shows "environment" as "staging", and "b" sends "production"`, l("", "environment: staging", "env: production")},
		{"a currency", other, l("", "currency: EUR", "currency: USD")},
		{"a role", other, l("", "role: viewer", "role: admin")},
		{"a quantity", other, l("", "quantity: 1", "quantity: 10")},
		{"an amount", other, l("", "amount: 50", "amount: 75")},
		{"the same", "", l("", "environment: staging", "environment: staging")},
		{"cut short", "", l("", "environment: Production", "environment: prod")},
		{"another case", "", l("", "currency: EUR", "currency: eur")},
		{"a sign", "", l("", "currency: €", "currency: EUR")},
		{"in cents", "", l("", "amount: 50", "amount: 5000")},
		{"in words", "", l("", "role: Read only", "role: viewer")},
		{"a span", "", l("", "ttl: 1", "ttl: 3600")},
		{"a state", "", l("", "status: pending", "status: approved")},
		{"the title says where to", "", l("Promote to production", "environment: staging", "environment: production")},
		{"where it comes from", "", l("", "from: {environment: staging}", "environment: production")},
		{"put back later", "", append(l("", "role: admin", "role: admin"), asks("c", "POST", "other", "role: viewer"), "b -> c")},
	})
}

func TestALiteralDoesNotOverrideAShownMember(t *testing.T) {
	const loads = "<nil>"
	line, grant := sends("b", "orders", `sku: "${item.sku}", quantity: 1`), sends("b", "grants", `user: "${item.user}", role: admin`)
	for _, c := range []struct{ title, action, item, want string }{
		{"", line, `"sku":"a","quantity":5`, "shows item.quantity"},
		{"", line, `"sku":"a","quantity":1`, loads},
		{"1 of each", line, `"sku":"a","quantity":5`, loads},
		{"", sends("b", "orders", `price: "${item.total}", quantity: 1`), `"total":10,"quantity":5`, loads},
		{"", grant, `"user":"u","role":"viewer"`, "shows item.role"},
		{"", grant, `"user":"u","role":"Admin"`, loads},
		{"", grant, `"user":"u","role":"Engineer"`, loads},
		{"Make an admin", grant, `"user":"u","role":"viewer"`, loads},
		{"", sends("b", "grants", `email: "${item.email}", role: admin`), `"email":"u","role":"viewer"`, loads},
	} {
		wf := mustParse(t, flowOf(order, `g gate title: "`+c.title+`?", artifact: "${item}"`, c.action, "g -> b"))
		if _, err := wf.Node("g").Bind(scope{variables: values(t, `{"item":{`+c.item+`}}`)}, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.action, c.item, err, c.want)
		}
	}
}
