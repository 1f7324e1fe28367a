package workflow_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func TestSlipsInTheWiring(t *testing.T) {
	const first, gap, fragile = "a rejection would not stop it", "when the two sides are equal", "list it in finally"
	l := func(all ...string) []string { return append([]string{showsAmount, "pay post amount"}, all...) }
	either := func(condition string) []string {
		return l("s", "h gate title: '${amount}'", "s -> g", when("s", "h", condition), under("any_success", "g", "pay", ""), under("any_success", "h", "pay", ""))
	}
	checkLoads(t, request, []loadCase{
		{"paid first", first, l("pay -> g")},
		{"charged, and shipped if approved", first, l("ship post invoiceId", "pay -> g -> ship")},
		{"done first, under any name", first, lines(shows("${user}"), "anlegen post user", says("b", "Welcome ${user}"), "anlegen -> g -> b")},
		{"only asked about", "", lines(showsAmount, "payment post amount", when("payment", "g", "outputs.body.allowed"))},
		{"held, and captured", "", l("capture post nodes.pay.body.id", "pay -> g -> capture")},
		{"a higher tier that need not answer", `even where "h" is asked too`, either("amount > cap")},
		{"a second look that need not either", `even where "h" is asked too`, either(`note != ""`)},
		{"the same, with the action left to a parent", `even where "h" is asked too`, lines(showsAmount, "s", "j", "h gate title: '${amount}'",
			"s -> g", when("s", "h", "amount > cap"), under("any_success", "g", "j", ""), under("any_success", "h", "j", ""))},
		{"a deputy for small amounts", "", either("amount <= cap")},
		{"paid when a check fails", "unasked, whenever", l("a get", "b post amount", "a -> g -> pay", under("any_failed", "a", "b", ""))},
		{"a gap", gap, l("s", when("s", "g", "amount > 5"), when("s", "pay", "5 > amount"), "g -> pay")},
		{"between two tiers", gap, l("s", "h gate title: '${amount}'", when("s", "pay", "amount <= 1"), when("s", "g", "amount > 1 && amount < 5"), when("s", "h", "amount > 5"), "g -> pay", "h -> pay")},
		{"one that is meant", "", lines(showsAmount, fetchNode("pay", "[amount]", postOf(`"${amount}"`)), "s", when("s", "g", "amount > 0"), when("s", "pay", "amount < 0"), "g -> pay")},
		{"a rollback", "", l("rollback post amount", "g -> pay", under("any_failed", "pay", "rollback", ""))},
		{"a second bank when the first is silent", "may have gone through", l("b post amount", "g -> pay", when("pay", "b", "outputs.status == 0"))},
		{"when it refuses", "", l("b post amount", "g -> pay", when("pay", "b", "outputs.status == 422"))},
		{"a retry with no key", "no Idempotency-Key", lines(showsAmount, fetchNode("pay", "", postOf(`"${amount}", idempotency: {mode: disabled}, retry: {maxAttempts: 3}`)), "g -> pay")},
		{"no key and no retry", "", lines(showsAmount, fetchNode("pay", "", postOf(`"${amount}", idempotency: {mode: disabled}`)), "g -> pay")},
		{"a message beside the gate", `warning: nodes[2]: "b" does not wait`, l(says("b", "${amount} awaits approval"), "g -> pay")},
		{"which is all that it is for", "does not wait", lines(showsAmount, says("b", "We offer ${amount}"))},
		{"a ledger beside the gate", "does not wait", l("ledger post amount", "g -> pay")},
		{"a revoke that a failure skips", fragile, l(waitFor("1"), "revoke post invoiceId", "g -> pay -> w -> revoke")},
		{"beside its wait", fragile, l(waitFor("1"), "x", "revoke post invoiceId", "g -> pay -> w -> x", "pay -> revoke")},
		{"a rollback that a check calls for", "", l(waitFor("1"), "a get", "rollback post invoiceId", "g -> pay -> w -> a", when("a", "rollback", "!outputs.body.ok"))},
		{"a revoke that is all there is", "", lines(shows("${user}"), waitFor("1"), "revoke post user", "g -> w -> revoke")},
		{"hours taken for days", "not the one in its name", lines(shows("${hours}"), `w node type: core.flow.wait, config: {duration: "${hours}d"}`, "g -> w")},
		{"and for hours", "", lines(shows("${hours}"), `w node type: core.flow.wait, config: {duration: "${hours}h"}`, "g -> w")},
		{"a wait beside the call", `"w" holds nothing back`, l(waitFor("1"), "g -> pay", "g -> w")},
	})
}

