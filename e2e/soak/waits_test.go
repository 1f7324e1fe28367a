//go:build unix

package soak

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/hosttest"
)

// Lists, results that are posted later, and notes.

const (
	itemWorkflow = "item"
	listedItems  = 3

	waitWorkflows = `---
id: listed
` + variables + `nodes:
  - {id: each, type: wophost.forEach, config: {items: [a, b, c], workflowId: item, maxConcurrency: 2, inputs: {order: "${order}"}}}
  - {id: tell, type: wophost.notify, config: {to: clerk, title: "${order}"}}
edges: [each -> tell]
---
id: item
variables: [{name: order, type: string}, {name: item, type: string}]
nodes:
  - {id: wait, type: core.delay, config: {ms: 100}}
  - {id: charge, type: core.openwop.http.fetch, config: {method: POST, url: "RECEIVER/charge/${order}${item}"}}
edges: [wait -> charge]
---
id: slow
` + variables + `nodes:
  - {id: job, type: core.openwop.http.fetch, config: {method: POST, url: "RECEIVER/job/${order}", body: {to: "${resumeUrl}"}, await: {timeout: 1h}}}
`
)

const (
	itemsOnce    rule = "a list runs each item once, and its children end as it does"
	resultHolds  rule = "a result that was acknowledged is its node's"
	noteAsLogged rule = "a note is sent if and only if its node completed"
)

func (c *cluster) receiveJobsAndNotes(mux *http.ServeMux) {
	mux.HandleFunc("POST /job/{order}", func(w http.ResponseWriter, r *http.Request) {
		var job struct {
			To string `json:"to"`
		}
		err := json.UnmarshalRead(r.Body, &job)
		address, _ := url.Parse(job.To)
		if err != nil || address == nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		offer(c.callbackOf(r.PathValue("order")), notice{Token: address.Path})
		c.linger(w, r, "fetch")
	})
	mux.HandleFunc("POST /note", withNotice(func(w http.ResponseWriter, r *http.Request, n notice) {
		c.note(func(h *history) { h.Notes = append(h.Notes, n.RunID) })
		c.linger(w, r, "note")
	}))
}

// postResult takes 409 too: another post may have come first, or this one's own first try.
func (o *order) postResult(result string) {
	n, ok := o.awaitCallback()
	if !ok {
		return
	}
	got := o.send(request{method: http.MethodPost, path: n.Token, body: hosttest.Object{"said": result}, anonymous: true, want: []int{http.StatusOK, http.StatusConflict}})
	if got.status == http.StatusOK {
		o.note(func(h *history) { h.Results = append(h.Results, posted{o.runID, result}) })
	}
}

func posting(result string) func(*order) { return func(o *order) { o.postResult(result) } }

// posted is a result that was acknowledged.
type posted struct{ RunID, Said string }

func (r *run) completion(nodeID string) *event {
	for _, e := range r.eventsOf("node.completed") {
		if e.text("nodeId") == nodeID {
			return &e
		}
	}
	return nil
}

func (c *checker) checkWaits() {
	for _, p := range c.Results {
		r := c.Runs[p.RunID]
		c.require(r != nil && r.completion("job") != nil && r.completion("job").text("outputs.result.said") == p.Said, resultHolds, "%+v", p)
	}
	for _, id := range c.Notes {
		c.require(c.Runs[id] != nil && c.Runs[id].completion("tell") != nil, noteAsLogged, "%s sent a note that its log lacks", id)
	}
	for _, r := range c.Runs {
		if r.WorkflowID != "listed" {
			continue
		}
		isDead := slices.ContainsFunc(c.Unsent, func(d delivery) bool { return d.RunID == r.ID && d.Kind == "callback" && d.State == "dead" })
		c.require(r.completion("tell") == nil || isDead || slices.Contains(c.Notes, r.ID), noteAsLogged, "%s sent no note", r.ID)
		var items []string
		for _, dispatch := range r.eventsOf("node.dispatched") {
			if child := c.Runs[dispatch.text("childRunId")]; child != nil {
				c.require(!slices.Contains(items, child.Inputs.Item), itemsOnce, "%s ran %s twice", r.ID, child.Inputs.Item)
				c.require(child.Status == "completed" || r.Status != "completed", itemsOnce, "%s completed, but %s is %s", r.ID, child.ID, child.Status)
				items = append(items, child.Inputs.Item)
			}
		}
		c.require(len(items) == listedItems || r.Status != "completed", itemsOnce, "%s ran only %v", r.ID, items)
	}
}
