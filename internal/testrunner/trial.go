package testrunner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/schedules"
	"github.com/wophost/wophost/internal/triggers"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	tenant         = "test"
	defaultStarter = "tester"
)

// Result is how one case went.
type Result struct {
	File   string `json:"file"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Problems are the differences from what was expected, each at its line of the test file.
	Problems []fault.Problem `json:"problems,omitempty"`
	// Timeline says what happened, in order.
	Timeline []string `json:"timeline"`
}

// Run runs the cases whose names contain the filter, and adds the edges that they take to coverage.
func (f *File) Run(ctx context.Context, filter string, coverage *Coverage) (results []Result, err error) {
	for i := range f.spec.Cases {
		spec := &f.spec.Cases[i]
		if !strings.Contains(strings.ToLower(spec.Name), strings.ToLower(filter)) {
			continue
		}
		t := &trial{
			File: f, spec: spec, start: spec.start, items: map[ids.Bound]int{}, gateByID: map[ids.Bound]*gateRecord{},
			served: map[sequence]int{}, awaited: map[site]machine.Call{}, business: map[ids.Bound]businessResult{},
		}
		if t.play(ctx); ctx.Err() != nil {
			return results, ctx.Err()
		}
		if err := coverage.add(f.Workflows, t.world.Runs); err != nil {
			return results, err
		}
		results = append(results, Result{File: f.Path, Name: spec.Name, Passed: t.report.Count() == 0, Problems: t.report.Problems(), Timeline: t.timeline()})
	}
	return results, nil
}

// trial is one running of one case.
type trial struct {
	*File
	spec   *caseSpec
	report document.Report
	world  *simulate.World
	start  time.Time
	// root is nil if no run began: refusal then says why, unless the trigger left the message out.
	root    *simulate.Run
	refusal error

	// items gives a child of a list, and its descendants, the index of its item.
	items map[ids.Bound]int
	// finding is the latest request for a child, which the next child to start answers.
	finding  machine.FindChild
	served   map[sequence]int
	awaited  map[site]machine.Call
	business map[ids.Bound]businessResult

	calls, notes []expr.Value
	gates        []*gateRecord
	gateByID     map[ids.Bound]*gateRecord
	lines        []string
}

// play stops at the first step that goes otherwise than expected, since what follows would only mislead.
func (t *trial) play(ctx context.Context) {
	if err := t.begin(ctx); err != nil {
		t.report.Add(t.spec.Item.At(), "%v", err)
		return
	}
	for _, step := range t.spec.Steps {
		if err := t.take(ctx, step); err != nil {
			t.report.Add(step.Item.At(), "%v", err)
		}
		if t.report.Count() > 0 {
			return
		}
	}
	t.expect(t.spec.Expect.Item)
}

func (t *trial) begin(ctx context.Context) error {
	wf := t.Workflows[0]
	starter, inputs, refusal := t.starting(wf)
	t.world = simulate.New(t.start, t.Workflows...)
	t.world.Intercept, t.world.Committed = t.intercept, t.narrate
	if refusal == nil && inputs != nil {
		_, refusal = wf.Seed(inputs)
	}
	if t.refusal = refusal; refusal != nil {
		t.log("the start is refused: %s", explain(refusal))
		return nil
	} else if inputs == nil {
		t.log("the trigger leaves the message out")
		return nil
	}
	t.log("%s starts %s", starter.ID, wf.ID)
	var err error
	if t.root, err = t.world.Start(wf.ID, journal.Owner{Tenant: tenant, Subject: starter}, inputs, journal.Limits{}); err != nil {
		return err
	}
	return t.settle(ctx)
}

// starting says who starts the run, and with what. The inputs are nil for a message that starts nothing.
func (t *trial) starting(wf *workflow.Workflow) (starter identity.Subject, inputs expr.Values, refusal error) {
	if t.spec.Trigger == "" {
		inputs = expr.Values{}
		for name, value := range t.spec.Inputs {
			inputs[name] = expr.Plain(value)
		}
		starter = identity.Subject{ID: cmp.Or(t.spec.StartedBy, defaultStarter), Tenant: tenant, Lane: identity.LaneAPIKey, Kind: identity.KindUser}
		return starter, inputs, wf.RefuseUndeclared(inputs)
	}
	trigger := wf.Triggers[slices.IndexFunc(wf.Triggers, func(each workflow.Trigger) bool { return each.ID == t.spec.Trigger })]
	if !trigger.Enabled {
		return starter, nil, fault.New(fault.NotFound, "this trigger is disabled")
	}
	if schedule := trigger.Schedule; schedule != nil {
		t.start = schedule.Timetable.Next(t.start.Add(-time.Second))
		return schedules.Starter(tenant, trigger.ID), schedule.InputsAt(wf, t.start), nil
	}
	header, body := t.spec.Message.content()
	inputs, refusal = triggers.Inputs(wf, trigger.Webhook, header, body)
	return triggers.Starter(tenant, trigger), inputs, refusal
}

// intercept notes what the machine asks for, and answers what depends on the test's people.
func (t *trial) intercept(run *simulate.Run, intent machine.Intent) machine.Command {
	switch i := intent.(type) {
	case machine.CheckGate:
		return machine.RaiseGate{Gate: i.Gate, Undecidable: t.people.undecidable(i.Gate)}
	case machine.OpenGate:
		record := &gateRecord{site: site{run, i.Gate.NodeID}, gate: i.Gate}
		t.gates, t.gateByID[i.Gate.ID] = append(t.gates, record), record
	case machine.CloseGate:
		record := t.gateByID[i.Gate.ID]
		record.gate, record.resolution, record.closedAt = i.Gate, i.Resolution, t.world.Now()
	case machine.Remind:
		for _, alarm := range i.Alarms {
			if record := t.gateByID[i.Gate.ID]; slices.Contains(i.Gate.Request.Reminders, alarm) {
				record.reminders++
				t.log("%s sends a reminder", t.label(record.site))
			} else {
				t.log("%s escalates", t.label(record.site))
			}
		}
	case machine.FindChild:
		t.finding = i
	case machine.StartChild:
		if run.Workflow().Node(t.finding.NodeID).Step.Traits().ForEach {
			t.items[i.ID] = t.finding.Item
		} else if item, inList := t.items[run.ID()]; inList {
			t.items[i.ID] = item
		}
	case machine.SendNote:
		queued := t.people.address(i)
		if queued.Stranger == "" && queued.TooMany == 0 {
			t.observeNote(site{run, i.NodeID}, queued)
		}
		return queued
	}
	return nil
}

// explain gives an error as a client of the host would read it.
func explain(err error) string {
	if known := fault.From(err); known.Code != fault.Internal {
		return known.Message
	}
	return fmt.Sprint(err)
}
