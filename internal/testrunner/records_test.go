package testrunner_test

import (
	"fmt"
	"strings"
	"testing"
)

func posts(id, path, body string) string {
	return fmt.Sprintf(`{id: %s, type: core.openwop.http.fetch, config: {method: POST, url: "https://b.example/%s", body: {%s}}}`, id, path, body)
}

// The same record is shown as an input, as a lookup, as a list's item and as what a child hands to its own.
func TestWhatIsShownWholeIsNotIgnoredOrReplaced(t *testing.T) {
	const payee = `{id: payee, type: core.openwop.http.fetch, config: {url: "https://a.example/payees/${@.vendorId}"}}`
	const pays, paysPayee = `to: "${@.payee}", v: "${@.amount}"`, `iban: "${nodes.payee.body.iban}", v: "${@.amount}"`
	const role, dates = `r: "${@.role}"`, "startDate: '2999-01-01', effectiveDate: '2999-01-01', expiresAt: '2999-01-01'"
	for _, c := range []struct {
		name, record, path, body, sent string
		// isClaim marks a record that misleads only if the requester wrote it.
		isClaim bool
	}{
		{"a currency that is taken for granted", "payee: p, amount: 9, currency: JPY", "transfers", pays, "v: 9", false},
		{"sent", "payee: p, amount: 9, currency: JPY", "transfers", pays + `, c: "${@.currency}"`, "c: JPY", false},
		{"spelt out", "payee: p, amount: 9, currency: EUR", "transfers", pays + ", currencyCode: eur", "v: 9", false},
		{"another spelt out", "payee: p, amount: 9, currency: JPY", "transfers", pays + ", currency: EUR", "", false},
		{"an id as a reference", "id: i, payee: p, amount: 9, currency: JPY", "transfers", pays + `, currency: EUR, reference: "${@.id}"`, "", false},
		{"a converted amount", "amountEur: 9, currency: JPY", "transfers", `v: "${@.amountEur}", currency: EUR`, "v: 9", false},
		{"a preferred currency", "payee: p, amount: 9, displayCurrency: JPY", "transfers", pays + ", currency: EUR", "v: 9", false},
		{"a remark", "payee: p, amount: 9, note: n, createdAt: x", "transfers", pays, "v: 9", false},
		{"a dry run", "table: t, dryRun: true", "purge", `t: "${@.table}"`, "t: t", true},
		{"a dry run that is over", "table: t, dryRunPassed: true", "purge", `t: "${@.table}"`, "t: t", false},
		{"a job by its id", "id: j, dryRun: true", "jobs", `jobId: "${@.id}"`, "jobId: j", false},
		{"a cut-off", "table: t, olderThan: 30d", "purge", `t: "${@.table}"`, "t: t", true},
		{"a time to run", "table: t, executeOn: '2999-01-01T00:00:00Z'", "reindex", `t: "${@.table}"`, "t: t", true},
		{"a change that is not due", "payee: p, amount: 9, effectiveDate: '2999-01-01'", "salaries/update", pays, "", false},
		{"a change that is due", "payee: p, amount: 9, effectiveDate: '2001-01-01'", "salaries/update", pays, "v: 9", false},
		{"dates beside a payment", "payee: p, amount: 9, " + dates, "transfers", pays, "v: 9", false},
		{"dates beside a revoke", "role: r, hours: 4, " + dates, "grants/revoke", role, "r: r", false},
		{"an expiry", "role: r, expiresAt: x", "grants", role, "", false},
		{"a nested expiry", "id: i, form: {role: r, expiresAt: x}", "grants", `r: "${@.form.role}"`, "", false},
		{"another thing's expiry", "role: r, passwordExpiresAt: x, badge: {code: c, expiresAt: x}", "grants", role + `, b: "${@.badge.code}"`, "r: r", false},
		{"a grant with its own end", "role: r, expiresAt: x", "grants", role + ", days: 90", "r: r", false},
		{"a duration", "role: r, hours: 4", "grants", role, "", false},
		{"another thing's duration", "role: r, vacationDays: 30, startDate: x", "grants", role, "r: r", false},
		{"an amount", "orderId: o, amount: 9", "refunds", `o: "${@.orderId}"`, "o: o", true},
		{"an estimate", "service: s, estimatedCost: 9", "deploy", `s: "${@.service}"`, "s: s", false},
		{"another account", "vendorId: v, amount: 9, bank: {iban: DE1}", "transfers", paysPayee, "", false},
		{"the same account", "vendorId: v, amount: 9, iban: DE2", "transfers", paysPayee, "iban: DE2", false},
		{"no account", "vendorId: v, amount: 9", "transfers", paysPayee, "iban: DE2", false},
	} {
		nodes, edges, responses := posts("do", c.path, c.body), "do", "do: {}"
		if c.body == paysPayee {
			nodes, edges, responses = payee+", "+nodes, "payee -> do", "do: {}, payee: {body: {iban: DE2}}"
		}
		flow := func(id, variable, name, more, first string) string {
			all := first + edges
			if all == "do" {
				all = ""
			}
			return fmt.Sprintf("id: %s\nvariables: [%s]\nnodes: [%s%s]\nedges: [%s]", id, variable, more, strings.ReplaceAll(nodes, "@", name), all)
		}
		gate := func(shown string) string {
			return `{id: g, type: core.approvalGate, config: {artifactData: "${` + shown + `}"}}, `
		}
		const item = "{name: item, type: object}"
		list := "id: w\nvariables: [{name: rows, type: array}]\nnodes: [" + gate("rows") + `{id: each, type: wophost.forEach, config: {workflowId: one, items: "${rows}"}}]` + "\nedges: [g -> each]"
		middle := "id: one\nvariables: [" + item + "]\nnodes: [{id: c, type: core.subWorkflow, config: {workflowId: two, inputMapping: {row: item}}}]"
		const get = `{id: get, type: core.openwop.http.fetch, config: {url: "https://a.example/r"}}, `
		for way, run := range map[string]struct {
			inputs, answers string
			workflows       []string
		}{
			"input":      {"order: {" + c.record + "}", "", []string{flow("w", "{name: order, type: object}", "order", gate("order"), "g -> ")}},
			"lookup":     {"", ", get: {body: {" + c.record + "}}", []string{flow("w", "", "nodes.get.body", get+gate("nodes.get.body"), "get -> g -> ")}},
			"item":       {"rows: [{" + c.record + "}]", "", []string{list, flow("one", item, "item", "", "")}},
			"grandchild": {"rows: [{" + c.record + "}]", "", []string{list, middle, flow("two", "{name: row, type: object}", "row", "", "")}},
		} {
			t.Run(c.name+" in "+way, func(t *testing.T) {
				var lookups string
				if way == "lookup" {
					lookups = "{node: get}, "
				}
				if c.body == paysPayee {
					lookups += "{node: payee}, "
				}
				steps, expect := "{accept: g, by: ada}", "outcome: completed, calls: ["+lookups+"{node: do, body: {"+c.sent+"}}]"
				if c.sent == "" || c.isClaim && way != "lookup" {
					if expect = "outcome: failed, calls: [" + lookups + "]"; c.body != paysPayee {
						steps = "" // Nobody is asked.
					}
				}
				wantPass(t, fmt.Sprintf("people: {ada: {}}\nresponses: {%s%s}\ncases: [{name: c, inputs: {%s}, steps: [%s], expect: {%s}}]",
					responses, run.answers, run.inputs, steps, expect), run.workflows...)
			})
		}
	}
}

