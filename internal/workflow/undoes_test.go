package workflow_test

import "testing"

func asks(id, method, path, body string) string {
	if body != "" {
		body = ", body: {" + body + "}"
	}
	return fetchNode(id, "", "method: "+method+`, url: "https://a.example/`+path+`"`+body)
}

const holdsForHours = `w node type: core.flow.wait, config: {duration: "${hours}h"}`

func TestAnUndoIsKnownByItsShape(t *testing.T) {
	const fragile, perhaps = "list it in finally", "warning: list it in finally"
	timed := func(first, last string, more ...string) []string {
		return append(more, shows("${user} ${hours}"), first, holdsForHours, last, "g -> a -> w -> b")
	}
	const member, read = "teams/ops/${user}", `r node type: core.openwop.http.fetch, config: {url: "https://a.example/teams/ops/${user}"}`
	raise, setBack := asks("a", "PATCH", member, "seats: 9"), asks("b", "PATCH", member, `seats: "${nodes.r.body.seats}"`)
	checkLoads(t, order, []loadCase{
		{"put and deleted", fragile, timed(asks("a", "PUT", member, ""), asks("b", "DELETE", member, ""))},
		{"deleted and put back", fragile, timed(asks("a", "DELETE", member, ""), asks("b", "PUT", member, ""))},
		{"deleted by its id", fragile, timed(asks("a", "POST", "passes", `u: "${user}"`), asks("b", "DELETE", "passes/${nodes.a.body.id}", ""))},
		{"switched on and off", fragile, timed(asks("a", "PATCH", member, "paged: true"), asks("b", "PATCH", member, "paged: false"))},
		{"set back as it was read", fragile, timed(raise, setBack, read, "r -> g")},
		{"set to another fixed value", perhaps, timed(raise, asks("b", "PATCH", member, "seats: 1"))},
		{"by a neighbouring address", perhaps, timed(asks("a", "POST", member+"/mute", ""), asks("b", "POST", member+"/unmute", ""))},
		{"switched off, and deleted for good", "", timed(asks("a", "PATCH", member, "active: false"), asks("b", "DELETE", member, ""))},
		{"another thing is deleted", "", timed(asks("a", "PUT", member, ""), asks("b", "DELETE", "teams/ops/guests/${user}", ""))},
		{"a rollout with a fixed pause", "", lines(shows("${user}"), raise, waitFor("60"), asks("b", "PATCH", member, "seats: 100"), "g -> a -> w -> b")},
	})
	cleanup := func(last string) []string {
		return lines(read, shows("${user} ${hours}"), raise, holdsForHours, last, "r -> g -> a -> w", "a -> b")
	}
	checkLoads(t, order+"\nfinally: [b]", []loadCase{
		{"set back in finally", "", cleanup(setBack)},
		{"to another member's value", "no approver", cleanup(asks("b", "PATCH", member, `seats: "${nodes.r.body.maxSeats}"`))},
		{"somewhere else", "no approver", cleanup(asks("b", "PATCH", "teams/all/${user}", `seats: "${nodes.r.body.seats}"`))},
	})
	const call = " call workflowId: child, inputMapping: {user: user, hours: hours}"
	put, remove := asks("a", "PUT", member, ""), asks("b", "DELETE", member, "")
	checkLinks(t, []linkCase{
		{"given in a child", "in one child", timed("a"+call, remove), lines(put)},
		{"taken in a child", "in one child", timed(put, "b"+call), lines(remove)},
		{"revoked in a child", "in one child", timed(put, "b"+call), lines("revoke post user")},
		{"for each of a list", "maxConcurrency", timed(`a node type: wophost.forEach, config: {workflowId: child, items: "${[user]}"}`, sends("b", "revoke", `u: "${user}"`)), lines("grant post item")},
		{"all in a child with no gate", fragile, lines(shows("${user} ${hours}"), "c"+call, "g -> c"), lines(put, holdsForHours, remove, "a -> w -> b")},
	})
}

func TestCleanupThatTakesBackASuccessIsWarnedOf(t *testing.T) {
	const always = "warning: even when all went well"
	l := func(first, last string, more ...string) []string {
		return append(more, shows("${user} ${amount}"), first, "ship post [user, amount]", last, "g -> a -> ship", "a -> b")
	}
	charge, refund := sends("a", "charges", `v: "${amount}"`), sends("b", "refunds", `v: "${amount}"`)
	checkLoads(t, order+"\nfinally: [b]", []loadCase{
		{"a refund", always, l(charge, refund)},
		{"under any name", always, l(charge, sends("b", "storno", `v: "${amount}"`))},
		{"a rollback", always, l(sends("a", "deploy", ""), sends("b", "rollback", ""))},
		{"that is told the outcome", "", l(charge, sends("b", "refunds", `v: "${amount}", ended: "${run.outcome}"`))},
		{"an unlock", "", l(sends("a", "lock", ""), sends("b", "unlock", ""))},
		{"the rest of a hold", "", l(sends("a", "hold", `v: "${amount}"`), sends("b", "cancel", ""))},
	})
}
