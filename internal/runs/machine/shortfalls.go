package machine

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// A child that only reports its failure completes. It tells its parent, which takes that for the failure that it is.

// Shortfall is a failure, or an answer of no, that nothing in a completed run made up for.
type Shortfall struct {
	journal.Failure
	// Variables may say how it went. Set are those that have a value meant for this case.
	Variables, Set []string
	// InOutputs says that the run's outputs tell of it.
	InOutputs bool
	// IsMessage says that all that failed is a message.
	IsMessage bool
}

func (s *State) shortfalls() (all []Shortfall) {
	for i := range s.nodes {
		n := &s.nodes[i]
		rule := n.Shortfall()
		if rule == nil {
			continue
		}
		why := s.fellShort(n)
		if why == nil || rule.IsMinor && !s.cutOffMain(n) {
			continue
		}
		ran := s.ranAfter(n)
		if s.isMadeUp(n, ran) {
			continue
		}
		short := Shortfall{Failure: *why, IsMessage: rule.IsMessage && !rule.IsMinor}
		if len(all) < maxToldShortfalls {
			s.noteHowItIsTold(&short, n, ran)
		}
		all = append(all, short)
	}
	return all
}

// maxToldShortfalls bounds the lists of variables in a report. Further shortfalls count as unheeded.
const maxToldShortfalls = 64

func (s *State) noteHowItIsTold(short *Shortfall, n *node, ran []bool) {
	for _, setter := range n.Shortfall().Setters {
		for _, name := range setter.Step.Traits().Sets {
			short.Variables = append(short.Variables, name)
			// A default may stand in for what a lookup was to give.
			if ran[setter.Index] && setter != n.Node || n.Step.Traits().ReadOnly && s.variables[name].Real != nil {
				short.Set = append(short.Set, name)
			}
		}
	}
	short.InOutputs = n.isTerminal() || slices.ContainsFunc(s.workflow.Nodes, func(later *workflow.Node) bool {
		return ran[later.Index] && later.Step.Traits().Echoes && len(later.Out) == 0
	})
}

// fellShort says how the node's latest execution did, or is nil. A child's refusal has its own way up.
func (s *State) fellShort(n *node) *journal.Failure {
	if n.phase != failed && n.phase != completed || n.outcome != "" {
		return nil
	}
	because := func(code fault.Code, how string) *journal.Failure {
		return &journal.Failure{Code: code, Message: fmt.Sprintf("%q in %s %s", n.ID, s.workflow.ID, how)}
	}
	traits := n.Step.Traits()
	if code, has := n.outputs.At("error", "code"); has && (n.phase == failed || traits.SideEffect) {
		if slices.ContainsFunc(n.Shortfall().Expected, func(e *workflow.Edge) bool { return s.edges[e.Index].signal == succeeded }) {
			return nil
		}
		message, _ := n.outputs.At("error", "message")
		return because(fault.Code(code.Text()), "failed ("+expr.Plain(message.Logged()).Text()+")")
	} else if member := n.Shortfall().Refusal(n.outputs); member != "" {
		return because(fault.RunStateConflict, fmt.Sprintf("was answered no (by its %q)", member))
	} else if member := s.failedVerdict(n); member != "" {
		return because(fault.RunStateConflict, fmt.Sprintf("was told of a failure (by its %q)", member))
	} else if traits.ForEach && string(n.outputs["failed"].Real) != "0" {
		return because(fault.RunStateConflict, "has items that failed")
	} else if n.Heed().Status && n.outputs["childStatus"].Text() != string(Completed) {
		return because(fault.RunStateConflict, "has a child that did not complete")
	}
	return nil
}

// failedVerdict gives the member by which a 2xx body says that this run's work failed, or "".
func (s *State) failedVerdict(n *node) (member string) {
	rule := n.Shortfall()
	if rule.Work == nil || s.nodes[rule.Work.Index].phase != completed {
		return ""
	}
	isTaken := func(e *workflow.Edge) bool { return taken(e, s.edges[e.Index].signal) }
	for _, v := range rule.Verdicts {
		if v.SaysFailed(n.outputs) && (slices.ContainsFunc(v.Failing, isTaken) || !slices.ContainsFunc(v.Lenient, isTaken)) {
			return v.String()
		}
	}
	return ""
}

