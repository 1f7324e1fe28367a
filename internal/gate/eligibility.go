package gate

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

// Directory is what is on record about a tenant's people, at one moment.
type Directory interface {
	// Lookup completes an identity with its record, if it has one.
	Lookup(identity.Identity) (identity.Member, error)
	// Named returns the recorded people who answer to the names, in any spelling.
	// It is not complete if a group is too large to list, or may have members who are not on record.
	Named(identity.Names) (people []identity.Member, complete bool, err error)
	// StandsInFor returns the people who are away and have this one as their delegate.
	StandsInFor(identity.Member) ([]identity.Member, error)
}

// Env is what judging a response needs from outside the gate.
type Env struct {
	Now    time.Time
	People Directory
	// Revise is nil when no node stands behind the gate.
	Revise Reviser
	// MasksAnswer says that the gate's node keeps what people answer out of every record.
	MasksAnswer bool
	// Cancelled, if set, can end the checking of a response against a schema.
	Cancelled func() error
	// Tenant names whose turn a long check takes.
	Tenant string
}

// Seat is one place among a gate's deciders. It holds one vote, and a person fills one seat.
type Seat struct {
	// Holder is the voter, or the absent person for whom they stand in.
	Holder  identity.Member
	StandIn bool
	covers  []string
}

// Refusal is the error for someone who may not respond.
func Refusal(reason string) error { return fault.New(fault.Forbidden, reason) }

const linkLoginHint = "; whoever has no login on record should sign in once, which links their login to their address, or an admin can record their oidcSubject"

// Roll is whom a gate names and keeps out at one moment. Judging someone against it does not cost more for longer lists.
type Roll struct {
	gate               *Gate
	env                Env
	handover           handover
	named, escalated   identity.Set
	excluded, replaced identity.Mentions
	demands            []string
	// excludesStranger is nil until it is known whether an excluded address is on nobody's record.
	excludesStranger *bool
}

// Roll is for a caller that judges many people.
func (g *Gate) Roll(env Env) *Roll {
	policy := g.Request.Policy
	r := &Roll{
		gate: g, env: env, handover: g.handover(), named: policy.set(policy.Names()), escalated: policy.set(g.Escalated(env.Now)),
		excluded: identity.MentionsIn(policy.Exclude), demands: policy.demands(),
	}
	if len(r.handover.from) > 0 {
		r.replaced = identity.MentionsIn(slices.Collect(maps.Keys(r.handover.from)))
	}
	return r
}

// Seats is Roll.Seats for one person.
func (g *Gate) Seats(person identity.Member, env Env) ([]Seat, error) {
	return g.Roll(env).Seats(person)
}

// Seats returns the seats that a person could fill, their own first. With none, the error is a Refusal.
func (r *Roll) Seats(person identity.Member) ([]Seat, error) {
	policy := r.gate.Request.Policy
	if !policy.Restricted() {
		return []Seat{{Holder: person}}, nil
	}
	var seats []Seat
	own, named := r.seatOf(person)
	if named {
		if err := r.keepOut(person, false); err != nil {
			return nil, err
		}
		seats = append(seats, own)
	}
	if policy.StandIns && (!named || policy.Each) {
		borrowed, err := r.standInSeats(person)
		if err != nil && (!named || !fault.Is(err, fault.Forbidden)) {
			return nil, err
		}
		seats = append(seats, borrowed...)
	}
	if len(seats) == 0 {
		return nil, Refusal("you are not one of the approvers of this request")
	}
	return seats, nil
}

func (r *Roll) standInSeats(person identity.Member) (seats []Seat, err error) {
	absent, err := r.env.People.StandsInFor(person)
	if err != nil {
		return nil, err
	}
	for _, holder := range absent {
		seat, named := r.seatOf(holder)
		if !named {
			continue
		}
		if err := r.keepOut(holder, false); fault.Is(err, fault.Forbidden) {
			continue
		} else if err != nil {
			return nil, err
		}
		seat.StandIn = true
		seats = append(seats, seat)
	}
	if len(seats) == 0 {
		return nil, nil
	}
	if err := r.keepOut(person, true); err != nil {
		return nil, err
	}
	return seats, nil
}

