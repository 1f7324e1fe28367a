package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

// The checks count their steps and give up past a bound, so a chain that loads has been checked in a bounded time.
func TestTheLongestChainOfGatesLoads(t *testing.T) {
	for name, link := range map[string][]string{
		"gates":               {"gate title: '${amount}'"},
		"a call after each":   {"gate title: '${amount}'", "post [amount, topic]"},
		"a wait after each":   {"gate title: '${amount}'", "post [amount, topic]", "node type: core.flow.wait, config: {duration: 1h}"},
		"each its own amount": {"gate title: '${order.@.amount}'", "post [order.@.amount, order.id]"},
		"each its own lookup": {"get", "gate title: '${nodes.@.body.total}'", "post [nodes.@.body.total, nodes.@.body.id]", ""},
	} {
		var lines []string
		for i := range workflow.MaxNodes {
			head := fmt.Sprint("n", i-i%len(link))
			lines = append(lines, fmt.Sprintf("n%d %s", i, strings.ReplaceAll(link[i%len(link)], "@", head)))
			if i > 0 {
				lines = append(lines, fmt.Sprintf("n%d -> n%d", i-1, i))
			}
		}
		if _, err := parse(flowOf(payment, lines...)); err != nil {
			t.Errorf("%s: %.300v", name, err)
		}
	}
}

func TestTheLongestChainOfFallbacksLoads(t *testing.T) {
	lines := []string{showsAmount, "g -> n1"}
	for i := 1; i < workflow.MaxNodes; i++ {
		lines = append(lines, fmt.Sprintf("n%d call workflowId: bank%[1]d, inputMapping: {amount: amount}", i))
		if i > 1 {
			lines = append(lines, under("any_failed", fmt.Sprint("n", i-1), fmt.Sprint("n", i), ""))
		}
	}
	if _, err := parse(flowOf(payment, lines...)); err != nil {
		t.Errorf("%.300v", err)
	}
}

func TestAWorkflowTooIntricateToCheckItsRecordsLoadsWithAWarning(t *testing.T) {
	for calls, want := range map[int]bool{3: false, 400: true} {
		all := []string{`g gate artifactData: "${order}"`, "n0 post order.id", "g -> n0"}
		for i := 1; i < calls; i++ {
			all = append(all, fmt.Sprintf("n%d post [order.id, nodes.n%d.body.id]", i, i-1), fmt.Sprintf("n%d -> n%d", i-1, i))
		}
		wf, err := parse(flowOf(payment, all...))
		if err != nil {
			t.Errorf("%d calls: %.300v", calls, err)
		} else if got := strings.Join(wf.WarningLines(), "\n"); strings.Contains(got, "too intricate to check that its actions send each member") != want {
			t.Errorf("%d calls: got the warnings %.300q", calls, got)
		}
	}
}
