package testrunner_test

import (
	"fmt"
	"strings"
	"testing"
)

func post(id, path, body string) string {
	return fmt.Sprintf(`- {id: %s, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/%s", body: {%s}}}`+"\n", id, path, body)
}

func TestAFailedChildsWorkIsNotDoneAgain(t *testing.T) {
	const (
		head = "variables: [{name: amount, type: number, required: true}, {name: invoiceId, type: string, default: i1}]\nnodes:\n"
		sum  = `amount: "${amount}"`
		wait = "- {id: rest, type: core.flow.wait, config: {duration: 1m}}\n"
	)
	call := func(id, child, more string) string {
		return fmt.Sprintf("- {id: %s, type: core.subWorkflow, inputs: {%s}, config: {workflowId: %s%s}}\n", id, sum, child, more)
	}
	wire := "id: wire\n" + head + post("send", "transfers", sum) + post("mail", "mail", "") + "edges: [send -> mail]"
	children := []string{
		wire,
		strings.NewReplacer("id: wire", "id: once", `transfers",`, `transfers", businessKey: "k-${invoiceId}",`).Replace(wire),
		"id: outer\n" + head + call("inner", "wire", ""),
		"id: card\n" + head + post("other", "cards", sum),
		"id: tell\n" + head + post("other", "chat", `text: "${amount} was not sent"`),
	}
	const (
		onFailure, absorb = "{from: a, to: b, triggerRule: any_failed}", ", onChildFailure: absorb"
		refused, silent   = "send: {status: 422}, mail: {}", "send: {fail: timeout}, mail: {}"
		halfDone          = "send: {}, mail: {status: 400}"
		stops, fallsBack  = "outcome: failed, calls: {other: 0}", "outcome: completed, calls: {other: 1}"
		cycle             = `{from: a, to: rest, condition: outputs.childStatus != "completed"}, rest -> a`
	)
	for _, c := range []struct{ name, nodes, edges, answers, want string }{
		{"after a refusal", call("a", "wire", "") + call("b", "card", ""), onFailure, refused, fallsBack},
		{"after no answer", call("a", "wire", "") + call("b", "card", ""), onFailure, silent, stops},
		{"after a later failure", call("a", "wire", "") + call("b", "card", ""), onFailure, halfDone, stops},
		{"further down", call("a", "outer", "") + call("b", "card", ""), onFailure, halfDone, stops},
		{"absorbed", call("a", "wire", absorb) + call("b", "card", ""), `{from: a, to: b, condition: outputs.childStatus == "failed"}`, halfDone, stops},
		{"by a call, past a note", call("a", "wire", "") + post("b", "chat", `text: "It has failed"`) + post("other", "cards", sum), onFailure + ", b -> other", halfDone, stops},
		{"by a child, for a call", post("a", "transfers", sum) + call("b", "card", ""), onFailure, "a: {fail: timeout}", stops},
		{"a key does not cover another way", call("a", "once", "") + call("b", "card", ""), onFailure, halfDone, stops},
		{"a report", call("a", "wire", "") + call("b", "tell", ""), onFailure, halfDone, fallsBack},
		{"a refund", call("a", "wire", "") + post("b", "refunds", sum), onFailure, halfDone, "outcome: completed, calls: {b: 1}"},
		{"said to be meant", call("a", "wire", "") + strings.Replace(call("b", "card", ""), "id: b,", "id: b, withoutApproval: [a],", 1), onFailure, halfDone, fallsBack},
		{"again", call("a", "wire", "") + call("b", "wire", ""), onFailure, halfDone, "outcome: failed, calls: {send: 1}"},
		{"again, with a key", call("a", "once", "") + call("b", "once", ""), onFailure, halfDone, "outcome: failed, calls: {send: 1, mail: 2}"},
		{"a cycle", call("a", "wire", absorb) + wait, cycle, halfDone, "outcome: failed, calls: {send: 1}"},
		{"a cycle, with a key", call("a", "once", absorb) + wait, cycle, halfDone, "outcome: waiting, calls: {send: 1, mail: 2}"},
		{"a cycle, after a refusal", call("a", "wire", absorb) + wait, cycle, refused, "outcome: waiting, calls: {send: 2}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			parent := "id: w\n" + head + "- {id: g, type: core.approvalGate, config: {title: '${amount}'}}\n" + c.nodes + "edges: [g -> a, " + c.edges + "]"
			answers := c.answers
			for _, id := range []string{"other", "b"} {
				if strings.Contains(c.want, id+":") && id == "other" || strings.Contains(c.nodes, "id: "+id+", type: core.openwop") {
					answers += ", " + id + ": {}"
				}
			}
			wantPass(t, fmt.Sprintf("people: {ada: {}}\nresponses: {%s}\ncases: [{name: c, inputs: {amount: 5}, steps: [{accept: g, by: ada}, {pass: 90s}], expect: {%s}}]", answers, c.want),
				append([]string{parent}, children...)...)
		})
	}
}

