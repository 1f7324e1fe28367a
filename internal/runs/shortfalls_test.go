package runs

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"
)

const (
	tellNode  = "  - {id: tell, type: wophost.notify, config: {to: requester, title: It failed}}\n"
	eventNode = "  - {id: event, type: core.interrupt, config: {kind: external-event, data: {eventType: e, correlation: {}}, timeout: 1h}}\n"
)

// lastEvent is by whether the run completes.
var lastEvent = map[bool]string{true: "run.completed", false: "run.failed"}

// awaitCall returns all that the service has done, once that includes the path.
func (s *flakyService) awaitCall(t *testing.T, path string) string {
	for deadline := time.Now().Add(10 * time.Second); !strings.Contains(s.did(), path); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no call of", path)
		}
	}
	return s.did()
}

func onFailure(from, to string) string {
	return fmt.Sprintf("{from: %s, to: %s, triggerRule: any_failed}", from, to)
}

func onStatus(from, to string, status int) string {
	return fmt.Sprintf("{from: %s, to: %s, condition: outputs.status == %d}", from, to, status)
}

func flow(nodes string, edges ...string) string {
	return "nodes:\n" + nodes + "edges: [" + strings.Join(edges, ", ") + "]\n"
}

func callsChild(config string) string {
	return "  - {id: child, type: core.subWorkflow, config: {workflowId: child, " + config + "}}\n"
}

func TestAFailureThatAChildOnlyReportsStopsItsParent(t *testing.T) {
	g, s := newFlakyRig(t)
	for _, path := range []string{"/backup", "/mirror", "/ledger", "/lookup"} {
		s.set(path, 422)
	}
	s.set("/create", 409)
	noop := "  - {id: end, type: core.noop}\n"
	get := func(id string) string { return strings.Replace(s.call(id), "POST", "GET", 1) }
	for i, c := range []struct {
		name, child string
		goesOn      bool
	}{
		{"a note", flow(s.call("backup")+tellNode, onFailure("backup", "tell")), false},
		{"nothing at all", flow(s.call("backup")+noop, onFailure("backup", "end")), false},
		{"a named status", flow(s.call("backup")+tellNode, onStatus("backup", "tell", 422)), false},
		{"a note either way", flow(s.call("backup")+tellNode, "{from: backup, to: tell, triggerRule: all_complete}"), false},
		{"a ticket", flow(s.call("backup")+s.call("ticket"), onFailure("backup", "ticket")), false},
		{"a status", flow(s.call("backup")+s.call("update", "body: {status: failed}"), onFailure("backup", "update")), false},
		{"a rollback", flow(s.call("backup")+s.call("rollback"), onFailure("backup", "rollback")), false},
		{"a fallback that fails too", flow(s.call("backup")+s.call("mirror")+tellNode, onFailure("backup", "mirror"), onFailure("mirror", "tell")), false},
		{"a lookup that the work needs", flow(get("lookup")+s.call("copy")+tellNode, "lookup -> copy", onFailure("lookup", "tell")), false},
		{"a record that the work needs", flow(s.call("ledger")+s.call("copy")+tellNode, "ledger -> copy", onFailure("ledger", "tell")), false},
		{"an event that never came", flow(eventNode+tellNode, onFailure("event", "tell")), false},
		{"a gate that timed out", flow("  - "+strings.TrimSuffix(gateB, ", ")+"\n"+tellNode, onFailure("b", "tell")), false},
		{"no failure", flow(s.call("copy")+tellNode, onFailure("copy", "tell")), true},
		{"a fallback", flow(s.call("backup")+s.call("copy")+tellNode, onFailure("backup", "copy"), onFailure("backup", "tell")), true},
		{"a record afterwards", flow(s.call("copy")+s.call("ledger")+tellNode, "copy -> ledger", onFailure("ledger", "tell")), true},
		{"an optional lookup", flow(get("lookup")+s.call("copy"), "{from: lookup, to: copy, triggerRule: all_complete}"), true},
		{"a second source", flow(get("lookup")+get("cached"), onFailure("lookup", "cached")), true},
		{"there already", flow(s.call("create")+noop, onStatus("create", "end", 409)), true},
		{"either of two", flow(s.call("backup")+s.call("copy")+tellNode+noop, onFailure("backup", "tell"),
			"{from: backup, to: end, triggerRule: any_success}, {from: copy, to: end, triggerRule: any_success}"), true},
		{"no objection", flow(eventNode+noop+"  - {id: stop, type: core.fail, config: {message: Objected}}\n", "event -> stop", onFailure("event", "end")), true},
		{"said to be optional", flow(strings.Replace(s.call("backup"), "type:", "withoutApproval: true, type:", 1)+tellNode, onFailure("backup", "tell")), true},
	} {
		drop, child := fmt.Sprint("drop", i, "x"), fmt.Sprint("child", i)
		g.define(child, c.child)
		g.define(drop, flow(strings.Replace(callsChild(""), "Id: child", "Id: "+child, 1)+s.call(drop), "child -> "+drop))
		id := g.launch(drop, "{}")
		if strings.Contains(c.child, "timeout: 1h") {
			g.pass(time.Hour)
		}
		g.await(id, lastEvent[c.goesOn])
		if g.expect(g.childOf(id), Completed); strings.Contains(s.did(), drop) != c.goesOn {
			t.Errorf("%s: %s", c.name, g.dump(id))
		}
	}
}

