package nodes_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/nodes/nodetest"
)

func TestGateSettingsThatCannotWorkAreRefused(t *testing.T) {
	for config, want := range map[string]string{
		`escalate: [{after: 1h, approversList: bo}]`:                                  "open to everyone already",
		`approversList: ana, timeout: 1h, escalate: [{after: 1h, approversList: bo}]`: "never extends",
		`approversList: ana, escalate: [{after: 1h}]`:                                 "an escalation needs",
		`approversList: [ana, bo], requireEach: true`:                                 "set requiredApprovals",
		`requireComment: [refine]`:                                                    "accept, reject",
		`editRule: edited < original`:                                                 "editRule needs",
		`overrideBypassesQuorum: true`:                                                "nobody can release",
		`resumeSchema: {properties: {pin: {format: password}}}`:                       "must not ask for a password",
	} {
		wantRefusal(t, `type: core.approvalGate, config: {`+config+`}`, want)
	}
	wantRefusal(t, `type: core.clarificationGate, config: {questions: [{id: q, question: "PIN?", schema: {writeOnly: true}}]}`, "must not ask for a password")
	nodetest.Start[nodes.Ask](t, `type: core.approvalGate, config: {overrideBypassesQuorum: false}`, nil)
}

func TestPeopleAreReadAsTypedAndKnownAsComputed(t *testing.T) {
	policy := nodetest.Start[nodes.Ask](t, `type: core.approvalGate, config: {approversList: ["Doe, Ana <ana@example.com>", "${a}"]}`,
		nodetest.Variables{"a": nodetest.Plain(`" bo, cy"`)}).Request.Policy
	if !slices.Equal(policy.Approvers, []string{"ana@example.com", "bo", "cy"}) || !slices.Equal(policy.Computed, []string{"bo", "cy"}) {
		t.Errorf("got %+v", policy)
	}
	nodetest.StartFails(t, `type: core.approvalGate, config: {approversList: "${a}"}`, nodetest.Variables{"a": nodetest.Plain(`", ,  "`)}, fault.Validation, "approversList")
	nodetest.StartFails(t, `type: core.approvalGate, config: {autoApprove: a < 50}`, nodetest.Variables{"a": nodetest.Plain(`"5"`)}, fault.Validation, "autoApprove")
}

func wantRefusal(t *testing.T, node, want string) {
	t.Helper()
	if _, err := nodetest.Parse(fetch.Options{}, node, ""); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", node, err, want)
	}
}

func TestEscalationsShareOneLimitOfNames(t *testing.T) {
	names := make([]string, 501)
	for i := range names {
		names[i] = strconv.Quote("p" + strconv.Itoa(i))
	}
	list := "[" + strings.Join(names, ",") + "]"
	twice := func(list string) string {
		return `type: core.approvalGate, config: {approversList: ana, escalate: [{after: 1h, approversList: ` + list + `}, {after: 2h, approverGroupRefs: ` + list + `}]}`
	}
	wantRefusal(t, twice(list), "1000 names together")
	nodetest.StartFails(t, twice(`"${a}"`), nodetest.Variables{"a": nodetest.Plain(list)}, fault.Validation, "1000 names together")
}
