package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/wophost/wophost/internal/auth"
)

func (s *site) push(id string, definition object) {
	s.t.Helper()
	definition["id"] = id
	s.admin.Do(http.MethodPut, "/admin/workflows/"+id, definition).Want(http.StatusOK)
}

// holds checks a JavaScript expression, in which $ finds an element's box.
func (b *browser) holds(what, expression string) {
	b.t.Helper()
	if !perform(b, chromedp.Evaluate[bool](`($ => `+expression+`)(selector => document.querySelector(selector).getBoundingClientRect())`)) {
		b.t.Errorf("it is not so that %s", what)
	}
}

// monthEnd has 60 nodes in twelve stages, and fails at the call in the last.
func monthEnd(bank string) object {
	var nodes, edges []object
	for stage := range 12 {
		join := fmt.Sprint("join", stage)
		nodes = append(nodes, object{"id": join, "type": "core.noop", "name": fmt.Sprint("Close stage ", stage+1)})
		for branch, region := range []string{"Europe", "North and South America", "Asia", "Africa"} {
			id := fmt.Sprint("s", stage, "b", branch)
			nodes = append(nodes, object{"id": id, "type": "core.noop", "name": "Reconcile the ledgers of " + region})
			edges = append(edges, object{"from": join, "to": id})
			if stage < 11 {
				edges = append(edges, object{"from": id, "to": fmt.Sprint("join", stage+1)})
			}
		}
	}
	edges[0]["condition"] = "amount > 500 && currency == 'EUR'"
	edges = append(edges, object{"from": "join8", "to": "join10", "label": "shortcut"})
	nodes[59] = object{"id": "s11b3", "type": "core.openwop.http.fetch", "name": "Pay the suppliers",
		"config": object{"method": "POST", "url": bank, "body": object{"amount": "${amount}"}}}
	return object{"name": "Month end", "nodes": nodes, "edges": edges, "variables": []object{
		{"name": "amount", "type": "number", "required": true}, {"name": "currency", "type": "string", "defaultValue": "EUR"},
	}}
}

func TestALargeRunOpensAtItsFailure(t *testing.T) {
	s, b := startSite(t, ""), startBrowser(t)
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, `{"message":"The account is closed"}`)
	}))
	defer bank.Close()
	s.push("month-end", monthEnd(bank.URL))
	run := s.admin.CreateRun(object{"workflowId": "month-end", "inputs": object{"amount": 720}})
	run.Await("failed")

	if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"}); err != nil {
		t.Fatal(err)
	}
	b.open(s.URL + runPage(run))
	b.signIn(s.admin.Key)
	b.see("#failure", "Failed at Pay the suppliers", "The account is closed")
	b.see("#step", "Pay the suppliers", "422")
	b.see("#step-inputs", "amount", "720")
	b.see("#inputs", "720", "EUR", "default")
	b.see("#facts", "GMT+5:30")
	b.see("[data-node=s0b1]", "North and South")
	b.see(".caption", "amount > 500 &&", "'EUR'")
	const inView = `$(%[1]q).top >= $(".canvas").top && $(%[1]q).bottom <= $(".canvas").bottom + 1 && $(%[1]q).left >= $(".canvas").left && $(%[1]q).right <= $(".canvas").right + 1`
	b.holds("the failed node is in view", fmt.Sprintf(inView, "[data-node=s11b3]"))
	b.holds("every name is within its box", `[...document.querySelectorAll(".node text")].every(text => text.getBBox().width <= 184 - 12)`)
	b.inspect("run-large-failed")

	b.click("[data-zoom=fit]")
	b.holds("the whole graph is in view", fmt.Sprintf(inView, ".canvas svg"))
	b.inspect("run-large-fitted")
	b.click("[data-node=join3]")
	b.see("#step", "Close stage 4", "Completed")
	b.holds("choosing a node keeps the zoom", fmt.Sprintf(inView, ".canvas svg"))
	b.click("[data-zoom=in]")
	b.holds("zooming in makes it larger", `$(".canvas svg").height > $(".canvas").height`)
}