// ranAfter marks the node, and those that completed because of how it ended.
func (s *State) ranAfter(n *node) []bool {
	return s.reachable([]*node{n}, func(from *node) (next []*workflow.Node) {
		for _, e := range from.Out {
			if p := s.nodes[e.Target.Index].phase; taken(e, s.edges[e.Index].signal) && (p == completed || p == failed) {
				next = append(next, e.Target)
			}
		}
		return next
	})
}

// cutOffMain reports whether a main action was skipped for the node's failure.
func (s *State) cutOffMain(n *node) bool {
	cut := s.reachable([]*node{n}, func(from *node) (next []*workflow.Node) {
		for _, e := range from.Out {
			if target := &s.nodes[e.Target.Index]; target.Rule != workflow.AnyFailed && target.phase == skipped && target.inbound.afterFailure() {
				next = append(next, e.Target)
			}
		}
		return next
	})
	return slices.ContainsFunc(s.workflow.Nodes, func(other *workflow.Node) bool { return cut[other.Index] && other.IsMain() })
}

// isMadeUp counts a remedy that failed too, since that is a shortfall of its own or was made up for in turn.
func (s *State) isMadeUp(n *node, ran []bool) bool {
	rule := n.Shortfall()
	hasRun := func(other *workflow.Node) bool { return ran[other.Index] }
	isRemedy := func(other *workflow.Node) bool {
		return ran[other.Index] && (s.nodes[other.Index].phase == completed || other.Shortfall() != nil && !other.Shortfall().IsMinor)
	}
	if slices.ContainsFunc(rule.Remedies, isRemedy) || slices.ContainsFunc(rule.Lookups, isRemedy) && !slices.ContainsFunc(rule.Reports, func(report *workflow.Node) bool {
		return hasRun(report) && !slices.ContainsFunc(report.In, func(e *workflow.Edge) bool { return e.Source == n.Node })
	}) {
		return true
	}
	// Another way got to the same join.
	return slices.ContainsFunc(n.Out, func(out *workflow.Edge) bool {
		return out.Target.Rule == workflow.AnySuccess && slices.ContainsFunc(out.Target.In, func(e *workflow.Edge) bool {
			return !ran[e.Source.Index] && s.edges[e.Index].signal == succeeded
		})
	})
}

// unheeded gives the failure that a completed child only reported, if this run would go on as after a success.
func (t *Turn) unheeded(n *node, call *journal.ChildCall, c ChildChanged) *journal.Failure {
	heed, isList := n.Heed(), n.list != nil
	var above journal.ParentLink
	if t.header.Parent != nil {
		above = *t.header.Parent
	}
	// A list that nothing depends on is not worth stopping.
	matters := above.Acts || n.LeadsToAction() || isList && n.list.Collect || !isList && len(n.Out) > 0
	if c.Refused != "" || !matters || heed.Waived {
		return nil
	}
	if !n.LeadsToAction() {
		// What is handed further up is for that run to look at.
		heed.Reads = slices.Clone(heed.Reads)
		for _, own := range above.Takes {
			if theirs, ok := call.OutputMapping[own]; ok {
				heed.Reads = append(heed.Reads, theirs)
			}
		}
		slices.Sort(heed.Reads)
	}
	overlap := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(name string) bool { _, found := slices.BinarySearch(b, name); return found })
	}
	for _, short := range c.Shortfalls {
		if overlap(short.Variables, heed.Tests) || overlap(short.Set, heed.Reads) || short.InOutputs && heed.Outputs || short.IsMessage && !isList {
			continue
		}
		return &journal.Failure{Code: short.Code, Message: short.Message + ", and nothing there made up for it"}
	}
	return nil
}