func TestAListsItemsAreNotPaidAgain(t *testing.T) {
	child := "id: one\nvariables: [{name: item, type: number}]\nnodes:\n" + post("send", "transfers", `amount: "${item}"`) + post("mail", "mail", `of: "${item}"`) + "edges: [send -> mail]"
	const secondRefused = "send: [{when: {body: {amount: 2}}, status: 422}, {}], mail: {}"
	const sendsResults = "withoutApproval: [a],"
	const failedItems = `[0, 1].filter(i, nodes.a.results[i].status != 'completed').map(i, amounts[i])`
	for _, c := range []struct{ waiver, items, answers, want string }{
		{sendsResults, failedItems, secondRefused, "outcome: failed, calls: {send: 3}"},
		{sendsResults, failedItems, "send: {}, mail: [{when: {body: {of: 2}}, status: 400}, {}]", "outcome: failed, calls: {send: 2}"},
		{"", "amounts", secondRefused, "outcome: failed, calls: {send: 2}"},
	} {
		wantPass(t, fmt.Sprintf("people: {ada: {}}\nresponses: {%s}\ncases: [{name: c, inputs: {amounts: [1, 2]}, steps: [{accept: g, by: ada}], expect: {%s}}]", c.answers, c.want), `id: w
variables: [{name: amounts, type: array, required: true}]
nodes:
- {id: g, type: core.approvalGate, config: {artifactData: "${amounts}"}}
- {id: a, type: wophost.forEach, config: {workflowId: one, items: "${amounts}", maxConcurrency: 1, onChildFailure: collect}}
- {id: b, type: wophost.forEach, `+c.waiver+` config: {workflowId: one, items: "${`+c.items+`}"}}
edges: [g -> a, {from: a, to: b, condition: outputs.failed > 0}]`, child)
	}
}

func TestCleanupLeavesAloneWhatWasRefused(t *testing.T) {
	workflow := "id: w\nnodes:\n" + post("grant", "members", "") + "- {id: hold, type: core.flow.wait, config: {duration: 1m}}\n" + post("revoke", "revoke", "") +
		"edges: [grant -> hold, grant -> revoke]\nfinally: [revoke]"
	const leaves, undoes = "outcome: failed, calls: {revoke: 0}", "outcome: failed, calls: {revoke: 1}"
	for answers, want := range map[string]string{
		"{}":                             "outcome: completed, calls: {revoke: 1}",
		"{status: 409}":                  leaves,
		"{status: 429}, {status: 403}":   leaves,
		"{status: 500}":                  undoes,
		"{status: 303}":                  undoes,
		"{fail: timeout}, {status: 409}": undoes,
		"{fail: timeout}, {status: 403}": undoes,
	} {
		wantPass(t, fmt.Sprintf("responses: {revoke: {}, grant: [%s]}\ncases: [{name: %[1]q, steps: [{pass: 10m}], expect: {%s}}]", answers, want), workflow)
	}
}
