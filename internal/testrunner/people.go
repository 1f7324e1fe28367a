package testrunner

import (
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/machine"
)

// directory is a test file's people, as a gate.Directory. Nobody else exists.
type directory struct {
	// members are in the order of their ids.
	members []identity.Member
	// absent gives the ids of those for whom each person stands in.
	absent map[string][]string
}

func (d directory) find(id string) (identity.Member, bool) {
	at := slices.IndexFunc(d.members, func(m identity.Member) bool { return m.ID == id })
	if at < 0 {
		return identity.Member{Identity: identity.Identity{ID: id}}, false
	}
	return d.members[at], true
}

func (d directory) named(names identity.Names) []identity.Member {
	named := names.AnySpelling()
	return slices.DeleteFunc(slices.Clone(d.members), func(m identity.Member) bool { return !named.Has(m) })
}

func (d directory) Lookup(who identity.Identity) (identity.Member, error) {
	member, _ := d.find(who.ID)
	return member, nil
}

func (d directory) Named(names identity.Names) ([]identity.Member, bool, error) {
	return d.named(names), true, nil
}

func (d directory) StandsInFor(delegate identity.Member) ([]identity.Member, error) {
	return d.named(identity.Names{People: d.absent[delegate.ID]}), nil
}

// undecidable says why nobody could decide a gate, and is empty if someone could.
func (d directory) undecidable(g *gate.Gate) string {
	if name := (identity.Names{People: g.Request.Policy.Computed}).FirstUnknown(d.members); name != "" {
		return "the gate names someone who is not among the test's people: " + strconv.Quote(name)
	}
	// Only a directory's errors could be returned, and this one has none.
	if shortfall, _ := g.Shortfall(gate.Env{Now: g.RaisedAt, People: d}); shortfall != "" {
		return "nobody could decide this gate: " + shortfall + "; only the test's people are on record"
	}
	return ""
}

// deciders lists those who may vote at a gate by the time of env.
func (d directory) deciders(g *gate.Gate, env gate.Env) (ids []string) {
	roll := g.Roll(env)
	for _, person := range d.members {
		if _, err := roll.Seats(person); err == nil {
			ids = append(ids, person.ID)
		}
	}
	return ids
}

// address finds whom a note is for. Everyone on record is taken to have a channel.
func (d directory) address(note machine.SendNote) machine.NoteQueued {
	queued := machine.NoteQueued{SendNote: note, Stranger: note.Names.FirstUnknown(d.members)}
	names := note.Names
	if requester, known := d.find(note.StartedBy.ID); note.Requester && known {
		names = names.With(identity.Names{People: []string{requester.ID}})
	} else if note.Requester {
		queued.Unreached = []string{nodes.Requester}
	}
	for _, person := range d.named(names) {
		queued.Notified = append(queued.Notified, person.ID)
	}
	if len(queued.Notified) > interrupt.MaxNoteRecipients {
		queued.TooMany = interrupt.MaxNoteRecipients
	}
	return queued
}
