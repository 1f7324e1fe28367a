package workflow_test

import "testing"

func TestNothingKeepsTimedAccessPastItsWait(t *testing.T) {
	const (
		outlasts = `"revoke" runs only once "x" is over too`
		call     = `node type: core.openwop.http.fetch, withoutApproval: true, config: {method: POST, url: "https://b.example"`
		event    = "x node type: core.interrupt, config: {kind: external-event, data: {eventType: done}}"
		pause    = "x node type: core.flow.wait, config: {duration: 1d}"
	)
	access := func(revoke string, more ...string) []string {
		return append([]string{
			"g gate", "grant post topic", "hold node type: core.flow.wait, config: {duration: 2h}", "g -> grant -> hold",
			"revoke node type: core.openwop.http.fetch, " + revoke + ` config: {method: POST, url: "https://a.example/revoke"}`,
		}, more...)
	}
	timed := func(more ...string) []string { return access("", append(more, "grant -> revoke")...) }
	checkLoads(t, payment+"\nfinally: [revoke]", []loadCase{
		{"an event beside the wait", outlasts, timed(event, "grant -> x")},
		{"an event from the start", outlasts, timed(event)},
		{"a gate after it", outlasts, timed("x gate", "hold -> x")},
		{"a gate that extends it", outlasts, timed("x gate", "hold -> x -> hold")},
		{"a call that retries", outlasts, timed("x "+call+"}", "grant -> x")},
		{"a child", outlasts, timed("x call workflowId: survey", "hold -> x")},
		{"another wait", outlasts, timed(pause, "hold -> x")},
		{"a revoke with no edge", outlasts, access("", event, "grant -> x")},
		{"a revoke that needs no approval", `give "revoke" withoutApproval: [g, hold]`, access("withoutApproval: true,", "grant -> revoke", event, "grant -> x")},
		{"the wait alone", "", timed()},
		{"a note", "", timed("x node type: wophost.notify, config: {to: [ana], title: Granted}", "grant -> x")},
		{"a single attempt", "", timed("x "+call+", retry: {maxAttempts: 1}}", "grant -> x")},
		{"a rejection's handler", "", timed("x "+call+"}", "{from: g, to: x, triggerRule: any_failed}")},
		{"a pause between polls", "", timed("x get", when("x", "hold", "outputs.body.busy"), "hold -> x")},
		{"a wait that is no term", "", access("withoutApproval: [hold],", "grant -> revoke", event, "hold -> x")},
	})
}
