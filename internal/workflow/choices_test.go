package workflow_test

import (
	"fmt"
	"strings"
	"testing"
)

func refundsBy(id, constraint string) string {
	return "id: " + id + "\nvariables: [{name: amount, type: number}, {name: method, type: string" + constraint + "}]"
}

const threeMethods, showsMethod = ", enum: [card, credit, bank]", `g gate title: "${amount} by ${method}"`

func branchesAt(node string, more ...string) []string {
	return append(lines(sends("card", "refunds", `v: "${amount}"`), sends("credit", "credits", `v: "${amount}"`),
		when(node, "card", `method == "card"`), when(node, "credit", `method == "credit"`)), more...)
}

func TestBranchesCoverEachValueOfAnEnum(t *testing.T) {
	switches := func(other string) []string {
		return lines(showsMethod, `s node type: core.flow.switch, config: {value: "${method}", cases: {card: a, credit: b}}`, "card post amount", "credit post amount",
			"g -> s", when("s", "card", `outputs.label == "a"`), when("s", "credit", other))
	}
	checkLoads(t, refundsBy("w", threeMethods), []loadCase{
		{"one left out", `method is "bank"`, branchesAt("g", showsMethod)},
		{"a message does not cover it", `method is "bank"`, branchesAt("g", showsMethod, says("chat", "Refunded it"), "g -> chat")},
		{"by a switch", `method is "bank"`, switches(`outputs.label == "b"`)},

		{"a switch's default", "", switches(`outputs.label != "a"`)},
		{"its own action", "", branchesAt("g", showsMethod, "bank post amount", when("g", "bank", `method == "bank"`))},
		{"nothing, on purpose", "", branchesAt("g", showsMethod, "rest", when("g", "rest", `method == "bank"`))},
		{"kept out earlier", "", branchesAt("g", showsMethod, "s", when("s", "g", `method != "bank"`))},
		{"extras beside the action", "", branchesAt("g", showsMethod, "pay post amount", "g -> pay")},
		{"extras after it", "", branchesAt("pay", showsMethod, "pay post amount", "g -> pay")},
		{"one optional branch", "", lines(showsMethod, "card post amount", when("g", "card", `method == "card"`))},
		{"no gate", "", branchesAt("s", "s")},
	})
	checkLoads(t, refundsBy("w", ", enum: [card, credit, none]"), []loadCase{{"a value for nothing", "", branchesAt("g", showsMethod)}})
	checkLoads(t, refundsBy("w", ""), []loadCase{{"no enum", "", branchesAt("g", showsMethod)}})
}

func TestAChildsBranchesCoverWhatItIsPassed(t *testing.T) {
	calls := func(method string, more ...string) []string {
		return append(lines(showsMethod, `c node type: core.subWorkflow, config: {workflowId: child}, inputs: {amount: "${amount}", method: "`+method+`"}`), more...)
	}
	marks := calls("${method}", sends("mark", "orders", "status: refunded"), "g -> c -> mark")
	for _, c := range []struct {
		name, want, above, below string
		parent, child            []string
	}{
		{"any text, and the parent goes on", `"mark" runs all the same`, "", "", marks, nil},
		{"the parent's enum", `method is "bank"`, threeMethods, "", calls("${method}", "g -> c"), nil},
		{"the child's enum", `method is "bank"`, "", threeMethods, calls("${method}", "g -> c"), nil},
		{"any text, and nothing follows", "", "", "", calls("${method}", "g -> c"), nil},
		{"the parent allows only those", "", ", enum: [card, credit]", threeMethods, marks, nil},
		{"the child allows only those", "", "", ", enum: [card, credit]", marks, nil},
		{"the parent tests it", "", threeMethods, "", calls("${method}", when("g", "c", `method != "bank"`)), nil},
		{"a fixed value", "", "", threeMethods, append(calls("card", "g -> c")[1:], showsAmount), nil},
		{"any other fails", "", "", "", marks, lines("no node type: core.fail, config: {message: unknown}", when("s", "no", `!(method in ["card", "credit"])`))},
	} {
		_, _, link := linked(t, flowOf(refundsBy("w", c.above), c.parent...), flowOf(refundsBy("child", c.below), branchesAt("s", append(c.child, "s")...)...))
		if got := fmt.Sprint(link.Problems); !strings.Contains(got, c.want) || c.want == "" && len(link.Problems) > 0 {
			t.Errorf("%s: got %s, want %q", c.name, got, c.want)
		}
	}
}
