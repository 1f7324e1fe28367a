package machine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/simulate"
	"github.com/wophost/wophost/internal/workflow"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

const randomChild = `
nodes: [{id: gate, type: core.approvalGate, config: {timeout: 3h}}, {id: pay, type: core.conformance.side-effect}]
edges: [gate -> pay]`

// randomGraph makes up to seven nodes, with every kind of wait, conditions, every trigger rule and, if asked, cycles.
func randomGraph(random *rand.Rand, cyclic bool) string {
	size := 3 + random.IntN(5)
	text := "settings: {maxRetries: 1}\nvariables: [{name: n, type: number, defaultValue: 0, input: true}, {name: secret, type: string, sensitive: true}]\nnodes:\n"
	rules := make([]string, size)
	for i := range size {
		const gate = "type: core.approvalGate, config: {title: Go, timeout: 3h, reminders: [2h]}"
		text += fmt.Sprintf("  - {id: n%d, %s}\n", i, pick(random, gate, gate, gate, "type: core.noop", "type: core.fail",
			"type: core.delay, config: {ms: 3600000}", `type: core.identity, inputs: {copy: "${secret}"}`,
			`type: core.setVariable, config: {name: n, value: "${n + 1}"}`, "type: core.conformance.side-effect",
			"type: core.subWorkflow, config: {workflowId: child}"))
		rules[i] = pick(random, "all_success", "all_success", "all_success", "any_success", "all_complete", "none_failed", "any_failed")
	}
	text += "edges:\n"
	for to := 1; to < size; to++ {
		parent := random.IntN(to)
		for from := range size {
			if from == parent || from < to && random.IntN(4) == 0 || cyclic && from > to && random.IntN(8) == 0 {
				condition := pick(random, "", "", "", ", condition: n < 2", ", condition: n > 0")
				text += fmt.Sprintf("  - {from: n%d, to: n%d, triggerRule: %s%s}\n", from, to, rules[to], condition)
			}
		}
	}
	return text
}

// loadableGraph draws again, a few times, for a graph that is refused for leading round a gate.
func loadableGraph(random *rand.Rand, cyclic bool) (graph string) {
	for range 20 {
		graph = randomGraph(random, cyclic)
		if _, err := workflow.Parse("", []byte("id: random\n"+graph), catalog); err == nil {
			break
		}
	}
	return graph
}

// TestRandomRuns drives 1,000 runs and a fork of each, with commits that end at random places.
func TestRandomRuns(t *testing.T) {
	child := define(t, "child", randomChild)
	for seed := range uint64(250) {
		random := rand.New(rand.NewPCG(seed, 1))
		cyclic := seed%2 == 1
		graph := loadableGraph(random, cyclic)
		wf := define(t, "random", graph)
		for range 4 {
			w := simulate.New(epoch, wf, child)
			w.EndSlice = func() bool { return random.IntN(4) == 0 }
			d := driver{World: w, random: random, rebuilt: map[*simulate.Run]*rebuilt{}}
			if err := d.runAndFork(cyclic); err != nil {
				t.Fatalf("seed %d: %v\n%s\n%s", seed, err, graph, dump(w.Runs...))
			}
		}
	}
}

type driver struct {
	*simulate.World
	random  *rand.Rand
	rebuilt map[*simulate.Run]*rebuilt
}

func (d driver) runAndFork(cyclic bool) error {
	run, err := d.Start("random", ada, expr.Values{"secret": expr.String("hush")}, journal.Limits{Executions: 20})
	if err == nil {
		err = d.drive(run)
	}
	if err == nil && !cyclic {
		err = checkRejectionsHeld(run)
	}
	if err != nil {
		return err
	}
	mode, asked := pick(d.random, journal.Replay, journal.Branch), len(d.Runs)+len(d.Calls)
	fork, err := d.Fork(run, mode, d.random.Int64N(run.LastSequence()+1), ada.Subject)
	if err == nil && mode == journal.Replay && len(d.Runs)+len(d.Calls)+len(d.Gates) != asked+1 {
		err = errors.New("a replay asked, called or started something")
	}
	if err != nil {
		return err
	}
	return d.drive(fork)
}

// drive sends random commands until the run ends.
func (d driver) drive(run *simulate.Run) error {
	for range 500 {
		if run.Ended() {
			return errors.Join(d.Pass(0), d.checkEnd(run), d.checkRebuilt())
		}
		if err := errors.Join(d.act(run), d.checkRebuilt()); err != nil {
			return err
		}
	}
	return errors.New("the run is stuck")
}

