package workflow_test

import "testing"

func TestAThresholdOnALookupDoesNotCoverTheRequestersAmount(t *testing.T) {
	const untested = "test amount there too"
	auto := func(rule string, edges ...string) []string {
		return append(edges, "b get", showsAmount+", autoApprove: '"+rule+"'", "pay post amount", "g -> pay")
	}
	checkLoads(t, order, []loadCase{
		{"by a rule", untested, auto("nodes.b.body.total < 50", "b -> g")},
		{"by edges", untested, lines("b get", showsAmount, "pay post amount", when("b", "g", "outputs.body.total > 50"), when("b", "pay", "outputs.body.total <= 50"), "g -> pay")},
		{"a score", "warning: " + untested, auto("nodes.b.body.score < 50", "b -> g")},
		{"tested too", "", auto("nodes.b.body.total < 50 && amount <= nodes.b.body.total", "b -> g")},
		{"capped on the way", "", auto("nodes.b.body.total < 50", when("b", "g", "amount <= outputs.body.total"))},
		{"seen at another gate", "", auto("nodes.b.body.total < 50", "h gate title: '${amount}'", "b -> h -> g")},
		{"no number", "", auto("nodes.b.body.trusted", "b -> g")},
	})
}

func TestALaterAnswerMayLowerAnAmount(t *testing.T) {
	l := func(sent string) []string {
		return lines(showsAmount, "b get", "pay post "+sent, "g -> b -> pay")
	}
	checkLoads(t, order, []loadCase{
		{"the least of the two", "", l("math.least(nodes.b.body.sum, amount)")},
		{"the greatest", "no approver", l("math.greatest(nodes.b.body.sum, amount)")},
		{"and sent again beside that", "no approver", l("math.least(nodes.b.body.sum, amount) + nodes.b.body.sum")},
	})
}
