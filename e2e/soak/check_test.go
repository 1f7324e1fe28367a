//go:build unix

package soak

import (
	"bytes"
	"fmt"
	"slices"
)

// rule is a guarantee.
type rule string

const (
	runExists       rule = "an acknowledged run exists"
	runOnce         rule = "an idempotency key makes one run"
	decisionHolds   rule = "a decision is in the log if and only if it was acknowledged"
	noGap           rule = "sequences have no gap"
	oneEnd          rule = "a run has one terminal event, which is its last and gives its status"
	oneResolution   rule = "an interrupt has one resolution"
	nodeOnce        rule = "a node ends once"
	notStuck        rule = "nothing is stuck"
	rightEnd        rule = "a run ends as its decisions say"
	familyWhole     rule = "a parent and its child exist together"
	delivered       rule = "every event is delivered or a dead letter"
	onlyCommitted   rule = "no event is shown or sent unless it is committed"
	effectAsLogged  rule = "an effect happens when the log says so, under one key"
	auditChainHolds rule = "the audit chain verifies"
	noSurprise      rule = "every request gets a proper answer in the end"
)

var terminalTypes = []string{"run.completed", "run.failed", "run.cancelled"}

type violation struct {
	rule   rule
	detail string
}

type checker struct {
	*history
	found []violation
}

func (c *checker) require(holds bool, r rule, format string, args ...any) {
	if !holds {
		c.found = append(c.found, violation{r, fmt.Sprintf(format, args...)})
	}
}

// check gives every way in which a history breaks the guarantees.
func check(h *history) []violation {
	c := &checker{history: h}
	for _, surprise := range h.Surprises {
		c.require(false, noSurprise, "%s", surprise)
	}
	c.require(h.AuditValid, auditChainHolds, "it does not")
	c.checkCreates()
	c.checkDecisions()
	for _, r := range h.Runs {
		c.checkLog(r)
		c.checkOutcome(r)
	}
	c.checkEffects()
	c.checkWaits()
	c.checkDeliveries()
	for _, seen := range slices.Concat(h.Polled, h.Webhooks, h.Callbacks) {
		r := h.Runs[seen.RunID]
		c.require(r != nil && slices.ContainsFunc(r.Events, seen.equal), onlyCommitted, "%+v", seen)
	}
	return c.found
}

func (e event) equal(other event) bool {
	return e.ID == other.ID && e.Sequence == other.Sequence && e.Type == other.Type && bytes.Equal(e.Payload, other.Payload)
}

func (c *checker) checkCreates() {
	for order, id := range c.Created {
		c.require(c.Runs[id] != nil && c.Runs[id].Inputs.Order == order, runExists, "%s of %s", id, order)
	}
	called := map[string]bool{}
	for _, r := range c.Runs {
		for _, dispatch := range r.eventsOf("node.dispatched") {
			child := dispatch.text("childRunId")
			called[child] = true
			c.require(c.Runs[child] != nil, familyWhole, "%s lacks its child %s", r.ID, child)
		}
	}
	for _, r := range c.Runs {
		if r.WorkflowID == childWorkflow || r.WorkflowID == itemWorkflow {
			c.require(called[r.ID], familyWhole, "%s has no parent", r.ID)
		} else {
			c.require(c.Created[r.Inputs.Order] == r.ID, runOnce, "%s is a second run of %s", r.ID, r.Inputs.Order)
		}
	}
}

// decisionsOf gives what the log says that clients did to a run.
func decisionsOf(r *run) (actions []string) {
	for _, e := range r.eventsOf("interrupt.resolved", "run.cancelled") {
		switch action := e.text("action"); {
		case action == accept || action == reject:
			actions = append(actions, action)
		case e.Type == "run.cancelled" && e.text("parentRunId") == "":
			actions = append(actions, cancel)
		}
	}
	return actions
}

// Each decision was repeated under one idempotency key, so even a refusal is certain.
func (c *checker) checkDecisions() {
	acknowledged := map[string][]string{}
	for _, d := range c.Decisions {
		if d.Acknowledged {
			acknowledged[d.RunID] = append(acknowledged[d.RunID], d.Action)
			c.require(c.Runs[d.RunID] != nil, decisionHolds, "the run of %+v is gone", d)
		}
	}
	for _, r := range c.Runs {
		told, logged := slices.Sorted(slices.Values(acknowledged[r.ID])), slices.Sorted(slices.Values(decisionsOf(r)))
		c.require(slices.Equal(told, logged), decisionHolds, "%s: acknowledged %v, logged %v", r.ID, told, logged)
	}
}

