package runs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// newAnsweringRig has a service that answers 200, with the body that each call asks for.
func newAnsweringRig(t *testing.T) (*rig, *flakyService) {
	s := &flakyService{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.Header.Get("X-Answer")
		if answer == "" {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.done = append(s.done, r.URL.Path)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(s.Close)
	return newRig(t, s.URL), s
}

// answered is a call about the item, which the service leaves out of what it did.
func (s *flakyService) answered(id, method, answer string) string {
	return fmt.Sprintf(`  - {id: %s, type: core.openwop.http.fetch, config: {method: %s, url: "%s/%[1]s/${item}", headers: {X-Answer: '%[4]s'}}}`+"\n", id, method, s.URL, answer)
}

func onBody(from, to, condition string) string {
	return fmt.Sprintf("{from: %s, to: %s, condition: '%s'}", from, to, strings.ReplaceAll(condition, "$", "outputs.body"))
}

const takesItem = "variables: [{name: item, type: number, default: 1}, {name: saved, type: boolean, default: false, input: false}]\n"

func TestAFailureInABodyThatAChildOnlyReportsStopsItsParent(t *testing.T) {
	g, s := newAnsweringRig(t)
	call := s.answered
	const failed, isFailed, noop = `{"status":"failed"}`, `$.status == "failed"`, "  - {id: end, type: core.noop}\n"
	post := func(id string) string { return call(id, "POST", "{}") }
	tells := func(id, answer, condition string) string {
		return flow(call(id, "POST", answer)+tellNode, onBody(id, "tell", condition))
	}
	checks := func(action, answer, condition string) string {
		return flow(post(action)+call("poll", "GET", answer)+tellNode, action+" -> poll", onBody("poll", "tell", condition))
	}
	for i, c := range []struct {
		name, child string
		goesOn      bool
	}{
		{"a note", tells("backup", failed, isFailed), false},
		{"declined", tells("pay", `{"status":"declined"}`, `$.status != "succeeded"`), false},
		{"a refund", tells("refund", `{"data":{"state":"FAILED"}}`, `$.data.state == "FAILED"`), false},
		{"no way on", tells("pay", failed, `$.status == "succeeded"`), false},
		{"a flag", flow(call("backup", "POST", `{"ok":false}`)+tellNode, "{from: backup, to: tell, condition: {type: falsy, left: body.ok}}"), false},
		{"a poll", flow(post("backup")+call("poll", "GET", failed)+tellNode+noop+"  - {id: pause, type: core.flow.wait, config: {duration: 1s}}\n", "backup -> poll", "pause -> poll",
			onBody("poll", "pause", `$.status == "running"`), onBody("poll", "end", `$.status == "done"`), onBody("poll", "tell", isFailed)), false},
		{"a rollback", flow(post("canary")+call("health", "GET", `{"healthy":false}`)+post("rollback")+noop, "canary -> health",
			onBody("health", "end", "$.healthy"), onBody("health", "rollback", "!$.healthy")), false},
		{"a fallback that fails too", flow(call("backup", "POST", failed)+call("mirror", "POST", failed)+tellNode, onBody("backup", "mirror", isFailed), onBody("mirror", "tell", isFailed)), false},

		{"no failure", tells("backup", `{"status":"done"}`, isFailed), true},
		{"a note of success", tells("backup", `{"status":"done"}`, `$.status == "done"`), true},
		{"still pending", tells("pay", `{"status":"pending"}`, `$.status != "succeeded"`), true},
		{"there already", tells("create", `{"status":"exists"}`, `$.status != "created"`), true},
		{"refused as there already", tells("create", `{"ok":false,"error":"already_exists"}`, "!$.ok"), true},
		{"a reason picked out", tells("create", `{"ok":false,"error":"E17"}`, `!$.ok && $.error == "E17"`), true},
		{"nothing changed", tells("sync", `{"changed":false}`, "!$.changed"), true},
		{"however it ended", checks("backup", failed, `$.status != "running"`), true},
		{"either end", checks("backup", failed, `$.status in ["done", "failed"]`), true},
		{"a part of it", tells("create", `{"welcome":{"status":"failed"}}`, `$.welcome.status == "failed"`), true},
		{"a rejection that was asked for", tells("reject", `{"status":"rejected"}`, `$.status == "rejected"`), true},
		{"down as intended", checks("stop", `{"healthy":false}`, "!$.healthy"), true},
		{"nothing to refund", flow(call("charge", "GET", failed)+post("refund")+tellNode, onBody("charge", "tell", isFailed), onBody("charge", "refund", `$.status == "paid"`)), true},
		{"news of something else", flow(s.call("copy")+call("poll", "GET", failed)+tellNode, "copy -> poll", onBody("poll", "tell", isFailed)), true},
		{"a fallback", flow(call("backup", "POST", failed)+post("mirror")+tellNode, onBody("backup", "mirror", isFailed), onBody("backup", "tell", isFailed)), true},
		{"a second refund", flow(post("refund")+call("poll", "GET", failed)+post("refundByHand"), "refund -> poll", onBody("poll", "refundByHand", isFailed)), true},
		{"a record afterwards", flow(post("copy")+call("ledger", "POST", failed)+tellNode, "copy -> ledger", onBody("ledger", "tell", isFailed)), true},
		{"meant to be refused", flow(call("probe", "POST", `{"ok":false}`)+noop+"  - {id: stop, type: core.fail, config: {message: Open}}\n", onBody("probe", "stop", "$.ok"), onBody("probe", "end", "!$.ok")), true},
		{"said to be optional", strings.Replace(tells("backup", failed, isFailed), "type:", "withoutApproval: true, type:", 1), true},
	} {
		drop, child := fmt.Sprint("drop", i, "x"), fmt.Sprint("child", i)
		g.define(child, takesItem+c.child)
		g.define(drop, flow(strings.Replace(callsChild(""), "Id: child", "Id: "+child, 1)+s.call(drop), "child -> "+drop))
		id := g.launch(drop, "{}")
		g.await(id, lastEvent[c.goesOn])
		if g.expect(g.childOf(id), Completed); strings.Contains(s.did(), drop) != c.goesOn {
			t.Errorf("%s: %s", c.name, g.dump(id))
		}
	}
}

func TestAParentThatLooksAtAFailureInItsChildsBody(t *testing.T) {
	for name, c := range map[string]struct{ call, condition, did string }{
		"absorbed":          {callsChild("onChildFailure: absorb"), `outputs.childStatus == "failed"`, "/drop"},
		"by a variable":     {callsChild("outputMapping: {saved: saved}"), "saved", ""},
		"by a list's count": {"  - {id: child, type: wophost.forEach, config: {workflowId: child, items: [1, 2], onChildFailure: collect}}\n", "outputs.failed == 0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newAnsweringRig(t)
			g.define("child", takesItem+flow(s.answered("backup", "POST", `{"status":"failed"}`)+tellNode+"  - {id: set, type: core.setVariable, config: {name: saved, value: true}}\n",
				onBody("backup", "set", `$.status == "done"`), onBody("backup", "tell", `$.status == "failed"`)))
			g.define("parent", flow(c.call+s.call("drop"), onBody("child", "drop", c.condition)))
			g.await(g.launch("parent", "{}"), "run.completed")
			equal(t, s.did(), c.did)
		})
	}
}
