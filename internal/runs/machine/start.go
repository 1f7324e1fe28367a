package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// Start is the first command of a run that is no fork.
type Start struct {
	Header *journal.Opened
	Event  *journal.RunStarted
}

func (c Start) run(t *Turn) error {
	t.emit(nil, c.Header)
	t.emit(nil, t.labelled(c.Event))
	return nil
}

// FirstEvent checks a run's inputs against its workflow, and returns its run.started.
func FirstEvent(wf *workflow.Workflow, owner journal.Owner, inputs expr.Values) (*journal.RunStarted, error) {
	variables, err := wf.SeedFor(owner.Tenant, inputs)
	if err != nil {
		return nil, err
	}
	start := &journal.RunStarted{WorkflowID: wf.ID, Owner: owner, Inputs: make(journal.Masked, len(inputs)), EngineVersion: EngineVersion}
	start.Private.Unlogged = expr.Values{}
	for name, value := range variables {
		_, given := inputs[name]
		if given {
			start.Inputs[name] = expr.Plain(value.Logged())
		}
		if !given || value.IsSensitive() {
			start.Private.Unlogged[name] = value
		}
	}
	return start, nil
}

// ForkHeader returns the header of a fork of s that has the same options. It takes
// the first event, so that a copy can begin before that is applied.
func (s *State) ForkHeader(start *journal.RunStarted, mode journal.ForkMode, by identity.Subject) *journal.Opened {
	header := &journal.Opened{
		Definition: s.header.Definition, Forkers: s.header.Forkers, Configurable: s.header.Configurable, Limits: s.header.Limits,
		Fork: &journal.ForkOrigin{Source: s.id, Mode: mode, Tags: start.Tags, Metadata: start.Metadata},
	}
	if own := s.header.Fork; own != nil {
		header.Fork.Tags, header.Fork.Metadata = own.Tags, own.Metadata
	}
	// The maker of this fork comes last, even if they made an earlier one too.
	header.Forkers = append(slices.DeleteFunc(slices.Clone(header.Forkers), func(earlier identity.Subject) bool { return earlier == by }), by)
	if mode == journal.Replay {
		header.Identity = s.identity()
	}
	return header
}

// Fork is the first command of a run that goes on from part of another's log.
// An Inherit follows for each fact that is copied, and then a Diverge.
type Fork struct {
	Header *journal.Opened
}

func (c Fork) run(t *Turn) error {
	t.emit(nil, c.Header)
	return nil
}

// Inherit copies one fact of the source, other than its header.
type Inherit struct {
	Entry journal.Entry
}

func (c Inherit) run(t *Turn) error {
	entry := t.writer.Copy(c.Entry)
	t.Facts = append(t.Facts, entry)
	t.Inherited = len(t.Facts)
	t.apply(&entry, t.node(entry.NodeID))
	return nil
}

// Diverge ends the copying. A fork that copied nothing starts as its source did.
type Diverge struct {
	Source *State
}

func (c Diverge) run(t *Turn) error {
	if t.start != nil {
		t.emit(nil, &journal.Forked{})
	} else {
		start := *c.Source.start
		start.Tags, start.Metadata = t.Tags(), t.metadata()
		t.emit(nil, &start)
	}
	t.inheritDoubts(c.Source.doubts)
	return nil
}

// forked starts afresh whatever was under way in the source.
func (s *State) forked() {
	s.spent, s.paused, s.draining, s.ending, s.doubts = 0, false, nil, nil, nil
	s.forgetCleanup()
	for _, n := range slices.Clone(s.active) {
		if n.wait == nil || n.wait.restartsAt(fork) {
			s.restart(n)
			n.effect = nil
			n.keepItems()
		}
	}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.phase == cancelled {
			s.enter(n, ready)
			n.keepItems()
		}
	}
}
