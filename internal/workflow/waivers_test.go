package workflow_test

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

var (
	proposed  = regexp.MustCompile(`give (?:it|"([^"]+)") withoutApproval: (true|\[[^\]]*\])`)
	nodeLine  = regexp.MustCompile(`(?m)^- \{id: ([^,]+), `)
	hadWaiver = regexp.MustCompile(`withoutApproval: (true|\[[^\]]*\]), `)
)

// waive gives a node of flowOf that withoutApproval, in place of any that it has.
func waive(source, id, waiver string) string {
	all := strings.Split(source, "\n")
	for i, line := range all {
		if rest, found := strings.CutPrefix(line, "- {id: "+id+", "); found {
			all[i] = "- {id: " + id + ", withoutApproval: " + waiver + ", " + hadWaiver.ReplaceAllString(rest, "")
		}
	}
	return strings.Join(all, "\n")
}

// checkWaivers holds a refused workflow of flowOf to two promises: pasting
// what its refusals propose lifts them, and one that a waiver would lift proposes it.
func checkWaivers(t *testing.T, name, source string, load func(string) error) {
	t.Helper()
	invalid, _ := errors.AsType[*workflow.InvalidError](load(source))
	if invalid == nil || strings.Contains(invalid.Problems[0].Path, "withoutApproval") {
		return
	}
	var ids, unnamed []string
	for _, m := range nodeLine.FindAllStringSubmatch(source, -1) {
		ids = append(ids, m[1])
	}
	waivers := map[string]string{}
	for _, problem := range invalid.Problems {
		proposals := proposed.FindAllStringSubmatch(problem.Message, -1)
		if proposals == nil {
			unnamed = append(unnamed, problem.Message)
		}
		for _, m := range proposals {
			if m[1] == "" {
				i, _ := strconv.Atoi(strings.Trim(problem.Path, "nodes[]"))
				m[1] = ids[i]
			}
			if waivers[m[1]] != "true" {
				waivers[m[1]] = m[2]
			}
		}
	}
	for id, waiver := range waivers {
		source = waive(source, id, waiver)
	}
	err := load(source)
	if unnamed == nil && err != nil {
		t.Errorf("%s: after pasting %v, got %v", name, waivers, err)
	}
	if unnamed == nil || err == nil {
		return
	}
	for _, id := range ids {
		if load(waive(source, id, "true")) == nil {
			t.Errorf("%s: a waiver on %s lifts %q, which does not say so", name, id, unnamed)
		}
	}
}

func parseError(source string) error {
	_, err := parse(source)
	return err
}

const bestellung = `id: w
variables: [{name: kunde, type: string}, {name: betrag, type: number}, {name: bestellnummer, type: string}, {name: pedidoId, type: string},
  {name: eilig, type: boolean}, {name: role, type: string}, {name: dryRun, type: boolean}, {name: order, type: object}, {name: item, type: object}]`

func TestOnePasteMendsANode(t *testing.T) {
	pays := func(waiver, sent string) string { return fetchNode("zahlen", waiver, postOf(`"${`+sent+`}"`)) }
	checkLoads(t, bestellung, []loadCase{
		{"all the inputs in one message", `sends betrag, bestellnummer and eilig, which`, lines(shows("${kunde}"), pays("", "[kunde, betrag, bestellnummer, pedidoId, eilig]"), "g -> zahlen")},
		{"with those that it has", "withoutApproval: [bestellnummer, betrag]", lines(shows("${kunde}"), pays("[betrag]", "[kunde, betrag, bestellnummer]"), "g -> zahlen")},
		{"with those of other rules", "withoutApproval: [b, betrag, dryRun, role]", lines(shows("${kunde} ${role} ${dryRun}"), "b get", pays("", "[kunde, betrag, nodes.b.body.zuschlag]"), "g -> b -> zahlen")},
		{"one does not waive the next", "goes by dryRun,", lines(shows("${kunde} ${role} ${dryRun}"), pays("[role]", "kunde"), "g -> zahlen")},
		{"a member", "withoutApproval: [order.hinweis]", lines(shows("${order.kunde}"), pays("", "[order.kunde, order.hinweis]"), "g -> zahlen")},
		{"one that needs quotes", `withoutApproval: ["order.a, b"]`, lines(shows("${kunde}"), pays("", "[kunde, order['a, b']]"), "g -> zahlen")},
		{"and no other", "sends order.iban, which", lines(shows("${kunde}"), pays("[order.hinweis]", "[kunde, order.hinweis, order.iban]"), "g -> zahlen")},
		{"nor the whole", "sends order, which", lines(shows("${kunde}"), pays("[order.hinweis]", "[kunde, order]"), "g -> zahlen")},
		{"what is inside it", "", lines(shows("${kunde}"), pays("[order.ziel]", "[kunde, order.ziel.ort]"), "g -> zahlen")},
		{"the whole for a member", "", lines(shows("${kunde}"), pays("[order]", "[kunde, order.hinweis]"), "g -> zahlen")},
		{"a shown member", "", lines(shows("${order.kunde} ${order.role}"), pays("[order.role]", "order.kunde"), "g -> zahlen")},
		{"of a text", "has no members", lines(shows("${kunde}"), pays("[kunde.name]", "kunde"), "g -> zahlen")},
	})
}

func TestAWaiverReachesAcrossACall(t *testing.T) {
	const child, call = "id: child\nvariables: [{name: amount, type: number}, {name: currency, type: string, default: EUR}, {name: item, type: number}]", "c call workflowId: child, inputMapping: {amount: amount}"
	for want, c := range map[string]struct{ child, parent []string }{
		"would use its own default": {lines("pay post [amount, currency]"), lines(shows("${amount} ${currency}"), call, "g -> c")},
		"[c, currency]":             {lines("b get", "pay post [amount, currency, nodes.b.body.fee]", "b -> pay"), lines(shows("${amount} ${currency}"), call, "g -> c")},
		"skips its gate":            {lines("s", "g gate", when("s", "g", "amount > 0")), lines(call, "pay post amount", "ship post amount", "c -> pay -> ship")},
		"every item was rejected":   {lines("g gate"), lines(`c node type: wophost.forEach, config: {workflowId: child, items: [1], onChildFailure: collect}`, "pay post amount", "c -> pay")},
		"is refused":                {lines("g gate"), lines(call+", onChildRejection: absorb", "pay post amount", "c -> pay")},
	} {
		load := func(parent string) error {
			_, err := workflow.Load([]string{write(t, map[string]string{"w.yaml": parent, "child.yaml": flowOf(child, c.child...)})}, catalog)
			return err
		}
		if err := load(flowOf(request, c.parent...)); !strings.Contains(fmt.Sprint(err), want) || !errors.As(err, new(*workflow.InvalidError)) {
			t.Errorf("got %v, want %q", err, want)
		}
		checkWaivers(t, want, flowOf(request, c.parent...), load)
	}
}