func TestBranchesAfterAGateShareOutTheirThreshold(t *testing.T) {
	const gap, twice = "no edge out of", "both run when the two sides are equal"
	split := func(low, high string, more ...string) []string {
		return append(lines(showsAmount, "pay post amount", callTo("wire", "wires", `"${amount}"`), when("g", "pay", low), when("g", "wire", high)), more...)
	}
	checkLoads(t, request, []loadCase{
		{"opposites", "", split("amount <= 100", "amount > 100")},
		{"an overlap", twice, split("amount <= 100", "amount >= 100")},
		{"at a constant", twice, split("amount <= cap", "cap <= amount")},
		{"between ranges", twice, split("amount > 0 && amount <= 100", "amount >= 100 && amount < 900")},
		{"one range in the other", "make the same payment", split("amount > 0", "amount > 100")},
		{"a gap", gap, split("amount < 100", "amount > 100")},
		{"a gap at a constant", gap, split("amount < cap", "amount > cap")},
		{"a gap beside a message", gap, split("amount < 100", "amount > 100", says("b", "It is approved"), "g -> b")},
		{"a gap that has its own edge", "", split("amount < 100", "amount > 100", "x", when("g", "x", "amount == 100"))},
		{"nothing to pay", "", split("amount < 0", "amount > 0")},
		{"nothing to change", "", lines(shows("${qty} ${hours}"), "up post [qty, hours]", callTo("down", "down", `"${[qty, hours]}"`), when("g", "up", "qty > hours"), when("g", "down", "qty < hours"))},
		{"a message for large amounts", "", lines(showsAmount, "pay post amount", says("b", "A large one"), when("g", "pay", "amount <= 100"), when("g", "b", "amount >= 100"))},
		{"a further step for large amounts", "", lines(showsAmount, "pay post amount", callTo("insure", "policies", `"${amount}"`), when("g", "pay", "amount > 0"), when("g", "insure", "amount > 100"))},
		{"two ways to one call", "", lines(showsAmount, "pay post amount", "x", when("g", "pay", "amount <= 100"), when("g", "x", "amount >= 100"), "x -> pay")},
		{"further on", twice, lines(showsAmount, "x", "pay post amount", callTo("wire", "wires", `"${amount}"`), "g -> x", when("x", "pay", "amount <= 100"), when("x", "wire", "amount >= 100"))},
		{"with no gate", "", lines("x", "pay post amount", callTo("wire", "wires", `"${amount}"`), when("x", "pay", "amount <= 100"), when("x", "wire", "amount >= 100"))},
	})
}

func TestAChildsThresholdIsHeldToItsParentsGate(t *testing.T) {
	parent := mustParse(t, flowOf(payment, showsAmount, "c call workflowId: child, inputMapping: {amount: amount}", "g -> c"))
	for high, want := range map[string]string{"amount >= 100": "both run when the two sides are equal", "amount > 100": ""} {
		child := mustParse(t, flowOf("id: child\nvariables: [{name: amount, type: number}]",
			"x", "pay post amount", callTo("wire", "wires", `"${amount}"`), when("x", "pay", "amount <= 100"), when("x", "wire", high)))
		linker := workflow.Linker{Catalog: catalog, Find: func(string) (*workflow.Workflow, error) { return child, nil }}
		if err := linker.Check(parent); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", high, err, want)
		}
	}
}

