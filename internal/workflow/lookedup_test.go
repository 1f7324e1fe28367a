package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

const unsentValue = "which no node sends"

// lookedUp shows the title, in which @ is the answer from that path of another service, and then acts.
func lookedUp(path, title, action string, more ...string) []string {
	answer := strings.NewReplacer("@", "nodes.a.body")
	id, _, _ := strings.Cut(action, " ")
	return append(more, fetchNode("a", "", `url: "https://b.example/`+path+`"`), shows(answer.Replace(title)), answer.Replace(action), "a -> g -> "+id)
}

func TestALookedUpMemberThatIsShownIsSent(t *testing.T) {
	const sum, amount = "Pay ${@.amount} ${@.currency}?", `amount: "${@.amount}"`
	const access, grant = "Give ${@.user} ${@.role}?", `user: "${@.user}"`
	const version, toProduction = `version: "${@.version}"`, `version: "${@.version}", environment: production`
	checkLoads(t, order, []loadCase{
		{"another currency", unsentValue, lookedUp("i", sum, sends("pay", "", amount+", currency: EUR"))},
		{"in the query", unsentValue, lookedUp("i", sum, sends("pay", "?currency=EUR", amount))},
		{"no currency", unsentValue, lookedUp("i", sum, sends("pay", "", amount))},
		{"the same", "", lookedUp("i", sum, sends("pay", "", amount+`, currency: "${@.currency}"`))},
		{"tested before the gate", "", lines("a get", "x", shows("${nodes.a.body.amount} ${nodes.a.body.currency}"), sends("pay", "", `amount: "${nodes.a.body.amount}", currency: EUR`),
			when("a", "g", `outputs.body.currency == "EUR"`), when("a", "x", `outputs.body.currency != "EUR"`), "g -> pay")},
		{"a refund has its charge's", "", lookedUp("i", sum, sends("refund", "", amount))},
		{"another role", unsentValue, lookedUp("i", access, sends("grant", "", grant+", role: admin"))},
		{"no role", unsentValue, lookedUp("i", access, sends("grant", "", grant))},
		{"a person's job", "", lookedUp("people", "A seat for ${@.email} (${@.role})?", sends("grant", "", `email: "${@.email}", role: member`))},
		{"the role that the gate states", "", lookedUp("i", "Make ${@.user} (${@.role}) an admin?", sends("grant", "", grant+", role: admin"))},
		{"no expiry", unsentValue, lookedUp("i", access+" ${@.expiresAt}", sends("grant", "", grant+`, role: "${@.role}"`))},
		{"what expires is renewed", "", lookedUp("i", "${@.domain} ${@.expiresAt}", sends("renew", "", `domain: "${@.domain}"`))},
		{"another environment", unsentValue, lookedUp("i", "${@.version} to ${@.environment}", sends("deploy", "", toProduction))},
		{"no environment", unsentValue, lookedUp("i", "${@.version} to ${@.env}", sends("deploy", "", version))},
		{"where it is now", "", lookedUp("i", "${@.version} from ${@.environment}", sends("deploy", "", toProduction))},
	})
	parent := lookedUp("i", sum, `pay node type: core.subWorkflow, config: {workflowId: child}, inputs: {`+amount+`, currency: "${@.currency}"}`)
	checkLinks(t, []linkCase{
		{"spelt out in a child", unsentValue, parent, lines(sends("pay", "", `amount: "${amount}", currency: EUR`))},
		{"sent by it", "", parent, lines("pay post [amount, currency]")},
	})
}

func TestARecordIsDeployedToItsEnvironment(t *testing.T) {
	const ignored, version = "shows item.environment", `version: "${item.version}"`
	for _, c := range []struct{ action, environment, want string }{
		{sends("deploy", "", version+", environment: production"), "staging", ignored},
		{sends("deploy", "?env=production", version), "staging", ignored},
		{sends("deploy", "", version), "staging", ignored},
		{sends("deploy", "", version+", environment: production"), "prod", "<nil>"},
		{sends("deploy", "", version+", cluster: staging"), "staging", "<nil>"},
		{sends("deploy", "staging", version), "staging", "<nil>"},
		{sends("deploy", "", version+`, to: "${item.environment}"`), "staging", "<nil>"},
	} {
		wf := mustParse(t, flowOf(order, `g gate artifact: "${item}"`, c.action, "g -> deploy"))
		given := values(t, `{"item":{"version":"1.2","environment":"`+c.environment+`"}}`)
		if _, err := wf.Node("g").Bind(scope{variables: given}, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.action, c.environment, err, c.want)
		}
	}
}
