package workflow_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

func TestAnEditIsJudgedByWhatThisRunWouldDo(t *testing.T) {
	const (
		head = "id: w\nvariables: [{name: amount, type: number}, {name: full, type: boolean}, {name: at, type: string}]"
		gate = `g edit artifact: {amount: "${amount}", full: "${full}", at: "${at}"}`
	)
	choice := []string{"a post full ? null : amount", "g -> a"}
	branches := []string{"a post run.id", "b post amount", when("g", "a", "full"), when("g", "b", "!full")}
	tiers := []string{"a post run.id", "b post run.id", when("g", "a", "amount > 50"), when("g", "b", "amount <= 50")}
	waits := []string{`w node type: core.flow.wait, config: {timestamp: "${at}"}`, "a post amount", when("g", "w", "!full"), when("g", "a", "full"), "w -> a"}
	setLater := []string{`s set name: full, value: "${amount > 1}"`, "a post run.id", "b post amount", "g -> s", when("s", "a", "full"), when("s", "b", "!full")}
	for _, c := range []struct {
		name              string
		lines             []string
		full              string
		from, to, ignored string
	}{
		{"the side that is taken", choice, "false", "100", "40", ""},
		{"the other side", choice, "true", "100", "40", "amount"},
		{"the branch that is taken", branches, "false", "100", "40", ""},
		{"the other branch", branches, "true", "100", "40", "amount"},
		{"a yes or no that chooses", branches, "true", "true", "false", ""},
		{"a number that only chooses", tiers, "true", "100", "40", "amount"},
		{"a wait", waits, "false", "2030", "2031", ""},
		{"a wait that is skipped", waits, "true", "2030", "2031", "at"},
		{"a test of what is yet to be set", setLater, "false", "100", "40", "amount"},
	} {
		original := `{"amount":100,"full":` + c.full + `,"at":"2030-01-01T00:00:00Z"}`
		g := mustParse(t, flowOf(head, append(c.lines, gate)...)).Node("g")
		if path, _ := g.IgnoredEdit(editOf(t, original, strings.Replace(original, c.from, c.to, 1)), workflow.EditReaders{}); strings.Join(path, ".") != c.ignored {
			t.Errorf("%s: got %q, want %q", c.name, path, c.ignored)
		}
	}
}

func TestALoopMayAskOnlyAboutSomeOfItsPasses(t *testing.T) {
	loop := func(edges ...string) []string {
		return append(edges, "s", "plan free topic", `x set name: cmd, value: "${nodes.plan.body.cmd}"`, `g gate artifact: {cmd: "${cmd}"}`, "call post cmd",
			"s -> plan -> x", when("x", "g", `cmd.startsWith("rm")`), when("x", "call", `!cmd.startsWith("rm")`), when("call", "plan", "!outputs.body.done"))
	}
	checkLoads(t, payment, []loadCase{
		{"each pass is tested", "", loop("g -> call")},
		{"one is replaced after its approval", "replaces cmd", loop("more free topic", `y set name: cmd, value: "${nodes.more.body.cmd}"`, "g -> more -> y -> call")},
	})
}
