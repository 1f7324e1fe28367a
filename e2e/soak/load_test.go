//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

const (
	childWorkflow = "child"
	chargeNode    = "charge"

	variables = "variables: [{name: order, type: string}]\n"
	gate      = "{id: gate, type: core.approvalGate, config: {title: Go ahead}}"
	charge    = `{id: charge, type: core.openwop.http.fetch, config: {method: POST, url: "RECEIVER/charge/${order}"`

	workflows = "id: quick\n" + variables + `nodes: [{id: step, type: core.noop}]
---
id: delayed
` + variables + `nodes: [{id: wait, type: core.delay, config: {ms: 300}}, ` + charge + `, businessKey: "${order}"}}]
edges: [wait -> charge]
---
id: gated
` + variables + `nodes: [` + gate + `, ` + charge + `}}]
edges: [gate -> charge]
---
id: expiring
` + variables + `nodes: [{id: gate, type: core.approvalGate, config: {title: Be quick, timeoutMs: 400}}, ` + charge + `}}]
edges: [gate -> charge]
---
id: parent
` + variables + `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child, inputMapping: {order: order}}}, ` + charge + `}}]
edges: [call -> charge]
---
id: child
` + variables + `nodes: [` + gate + `]
---
id: canary
` + variables + `nodes: [` + gate + `, {id: begin, type: core.noop}, ` + charge + `}, withoutApproval: true}]
edges: [{from: begin, to: charge, condition: true}]
`
)

// order is one client's dealings with one run.
type order struct {
	*cluster
	name, runID string
}

// scenario creates a run, pauses, and takes its steps all at once, so that they race.
type scenario struct {
	workflowID string
	steps      []func(*order)
}

var scenarios = []scenario{
	{"quick", steps((*order).poll)},
	{"delayed", steps((*order).poll)},
	{"delayed", steps((*order).cancel)},
	{"gated", steps(byKey(accept), (*order).poll)},
	{"gated", steps(byKey(reject))},
	{"gated", steps(byToken(accept))},
	{"gated", steps(byKey(accept), byKey(accept), byKey(reject), (*order).cancel)},
	{"expiring", nil},
	{"expiring", steps(byKey(accept))},
	{"parent", steps(byToken(accept))},
	{"parent", steps(byToken(reject), (*order).poll)},
	{"parent", steps(byToken(accept), afterCallback((*order).cancel))},
	{"listed", steps((*order).poll)},
	{"listed", steps((*order).cancel)},
	{"slow", steps(posting("one"), posting("another"))},
}

func steps(all ...func(*order)) []func(*order) { return all }

const (
	ordersPerSecond   = 100
	maxOrdersInFlight = 256
	longestPause      = 500 * time.Millisecond
)

// startLoad places orders until stop. wait returns when the last has been seen through.
func (c *cluster) startLoad(random *rand.Rand) (stop, wait func()) {
	placing, stop := context.WithCancel(c.t.Context())
	room := make(chan struct{}, maxOrdersInFlight)
	var orders sync.WaitGroup
	orders.Go(func() {
		pace := time.Tick(time.Second / ordersPerSecond)
		for i := 0; placing.Err() == nil; i++ {
			<-pace
			room <- struct{}{}
			s, pause := scenarios[random.IntN(len(scenarios))], time.Duration(random.Int64N(int64(longestPause)))
			orders.Go(func() {
				c.play(fmt.Sprint("order-", i), s, pause)
				<-room
			})
		}
	})
	c.t.Cleanup(orders.Wait)
	return stop, orders.Wait
}

func (c *cluster) play(name string, s scenario, pause time.Duration) {
	o := c.place(name, s.workflowID, "")
	if o.runID == "" {
		return
	}
	time.Sleep(pause)
	var racing sync.WaitGroup
	for _, step := range s.steps {
		racing.Go(func() { step(o) })
	}
	racing.Wait()
}

func (c *cluster) place(name, workflowID, host string) *order {
	created := c.send(request{method: http.MethodPost, path: "/runs", host: host, want: []int{http.StatusCreated}, body: hosttest.Object{
		"workflowId": workflowID, "inputs": hosttest.Object{"order": name}, "callbackUrl": c.receiver + "/callback/" + name,
	}})
	o := &order{cluster: c, name: name, runID: created.body.Text("runId")}
	if o.runID != "" {
		c.note(func(h *history) { h.Created[name] = o.runID })
	}
	return o
}

func (o *order) poll() {
	var sofar run
	o.decode(o.read(runPath(o.runID)+"/events/poll"), &sofar)
	o.note(func(h *history) { h.Polled = append(h.Polled, sofar.Events...) })
}

func (o *order) cancel() {
	o.decide(o.runID, cancel, request{path: runPath(o.runID) + "/cancel", body: hosttest.Object{}})
}

func byKey(action string) func(*order) {
	return func(o *order) {
		o.decide(o.runID, action, request{path: runPath(o.runID) + "/interrupts/gate", body: resolution(action)})
	}
}

func byToken(action string) func(*order) {
	return func(o *order) {
		if n, ok := o.awaitCallback(); ok {
			o.decide(n.Event.RunID, action, request{path: "/interrupts/" + n.Token, body: resolution(action), anonymous: true})
		}
	}
}

func afterCallback(step func(*order)) func(*order) {
	return func(o *order) {
		if _, ok := o.awaitCallback(); ok {
			step(o)
		}
	}
}

// awaitCallback leaves the notice for the order's other steps.
func (o *order) awaitCallback() (n notice, ok bool) {
	notices := o.callbackOf(o.name)
	for began := time.Now(); !o.overdue(began) && o.t.Context().Err() == nil; {
		select {
		case n = <-notices:
			offer(notices, n)
			return n, true
		case <-time.After(time.Second):
		}
	}
	o.surprise("%s had no callback", o.runID)
	return n, false
}

func resolution(action string) hosttest.Object {
	return hosttest.Object{"resumeValue": hosttest.Object{"action": action}}
}

func (o *order) decide(runID, action string, r request) {
	r.method, r.want = http.MethodPost, []int{http.StatusOK, http.StatusConflict}
	got := o.send(r)
	o.note(func(h *history) {
		h.Decisions = append(h.Decisions, decision{runID, action, got.status == http.StatusOK})
	})
}