// act makes one commit at most, so commands also land between the slices of other work.
func (d driver) act(run *simulate.Run) (err error) {
	paused := run.Status() == machine.Paused
	switch roll := d.random.IntN(40); {
	case run.Stopping():
		err = d.Commit(run)
	case roll == 0:
		err = d.Commit(run, machine.Cancel{})
	case paused && roll < 20:
		err = d.Commit(run, machine.Resume{})
	case !paused && roll < 4:
		err = d.Commit(run, machine.Pause{DrainPolicy: pick(d.random, journal.Immediate, journal.DrainCurrentNode)})
	case len(d.Calls) > 0 && roll < 25:
		call := d.Calls[0]
		ended := machine.AttemptEnded{NodeID: call.NodeID, Lease: call.Lease, Lost: roll%7 == 0}
		if d.Calls = d.Calls[1:]; roll%3 == 0 {
			ended.Err = &nodes.Failure{Code: fault.Validation, Message: "refused", Retryable: true}
		}
		if err = d.Commit(d.Run(call.RunID), ended); errors.Is(err, machine.ErrSuperseded) {
			err = nil
		}
	case len(d.Gates) > 0 && roll < 34:
		if open := pick(d.random, d.Gates...); !d.Run(open.RunID).Stopping() {
			err = d.Commit(d.Run(open.RunID), vote(open, pick(d.random, gate.ActionAccept, gate.ActionAccept, gate.ActionReject)))
		}
	default:
		err = d.Pass(pick(d.random, 0, 61*time.Minute))
	}
	return err
}

func (d driver) checkEnd(run *simulate.Run) error {
	switch last := run.Facts[len(run.Facts)-1]; {
	case last.Kind != "run."+string(run.Status()):
		return fmt.Errorf("the log ends with %s", last.Kind)
	case run.Status() == machine.Completed && run.Undecided() != "":
		return fmt.Errorf("the run completed and left %s undecided", run.Undecided())
	case len(d.Gates) > 0:
		return errors.New("a gate was left open")
	case slices.ContainsFunc(d.Runs, func(r *simulate.Run) bool { return !r.Ended() }):
		return errors.New("a child was left running")
	case slices.ContainsFunc(run.Facts, func(e journal.Entry) bool { return strings.Contains(string(e.Payload), "hush") }):
		return errors.New("an event shows a sensitive value")
	}
	return nil
}

// rebuilt is a run's state as another host would have it, from stored lines alone.
type rebuilt struct {
	*machine.State
	reader journal.Reader
	facts  int
}

type noSealing struct{}

func (noSealing) Seal(_ string, plain []byte) []byte           { return plain }
func (noSealing) Open(_ string, sealed []byte) ([]byte, error) { return sealed, nil }

func (d driver) checkRebuilt() error {
	for _, run := range d.Runs {
		other := d.rebuilt[run]
		if other == nil {
			other = &rebuilt{State: machine.New(run.ID(), run.Workflow()), reader: journal.Reader{Sealer: noSealing{}}}
			d.rebuilt[run] = other
		}
		if other.facts == len(run.Facts) {
			continue
		}
		row, _ := journal.Row(noSealing{}, "acme", run.Facts[other.facts:])
		for _, r := range must.Get(journal.Parse(row)) {
			if err := other.Apply(must.Get(other.reader.Decode(context.Background(), r))); err != nil {
				return err
			}
		}
		other.facts = len(run.Facts)
		if got, want := other.Fingerprint(), run.Fingerprint(); got != want {
			return fmt.Errorf("rebuilt from the log:\n%s\nlive:\n%s", got, want)
		}
	}
	return nil
}

// checkRejectionsHeld works out from the log alone what a rejection shuts off.
// Only a failure edge, or any_success with another source that completed, leads on.
func checkRejectionsHeld(run *simulate.Run) error {
	ran, succeeded := nodesOf(run, "node.started"), nodesOf(run, "node.completed")
	shut := map[*workflow.Node]bool{}
	for _, e := range run.Facts {
		if resolved, is := e.Fact.(*journal.InterruptResolved); is && resolved.Decision == gate.DecisionRejected {
			shut[run.Workflow().Node(e.NodeID)] = true
		}
	}
	for _, n := range run.Workflow().Nodes {
		behind := slices.ContainsFunc(n.In, func(e *workflow.Edge) bool { return shut[e.Source] })
		alternative := n.Rule == workflow.AnySuccess &&
			slices.ContainsFunc(n.In, func(e *workflow.Edge) bool { return slices.Contains(succeeded, e.Source.ID) })
		switch {
		case !behind:
		case !slices.Contains(ran, n.ID):
			shut[n] = true
		case n.Rule != workflow.AnyFailed && n.Rule != workflow.AllComplete && !alternative:
			return fmt.Errorf("%s ran behind a rejected gate", n.ID)
		}
	}
	return nil
}
