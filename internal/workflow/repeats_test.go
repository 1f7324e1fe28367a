package workflow_test

import "testing"

func TestACycleActsOnceOnOneApproval(t *testing.T) {
	const noRefusal, changes = "no plain refusal", "changes its request"
	const count = `n set name: hours, value: "${hours + 1}"`
	loop := func(call, condition string) []string {
		return lines(showsAmount, count, call, waitFor("1"), "g -> n -> a", when("a", "w", condition), "w -> n")
	}
	pay, counted := sends("a", "transfers", `v: "${amount}"`), sends("a", "transfers", `v: "${amount}", attempt: "${hours}"`)
	keyed := func(key string) string {
		return fetchNode("a", "", `method: POST, url: "https://a.example/transfers", body: {v: "${amount}"}, businessKey: "`+key+`"`)
	}
	polls := func(back string) []string {
		return lines(showsAmount, pay, waitFor("1"), asks("b", "GET", "transfers/${nodes.a.body.id}", ""), "end post amount", "g -> a -> w -> b",
			when("b", back, `outputs.body.state != "done"`), when("b", "end", `outputs.body.state == "done"`))
	}
	checkLoads(t, `id: w
variables: [{name: amount, type: number}, {name: hours, type: number, default: 0, input: false}, {name: rows, type: array}]`, []loadCase{
		{"until it is done", noRefusal, loop(pay, `outputs.body.state != "done"`)},
		{"while it is queued", noRefusal, loop(pay, `outputs.body.state in ["queued", "declined"]`)},
		{"while it is only accepted", noRefusal, loop(pay, `outputs.status == 202`)},
		{"with a count", noRefusal, loop(counted, `!outputs.body.settled`)},
		{"a server, until it is up", noRefusal, loop(sends("a", "servers", `v: "${amount}"`), `outputs.body.state != "up"`)},
		{"from a lookup", "although it has succeeded", polls("a")},
		{"back to the lookup", "", polls("w")},
		{"after a named refusal", "", loop(counted, `outputs.body.state == "declined"`)},
		{"after a no", "", loop(pay, `!outputs.body.ok`)},
		{"after an error", "", loop(pay, `has(outputs.body.error)`)},
		{"in batches", "", loop(sends("a", "purge", `v: "${amount}"`), `outputs.body.left > 0`)},
		{"unchanged after no answer", "", loop(pay, `outputs.status >= 500`)},
		{"counted after no answer", changes, loop(counted, `outputs.status >= 500`)},
		{"counted in its key", changes, loop(keyed("p-${run.id}-${hours}"), `outputs.status == 0`)},
		{"counted after a refusal", "", loop(counted, `outputs.status == 422`)},
		{"the next of a list", "", lines(`g gate artifact: "${rows}"`, count, sends("a", "transfers", `v: "${rows[int(hours)]}"`), "g -> n -> a", when("a", "n", `outputs.status >= 500`))},
	})
	inChild := func(condition string) []string {
		return lines("s", pay, waitFor("1"), "s -> a", when("a", "w", condition), "w -> a")
	}
	checkLinks(t, []linkCase{
		{"in a child", noRefusal, lines(showsAmount, passesAmount, "g -> c"), inChild(`outputs.body.state != "done"`)},
		{"after a refusal there", "", lines(showsAmount, passesAmount, "g -> c"), inChild(`outputs.body.state == "declined"`)},
		{"with no gate above", "", lines(passesAmount), inChild(`outputs.body.state != "done"`)},
	})
}