func TestOnlyWhatUndoesACallBelongsInFinally(t *testing.T) {
	const head = `id: w
variables: [{name: service, type: string}, {name: oldKeyId, type: string}, {name: schluessel, type: string}, {name: user, type: string}, {name: ticketId, type: string}]`
	const fragile = `list it in finally, with an edge from "a". If it must not, give "revoke" withoutApproval: [w]`
	l := func(first, last string) []string {
		var shown string
		for _, name := range []string{"service", "user", "schluessel"} {
			if strings.Contains(first+last, name) {
				shown += "${" + name + "} "
			}
		}
		return lines(shows(shown), first, waitFor("1"), last, "g -> a -> w -> revoke")
	}
	create, grant := callTo("a", "keys", `"${service}"`), callTo("a", "grants", `"${user}"`)
	revokes := func(sent string) string { return callTo("revoke", "end", `"${`+sent+`}"`) }
	checkLoads(t, head, []loadCase{
		{"the old key", "", l(create, callTo("revoke", "keys/${oldKeyId}", `"${service}"`))},
		{"by its path", "", l(create, callTo("revoke", "keys/previous", `"${service}"`))},
		{"under any name", "", l(create, revokes("schluessel"))},
		{"that the new one replaces", "", l(callTo("a", "keys", `"${oldKeyId}"`), revokes("[oldKeyId, nodes.a.body.id]"))},
		{"that was looked up", "", append(l(create, revokes("nodes.b.body.id")), "b get", "b -> g")},
		{"the new key", fragile, l(create, revokes("nodes.a.body.id"))},
		{"a leaver, after a call to another service", "", l(strings.Replace(grant, "a.example", "hr.example", 1), revokes("user"))},
		{"and with one after the wait", "", lines(shows("${user}"), waitFor("1"), grant, revokes("user"), "g -> w -> a -> revoke")},
		{"access", fragile, l(grant, revokes("user"))},
		{"with a ticket", fragile, l(grant, revokes("[user, ticketId]"))},
		{"granted beside the wait", fragile, lines(shows("${user}"), waitFor("1"), grant, revokes("user"), "g -> a", "g -> w -> revoke")},
	})
}

func TestAWaitMayDelayCleanup(t *testing.T) {
	l := func(all ...string) []string {
		return append(all, showsAmount, "pay post amount", "lock post invoiceId", fetchNode("unlock", "[g, w]", postOf(`"${invoiceId}"`)), waitFor("1"), "lock -> g -> pay")
	}
	checkLoads(t, request+"\nfinally: [unlock]", []loadCase{
		{"after the call that is undone", "", l("lock -> w", "lock -> unlock")},
		{"beside it", "", l("lock -> unlock")},
		{"with no edge to the cleanup", "", l("lock -> w")},
		{"but not before the grant of that call", "holds nothing back but finally", l("lock -> w", "pay -> unlock")},
	})
}

func TestCleanupFitsWhatItUndoes(t *testing.T) {
	l := func(all ...string) []string {
		return append(all, shows("${user}"), "grant post user", "g -> grant -> revoke")
	}
	checkLoads(t, request+"\nfinally: [revoke]", []loadCase{
		{"after a wait", "", l("revoke post user", waitFor("1"), "grant -> w")},
		{"of the requester's choosing", "requester chooses", l("revoke post user", waitFor("hours"), "grant -> w")},
		{"which began before the gate", "holds nothing back", l("revoke post user", waitFor("1"))},
		{"at once", `undoes "grant" at once`, l("revoke post user")},
		{"by the answer's id", `warning: nodes[0]: "revoke" cannot be sent`, l("revoke post nodes.grant.body.id", waitFor("1"), "grant -> w")},
	})
}

