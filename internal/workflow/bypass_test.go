package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func under(rule, from, to, condition string) string {
	if condition != "" {
		condition = ", condition: '" + condition + "'"
	}
	return "{from: " + from + ", to: " + to + ", triggerRule: " + rule + condition + "}"
}

func TestNothingActsWithoutTheApprovalThatItFollows(t *testing.T) {
	const (
		complete, success, failed = "all_complete", "any_success", "any_failed"
		timedOut                  = `outputs.outcome == "timed-out"`
		note                      = "n node type: wophost.notify, config: {to: [requester], title: Done}"
		forgotten                 = `"pay" does not wait for "g"`
		skipped                   = `"pay" still runs when "g" is skipped`
	)
	l := func(lines ...string) []string { return append(lines, "g gate title: '${amount}'", "pay post amount") }
	tiers := func(low, high string) []string {
		return l("s", "h gate", "look get", when("s", "g", low), when("s", "h", high), "g -> pay", "h -> pay", "look -> pay")
	}
	news := `x set name: amount, value: "${nodes.look.body.total}"`
	checkLoads(t, payment, []loadCase{
		{"a join of all outcomes", `"pay" runs under all_complete after "g" is rejected`, l("j", under(complete, "g", "j", ""), "j -> pay")},
		{"a join that is then tested", "", l("j", under(complete, "g", "j", ""), when("j", "pay", `nodes.g.outcome == "approved"`))},
		{"a condition about something else", "under all_complete", l(under(complete, "g", "pay", "amount > 0"))},
		{"a condition that another edge voids", "under all_complete", l("s", under(complete, "s", "pay", ""), under(complete, "g", "pay", `outputs.outcome == "approved"`))},
		{"a condition that a skip voids", skipped, l("look get", "end", "look -> g", under(failed, "look", "end", ""), under(complete, "g", "pay", `outputs.outcome == "approved"`))},
		{"a condition for each gate", "under all_complete", l("h gate", under(complete, "g", "pay", `outputs.outcome == "approved"`), under(complete, "h", "pay", `outputs.outcome == "approved"`))},
		{"a second bank", "may have gone through", l("other post amount", "g -> pay", under(failed, "pay", "other", ""))},
		{"a second bank when no result came", "may have gone through", l(`job node type: core.openwop.http.fetch, config: {method: POST, url: "https://b.example", body: {to: "${resumeUrl}", v: "${amount}"}, await: {timeout: 1d}}`,
			"g -> job", under(failed, "job", "pay", ""))},
		{"a second bank with its own names", "may have gone through", l(`other node type: core.openwop.http.fetch, config: {method: POST, url: "https://b.example", body: {sum: "${amount}"}}`, "g -> pay", under(failed, "pay", "other", ""))},
		{"a payment that carries the outcome", "under all_complete", []string{"g gate title: '${amount}'", "pay post [amount, nodes.g.outcome]", under(complete, "g", "pay", "")}},
		{"a report beside the payment", "", l("tell post [amount, nodes.g.outcome]", under(complete, "g", "tell", ""), "g -> pay")},
		{"a cycle that leads back too far", "although it has succeeded", l("w", "confirm post topic", "g -> pay -> confirm", under(failed, "confirm", "w", ""), "w -> pay")},
		{"a cycle that goes by the answer", "", l("w", "g -> pay", when("pay", "w", "outputs.body.declined"), "w -> pay")},
		{"a note to people", "", l(note, under(complete, "g", "n", ""), "g -> pay")},
		{"a notice of the outcome", "", l("tell post nodes.g.outcome", under(complete, "g", "tell", ""), "g -> pay")},
		{"further down", "under all_complete", l("x", "end", "g -> x", under(failed, "g", "end", ""), under(complete, "x", "pay", ""))},
		{"cleaning up, where a rejection ends the run", "", l("undo post topic", "g -> pay", under(complete, "pay", "undo", ""))},
		{"anything but a rejection", "name the outcomes", l(under(complete, "g", "pay", `outputs.outcome != "rejected"`))},
		{"silence consents", "", l(under(complete, "g", "pay", `outputs.outcome in ["approved", "timed-out"]`))},
		{"a lookup wins the race", "under any_success", l("look get", "j", under(success, "look", "j", ""), under(success, "g", "j", ""), "j -> pay")},
		{"the first gate overtakes the second", `while "h" still waits`, l("h gate", when("g", "h", "amount > 5"), under(success, "g", "pay", ""), under(success, "h", "pay", ""))},
		{"ways that exclude each other", "", l("s", when("s", "g", "amount > 5"), under(success, "s", "pay", "amount <= 5"), under(success, "g", "pay", ""))},
		{"a rejection that rejoins", `also runs after "g" is rejected`, l("x", under(success, "g", "pay", ""), under(failed, "g", "x", ""), under(success, "x", "pay", ""))},
		{"a closing notice", "", l("x", "tell free topic", "g -> pay", under(success, "pay", "tell", ""), under(failed, "g", "x", ""), under(success, "x", "tell", ""))},
		{"a forgotten edge", forgotten, l("s", "s -> g", "s -> pay")},
		{"a condition that says nothing", forgotten, l("s", "s -> g", when("s", "pay", "true"))},
		{"a chat message that quotes the amount", forgotten, l("s", "tell post [amount, topic]", "s -> g -> tell", "s -> pay")},
		{"a second gate that leads nowhere", `"pay" does not wait for "h"`, l("h gate", "g -> pay", when("g", "h", "amount > 5"))},
		{"two gates, each with its own step", `warning: nodes[3]: "pay" has another gate's approval`, l("h gate", "other post topic", "g -> pay", "h -> other")},
		{"two gates about the same thing", `does not wait for "h"`, l("h gate title: '${amount}'", "chat post topic", "g -> pay", "h -> chat")},
		{"and said to be independent", "", l("h gate", "h -> other", "g -> pay", "h -> pay", `other node type: core.openwop.http.fetch, withoutApproval: [g], config: {method: POST, url: "https://b.example/${amount}"}`)},
		{"small ones, beside another gate", `"pay" does not wait for "h"`, l("s", "h gate", "other post topic", when("s", "g", "amount > 5"), when("s", "pay", "amount <= 5"), "g -> pay", "h -> other")},
		{"a draft before the gate", "", l("draft post topic", "draft -> g -> pay")},
		{"one notice for every failure", "", l("look get", "tell post topic", "look -> g -> pay", under(failed, "look", "tell", ""), under(failed, "g", "tell", ""), under(failed, "pay", "tell", ""))},
		{"a notice for a status", "", l("look get", "more get", "tell post topic", "look -> g -> pay", "more -> g", when("look", "tell", "outputs.status == 404"))},
		{"a person steps in when a check fails", "", l("look get", under(failed, "look", "g", ""), under(success, "look", "pay", ""), under(success, "g", "pay", ""))},
		{"a failed check that rejoins", skipped, l("look get", "x", "look -> g", under(failed, "look", "x", ""), under(success, "x", "pay", ""), under(success, "g", "pay", ""))},
		{"a rejection that is escalated", "name the outcomes", l("h gate", under(success, "g", "pay", ""), under(failed, "g", "h", `outputs.error.code == "approval_rejected"`), under(success, "h", "pay", ""))},
		{"a rejection that the next gate overrules", "under all_complete", l("h gate", under(complete, "g", "h", ""), "h -> pay")},
		{"an appeal", "", l("h gate", under(success, "g", "pay", ""), under(failed, "g", "h", `outputs.outcome == "rejected"`), under(success, "h", "pay", ""))},
		{"an approver passes large ones on", "", l("h gate", when("g", "h", "amount > 5"), "g -> pay", "h -> pay")},
		{"both sides of an if, and a lookup", "", l("i if amount > 5", "look get", when("i", "g", `outputs.branch == "then"`), when("i", "pay", `outputs.branch == "else"`), "g -> pay", "look -> pay")},
		{"an else that may end early", skipped, l("s", "x", "look get", when("s", "g", "amount > 5"), when("s", "x", "amount <= 5"), when("x", "pay", `topic != ""`), "g -> pay", "look -> pay")},
		{"two reasons to ask, and neither holds", skipped, l("s", "x", "look get", when("s", "g", "amount > 5"), when("x", "g", `topic != ""`), "g -> pay", "look -> pay")},
		{"a poll before the gate", "", l("s", "poll get", "w", "s -> poll", when("poll", "w", "outputs.body.busy"), "w -> poll", when("poll", "g", "!outputs.body.busy"), "g -> pay", "s -> pay")},
		{"a failure beside the gate that ends the wait", "under all_complete", l("look get", "x", "g -> x", "look -> x", under(complete, "look", "pay", ""), under(complete, "x", "pay", ""))},
		{"a tier that may be skipped stands in", "under any_success", l("s", "h gate", "x", when("s", "h", "amount > 5"), when("s", "x", "amount <= 5"), "h -> x", under(success, "x", "pay", ""), under(success, "g", "pay", ""))},
		{"none_failed after a skip", skipped, l("s", when("s", "g", "price < 5"), under("none_failed", "g", "pay", ""))},
		{"a gate that leads only to a note", forgotten, l("s", note, "s -> g -> n", "s -> pay")},
		{"a gate that leads only to a lookup", forgotten, l("s", "look get", "s -> g -> look", "s -> pay")},
		{"a gate whose outcome is only reported", forgotten, l("s", "tell post nodes.g.outcome", "s -> g", under(complete, "g", "tell", ""), "s -> pay")},
		{"a gate that leads only to a chat message", forgotten, l("s", "tell post topic", "s -> g -> tell", "s -> pay")},
		{"a notice of the amount beside a gate", "", l("s", "tell free [amount, topic]", "s -> g -> pay", "s -> tell")},
		{"a notice beside a gate that leads on", `"tell" does not wait`, l("s", note, "tell post topic", "s -> g -> n -> pay", "s -> tell")},
		{"an optional step", skipped, l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay", "s -> pay")},
		{"an optional step, further up", skipped, l("s", "x", "y", "look get", when("s", "x", `topic != ""`), "x -> y -> g -> pay", "look -> pay")},
		{"an optional step and no side path", "", l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay")},
		{"an optional step that rejoins at the gate", "", l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay", "s -> g", "s -> pay")},
		{"a threshold before a step", "", l("s", "x", "look get", when("s", "x", "amount > 5"), when("s", "pay", "amount <= 5"), "x -> g -> pay", "look -> pay")},
		{"an optional review before the last", "", l("s", "x", "h gate", when("s", "x", "amount > 5"), "x -> g -> h -> pay", "s -> h")},
		{"a threshold on the gate's own edge", `warning: nodes[2]: "pay" still runs`, l("s", when("s", "g", "amount > 5"), "g -> pay", "s -> pay")},
		{"another condition there", skipped, l("s", when("s", "g", "order.eligible"), "g -> pay", "s -> pay")},
		{"a check that turns the request away", skipped, l("s", note, "look get", when("s", "g", "amount > 0"), when("s", "n", "amount <= 0"), "g -> pay", "look -> pay")},
		{"tiers that overlap", "makes the same request", l("s", "now post amount", when("s", "g", "amount >= 5"), when("s", "now", "amount <= 5"), "g -> pay")},
		{"tiers with a gap", "still runs when", tiers("amount < 5", "amount > 5")},
		{"tiers with no top", "still runs when", tiers("amount <= 5", "amount > 5 && amount < 9")},
		{"tiers with no bottom", "still runs when", tiers("amount > 1 && amount <= 5", "amount > 5")},
		{"tiers that cover every value", "", tiers("amount <= 5", "amount > 5")},
		{"a condition beside a side path", "even when this condition is false", l("s", "s -> g", "s -> pay", when("g", "pay", `outputs.feedback == ""`))},
		{"a second gate for some", "", l("s", "h gate", "s -> g", "s -> pay", when("g", "pay", "amount <= 5"), when("g", "h", "amount > 5"), "h -> pay")},
		{"a disabled step", skipped, l("s", "x node type: core.noop, disabled: true", "s -> x -> g -> pay", "s -> pay")},
		{"an escalation that cannot rejoin", `keeps "pay" from running`, l("h gate", "g -> pay", under(failed, "g", "h", timedOut), "h -> pay")},
		{"an escalation that can", "", l("h gate", under(success, "g", "pay", ""), under(failed, "g", "h", timedOut), under(success, "h", "pay", ""))},
		{"every pass of a poll", "on every pass", l("poll get", "w", "g -> poll -> pay", when("poll", "w", "outputs.body.busy"), "w -> poll")},
		{"a retry", "", l("w", "tell post topic", "g -> pay -> tell", under(failed, "pay", "w", ""), "w -> pay")},
		{"replaced after the approval", `replaces amount, which "g" has approved`, l("look get", news, "g -> look -> x -> pay")},
		{"replaced and approved again", "", l("look get", news, "h gate title: '${amount}'", "g -> look -> x -> h -> pay")},
		{"converted after the approval", "", l("look get", news, `y set name: amount, value: "${amount * 100}"`, "look -> x -> g -> y -> pay")},
		{"replaced after the threshold", "after it has decided", l("s", "look get", news, when("s", "g", "amount > 5"), when("s", "look", "amount <= 5"), "look -> x -> pay", "g -> pay")},
		{"sent in again, past a tier", `whether "h" is asked`, l("s", "h gate", "look get", news, when("s", "g", "amount <= 5"), when("s", "h", "amount > 5"), under(failed, "g", "look", ""), "look -> x -> g -> pay", "h -> pay")},
		{"a default in an expression", `"price" decides`, l("s", when("s", "g", "amount > vars.?price.orValue(5)"), "g -> pay")},
	})
	checkLoads(t, "id: w\nvariables: [{name: wait, type: string, default: 3d}]", []loadCase{
		{"a timeout that leads on", `"wait" decides`, []string{"g gate timeout: '${wait}'", "next", under(failed, "g", "next", timedOut)}},
		{"a timeout that ends the run", "", []string{"g gate timeout: '${wait}'", "next", "g -> next"}},
	})
}

func TestOptionalGatesMayJoin(t *testing.T) {
	const warned, skipped = `warning: nodes[3]: "pay" still runs`, "still runs when"
	gates := func(first, second string, joins ...string) []string {
		return append(lines("s", showsAmount, "h gate title: '${amount}'", "pay post amount", when("s", "g", first), when("s", "h", second)), joins...)
	}
	plain := lines("g -> pay", "h -> pay", "s -> pay")
	checkLoads(t, payment, []loadCase{
		{"each for its own reason", warned, gates("amount > 5", "order.custom", plain...)},
		{"under none_failed", warned, gates("order.personal", "order.custom", under("none_failed", "g", "pay", ""), under("none_failed", "h", "pay", ""))},
		{"two thresholds", warned, gates("amount > 5", "amount > 50", plain...)},
		{"with the other case written out", "", gates("amount > 5", "order.custom", "g -> pay", "h -> pay", when("s", "pay", "amount <= 5 && !order.custom"))},
		{"one reason for both", skipped, gates("order.eligible", "order.eligible", plain...)},
		{"cases that leave one out", skipped, gates(`topic == "a"`, `topic == "b"`, plain...)},
		{"nobody for the large ones", skipped, gates("amount < 5", "order.custom", plain...)},
	})
}

func TestAnEditRuleSpeaksOfWhatWasDecidedBefore(t *testing.T) {
	l := func(rule string) []string {
		return []string{"h gate title: '${amount} for ${topic}'", `g edit artifact: {sum: "${amount}", topic: "${topic}", note: ""}, editRule: '` + rule + "'", "pay post nodes.g.artifact", "h -> g -> pay"}
	}
	checkLoads(t, payment, []loadCase{
		{"another member", "edited.sum <= original.sum", l(`edited.note != ""`)},
		{"one of two", "edited.topic == original.topic", l("edited.sum <= original.sum")},
		{"a floor", "edited.sum <= original.sum", l("edited.sum > 0 && edited.topic == original.topic")},
		{"a way out", "edited.sum <= original.sum", l(`(edited.sum <= original.sum || edited.note != "") && edited.topic == original.topic`)},
		{"a ceiling that ignores what was approved", "edited.sum <= original.sum", l("edited.sum <= 10000 && edited.topic == original.topic")},
		{"a margin and a list", "", l(`!(edited.sum - original.sum > 10) && edited.topic in ["tea", original.topic]`)},
		{"both", "", l("edited.sum <= original.sum && edited.topic == original.topic")},
	})
}

func TestAChildsGateCountsAsTheParentsOwn(t *testing.T) {
	const child = "id: child\nvariables: [{name: amount, type: number}]"
	const call = "c call workflowId: child, inputMapping: {amount: amount}, outputMapping: {amount: amount}"
	tiers := []string{"s", "h gate", call, when("s", "c", "amount <= 5"), when("s", "h", "amount > 5"), "c -> pay", "h -> pay"}
	for _, c := range []struct {
		want          string
		child, parent []string
	}{
		{"an editRule in child", []string{editAmount, "end", "g -> end"}, tiers},
		{"lets nothing rise", []string{editAmount + ", editRule: edited.amount <= original.amount * 2", "end", "g -> end"}, tiers},
		{"<nil>", []string{editAmount + ", editRule: edited.amount <= original.amount", "end", "g -> end"}, tiers},
		{`who was asked in "c"`, []string{"g gate autoApprove: amount < 5"}, []string{call, editAmount + ", editRule: edited.amount <= original.amount * 2", "c -> g -> pay"}},
		{`when the approval in "c" is refused`, []string{"g gate"}, []string{call + ", onChildRejection: absorb", when("c", "pay", `outputs.childStatus == "completed"`)}},
		{"<nil>", []string{"g gate"}, []string{"c call workflowId: child, onChildRejection: absorb", when("c", "pay", "!outputs.childRejected")}},
		{`"send" in child sends nodes.b.body.sum`, []string{"b get", "send post nodes.b.body.sum", "b -> send"}, []string{"a get", "g gate title: '${nodes.a.body.sum} ${amount}'", "c call workflowId: child", "a -> g -> c -> pay"}},
		{"in child sends nodes.b.body.amount", []string{"b get", "send post nodes.b.body.amount", "b -> send"}, []string{"g gate title: '${amount}'", "c call workflowId: child", "g -> c -> pay"}},
		{`no approver at "c" has seen`, []string{"a get", "g gate title: '${nodes.a.body.sum}'", "a -> g"}, []string{"c call workflowId: child", "b get", "send post nodes.b.body.sum", "c -> b -> send -> pay"}},
		{"as an expression", []string{"g gate"}, []string{"look get", call, "{from: look, to: c, condition: {type: truthy, left: body.risky}}", "c -> pay"}},
		{`"c" does not wait for "h"`, []string{"send post amount"}, []string{"h gate", "c call workflowId: child", "h -> pay"}},
		{"<nil>", []string{"end"}, []string{"h gate", "c call workflowId: child", "h -> pay"}},
		{"skips its gate", []string{"s", "g gate", when("s", "g", "amount > 0")}, []string{call, "c -> pay"}},
		{"<nil>", []string{"s", "g gate", "no node type: core.fail", when("s", "g", "amount > 0"), when("s", "no", "amount <= 0")}, []string{call, "c -> pay"}},
		{"<nil>", []string{"s", "g gate", "send post amount", when("s", "g", "amount > 0"), "g -> send"}, []string{call, "c -> pay"}},
		{"fails or is cancelled", []string{"n call workflowId: inner"}, []string{call + ", onChildFailure: absorb", "c -> pay"}},
	} {
		_, err := workflow.Load([]string{write(t, map[string]string{
			"w.yaml": flowOf(payment, append(c.parent, "pay post amount")...), "child.yaml": flowOf(child, c.child...), "inner.yaml": flowOf("id: inner", "g gate"),
		})}, catalog)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAMissingMemberSkipsNoGate(t *testing.T) {
	for condition, want := range map[string]string{
		"to: g, condition: {type: equals, left: body.risk, right: high}":      "error",
		"to: g, condition: {type: truthy, left: body.none}":                   "error",
		"to: g, condition: {type: notEquals, left: body.risk, right: low}":    "true",
		"to: pay, condition: {type: notEquals, left: body.risk, right: high}": "error",
		"to: pay, condition: {type: equals, left: body.risk, right: low}":     "false",
	} {
		wf := mustParse(t, flowOf(payment, "look get", "g gate", "pay", "{from: look, "+condition+"}", when("look", "g", "amount > 5"), "g -> pay"))
		holds, err := wf.Edges[0].Holds(scope{}, values(t, `{"body":{"none":null}}`))
		if got := fmt.Sprint(holds); (err != nil) != (want == "error") || err == nil && got != want {
			t.Errorf("%s: got %v, %v; want %s", condition, holds, err, want)
		}
	}
}

func TestAnEditThatNothingReadsIsFound(t *testing.T) {
	gate := mustParse(t, flowOf(payment, `g edit artifact: {id: "${topic}", sum: "${amount}", to: {iban: a, name: b}}`, "h gate title: '${amount}'",
		"send post [topic, nodes.g.artifact.to.iban]", "g -> h -> send")).Node("g")
	const original = `{"id":"7","sum":720,"to":{"iban":"a","name":"b"}}`
	for edited, want := range map[string]string{
		`{"id":"8","sum":720.0,"to":{"iban":"x","name":"b"}}`: "",
		`{"id":"7","sum":650,"to":{"iban":"a","name":"b"}}`:   "sum",
		`{"id":"7","sum":720,"to":{"iban":"a","name":"x"}}`:   "to.name",
	} {
		if path, _ := gate.IgnoredEdit(editOf(t, original, edited), workflow.EditReaders{}); strings.Join(path, ".") != want {
			t.Errorf("%s: got %v, want %q", edited, path, want)
		}
	}
}

func TestAnEditThatAChildOrAMessageDoesNotActOnIsFound(t *testing.T) {
	const original = `{"sum":720,"lines":[{"id":1,"qty":1},{"id":2,"qty":1}]}`
	each := `c node type: wophost.forEach, config: {workflowId: child, items: "${nodes.g.artifact.lines}", inputs: {sum: "${amount}"}}`
	chat := `tell node type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example", body: {text: "Paid ${amount} EUR"}}`
	for _, c := range []struct{ childSends, edited, want string }{
		{"item.id", strings.Replace(original, "720", "650", 1), "sum"},
		{"[item.id, sum]", strings.Replace(original, "720", "650", 1), ""},
		{"item.id", `{"sum":720,"lines":[{"id":2,"qty":1}]}`, ""},
		{"item.id", `{"sum":720,"lines":[{"id":2,"qty":5}]}`, "lines.0.qty"},
		{"item", `{"sum":720,"lines":[{"id":2,"qty":5}]}`, ""},
	} {
		child := mustParse(t, flowOf("id: child\nvariables: [{name: sum, type: number}, {name: item, type: object}]", "pay post "+c.childSends))
		parent := mustParse(t, flowOf(payment, `g edit artifact: {sum: "${amount}", lines: "${order.lines}"}`, each, chat, "g -> c", when("c", "tell", "outputs.failed == 0")))
		link, err := (&workflow.Linker{Catalog: catalog, Find: func(string) (*workflow.Workflow, error) { return child, nil }}).Link(parent)
		if err != nil || len(link.Problems) > 0 {
			t.Fatal(err, link.Problems)
		}
		path, _ := parent.Node("g").IgnoredEdit(editOf(t, original, c.edited), workflow.EditReaders{Link: link})
		if strings.Join(path, ".") != c.want {
			t.Errorf("%s, %s: got %v, want %q", c.childSends, c.edited, path, c.want)
		}
	}
}

func TestAnEditCrossesNoThreshold(t *testing.T) {
	const rule = ", editRule: edited.amount <= original.amount * 1.1"
	wf := mustParse(t, flowOf(payment, "s", editAmount+rule, strings.Replace(editAmount, "g", "h", 1)+rule, "pay post amount",
		when("s", "g", "amount <= 5000"), when("s", "h", "amount > 5000"), "g -> pay", "h -> pay"))
	at := func(amount int64) scope {
		return scope{expr.Values{"amount": expr.Int(amount)}, map[string]expr.Values{"s": {}}}
	}
	for _, c := range []struct {
		gate     string
		from, to int64
		want     *workflow.Node
	}{{"g", 4900, 5000, nil}, {"g", 4900, 5100, wf.Node("h")}, {"h", 5100, 400, nil}} {
		edit := workflow.Edit{Original: at(c.from).variables.Object(), Edited: at(c.to).variables.Object(), Before: at(c.from), After: at(c.to)}
		if got := wf.Node(c.gate).MissedGate(edit); got != c.want {
			t.Errorf("%d to %d: got %v", c.from, c.to, got)
		}
	}
}

func TestCleanupWaitsForAnApprovalToo(t *testing.T) {
	l := func(lines ...string) []string { return append(lines, "g gate") }
	const head = payment + "\nfinally: [last]"
	checkLoads(t, head, []loadCase{
		{"it undoes an approved call", "", l("grant post topic", "last post topic", "g -> grant -> last")},
		{"it undoes a call before the gate", `runs once "hold" was sent`, l("hold post topic", "last post amount", "hold -> g", "hold -> last")},
		{"and says so", "", l("hold post topic", "last free amount", "hold -> g", "hold -> last")},
		{"a second gate comes later", `even if "h" is then rejected`, l("h gate", "tell post topic", "last post amount", "g -> tell -> h", "tell -> last")},
		{"it is the only action", "is in finally", l("last post amount")},
		{"it reports the outcome", "", l("last post run.outcome")},
	})
	wf := mustParse(t, flowOf(head, l("tell post topic", "last post amount", "g -> tell")...))
	if undoes := wf.Node("last").Undoes; len(undoes) != 1 || undoes[0].ID != "tell" || len(wf.Warnings) != 1 {
		t.Errorf("with no edge, it undoes %v; warnings: %v", undoes, wf.Warnings)
	}
}

func TestAStoredStepFailsOnlyWhereItLacksItsApproval(t *testing.T) {
	granted, rejected := values(t, `{"outcome":"approved"}`), values(t, `{"outcome":"rejected","error":{}}`)
	type ended = map[string]expr.Values
	for _, c := range []struct {
		name, step string
		lines      []string
		ended      ended
		fails      bool
	}{
		{"granted", "pay", []string{under("all_complete", "g", "pay", "")}, ended{"g": granted}, false},
		{"rejected", "pay", []string{under("all_complete", "g", "pay", "")}, ended{"g": rejected}, true},
		{"beside the gate", "pay", nil, nil, true},
		{"a notice beside the gate", "tell", []string{"tell free topic", "g -> pay"}, nil, false},
		{"under a lone threshold", "pay", []string{"s", when("s", "g", "amount < 2"), "s -> pay", "g -> pay"}, ended{"s": {}}, false},
		{"in a gap", "pay", []string{"s", "x", when("s", "g", "amount > 5"), when("s", "pay", "amount < 5"), "x -> pay", "g -> pay"}, ended{"s": {}}, true},
		{"below the gap", "pay", []string{"s", "x", when("s", "g", "amount > 9"), when("s", "pay", "amount < 9"), "x -> pay", "g -> pay"}, ended{"s": {}}, false},
	} {
		today := mustParse(t, flowOf(payment, append(c.lines, "g gate title: '${amount}'", "pay free amount")...))
		wf := restore(t, []byte(strings.ReplaceAll(string(today.Document), `"withoutApproval":true,`, "")), catalog)
		_, err := wf.Node(c.step).Bind(scope{expr.Values{"amount": expr.Int(5)}, c.ended}, nil)
		if (err != nil) != c.fails || len(wf.Problems) == 0 {
			t.Errorf("%s: got %v, with the problems %v", c.name, err, wf.Problems)
		}
	}
}