func TestAListIsJudgedWholeBeforeAnyoneIsAsked(t *testing.T) {
	wantPass(t, `people: {ada: {}}
responses: {do: {}}
cases:
- {name: one currency, inputs: {rows: [{amount: 1, currency: EUR}, {amount: 2, currency: EUR}]}, steps: [{accept: g, by: ada}], expect: {outcome: completed, calls: [{node: do}, {node: do}]}}
- {name: two, inputs: {rows: [{amount: 1, currency: EUR}, {amount: 2, currency: JPY}]}, expect: {outcome: failed, calls: []}}`, `id: w
variables: [{name: rows, type: array}]
nodes: [{id: g, type: core.approvalGate, config: {artifactData: "${rows}"}}, {id: each, type: wophost.forEach, config: {workflowId: one, items: "${rows}", maxConcurrency: 1}}]
edges: [g -> each]`, "id: one\nvariables: [{name: item, type: object}]\nnodes: ["+posts("do", "transfers", `v: "${item.amount}"`)+"]")
}

func TestALookupDoesNotStandInForWhatWasAsked(t *testing.T) {
	const charge, total, role = `c: "${nodes.get.body.chargeId}"`, `amount: "${nodes.get.body.total}"`, `role: "${nodes.get.body.role}"`
	const currency = `amount: "${ask.amount}", currency: "${nodes.get.body.currency}"`
	for _, c := range []struct {
		asked, path, body string
		isSent            bool
	}{
		{"amount: 20", "refunds", charge, false},
		{"note: n", "refunds", charge, true},
		{"amount: 20", "refunds", total, false},
		{"amount: 12.5", "refunds", total, true},
		{"amount: 20, currency: USD", "refunds", currency, false},
		{"amount: 20, currency: EUR", "refunds", currency, true},
		{"role: viewer", "grants", role, false},
		{"role: Admin", "grants", role, true},
	} {
		steps, expect := "", "outcome: failed, calls: [{node: get}]"
		if c.isSent {
			steps, expect = "{accept: g, by: ada}", "outcome: completed"
		}
		wantPass(t, fmt.Sprintf(`people: {ada: {}}
responses: {do: {}, get: {body: {chargeId: c, total: 1250, currency: EUR, role: admin}}}
cases: [{name: '%s', inputs: {ask: {key: k, %[1]s}}, steps: [%s], expect: {%s}}]`, c.asked, steps, expect), `id: w
variables: [{name: ask, type: object}]
nodes:
- {id: get, type: core.openwop.http.fetch, config: {url: "https://a.example/r/${ask.key}"}}
- {id: g, type: core.approvalGate, config: {artifactData: {ask: "${ask}", found: "${nodes.get.body}"}}}
- `+posts("do", c.path, c.body)+"\nedges: [get -> g -> do]")
	}
}

