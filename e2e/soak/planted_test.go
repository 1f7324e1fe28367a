//go:build unix

package soak

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/ids"
)

// calmCluster has played each scenario once, as order-0 and so on, with no fault.
func calmCluster(t *testing.T) *cluster {
	c := startCluster(t, 1)
	var orders sync.WaitGroup
	for i, s := range scenarios {
		orders.Go(func() { c.play(fmt.Sprint("order-", i), s, 0) })
	}
	orders.Wait()
	return c
}

const (
	quickOrder    = "order-0"
	acceptedOrder = "order-3"
	rejectedOrder = "order-4"
	tokenOrder    = "order-5"
	parentOrder   = "order-9"
	listOrder     = "order-12"
	slowOrder     = "order-14"
)

func (h *history) runOf(order string) *run { return h.Runs[h.Created[order]] }

func (h *history) childOf(order string) string {
	return h.runOf(order).eventsOf("node.dispatched")[0].text("childRunId")
}

// repeat logs an event a second time, and leaves the sequences whole.
func (r *run) repeat(eventType string) {
	first := r.eventsOf(eventType)[0]
	r.Events = slices.Insert(r.Events, first.Sequence, first)
	for i := range r.Events {
		r.Events[i].Sequence = i
	}
}

func (h *history) forgetDeliveries(order string) {
	id := h.Created[order]
	h.Unsent = slices.DeleteFunc(h.Unsent, func(d delivery) bool { return d.RunID == id })
}

func without(events []event, runID string) []event {
	return slices.DeleteFunc(events, func(e event) bool { return e.RunID == runID })
}

var plantedFaults = map[string]struct {
	breaks rule
	plant  func(*history)
}{
	"LostRun": {runExists, func(h *history) { delete(h.Runs, h.Created[quickOrder]) }},
	"SecondRunOfAKey": {runOnce, func(h *history) {
		twin := *h.runOf(quickOrder)
		twin.ID = "acme/twin"
		h.Runs[twin.ID] = &twin
	}},
	"LostDecision": {decisionHolds, func(h *history) {
		r := h.runOf(acceptedOrder)
		r.Events = r.Events[:r.eventsOf("interrupt.resolved")[0].Sequence]
	}},
	"TwoWinners": {decisionHolds, func(h *history) {
		h.Decisions = append(h.Decisions, decision{h.Created[acceptedOrder], accept, true})
	}},
	"RefusedDecisionTookEffect": {decisionHolds, func(h *history) {
		h.Decisions[slices.Index(h.Decisions, decision{h.Created[rejectedOrder], reject, true})].Acknowledged = false
	}},
	"Gap": {noGap, func(h *history) {
		r := h.runOf(quickOrder)
		r.Events = slices.Delete(r.Events, 1, 2)
	}},
	"TwoEnds":          {oneEnd, func(h *history) { h.runOf(quickOrder).repeat("run.completed") }},
	"StatusIsNotLog":   {oneEnd, func(h *history) { h.runOf(quickOrder).Status = "cancelled" }},
	"TwoResolutions":   {oneResolution, func(h *history) { h.runOf(acceptedOrder).repeat("interrupt.resolved") }},
	"NodeEndsTwice":    {nodeOnce, func(h *history) { h.runOf(quickOrder).repeat("node.completed") }},
	"StuckRun":         {notStuck, func(h *history) { h.runOf(quickOrder).Status = "running" }},
	"StuckDelivery":    {notStuck, func(h *history) { h.Unsent = append(h.Unsent, delivery{State: "pending"}) }},
	"CrashFailsARun":   {rightEnd, func(h *history) { h.runOf(acceptedOrder).Status = "failed" }},
	"RejectionIgnored": {rightEnd, func(h *history) { h.runOf(rejectedOrder).Status = "completed" }},
	"LostChild":        {familyWhole, func(h *history) { delete(h.Runs, h.childOf(parentOrder)) }},
	"LostParent":       {familyWhole, func(h *history) { delete(h.Runs, h.Created[parentOrder]) }},
	"LostWebhook": {delivered, func(h *history) {
		h.forgetDeliveries(quickOrder)
		h.Webhooks = without(h.Webhooks, h.Created[quickOrder])
	}},
	"LostCallback": {delivered, func(h *history) {
		h.forgetDeliveries(tokenOrder)
		h.Callbacks = without(h.Callbacks, h.Created[tokenOrder])
	}},
	"SentBeforeCommit":  {onlyCommitted, func(h *history) { h.Webhooks[0].Sequence += 100 }},
	"RewrittenEvent":    {onlyCommitted, func(h *history) { h.Polled[0].Payload = []byte(`{"other":1}`) }},
	"LostEffect":        {effectAsLogged, func(h *history) { delete(h.Charges, acceptedOrder) }},
	"EffectWithNewKey":  {effectAsLogged, func(h *history) { h.Charges[acceptedOrder] = append(h.Charges[acceptedOrder], "new") }},
	"EffectPastAReject": {effectAsLogged, func(h *history) { h.Charges[rejectedOrder] = []string{"key"} }},
	"ItemRunTwice":      {itemsOnce, func(h *history) { h.runOf(listOrder).repeat("node.dispatched") }},
	"LostNote":          {noteAsLogged, func(h *history) { h.Notes = nil }},
	"LostResult":        {resultHolds, func(h *history) { h.Results = append(h.Results, posted{h.Created[slowOrder], "lost"}) }},
	"BrokenAuditChain":  {auditChainHolds, func(h *history) { h.AuditValid = false }},
	"InternalError":     {noSurprise, func(h *history) { h.Surprises = []string{"POST /runs answered 500"} }},
}

func TestTheCheckerCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	c := calmCluster(t)
	sound := c.collect()
	wantNoViolation(t, sound)
	for name, fault := range plantedFaults {
		t.Run(name, func(t *testing.T) {
			h := sound.clone()
			fault.plant(&h)
			wantViolations(t, &h, fault.breaks)
		})
	}

	t.Run("RowsLostFromTheDatabase", func(t *testing.T) {
		data, err := c.hosts[0].Storage.Open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer data.DB.Close()
		for order, statement := range map[string]string{
			quickOrder:    `DELETE FROM runs WHERE id = $1`,
			rejectedOrder: `DELETE FROM run_log WHERE run_id = $1 AND version > 1`,
		} {
			id, err := ids.Parse(sound.Created[order])
			if err == nil {
				err = data.DB.Exec(t.Context(), statement, id.Key())
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		c.hosts[0].Restart()
		wantViolations(t, c.collect(), runExists, decisionHolds, onlyCommitted)
	})
}

func wantViolations(t *testing.T, h *history, rules ...rule) {
	t.Helper()
	found := check(h)
	for _, broken := range rules {
		if !slices.ContainsFunc(found, func(v violation) bool { return v.rule == broken }) {
			t.Errorf("the checker missed a breach of %q, and found %v", broken, found)
		}
	}
}
