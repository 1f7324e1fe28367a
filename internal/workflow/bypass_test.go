package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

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
		skipped                   = `"g" is skipped and "pay" still runs, by another edge`
	)
	l := func(lines ...string) []string { return append(lines, "g gate title: '${amount}'", "pay post amount") }
	tiers := func(low, high string) []string {
		return l("s", "h gate", "look get", when("s", "g", low), when("s", "h", high), "g -> pay", "h -> pay", "look -> pay")
	}
	news := `x set name: amount, value: "${nodes.look.body.total}"`
	checkLoads(t, payment, []loadCase{
		{"a join of all outcomes", `"pay" runs after "g" is rejected`, l("j", under(complete, "g", "j", ""), "j -> pay")},
		{"a join that is then tested", "", l("j", under(complete, "g", "j", ""), when("j", "pay", `nodes.g.outcome == "approved"`))},
		{"a condition about something else", "under all_complete", l(under(complete, "g", "pay", "amount > 0"))},
		{"a condition that another edge voids", "under all_complete", l("s", under(complete, "s", "pay", ""), under(complete, "g", "pay", `outputs.outcome == "approved"`))},
		{"a condition that a skip voids", "under all_complete", l("look get", "end", "look -> g", under(failed, "look", "end", ""), under(complete, "g", "pay", `outputs.outcome == "approved"`))},
		{"a condition for each gate", "under all_complete", l("h gate", under(complete, "g", "pay", `outputs.outcome == "approved"`), under(complete, "h", "pay", `outputs.outcome == "approved"`))},
		{"a second bank", "may have gone through", l("other post amount", "g -> pay", under(failed, "pay", "other", ""))},
		{"a second bank when no result came", "may have gone through", l(`job node type: core.openwop.http.fetch, config: {method: POST, url: "https://b.example", body: {to: "${resumeUrl}", v: "${amount}"}, await: {timeout: 1d}}`,
			"g -> job", under(failed, "job", "pay", ""))},
		{"a note to people", "", l(note, under(complete, "g", "n", ""), "g -> pay")},
		{"a notice of the outcome", "", l("tell post nodes.g.outcome", under(complete, "g", "tell", ""), "g -> pay")},
		{"further down", "under all_complete", l("x", "end", "g -> x", under(failed, "g", "end", ""), under(complete, "x", "pay", ""))},
		{"cleaning up, where a rejection ends the run", "", l("undo post topic", "g -> pay", under(complete, "pay", "undo", ""))},
		{"anything but a rejection", "name the outcomes", l(under(complete, "g", "pay", `outputs.outcome != "rejected"`))},
		{"silence consents", "", l(under(complete, "g", "pay", `outputs.outcome in ["approved", "timed-out"]`))},
		{"a lookup wins the race", "under any_success", l("look get", "j", under(success, "look", "j", ""), under(success, "g", "j", ""), "j -> pay")},
		{"the first gate overtakes the second", `while "h" still waits`, l("h gate", when("g", "h", "amount > 5"), under(success, "g", "pay", ""), under(success, "h", "pay", ""))},
		{"ways that exclude each other", "", l("s", when("s", "g", "amount > 5"), under(success, "s", "pay", "amount <= 5"), under(success, "g", "pay", ""))},
		{"a rejection that rejoins", "leads from a failure", l("x", under(success, "g", "pay", ""), under(failed, "g", "x", ""), under(success, "x", "pay", ""))},
		{"a closing notice", "", l("x", "tell post topic", "g -> pay", under(success, "pay", "tell", ""), under(failed, "g", "x", ""), under(success, "x", "tell", ""))},
		{"a forgotten edge", forgotten, l("s", "s -> g", "s -> pay")},
		{"a notice beside a last gate", "", l("s", "s -> g", when("s", "pay", "true"))},
		{"a gate that leads only to a note", forgotten, l("s", note, "s -> g -> n", "s -> pay")},
		{"a gate that leads only to a lookup", forgotten, l("s", "look get", "s -> g -> look", "s -> pay")},
		{"a gate whose outcome is only reported", forgotten, l("s", "tell post nodes.g.outcome", "s -> g", under(complete, "g", "tell", ""), "s -> pay")},
		{"a gate that leads only to a chat message", forgotten, l("s", "tell post topic", "s -> g -> tell", "s -> pay")},
		{"a notice of the amount beside a gate", "", l("s", "tell post [amount, topic]", "s -> g -> pay", "s -> tell")},
		{"a notice beside a gate that leads on", "", l("s", note, "tell post topic", "s -> g -> n -> pay", "s -> tell")},
		{"an optional step", skipped, l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay", "s -> pay")},
		{"an optional step, further up", skipped, l("s", "x", "y", "look get", when("s", "x", `topic != ""`), "x -> y -> g -> pay", "look -> pay")},
		{"an optional step and no side path", "", l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay")},
		{"an optional step that rejoins at the gate", "", l("s", "x", when("s", "x", `topic != ""`), "x -> g -> pay", "s -> g", "s -> pay")},
		{"a threshold before a step", "", l("s", "x", "look get", when("s", "x", "amount > 5"), when("s", "pay", "amount <= 5"), "x -> g -> pay", "look -> pay")},
		{"a skip that is meant", "", l("s", "x", when("s", "x", "amount > 5"), "x -> g -> pay", when("s", "pay", "true"))},
		{"an optional review before the last", "", l("s", "x", "h gate", when("s", "x", "amount > 5"), "x -> g -> h -> pay", "s -> h")},
		{"a threshold on the gate's own edge", "", l("s", when("s", "g", "amount > 5"), "g -> pay", "s -> pay")},
		{"a check that turns the request away", skipped, l("s", note, "look get", when("s", "g", "amount > 0"), when("s", "n", "amount <= 0"), "g -> pay", "look -> pay")},
		{"tiers that overlap", "makes the same request", l("s", "now post amount", when("s", "g", "amount >= 5"), when("s", "now", "amount <= 5"), "g -> pay")},
		{"tiers with a gap", "leave a gap", tiers("amount < 5", "amount > 5")},
		{"tiers with no top", "leave a gap", tiers("amount <= 5", "amount > 5 && amount < 9")},
		{"small ones need no gate", "", tiers("amount > 1 && amount <= 5", "amount > 5")},
		{"a condition beside a side path", "even when this condition is false", l("s", "s -> g", "s -> pay", when("g", "pay", `outputs.feedback == ""`))},
		{"a second gate for some", "", l("s", "h gate", "s -> g", "s -> pay", when("g", "pay", "amount <= 5"), when("g", "h", "amount > 5"), "h -> pay")},
		{"a disabled step", "a disabled node before", l("s", "x node type: core.noop, disabled: true", "s -> x -> g -> pay", "s -> pay")},
		{"an escalation that cannot rejoin", `keeps "pay" from running`, l("h gate", "g -> pay", under(failed, "g", "h", timedOut), "h -> pay")},
		{"an escalation that can", "", l("h gate", under(success, "g", "pay", ""), under(failed, "g", "h", timedOut), under(success, "h", "pay", ""))},
		{"every pass of a poll", "on every pass", l("poll get", "w", "g -> poll -> pay", when("poll", "w", "outputs.body.busy"), "w -> poll")},
		{"a retry", "", l("w", "tell post topic", "g -> pay -> tell", under(failed, "pay", "w", ""), "w -> pay")},
		{"replaced after the approval", `replaces amount, which "g" has approved`, l("look get", news, "g -> look -> x -> pay")},
		{"replaced and approved again", "", l("look get", news, "h gate title: '${amount}'", "g -> look -> x -> h -> pay")},
		{"converted after the approval", "", l("look get", news, `y set name: amount, value: "${amount * 100}"`, "look -> x -> g -> y -> pay")},
		{"replaced after the threshold", "after it has decided", l("s", "look get", news, when("s", "g", "amount > 5"), when("s", "look", "amount <= 5"), "look -> x -> pay", "g -> pay")},
		{"sent in again, past a tier", `whether "h" is asked`, l("s", "h gate", "look get", news, when("s", "g", "amount <= 5"), when("s", "h", "amount > 5"), under(failed, "g", "look", ""), "look -> x -> g -> pay", "h -> pay")},
		{"looked up again", "may differ from nodes.a.body.sum", []string{"a get", "b get", "g gate title: '${nodes.a.body.sum}'", "pay post nodes.b.body.sum", "a -> g -> b -> pay"}},
		{"looked up again and compared", "", []string{"a get", "b get", "g gate title: '${nodes.a.body.sum}'", "pay post nodes.b.body.sum", "a -> g -> b", when("b", "pay", "outputs.body.sum == nodes.a.body.sum")}},
		{"a default in an expression", `"price" decides`, l("s", when("s", "g", "amount > vars.?price.orValue(5)"), "g -> pay")},
	})
	checkLoads(t, "id: w\nvariables: [{name: wait, type: string, default: 3d}]", []loadCase{
		{"a timeout that leads on", `"wait" decides`, []string{"g gate timeout: '${wait}'", "next", under(failed, "g", "next", timedOut)}},
		{"a timeout that ends the run", "", []string{"g gate timeout: '${wait}'", "next", "g -> next"}},
	})
}

func TestAnEditRuleSpeaksOfWhatWasDecidedBefore(t *testing.T) {
	l := func(rule string) []string {
		return []string{"h gate title: '${amount} for ${topic}'", `g edit artifact: {sum: "${amount}", topic: "${topic}", note: ""}, editRule: '` + rule + "'", "pay post nodes.g.artifact", "h -> g -> pay"}
	}
	checkLoads(t, payment, []loadCase{
		{"another member", "edited.sum <= original.sum", l(`edited.note != ""`)},
		{"one of two", "edited.topic == original.topic", l("edited.sum <= original.sum")},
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
		{"<nil>", []string{editAmount + ", editRule: edited.amount <= 5", "end", "g -> end"}, tiers},
		{"as an expression", []string{"g gate"}, []string{"look get", call, "{from: look, to: c, condition: {type: truthy, left: body.risky}}", "c -> pay"}},
		{`"c" does not wait for "h"`, []string{"send post amount"}, []string{"h gate", "c call workflowId: child", when("c", "pay", "true")}},
		{"<nil>", []string{"look get"}, []string{"h gate", "c call workflowId: child", when("c", "pay", "true")}},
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
		"pay post [topic, nodes.g.artifact.to.iban]", "g -> h -> pay")).Node("g")
	original := expr.Plain(jsontext.Value(`{"id":"7","sum":720,"to":{"iban":"a","name":"b"}}`))
	for edited, want := range map[string]string{
		`{"id":"8","sum":720.0,"to":{"iban":"x","name":"b"}}`: "",
		`{"id":"7","sum":650,"to":{"iban":"a","name":"b"}}`:   "sum",
		`{"id":"7","sum":720,"to":{"iban":"a","name":"x"}}`:   "to.name",
	} {
		if path, _ := gate.IgnoredEdit(original, expr.Plain(jsontext.Value(edited)), false, nil); strings.Join(path, ".") != want {
			t.Errorf("%s: got %v, want %q", edited, path, want)
		}
	}
}