func TestAParentLeadsToTheChildThatWaitsAndSaysWhoCancelled(t *testing.T) {
	s, b := startSite(t, ""), startBrowser(t)
	calling := func(child string) object {
		return object{"nodes": []object{{"id": "call", "type": "core.subWorkflow", "config": object{"workflowId": child}}}}
	}
	s.push("publish", calling("review"))
	s.push("release", calling("publish"))
	run := s.admin.CreateRun(object{"workflowId": "release"})
	b.open(s.URL + runPage(run))
	b.signIn(s.admin.Key)
	b.see("#children", "publish", "review", "It waits for a person")
	b.inspect("run-parent")
	b.click("#event-0 summary")

	s.Stop()
	b.see("#offline:not([hidden])", "connection is lost")
	s.Restart()
	s.As("acme", "dana").Post(run.Path+"/cancel", object{"reason": "Sent twice"}).Want(http.StatusOK)
	b.see("#stopped", "Cancelled by dana", "Sent twice")
	b.miss("#offline:not([hidden])")
	b.see("#event-0 [open]", "release")
	b.inspect("run-cancelled")
	b.follow("#children .tree .tree a")
	b.see("#stopped", "its parent")
	b.inspect("run-child")
	b.follow("#requests a")
	b.see("#outcome", "Cancelled")
}

func TestANodesInputsAreThoseOfItsTimeAndKeepTheirMasks(t *testing.T) {
	s := startSite(t, "")
	s.push("count", object{
		"variables": []object{{"name": "pin", "type": "string", "sensitive": true}, {"name": "stage", "type": "string", "defaultValue": "early"}},
		"nodes": []object{
			{"id": "first", "type": "core.identity", "inputs": object{"seen": "stage is ${stage}", "code": "${pin}", "fixed": "from the definition"}, "outputSensitivity": object{"seen": true, "fixed": true}},
			{"id": "later", "type": "core.setVariable", "config": object{"name": "stage", "value": "late"}},
		},
		"edges": []string{"first -> later"},
	})
	run := s.admin.CreateRun(object{"workflowId": "count", "inputs": object{"pin": "PIN-4711"}})
	run.Await("completed")
	admin, reader := s.signIn(s.admin.Key), s.signIn(s.Key("acme", "reader", auth.RunsRead))
	page := admin.get(s.URL + runPage(run) + "?node=first")
	admin.want(page, http.StatusOK, "stage is early")
	if limited := reader.get(s.URL + runPage(run) + "?node=first"); strings.Contains(page.body, "PIN-4711") || strings.Contains(limited.body, "from the definition") {
		t.Errorf("a page shows too much:\n%s\n%s", page.body, limited.body)
	}
}

func TestARunWithALongInputIsFoundAndShownWholeOnRequest(t *testing.T) {
	s := startSite(t, "")
	s.push("keep", object{"variables": []object{{"name": "text", "type": "string"}}, "nodes": []object{{"id": "a", "type": "core.noop"}}})
	run := s.admin.CreateRun(object{"workflowId": "keep", "inputs": object{"text": "aardvark " + strings.Repeat("and ", 10_000) + "the very end"}})
	run.Await("completed")
	admin := s.signIn(s.admin.Key)
	admin.want(admin.get(s.URL+"/console/runs?q=aardvark"), http.StatusOK, path.Base(run.ID))
	page := admin.get(s.URL + runPage(run) + "?node=a")
	if admin.want(page, http.StatusOK, `href="?node=a&amp;whole=1"`); strings.Contains(page.body, "the very end") {
		t.Error("the value is not cut short")
	}
	admin.want(admin.get(s.URL+runPage(run)+"?node=a&whole=1"), http.StatusOK, "the very end")
}
