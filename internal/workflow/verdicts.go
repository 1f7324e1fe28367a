package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A service may answer 200 and say in the body that the work failed. To fail a run wrongly is worse than to miss that,
// so it counts only where the workflow tests that very member, and the answer is about the workflow's own work.

const bodyOutput = "body"

var (
	// successFlags name the members that say with false that the work failed.
	successFlags  = []string{"ok", "success", "succeeded", "successful", "passed", "healthy"}
	failedStates  = []string{"failed", "failure", "error", "errored", "declined", "rejected", "denied", "unhealthy"}
	successStates = strings.Fields("ok success succeeded successful done complete completed finished ready passed healthy active " +
		"paid settled captured authorized approved accepted confirmed created sent delivered")
	// negatingWords name work that succeeds when a state is "rejected" or a server is not healthy.
	negatingWords = wordsOf("reject rejected decline declined deny denied fail failed stop shutdown drain disable abort kill terminate")
	// nothingToDo matches the reasons for which a refusal leaves things as they were wanted.
	nothingToDo = regexp.MustCompile(`(?i)already|duplicate|name.?taken|no.?change|nothing.?to|not.?modified|up.?to.?date|(^|[ _-])exists`)
	quotedWord  = regexp.MustCompile(`["'](\w+)["']`)
)

// Verdict is a member of a call's body by which its edges tell whether the work failed.
type Verdict struct {
	path []string
	// Failing are the edges that test it and take no success. Lenient ones may take a failure for as good as a success.
	Failing, Lenient []*Edge
}

// String gives the member's path in the node's outputs.
func (v Verdict) String() string { return strings.Join(v.path, ".") }

// SaysFailed reports whether the member plainly says so, for a reason other than that there was nothing to do.
func (v Verdict) SaysFailed(outputs expr.Values) bool {
	value, _ := outputs.At(v.path...)
	if string(value.Real) != "false" && !slices.Contains(failedStates, strings.ToLower(value.Text())) {
		return false
	}
	return !slices.ContainsFunc([]string{"error", "code", "reason", "message"}, func(key string) bool {
		reason, _ := outputs.At(slices.Concat(v.path[:len(v.path)-1], []string{key})...)
		return nothingToDo.Match(reason.Real)
	})
}

// verdictsOf gives the call's verdicts, and the action that they are about: itself, or the one that it checks on.
func (s *sight) verdictsOf(call *Node) (verdicts []Verdict, work *Node) {
	if !s.sendsRequest(call) {
		return nil, nil
	}
	for _, edge := range call.Out {
		for _, d := range s.tests[edge] {
			if s.isVerdict(call, d) && !slices.ContainsFunc(verdicts, func(v Verdict) bool { return slices.Equal(v.path, d.path) }) {
				verdicts = append(verdicts, s.verdictAt(call, d))
			}
		}
	}
	// Where a success stops the run, the failure is what was hoped for.
	verdicts = slices.DeleteFunc(verdicts, func(v Verdict) bool {
		return slices.ContainsFunc(v.Lenient, func(e *Edge) bool { return isFail(e.Target) })
	})
	if len(verdicts) == 0 {
		return nil, nil
	} else if work = s.workCheckedBy(call); work == nil || s.negates(work) {
		return nil, nil
	} else if work != call && s.methodOf(work) == "DELETE" && slices.ContainsFunc(verdicts, Verdict.isFlag) {
		return nil, nil // What was deleted is not meant to be healthy.
	}
	return verdicts, work
}

func (v Verdict) isFlag() bool { return slices.Contains(successFlags, v.path[len(v.path)-1]) }

func (s *sight) methodOf(call *Node) string {
	return strings.ToUpper(s.def.Nodes[call.Index].Item.Get("config").Get("method").Text())
}

// isVerdict leaves out the state of a part, as in body.welcomeMail.status.
func (s *sight) isVerdict(call *Node, d datum) bool {
	if d.owner != outputsOf(call) || len(d.path) < 2 || len(d.path) > 3 || d.path[0] != bodyOutput {
		return false
	}
	key := d.path[len(d.path)-1]
	return (slices.Contains(verdictKeys, key) || slices.Contains(successFlags, key)) &&
		(len(d.path) == 2 || d.path[1] == "data" || d.path[1] == "result" || s.isNamed(call, wordsOf(d.path[1])))
}

func (s *sight) verdictAt(call *Node, member datum) Verdict {
	v := Verdict{path: member.path}
	// An edge that goes by another member may have picked out a harmless reason.
	isOther := func(d datum) bool {
		return d.owner == member.owner && len(d.path) > 1 && d.path[0] == bodyOutput && !d.overlaps(member)
	}
	for _, edge := range call.Out {
		switch tests := s.tests[edge]; {
		case slices.ContainsFunc(tests, isOther):
			v.Lenient = append(v.Lenient, edge)
		case !slices.ContainsFunc(tests, member.overlaps):
		case s.impossible(s.claim(edge), v.success(edge, member)):
			v.Failing = append(v.Failing, edge)
		default:
			v.Lenient = append(v.Lenient, edge)
		}
	}
	return v
}

// success claims that the member says that the work went well, in the edge's own words if it has any.
func (v Verdict) success(edge *Edge, member datum) expr.Claim {
	if v.isFlag() {
		return expr.All(claimOutput(member, edge.Source, expr.Bool(true)), expr.ClaimNamed("truthy "+v.String()))
	}
	var named []expr.Claim
	for _, match := range quotedWord.FindAllStringSubmatch(edge.Condition(), -1) {
		if slices.Contains(successStates, strings.ToLower(match[1])) {
			named = append(named, claimOutput(member, edge.Source, expr.String(match[1])))
		}
	}
	if named == nil {
		return claimOutput(member, edge.Source, expr.String("succeeded"))
	}
	return expr.Any(named...)
}

// workCheckedBy is nil for a lookup of how things stood before, where "failed" may mean that there is nothing to do.
func (s *sight) workCheckedBy(call *Node) *Node {
	if s.acts(call) {
		return call
	}
	earlier, asked := s.leadsTo(call), s.sentBy(call)
	for _, action := range slices.Backward(s.order) {
		if earlier[action.Index] && s.isMain(action) && slices.ContainsFunc(asked, func(d datum) bool {
			s.steps += len(s.sentBy(action))
			return d.node == action || slices.ContainsFunc(s.sentBy(action), d.overlaps)
		}) {
			return action
		}
	}
	return nil
}

// negates goes by the action's names, and by the state that it sets.
func (s *sight) negates(action *Node) bool {
	return s.isNamed(action, negatingWords) || slices.ContainsFunc(s.def.Nodes[action.Index].Item.Get("config").Get("body").Members(), func(member *document.Item) bool {
		// A state that is computed may well be "rejected".
		return slices.Contains(verdictKeys, member.Key) && (strings.Contains(member.Text(), "${") || negatingWords.ends(member.Text()))
	})
}
