package machine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

var (
	catalog = nodes.NewCatalog()
	epoch   = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	ada     = journal.Owner{Tenant: "acme", Subject: identity.Subject{ID: "ada", Tenant: "acme"}}
)

func define(t testing.TB, id, body string) *workflow.Workflow {
	t.Helper()
	wf, err := workflow.Parse(id+".yaml", []byte("id: "+id+"\nversion: 1\n"+body), catalog)
	if err != nil {
		t.Fatalf("%v\n%s", err, body)
	}
	return wf
}

func start(w *simulate.World, workflowID string) *simulate.Run {
	return must.Get(w.Start(workflowID, ada, nil, journal.Limits{}))
}

// vote is a response that closes a gate.
func vote(open *gate.Gate, action string) machine.Vote {
	value := jsontext.Value(`{"action":"` + action + `"}`)
	resolution := &gate.Resolution{Action: action, Decision: gate.DecisionGranted, ResumeValue: value}
	if action == gate.ActionReject {
		resolution.Decision = gate.DecisionRejected
	}
	return machine.Vote{Verdict: gate.Verdict{Gate: open, Resolution: resolution, ResumeValue: expr.Plain(value)}}
}

// nodesOf lists the nodes of a run's facts of one kind.
func nodesOf(run *simulate.Run, kind string) (names []string) {
	for _, e := range run.Facts {
		if e.Kind == kind {
			names = append(names, e.NodeID)
		}
	}
	return names
}

func dump(runs ...*simulate.Run) string {
	var text strings.Builder
	for _, run := range runs {
		for _, e := range run.Facts {
			fmt.Fprintf(&text, "%s %s %s %s\n", run.ID(), e.Kind, e.NodeID, e.Payload)
		}
	}
	return text.String()
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