func TestAParentThatLooksAtHowItsChildWent(t *testing.T) {
	const list = `  - {id: child, type: wophost.forEach, config: {workflowId: child, items: [1, 2], %s}}` + "\n"
	const takes = "outputMapping: {saved: saved}"
	when := func(condition string) string { return "{from: child, to: drop, condition: '" + condition + "'}" }
	for name, c := range map[string]struct {
		call, edge, did string
		status          Status
	}{
		"absorbed":              {callsChild("onChildFailure: absorb"), "child -> drop", "/drop", Completed},
		"by its status":         {callsChild("onChildFailure: absorb"), when(`outputs.childStatus == "completed"`), "", Completed},
		"by a variable":         {callsChild(takes), when("saved"), "", Completed},
		"which nothing reads":   {callsChild(takes), "child -> drop", "", Failed},
		"by an edge":            {callsChild(""), onFailure("child", "drop"), "/drop", Completed},
		"by a list's count":     {fmt.Sprintf(list, "onChildFailure: collect"), when("outputs.failed == 0"), "", Completed},
		"a list that must stop": {fmt.Sprintf(list, ""), "child -> drop", "", Failed},
		"a list that need not":  {fmt.Sprintf(list, ""), "drop -> child", "/drop", Completed},
		"through another run":   {strings.Replace(callsChild(""), "Id: child", "Id: middle", 1), "child -> drop", "", Failed},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			s.set("/backup", 422)
			g.define("child", "variables: [{name: item, type: number}, {name: saved, type: boolean, default: false, input: false}]\n"+
				flow(s.call("backup")+tellNode+"  - {id: set, type: core.setVariable, config: {name: saved, value: true}}\n", "backup -> set", onFailure("backup", "tell")))
			g.define("middle", flow(callsChild("")))
			g.define("parent", flow(c.call+s.call("drop"), c.edge))
			id := g.launch("parent", "{}")
			g.await(id, lastEvent[c.status == Completed])
			if c.status == Failed {
				g.await(g.retried(chief, id, ""), "run.failed")
			}
			equal(t, s.did(), c.did)
		})
	}
}

func TestANoAtAChildsEndStopsItsParent(t *testing.T) {
	for answer, want := range map[string]string{`{"approved":false}`: "", `{"status":"failed"}`: "", `{"approved":true}`: "/ship"} {
		g, s := newFlakyRig(t)
		g.define("child", flow(eventNode))
		g.define("parent", flow(callsChild("")+s.call("ship"), "child -> ship"))
		id := g.launch("parent", "{}")
		g.vote(bo, g.childOf(id), "event", answer)
		g.await(id, lastEvent[want != ""])
		equal(t, s.did(), want)

		g.define("child", flow(s.call("job", `body: {to: "${resumeUrl}"}, await: {timeout: 1d}`)))
		id = g.launch("parent", "{}")
		token := path.Base(strings.TrimRight(s.awaitCall(t, "/job"), `"}`))
		equal(t, g.PostResult(g.ctx, token, []byte(answer)), nil)
		g.await(id, lastEvent[want != ""])
	}
}
