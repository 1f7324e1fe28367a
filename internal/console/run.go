package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/rawjson"
	"github.com/wophost/wophost/internal/runs"
)

const (
	timelineEvents = 100
	// liveWait is short because votes, children and deliveries change without an event to end the wait.
	liveWait = 3 * time.Second
	// These bound the reading for one page. Graph and timeline lead to the rest.
	maxShownRequests = 20
	maxShownChildren = 30
)

// runDetail is the page of one run.
type runDetail struct {
	runs.Snapshot
	*history
	// Retry is set for a run that went wrong.
	Retry *runs.RetryPreview
	// Waits says why it has not ended.
	Waits runs.Waits
	// Forker is set with ForkMode.
	Starter, Forker string
	Graph           graph
	InEffect        []input
	// Step is the history of the selected node.
	Step *step
	// StepInputs is what it was last given.
	StepInputs jsontext.Value
	Requests   []interrupt.View
	Children   []child
	// MoreChildren counts those that are not listed.
	MoreChildren int
	Events       []timelineEvent
	// Earlier and Later link to the rest of a long timeline.
	Earlier, Later string
	Deliveries     outbox.Page

	// whole is the address of this page with no value cut short, or empty if this is that page.
	whole string
	// states holds each node's.
	states map[string]string
}

// timelineEvent keeps of an event what the timeline shows, as a payload may be a megabyte.
type timelineEvent struct {
	Sequence              int64
	Type, NodeID, Excerpt string
	At                    time.Time
	Child, Request        ids.Bound
}

func onTimeline(event runs.Event) timelineEvent {
	shown := timelineEvent{Sequence: event.Sequence, Type: event.Type, NodeID: event.NodeID, At: event.At, Excerpt: excerpt(event.Payload)}
	switch event.Type {
	case "node.dispatched":
		shown.Child = readPayload(event).ChildRunID
	case "node.suspended":
		shown.Request = readPayload(event).InterruptID
	}
	return shown
}

// Shown arranges one of the run's values.
func (r runDetail) Shown(value jsontext.Value) shownValue { return describeBriefly(value, r.whole) }

// Open is the request that the run waits for, itself or in a child, if there is one.
func (r runDetail) Open() *ids.Bound {
	if waitsForResponse(r.Status) {
		return &r.RunID
	}
	return openIn(r.Children)
}

func waitsForResponse(status runs.Status) bool {
	return status == runs.WaitingApproval || status == runs.WaitingInput
}

// NodeName falls back on the id.
func (r runDetail) NodeName(id string) string {
	if node := r.Workflow.Node(id); node != nil && node.Name != "" {
		return node.Name
	}
	return id
}

// sequence reads an event's number from the query.
func (v *visit) sequence(name string) (int64, bool) {
	number, err := strconv.ParseUint(v.query(name), 10, 32)
	return int64(number), err == nil
}

func (c *console) showRun(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	if after, ok := v.sequence("after"); ok {
		v.endTurn()
		follower := c.Runs.Follow(id)
		defer follower.Close()
		if _, err := follower.Next(v.Context(), after, liveWait); err != nil {
			return err
		}
		if err := c.awaitTurn(v, id.Tenant); err != nil {
			return err
		}
	}
	run, err := c.readRun(v, id)
	if err != nil {
		return err
	}
	if query := v.URL.Query(); !query.Has("whole") {
		query.Del("after")
		query.Set("whole", "1")
		run.whole = "?" + query.Encode()
	}
	p := page{Template: "run", Title: run.WorkflowID + " run", Scripted: true, Data: run}
	if !run.Status.Terminal() {
		query := v.URL.Query()
		query.Set("after", strconv.FormatInt(run.LastSequence, 10))
		p.Live = itemPath("runs", id) + "?" + query.Encode()
	}
	return c.render(v, p)
}

func (c *console) readRun(v *visit, id ids.Bound) (run runDetail, err error) {
	if run.Snapshot, err = c.Runs.Get(v.Context(), id); err != nil {
		return run, err
	}
	run.InEffect = inputsInEffect(run.Snapshot)
	for _, read := range []func(*visit, *runDetail) error{
		c.readTimeline, c.readGraph, c.readPeople, c.readRequests, c.readFamily, c.readDeliveries, c.readRetry, c.readWaits,
	} {
		if err := read(v, &run); err != nil {
			return run, err
		}
	}
	return run, nil
}

