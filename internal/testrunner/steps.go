package testrunner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/machine"
)

// take carries out one step, and lets the runs do all that follows from it at once.
func (t *trial) take(ctx context.Context, step stepSpec) error {
	if step.verb == "expect" {
		t.expect(step.Expect.Item)
		return nil
	}
	if t.root == nil {
		return errors.New("no run was started")
	}
	var err error
	switch step.verb {
	case "pass":
		return t.pass(ctx, step)
	case "cancel":
		t.log("the run is cancelled")
		err = t.world.Do(t.root, machine.Cancel{By: defaultStarter})
	case "post":
		err = t.post(ctx, step)
	default:
		err = t.respond(ctx, step)
	}
	switch _, isAmbiguous := errors.AsType[ambiguity](err); {
	case isAmbiguous:
		return err
	case err == nil && step.Refused != "":
		return fmt.Errorf("want a refusal with %q, but this was taken", step.Refused)
	case err == nil:
		return t.settle(ctx)
	case step.Refused == "":
		return fmt.Errorf("this was refused: %s", explain(err))
	case !strings.Contains(explain(err), step.Refused):
		return fmt.Errorf("want a refusal with %q, got %q", step.Refused, explain(err))
	}
	t.log("that is refused: %s", explain(err))
	return nil
}

// pass stops at each timer, since a call that one sets off must be answered at that time.
func (t *trial) pass(ctx context.Context, step stepSpec) error {
	for left := step.span; left > 0; {
		span := min(left, t.world.UntilNext())
		if err := t.world.Pass(span); err != nil {
			return err
		}
		if err := t.settle(ctx); err != nil {
			return err
		}
		left -= span
	}
	return nil
}

// ambiguity is a step that could mean several things. It is the test's mistake, and no refusal.
type ambiguity struct{ error }

// names reports whether a step is about a site.
func (t *trial) names(step stepSpec, at site) bool {
	item, inList := t.items[at.run.ID()]
	return t.nameOf(at.run.Workflow(), at.nodeID) == step.node && (step.Index == nil || inList && item == *step.Index)
}

// only picks the site that a step means. Outside a list, of several the oldest is meant.
func (t *trial) only(step stepSpec, sites []site, waitsFor string) (site, error) {
	if len(sites) == 0 {
		name := step.node
		if step.Index != nil {
			name += fmt.Sprintf("[%d]", *step.Index)
		}
		return site{}, fmt.Errorf("%s is not waiting for %s", name, waitsFor)
	}
	if len(sites) > 1 && t.label(sites[0]) != t.label(sites[1]) {
		return site{}, ambiguity{fmt.Errorf("%s and %s both wait; say which with the key item", t.label(sites[0]), t.label(sites[1]))}
	}
	return sites[0], nil
}

func (t *trial) respond(ctx context.Context, step stepSpec) error {
	var open []site
	for _, record := range t.gates {
		if record.closedAt.IsZero() && t.names(step, record.site) {
			open = append(open, record.site)
		}
	}
	at, err := t.only(step, open, "an answer")
	if err != nil {
		return err
	}
	g, err := at.run.Gate(at.nodeID, ids.Bound{})
	if err != nil {
		return err
	}
	var person identity.Member
	if step.By != "" {
		person, _ = t.people.find(step.By)
		t.log("%s: %s by %s", t.label(at), step.verb, step.By)
	} else if t.log("%s: %s", t.label(at), step.verb); g.Request.Policy.Restricted() {
		return ambiguity{errors.New("not everyone may decide this gate; say who does with the key by")}
	}
	env := gate.Env{Now: t.world.Now(), People: t.people, Revise: at.run.Reviser(at.nodeID, at.run, t.linker.Link), Cancelled: ctx.Err}
	verdict, err := g.Decide(person, "test", resumeValue(step, g.Revision).Real, env)
	if err != nil {
		return err
	}
	if verdict.Gate != nil {
		t.gateByID[g.ID].gate = verdict.Gate
	}
	return t.world.Do(at.run, machine.Vote{Verdict: verdict})
}

// resumeValue is what a person who sees the latest revision would send.
func resumeValue(step stepSpec, revision int) expr.Value {
	if step.verb == "answer" {
		return expr.Plain(step.Value)
	}
	members := expr.Values{"action": expr.String(step.verb), "revision": expr.Int(int64(revision))}
	if step.Comment != "" {
		members["feedback"] = expr.String(step.Comment)
	}
	switch step.verb {
	case "edit":
		members["action"], members["editedArtifactData"] = expr.String(gate.ActionEditAccept), expr.Plain(step.Artifact)
	case "refine":
		members["refineFeedback"] = expr.Values{"scope": expr.String("whole"), "text": expr.String(step.Comment)}.Object()
	}
	for name, value := range step.With {
		members[name] = expr.Plain(value)
	}
	return members.Object()
}

func (t *trial) post(ctx context.Context, step stepSpec) error {
	var waiting []site
	for _, run := range t.world.Runs {
		at := site{run, t.nodes[step.node].ID}
		if _, sent := t.awaited[at]; sent && t.names(step, at) && run.IsActive(at.nodeID) {
			waiting = append(waiting, at)
		}
	}
	at, err := t.only(step, waiting, "a result")
	if err != nil {
		return err
	}
	t.log("%s gets its result", t.label(at))
	call := t.awaited[at]
	result, err := call.Performer.(nodes.Receiver).Receive(ctx, call.Attempt, step.Value)
	if err != nil {
		return err
	}
	return t.world.Post(call, result)
}