func TestWhatIsShownHasABearing(t *testing.T) {
	const unsent, swapped = "which no node sends", "each in the other's place"
	sends := func(title, body string) []string {
		return lines(shows(title), fetchNode("b", "", postOf(body)), "g -> b")
	}
	passes := func(mapping string) []string {
		return lines(shows("${source} over ${target}"), "c call workflowId: child, inputMapping: "+mapping, "g -> c")
	}
	checkLoads(t, request, []loadCase{
		{"a claimed amount", unsent, lines(showsAmount, "refund post invoiceId", "g -> refund")},
		{"said to be meant", "", lines(showsAmount, fetchNode("refund", "[amount]", postOf(`"${invoiceId}"`)), "g -> refund")},
		{"one that is looked up", "", lines(fetchNode("a", "", `url: "https://a.example/${invoiceId}"`), shows("${nodes.a.body.total}"), "refund post invoiceId", "a -> g -> refund")},
		{"a commit, and its branch deployed", unsent, lines("a get", shows("${source} at ${nodes.a.body.sha}"), "deploy post source", "a -> g -> deploy")},
		{"a dry run", unsent, sends("${user} ${dryRun}", `"${user}"`)},
		{"a role", unsent, sends("${user} ${role}", `"${user}"`)},
		{"one that only says who is asked", "", lines(shows("${user} ${role}")+`, requiredApprovals: "${role == 'ops' ? 2 : 1}"`, "b post user", "g -> b")},
		{"a request's role", unsent, sends("${order.user} ${order.role}", `"${order.user}"`)},
		{"a member with another value", unsent, sends("${user}", `{user: "${run.startedBy}"}`)},
		{"the old value for the new", unsent, sends("${price} to ${newPrice}", `"${price}"`)},
		{"the new", idle, sends("${price} to ${newPrice}", `{price: "${newPrice}"}`)},
		{"a name that nothing ties to the id", unsent, sends("${vendorName}", `"${vendorId}"`)},
		{"with the id beside it", "", sends("${vendorName} ${vendorId}", `"${vendorId}"`)},
		{"background", idle, sends("${amount} for ${user} over ${hours}", `"${amount}"`)},
		{"a child's inputs crosswise", swapped, passes("{source: target, target: source}")},
		{"under other names", swapped, passes("{fromDb: target, toDb: source}")},
		{"the right way round", "", passes("{fromDb: source, toDb: target}")},
		{"a body", swapped, sends("${price} ${qty}", `{price: "${qty}", qty: "${price}"}`)},
	})
}

func TestAnItemsRoleMayBeBackground(t *testing.T) {
	sends := func(body string) []string {
		return lines(shows("${item.user} (${item.role})"), fetchNode("b", "", postOf(body)), "g -> b")
	}
	checkLoads(t, bestellung, []loadCase{
		{"beside the members that are sent", "", sends(`{user: "${item.user}"}`)},
		{"not where another role is", "withoutApproval: [item.role]", sends(`{user: "${item.user}", role: admin}`)},
	})
}

const event = "e node type: core.interrupt, config: {kind: external-event, data: {eventType: checked}"

func TestAnAnswerIsReadBeforeAnAction(t *testing.T) {
	const unread, ask = "nothing reads", "e node type: core.clarificationGate, config: {questions: [{question: Pay, id: "
	const verdict = event + ", resumeSchema: {properties: {freigegeben: {type: boolean}}}}"
	checkLoads(t, request, []loadCase{
		{"a question for an approval", unread, lines(ask+"ok}]}", "pay post amount", "e -> pay")},
		{"one for the record", "", lines(ask+"reason}]}", "pay post amount", "e -> pay")},
		{"one for a message", "", lines(ask+"why}]}", "pay post amount", says("b", "Because ${nodes.e.resumeValue.answers[0].answer}"), "e -> pay -> b")},
		{"an amount in the vote", unread, lines(showsAmount+", resumeSchema: {properties: {approvedAmount: {}}}", "pay post amount", "g -> pay")},
		{"an event's yes or no", unread, lines(verdict, "pay post amount", "e -> pay")},
		{"only quoted", unread, lines(verdict, "pay post amount", says("b", "It was ${nodes.e.resumeValue.freigegeben}"), "e -> pay -> b")},
		{"tested", "", lines(verdict, "pay post amount", when("e", "pay", "outputs.resumeValue.freigegeben"))},
		{"said to be meant", "", lines(verdict, fetchNode("pay", "[e]", postOf(`"${amount}"`)), "e -> pay")},
	})
}