// readTimeline reads the history too, on which the other parts build.
func (c *console) readTimeline(v *visit, run *runDetail) (err error) {
	from, paging := v.sequence("from")
	if !paging {
		from = max(run.LastSequence+1-timelineEvents, 0)
	}
	if from > 0 {
		run.Earlier = "?from=" + strconv.FormatInt(max(from-timelineEvents, 0), 10)
	}
	if next := from + timelineEvents; next <= run.LastSequence {
		run.Later = "?from=" + strconv.FormatInt(next, 10)
	}
	if err := json.Unmarshal(run.NodeStates, &run.states); err != nil {
		return err
	}
	run.history, err = c.readHistory(v.Context(), run.RunID, cmp.Or(v.query("node"), run.activeNode()), func(event runs.Event) {
		if from <= event.Sequence && event.Sequence < from+timelineEvents {
			run.Events = append(run.Events, onTimeline(event))
		}
	})
	if run.Quarantined {
		return nil // its page must open all the same, to cancel it
	}
	return err
}

func (c *console) readPeople(v *visit, run *runDetail) (err error) {
	if run.Starter, err = c.nameOf(v.Context(), run.Owner.Subject); err != nil {
		return err
	}
	if run.ForkMode != "" {
		if run.Forker, err = c.nameOf(v.Context(), run.ForkedBy); err != nil {
			return err
		}
	}
	run.Stop.CancelledBy, err = c.nameOfID(v.Context(), run.RunID.Tenant, run.Stop.CancelledBy)
	return err
}

func (c *console) readFamily(v *visit, run *runDetail) (err error) {
	run.Children, err = c.readChildren(v.Context(), run.history, new(maxShownChildren))
	run.MoreChildren = len(run.children) - len(run.Children)
	return err
}

func (c *console) readWaits(v *visit, run *runDetail) (err error) {
	if !run.Status.Terminal() && !run.Quarantined {
		run.Waits, err = c.Runs.Waits(v.Context(), *v.viewer, run.RunID)
	}
	return err
}

func (c *console) readDeliveries(v *visit, run *runDetail) (err error) {
	if c.may(v, "listDeliveries") {
		run.Deliveries, err = c.Outbox.Deliveries(v.Context(), run.RunID.Tenant, outbox.Filter{RunID: run.RunID, Limit: 10})
	}
	return err
}

// activeNode is the node that the run waits at or is running, if there is one.
func (r runDetail) activeNode() string {
	if r.CurrentNodeID != "" {
		return r.CurrentNodeID
	}
	for _, node := range r.Workflow.Nodes {
		if state := r.states[node.ID]; state == "suspended" || state == "retrying" || state == "running" {
			return node.ID
		}
	}
	return ""
}

// readGraph selects the node that was asked for, or else the one that failed or waits.
func (c *console) readGraph(v *visit, run *runDetail) (err error) {
	selected := cmp.Or(v.query("node"), run.FailedNode, run.activeNode())
	run.Graph, run.Step = newGraph(run.Workflow, selected), run.steps[selected]
	run.Graph.OfRun, run.Graph.States = true, run.states
	switch {
	case !c.may(v, "getWorkflow"): // both would show what the definition holds
		run.Graph.Settings = nil
	case run.Graph.Selected != nil && run.Step != nil && run.Step.started > 0:
		run.StepInputs, err = c.Runs.NodeInputs(v.Context(), run.RunID, selected, run.Step.started)
	}
	return err
}

func (c *console) readRequests(v *visit, run *runDetail) error {
	for _, id := range run.requests[max(len(run.requests)-maxShownRequests, 0):] {
		switch request, err := c.Interrupts.Get(v.Context(), *v.viewer, id, 0); {
		case err == nil:
			run.Requests = append(run.Requests, request)
		case !fault.Is(err, fault.NotFound): // a fork names its source's requests, which may have been pruned
			return err
		}
	}
	return nil
}

// input is a variable as the run has it now.
type input struct {
	form.Member
	// Note says where the value came from, unless it was given.
	Note string
	// Given is set when the run has changed it since.
	Given jsontext.Value
}

func inputsInEffect(run runs.Snapshot) (inputs []input) {
	given, current := maps.Collect(rawjson.Members(run.Inputs)), maps.Collect(rawjson.Members(run.Variables))
	for _, variable := range run.Workflow.Variables {
		in := input{Member: form.Member{Name: variable.Name, Value: current[variable.Name]}}
		first, wasGiven := given[variable.Name]
		if !wasGiven {
			first = variable.Default
		}
		switch delete(given, variable.Name); {
		case in.Value == nil:
			continue
		case first == nil:
			in.Note = "set by the run"
		case !variable.Sensitive && !expr.Equal(first, in.Value):
			in.Note, in.Given = "at first", first
		case !wasGiven:
			in.Note = "default"
		}
		inputs = append(inputs, in)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		inputs = append(inputs, input{Member: form.Member{Name: name, Value: given[name]}})
	}
	return inputs
}