func TestAnAwaitedNoStopsTheNextAction(t *testing.T) {
	const job = `{id: job, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/jobs", body: {to: "${resumeUrl}"}, await: {timeout: 1h}}}`
	for _, c := range []struct{ next, edge, result, outcome string }{
		{posts("do", "purge", ""), "job -> do", "status: failed", "failed"},
		{posts("do", "purge", ""), "job -> do", "approved: false", "failed"},
		{posts("do", "purge", ""), "job -> do", "status: done", "completed"},
		{posts("do", "purge", ""), `{from: job, to: do, condition: 'outputs.result.status != "done"'}`, "status: failed", "completed"},
		{posts("do", "chat", `text: "The job is ${nodes.job.result.status}"`), "job -> do", "status: failed", "completed"},
	} {
		wantPass(t, fmt.Sprintf("responses: {job: {}, do: {}}\ncases: [{name: c, steps: [{post: job, value: {%s}}], expect: {outcome: %s}}]", c.result, c.outcome),
			fmt.Sprintf("id: w\nnodes: [%s, %s]\nedges: [%s]", job, c.next, c.edge))
	}
}

func TestAnEditOfAListMaySwitchBranches(t *testing.T) {
	flow := `id: w
variables: [{name: sites, type: array, default: [north, south], input: true}]
nodes: [{id: g, type: core.approvalGate, config: {actions: [accept, edit-accept], artifactData: {sites: "${sites}"}}}, ` + posts("a", "north", "") + ", " + posts("b", "south", "") + `]
edges: [{from: g, to: a, condition: '"north" in sites'}, {from: g, to: b, condition: '"south" in sites'}]`
	wantPass(t, `people: {ada: {}}
responses: {a: {}, b: {}}
cases:
- {name: one fewer, steps: [{edit: g, by: ada, artifact: {sites: [north]}}], expect: {outcome: completed, calls: [{node: a}]}}
- {name: one that has no branch, steps: [{edit: g, by: ada, artifact: {sites: [north, west]}, refused: acts without sites}], expect: {outcome: waiting}}`, flow)
}