// seatOf returns a person's own seat, if the gate names them.
func (r *Roll) seatOf(person identity.Member) (seat Seat, named bool) {
	seat.Holder = person
	if !r.gate.Request.Policy.NamesPeople() {
		return seat, true
	}
	if !r.handover.whole && r.named.Has(person) {
		named, seat.covers = true, coveredBy(person, r.demands)
	}
	if covers, assigned := r.handover.to[person.ID]; assigned {
		named, seat.covers = true, slices.Concat(seat.covers, covers)
	}
	if r.escalated.Has(person) {
		named, seat.covers = true, r.demands
	}
	return seat, named
}

// listsStarter reports whether the gate lets the person decide a run of their own, by naming them.
func (g *Gate) listsStarter(person identity.Member) bool {
	policy := g.Request.Policy
	if !policy.SelfIfListed {
		return false
	}
	listed := policy.Approvers
	// A starter may have chosen a computed name. That is harmless only where they are asked a question.
	if g.Request.Kind == Approval {
		computed := slices.Sorted(slices.Values(policy.Computed))
		listed = slices.DeleteFunc(slices.Clone(listed), func(name string) bool {
			_, found := slices.BinarySearch(computed, name)
			return found
		})
	}
	return policy.set(identity.Names{People: listed}).Has(person)
}

// ErrDoubt marks a Refusal that a fuller record could lift.
var ErrDoubt = errors.New("the directory does not say")

func doubt(reason string) error { return fault.New(fault.Forbidden, reason).Because(ErrDoubt) }

// keepOut refuses someone who is excluded, was replaced, or started the run and is not allowed to decide it.
func (r *Roll) keepOut(person identity.Member, standsIn bool) error {
	g := r.gate
	if err := r.keepOutByName(person); err != nil {
		return err
	}
	if len(g.Request.Policy.Exclude) > 0 && person.ID == "" {
		return doubt("this request excludes some people, and the host cannot tell whether your login is one of them" + linkLoginHint)
	}
	// Whatever the gate allows its own approvers, a stand-in never decides their own request.
	if standsIn || g.Request.Policy.ForbidSelf {
		if err := g.keepOutStarter(person, r.env); err != nil && (standsIn || !fault.Is(err, fault.Forbidden) || !g.listsStarter(person)) {
			return err
		}
	}
	if person.Email != "" {
		return nil
	}
	if r.excludesStranger == nil {
		found, err := g.excludesUnknownAddress(r.env)
		if err != nil {
			return err
		}
		r.excludesStranger = &found
	}
	if *r.excludesStranger {
		return doubt("this request excludes an email address, and the host cannot tell whether it is yours; an admin can settle it by recording your email under /admin/approvers")
	}
	return nil
}

func (g *Gate) excludesUnknownAddress(env Env) (bool, error) {
	for _, text := range g.Request.Policy.Exclude {
		for _, name := range identity.SplitPeople(text) {
			if !strings.Contains(name, "@") {
				continue
			}
			if owners, _, err := env.People.Named(identity.Names{People: []string{name}}); err != nil || len(owners) == 0 {
				return err == nil, err
			}
		}
	}
	return false, nil
}

func (r *Roll) keepOutByName(person identity.Member) error {
	if len(r.excluded)+len(r.replaced) == 0 {
		return nil
	}
	// A key whose subject is a record's address, or its id in another case, is that person.
	records, _, err := r.env.People.Named(identity.Names{People: []string{person.ID}})
	if err != nil {
		return err
	}
	for _, one := range append(records, person) {
		if r.excluded.MayMean(one) {
			return Refusal("you are excluded from deciding this request")
		}
		if r.replaced.MayMean(one) {
			return Refusal("an admin has reassigned this request from you to someone else")
		}
	}
	return nil
}