func (c *checker) checkLog(r *run) {
	for i, e := range r.Events {
		c.require(e.Sequence == i, noGap, "%s has sequence %d at %d", r.ID, e.Sequence, i)
	}
	c.require(r.ended(), notStuck, "%s of %s is %s", r.ID, r.Inputs.Order, r.Status)
	if ends := r.eventsOf(terminalTypes...); r.ended() || len(ends) > 0 {
		c.require(len(ends) == 1 && r.Events[len(r.Events)-1].Type == "run."+r.Status, oneEnd, "%s is %s with %+v", r.ID, r.Status, ends)
	}

	// No workflow here has a cycle or more than one gate.
	raised, resolved := len(r.eventsOf("interrupt.requested")), len(r.eventsOf("interrupt.resolved"))
	mayBeOpen := r.Status == "cancelled" || !r.ended()
	c.require(raised <= 1 && (resolved == raised || resolved == 0 && mayBeOpen), oneResolution, "%s raised %d and resolved %d", r.ID, raised, resolved)
	ended := map[string]bool{}
	for _, e := range r.eventsOf("node.completed", "node.failed") {
		node := e.text("nodeId")
		c.require(!ended[node], nodeOnce, "%s of %s", node, r.ID)
		ended[node] = true
	}
}

// checkOutcome holds that no crash fails a run: only a rejection or a timeout does.
func (c *checker) checkOutcome(r *run) {
	gated := r
	if calls := r.eventsOf("node.dispatched"); len(calls) > 0 && c.Runs[calls[0].text("childRunId")] != nil {
		gated = c.Runs[calls[0].text("childRunId")]
		c.require(gated.Status != "cancelled" || r.Status == "cancelled", rightEnd, "%s is %s, but its child is cancelled", r.ID, r.Status)
	}
	refused := slices.ContainsFunc(gated.eventsOf("interrupt.resolved"), func(e event) bool { return e.text("action") != accept })
	if r.Status == "completed" || r.Status == "failed" {
		c.require(refused == (r.Status == "failed"), rightEnd, "%s is %s after %+v", r.ID, r.Status, r.eventsOf(terminalTypes...))
	}
}

func (c *checker) checkEffects() {
	begun := map[string]bool{}
	for _, r := range c.Runs {
		for _, e := range r.eventsOf("node.started", "node.completed") {
			if order := r.Inputs.Order + r.Inputs.Item; e.text("nodeId") == chargeNode {
				begun[order] = true
				c.require(e.Type == "node.started" || len(c.Charges[order]) > 0, effectAsLogged, "%s was never charged", order)
			}
		}
	}
	for order, keys := range c.Charges {
		c.require(begun[order], effectAsLogged, "%s was charged, but its log has no such node", order)
		c.require(len(slices.Compact(slices.Clone(keys))) == 1 && keys[0] != "", effectAsLogged, "%s was charged under %v", order, keys)
	}
}

func (c *checker) checkDeliveries() {
	type owed struct{ kind, runID, eventID string }
	settled := map[owed]bool{}
	for kind, received := range map[string][]event{"webhook": c.Webhooks, "callback": c.Callbacks} {
		for _, e := range received {
			settled[owed{kind, e.RunID, e.ID}] = true
		}
	}
	for _, d := range c.Unsent {
		c.require(d.State != "pending", notStuck, "%+v", d)
		// The subscription is never deleted, so only a callback may be withdrawn.
		if d.State == "dead" || d.State == "withdrawn" && d.Kind == "callback" {
			settled[owed{d.Kind, d.RunID, d.EventID}] = true
		}
	}
	for _, r := range c.Runs {
		for kind, types := range map[string][]string{"webhook": subscribedTypes, "callback": {"interrupt.requested"}} {
			for _, e := range r.eventsOf(types...) {
				c.require(settled[owed{kind, r.ID, e.ID}], delivered, "no %s for %s %d of %s", kind, e.Type, e.Sequence, r.ID)
			}
		}
	}
}
