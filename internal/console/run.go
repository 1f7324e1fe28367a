package console

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/outbox"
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
	Events       []runs.Event
	// Earlier and Later link to the rest of a long timeline.
	Earlier, Later string
	Deliveries     outbox.Page
}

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
		follower := c.Runs.Follow(id)
		defer follower.Close()
		if _, err := follower.Next(v.Context(), after, liveWait); err != nil {
			return err
		}
	}
	run, err := c.readRun(v, id)
	if err != nil {
		return err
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
	ctx := v.Context()
	if run.Snapshot, err = c.Runs.Get(ctx, id); err != nil {
		return run, err
	}
	from, paging := v.sequence("from")
	if !paging {
		from = max(run.LastSequence+1-timelineEvents, 0)
	}
	run.history, err = c.readHistory(ctx, id, func(event runs.Event) {
		if from <= event.Sequence && event.Sequence < from+timelineEvents {
			run.Events = append(run.Events, event)
		}
	})
	if err != nil && !run.Quarantined {
		return run, err
	}
	if from > 0 {
		run.Earlier = "?from=" + strconv.FormatInt(max(from-timelineEvents, 0), 10)
	}
	if next := from + timelineEvents; next <= run.LastSequence {
		run.Later = "?from=" + strconv.FormatInt(next, 10)
	}
	if err := run.drawGraph(v.URL.Query()); err != nil {
		return run, err
	}
	if err := c.readStepInputs(v, &run); err != nil {
		return run, err
	}
	if run.ForkMode != "" {
		if run.Forker, err = c.nameOf(ctx, run.ForkedBy); err != nil {
			return run, err
		}
	}
	run.InEffect = inputsInEffect(run.Snapshot)
	if run.Starter, err = c.nameOf(ctx, run.Owner.Subject); err != nil {
		return run, err
	}
	if run.Requests, err = c.readRequests(v, run.history); err != nil {
		return run, err
	}
	budget := maxShownChildren
	if run.Children, err = c.readChildren(ctx, run.history, &budget); err != nil {
		return run, err
	}
	run.MoreChildren = len(run.history.children) - len(run.Children)
	if c.may(v, "listDeliveries") {
		run.Deliveries, err = c.Outbox.Deliveries(ctx, id.Tenant, outbox.Filter{RunID: id, Limit: 10})
	}
	return run, err
}

// drawGraph selects the node that was asked for, or else the one that failed or waits.
func (r *runDetail) drawGraph(query url.Values) error {
	var states map[string]string
	if err := json.Unmarshal(r.NodeStates, &states); err != nil {
		return err
	}
	candidates := []string{query.Get("node"), r.FailedNode, r.CurrentNodeID}
	for _, node := range r.Workflow.Nodes {
		if state := states[node.ID]; state == "suspended" || state == "retrying" || state == "running" {
			candidates = append(candidates, node.ID)
		}
	}
	r.Graph = newGraph(r.Workflow, cmp.Or(candidates...))
	r.Graph.OfRun, r.Graph.States = true, states
	if r.Graph.Selected != nil {
		r.Step = r.step(r.Graph.Selected.ID)
	}
	return nil
}

// readStepInputs shows what a definition holds only to someone who may read definitions.
func (c *console) readStepInputs(v *visit, run *runDetail) (err error) {
	switch {
	case !c.may(v, "getWorkflow"):
		run.Graph.Settings = nil
	case run.Step != nil && run.Step.started > 0:
		run.StepInputs, err = c.Runs.NodeInputs(v.Context(), run.RunID, run.Graph.Selected.ID, run.Step.started)
	}
	return err
}

// nameOf is what people call someone: the name on record or at their identity provider, or else their id.
func (c *console) nameOf(ctx context.Context, subject auth.Subject) (string, error) {
	member, err := c.Approvers.Lookup(ctx, subject.Tenant, identity.Of(subject))
	return cmp.Or(member.Name, subject.Name()), err
}

func (c *console) readRequests(v *visit, h *history) (requests []interrupt.View, err error) {
	for _, id := range h.requests[max(len(h.requests)-maxShownRequests, 0):] {
		switch request, err := c.Interrupts.Get(v.Context(), *v.viewer, id, 0); {
		case err == nil:
			requests = append(requests, request)
		case !fault.Is(err, fault.NotFound): // a fork names its source's requests, which may have been pruned
			return nil, err
		}
	}
	return requests, nil
}

// child is a run that another has started, with its own.
type child struct {
	runs.Snapshot
	Children []child
}

// Waits reports whether it waits for a person itself.
func (c child) Waits() bool { return waitsForResponse(c.Status) }

func openIn(children []child) *ids.Bound {
	for _, child := range children {
		if child.Waits() {
			return &child.RunID
		}
		if open := openIn(child.Children); open != nil {
			return open
		}
	}
	return nil
}

// readChildren goes down only into those that have not completed, where the wait or the failure is.
func (c *console) readChildren(ctx context.Context, h *history, budget *int) (children []child, err error) {
	shown := h.children[max(len(h.children)-*budget, 0):]
	*budget -= len(shown)
	for _, id := range shown {
		snapshot, err := c.Runs.Get(ctx, id)
		if fault.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		next := child{Snapshot: snapshot}
		if snapshot.Status != runs.Completed && len(snapshot.Workflow.Calls) > 0 {
			below, err := c.readHistory(ctx, id, func(runs.Event) {})
			if err != nil {
				return nil, err
			}
			if next.Children, err = c.readChildren(ctx, below, budget); err != nil {
				return nil, err
			}
		}
		children = append(children, next)
	}
	return children, nil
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
	var given, current map[string]jsontext.Value
	_, _ = json.Unmarshal(run.Inputs, &given), json.Unmarshal(run.Variables, &current) // both are objects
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
	for _, member := range form.Members(run.Inputs) {
		if given[member.Name] != nil {
			inputs = append(inputs, input{Member: member})
		}
	}
	return inputs
}