func (g *Gate) keepOutStarter(person identity.Member, env Env) error {
	for _, subject := range g.Starters {
		starter, err := env.People.Lookup(identity.Of(subject))
		switch {
		case err != nil:
			return err
		case person.Is(starter):
			return Refusal("you started this run, so someone else must decide")
		case subject.Kind != identity.KindWorkload && !person.Distinct(starter.Identity):
			return doubt("the host cannot tell you from the person who started this run, as one of you used a key and the other a login" + linkLoginHint)
		}
	}
	return nil
}

// StartedBy reports whether the person is known to have started the run or one in its lineage.
func (g *Gate) StartedBy(person identity.Member, env Env) (bool, error) {
	for _, subject := range g.Starters {
		if starter, err := env.People.Lookup(identity.Of(subject)); err != nil || person.Is(starter) {
			return err == nil, err
		}
	}
	return false, nil
}

// Admit returns the seat that a person's vote would fill, and the votes that would stand beside it.
// It is the one judge of who counts, on every surface.
func (g *Gate) Admit(person identity.Member, env Env) (seat Seat, others []Vote, err error) {
	seats, err := g.Seats(person, env)
	if err != nil {
		return seat, nil, err
	}
	others = make([]Vote, 0, len(g.Votes)+1)
	for _, vote := range g.Votes {
		// An admin may have linked a key and a login since the vote.
		voter, err := env.People.Lookup(vote.Voter)
		switch {
		case err != nil:
			return seat, nil, err
		case person.Same(vote.Voter) || person.Is(voter):
			continue
		case !person.Distinct(voter.Identity):
			return seat, nil, doubt("the host cannot tell you from an earlier voter, as one of you used a login and the other did not" + linkLoginHint)
		}
		if vote.For != "" {
			holder, err := env.People.Lookup(identity.Identity{ID: vote.For})
			switch {
			case err != nil:
				return seat, nil, err
			case person.Is(holder):
				// Someone who votes after all takes their seat back.
				continue
			case !person.Distinct(holder.Identity):
				return seat, nil, doubt("the host cannot tell you from someone whose stand-in has voted" + linkLoginHint)
			}
		}
		others = append(others, vote)
	}
	best := -1
	for _, candidate := range seats {
		if taken, err := candidate.takenAmong(others, env); err != nil {
			return seat, nil, err
		} else if taken {
			continue
		}
		if met := demandsMet(append(approvingCovers(others), candidate.covers)); met > best {
			seat, best = candidate, met
		}
	}
	if best < 0 {
		return seat, nil, Refusal("the person for whom you stand in already has a vote on this request")
	}
	return seat, others, nil
}

// takenAmong reports whether an absent person's seat may hold one of the votes already.
func (s Seat) takenAmong(votes []Vote, env Env) (bool, error) {
	if !s.StandIn {
		return false, nil
	}
	for _, vote := range votes {
		voter, err := env.People.Lookup(vote.Voter)
		if err != nil || vote.fills(s.Holder) || s.Holder.Is(voter) || !s.Holder.Distinct(voter.Identity) {
			return true, err
		}
	}
	return false, nil
}

// fills reports whether the vote was cast by the person or for them.
func (v Vote) fills(person identity.Member) bool {
	return person.Is(identity.Member{Identity: v.Voter}) || person.Is(identity.Member{Identity: identity.Identity{ID: v.For}})
}

// VoteOf returns the vote that the person cast, or that was cast for them, if there is one.
func (b Ballot) VoteOf(person identity.Member) *Vote {
	if at := slices.IndexFunc(b.Votes, func(vote Vote) bool { return vote.fills(person) }); at >= 0 {
		return &b.Votes[at]
	}
	return nil
}

// TookPart reports whether the person has voted, asked or replied.
func (b Ballot) TookPart(person identity.Member) bool {
	return slices.ContainsFunc(slices.Concat(b.Votes, b.Superseded, b.Asks), func(vote Vote) bool { return vote.fills(person) })
}