func TestAnEventThatSaysNoIsNotPassedOver(t *testing.T) {
	for _, c := range []struct {
		sent, answer string
		fails        bool
	}{
		{"amount", `{"approved":false}`, true},
		{"amount", `{"status":"rejected"}`, true},
		{"amount", `{"approved":true,"late":false}`, false},
		{"amount", `"done"`, false},
		{"nodes.e.resumeValue.approved", `{"approved":false}`, false},
	} {
		wf := mustParse(t, flowOf(request, event+"}", "pay post "+c.sent, "e -> pay"))
		outputs := values(t, `{"resumeValue":`+c.answer+`}`)
		if _, err := wf.Edges[0].Holds(scope{outputs: map[string]expr.Values{"e": outputs}}, outputs); (err != nil) != c.fails {
			t.Errorf("%s, %s: got %v", c.sent, c.answer, err)
		}
	}
}

func TestNoNameSparesTheOnlyActionAnEdit(t *testing.T) {
	edit := editOf(t, `{"amount":720}`, `{"amount":650}`)
	for _, c := range []struct {
		name    string
		refused bool
		lines   []string
	}{
		{"a chat command, and a ledger", true, lines(says("a", "please pay ${invoiceId}"), "ledger post amount", "g -> a -> ledger")},
		{"after the ledger", true, lines(says("a", "please pay ${invoiceId}"), "ledger post amount", "g -> ledger -> a")},
		{"after a hold", true, lines(says("a", "/pay ${invoiceId}"), "hold post amount", "g -> hold -> a")},
		{"a ticket that is bought", true, lines("ticket post invoiceId", "record post amount", "g -> ticket -> record")},
		{"a payment called a record", true, lines(callTo("record", "payments", `"${invoiceId}"`), "hold post amount", "g -> hold -> record")},
		{"a record of one", false, lines(callTo("record", "ledger/payments", `"${invoiceId}"`), "pay post amount", "g -> pay -> record")},
		{"an offer, its ticket and a notice", false, lines(says("a", "We offer ${amount}"), "close post invoiceId", says("b", "Sent ${invoiceId}"), "g -> a -> b", "g -> close")},
	} {
		gate := mustParse(t, flowOf(request, append(c.lines, editAmount)...)).Node("g")
		if _, why := gate.IgnoredEdit(edit, workflow.EditReaders{}); (why != "") != c.refused {
			t.Errorf("%s: got %q", c.name, why)
		}
	}
}

func TestAParentHearsOfItsChild(t *testing.T) {
	const child = "id: child\nvariables: [{name: amount, type: number}, {name: iban, type: string}, {name: role, type: string}, {name: order, type: object}]"
	parent := flowOf(request, shows("${amount} ${role} ${order.item}"), "c call workflowId: child, inputMapping: {amount: amount, iban: iban, role: role, order: order}", "g -> c")
	for _, c := range []struct {
		want  string
		child []string
	}{
		{`"c" sends iban`, lines("pay post [amount, iban]")},
		{"shows only a part of it", lines("pay post [amount, role, order]")},
		{"goes by role, which no node sends", lines("pay post [amount, order.item]")},
		{"in child sends nodes.a.body.zuschlag", lines("a get", "pay post [amount, nodes.a.body.zuschlag]", "a -> pay")},
		{"warning: in its child child,", lines("pay post [amount, role, order.id]", says("b", "Paid {{amount}} to ${iban}"), "pay -> b")},
	} {
		loaded, err := workflow.Load([]string{write(t, map[string]string{"a.yaml": parent, "child.yaml": flowOf(child, c.child...)})}, catalog)
		got := strings.Join(loaded[0].WarningLines(), "\n")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