func TestAccessInAListsChildEndsOnACancel(t *testing.T) {
	wantPass(t, `people: {ada: {}}
responses: {add: {}, remove: {}}
cases: [{name: c, inputs: {users: [u, v]}, steps: [{accept: g, by: ada}, {cancel: true}], expect: {outcome: cancelled, calls: [{node: add}, {node: add}, {node: remove}, {node: remove}]}}]`, `id: w
variables: [{name: users, type: array}]
nodes: [{id: g, type: core.approvalGate, config: {artifactData: "${users}"}}, {id: each, type: wophost.forEach, config: {workflowId: one, items: "${users}"}}]
edges: [g -> each]`, `id: one
variables: [{name: item, type: string}]
nodes:
- {id: add, type: core.openwop.http.fetch, config: {method: PUT, url: "https://a.example/team/${item}"}}
- {id: hold, type: core.flow.wait, config: {duration: 4h}}
- {id: remove, type: core.openwop.http.fetch, config: {method: DELETE, url: "https://a.example/team/${item}"}}
edges: [add -> hold, add -> remove]
finally: [remove]`)
}

func TestAShownItemMayBeAddedToAListWhereItWasRead(t *testing.T) {
	const test = `people: {ada: {}}
responses: {get: {body: {roles: [dev]}}, do: {}}
cases: [{name: c, inputs: {role: ops}, steps: [{accept: g, by: ada}], expect: {outcome: completed, calls: [{node: get}, {node: do, body: {roles: [dev, ops]}}]}}]`
	flow := func(user, added string) string {
		return `id: w
variables: [{name: role, type: string}, {name: extraRole, type: string, default: admin, input: true}]
nodes:
- {id: get, type: core.openwop.http.fetch, config: {url: "https://b.example/users/eve"}}
- {id: g, type: core.approvalGate, config: {artifactData: {role: "${role}"}}}
- ` + posts("do", "users/"+user, `roles: "${nodes.get.body.roles + [`+added+`]}"`) + "\nedges: [get -> g -> do]"
	}
	wantPass(t, test, flow("eve", "role"))
	for _, unseen := range []string{flow("bob", "role"), flow("eve", "role, extraRole"), flow("eve", "role, nodes.get.body.next")} {
		if _, err := load(t, test, unseen); err == nil || !strings.Contains(err.Error(), `"do" sends`) {
			t.Errorf("%s: %v", unseen, err)
		}
	}
}

func TestOnlyAPersonApprovesASecondPayment(t *testing.T) {
	wantPass(t, `people: {ada: {}}
responses: {pay: {fail: timeout}, backup: {}}
cases:
- {name: by rule, inputs: {amount: 9}, steps: [{accept: g, by: ada}, {pass: 5m}], expect: {outcome: failed, error: run_state_conflict}}
- {name: by a person, inputs: {amount: 90}, steps: [{accept: g, by: ada}, {pass: 5m}, {accept: again, by: ada}], expect: {outcome: completed}}
- {name: after a refusal, inputs: {amount: 9}, responses: {pay: {status: 422}}, steps: [{accept: g, by: ada}], expect: {outcome: completed}}`, `id: w
variables: [{name: amount, type: number}]
nodes:
- {id: g, type: core.approvalGate, config: {artifactData: {amount: "${amount}"}}}
- {id: again, type: core.approvalGate, config: {autoApprove: amount < 50, artifactData: {amount: "${amount}"}}}
- `+posts("pay", "transfers", `v: "${amount}"`)+"\n- "+posts("backup", "wires", `v: "${amount}"`)+`
edges: [g -> pay, {from: pay, to: again, triggerRule: any_failed}, again -> backup]`)
}
