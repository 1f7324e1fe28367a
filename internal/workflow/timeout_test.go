package workflow_test

import "testing"

func TestATimeoutThatCutsAWaitShortIsWarnedOf(t *testing.T) {
	wait := func(id, span string) string {
		return id + ` node type: core.flow.wait, config: {duration: "` + span + `"}`
	}
	checkLoads(t, payment+"\nsettings: {timeout: 600000}", []loadCase{
		{"one wait", "warning: settings.timeout", []string{wait("a", "4h")}},
		{"two in a row", "warning: settings.timeout", []string{wait("a", "6m"), wait("b", "6m"), "a -> b"}},
		{"two side by side", "", []string{wait("a", "6m"), wait("b", "6m")}},
		{"a computed one", "", []string{wait("a", "${topic}")}},
	})
}
