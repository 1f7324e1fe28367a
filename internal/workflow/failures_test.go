package workflow_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

func TestAFailureThatIsOutlivedIsNotTakenForSuccess(t *testing.T) {
	const (
		collects = `c node type: wophost.forEach, config: {workflowId: child, items: "${rows}", onChildFailure: collect}`
		absorbs  = `c node type: core.subWorkflow, config: {workflowId: child, onChildFailure: absorb}, inputs: {item: "${rows[0]}"}`
		gate     = `g gate artifact: "${rows}"`
		unread   = "nodes.c.failed == 0"
	)
	backup, drop := lines(sends("b", "backups", `v: "${item}"`)), sends("drop", "drop", `v: "${rows}"`)
	checkFigureLinks(t, []linkCase{
		{"a list", unread, lines(gate, collects, drop, "g -> c -> drop"), backup},
		{"a record of it", unread, lines(gate, collects, sends("mark", "invoices/paid", `v: "${rows}"`), "g -> c -> mark"), backup},
		{"a child", `nodes.c.childStatus == "completed"`, lines(gate, absorbs, drop, "g -> c -> drop"), backup},
		{"before a gate that does not show it", unread, lines(gate, collects, drop, "c -> g -> drop"), backup},
		{"only rejections are counted", unread, lines(gate, collects, drop, "g -> c", when("c", "drop", "outputs.rejected == 0")), backup},
		{"some will not do for all", unread, lines(gate, collects, drop, "g -> c", when("c", "drop", "outputs.completed > 0")), backup},
		{"the old key is revoked", unread, lines(gate, collects, sends("revoke-old", "keys/revoke", ""), "g -> c -> revoke-old"), backup},

		{"none failed", "", lines(gate, collects, drop, "g -> c", when("c", "drop", "outputs.failed == 0")), backup},
		{"all completed", "", lines(gate, collects, drop, "g -> c", when("c", "drop", "outputs.completed == size(rows)")), backup},
		{"tested by a node", "", lines(gate, collects, "i if nodes.c.failed == 0", drop, "g -> c -> i", when("i", "drop", `outputs.branch == "then"`)), backup},
		{"the child completed", "", lines(gate, absorbs, drop, "g -> c", when("c", "drop", `outputs.childStatus == "completed"`)), backup},
		{"by the results", "", lines(gate, collects, drop, "g -> c", when("c", "drop", `outputs.results.all(r, r.status == "completed")`)), backup},
		{"a report of the counts", "", lines(gate, collects, sends("log", "audit", `failed: "${nodes.c.failed}"`), "g -> c -> log"), backup},
		{"shown", "", lines(`g gate artifact: "${[rows, nodes.c.failed]}"`, collects, drop, "c -> g -> drop"), backup},
		{"no approval", "", lines(collects, drop, "c -> drop"), backup},
		{"a message follows", "", lines(gate, collects, says("chat", "The batch has run"), "g -> c -> chat"), backup},
		{"a cache is cleared", "", lines(gate, collects, sends("clear", "cache/invalidate", ""), "g -> c -> clear"), backup},
		{"a lock is lifted", "", lines(gate, sends("lock", "lock", ""), collects, sends("unlock", "unlock", ""), "g -> lock -> c -> unlock"), backup},
		{"only notices may fail", "", lines(gate, collects, drop, "g -> c -> drop"), lines(says("chat", "Soon gone: ${item}"))},
		{"meant", "", lines(gate, collects, drop+", withoutApproval: [c]", "g -> c -> drop"), backup},
	})
}

func TestAParentsGateMakesAChildHeedItsFailures(t *testing.T) {
	const head = "\nvariables: [{name: rows, type: array}, {name: item, type: string}]"
	for edge, want := range map[string]int{"c -> drop": 1, when("c", "drop", "outputs.failed == 0"): 0} {
		children := map[string]*workflow.Workflow{
			"one": mustParse(t, flowOf("id: one"+head, "b post item")),
			"all": mustParse(t, flowOf("id: all"+head, `c node type: wophost.forEach, config: {workflowId: one, items: "${rows}", onChildFailure: collect}`, "drop post rows", edge)),
		}
		linker := workflow.Linker{Catalog: catalog, Find: func(id string) (*workflow.Workflow, error) { return children[id], nil }}
		link, err := linker.Link(mustParse(t, flowOf("id: w"+head, `g gate artifact: "${rows}"`, "c call workflowId: all, inputMapping: {rows: rows}", "g -> c")))
		if err != nil {
			t.Fatal(err)
		} else if len(link.Problems) != want || want > 0 && !strings.Contains(link.Problems[0].Message, `in all, "drop" runs even if`) {
			t.Errorf("%s: got %v", edge, link.Problems)
		}
	}
}
