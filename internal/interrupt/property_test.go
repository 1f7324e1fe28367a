package interrupt

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// office is what the test itself knows of six people, apart from the host.
type office struct {
	*fixture
	random *rand.Rand
	groups map[string][]string
	away   map[string]*approvers.Away
}

var staff = []string{"ana", "ben", "cy", "di", "ed", "flo"}

func pick[T any](o *office, from ...T) T { return from[o.random.IntN(len(from))] }

func (o *office) someone() string { return pick(o, staff...) }

func (o *office) record(id string) {
	o.put(id, approvers.Profile{Email: id + "@example.com", OIDCSubject: "sub-" + id, Groups: o.groups[id], Away: o.away[id]})
}

func (o *office) planAbsence(id string) {
	delete(o.away, id)
	if delegate := o.someone(); delegate != id && o.random.IntN(4) > 0 {
		from := o.db.Now().Add(time.Duration(o.random.IntN(5)-3) * time.Hour)
		o.away[id] = &approvers.Away{From: stamp.Time(from), Until: stamp.Time(from.Add(6 * time.Hour)), Delegate: delegate}
	}
	o.record(id)
}

// credential is any of a person's ways in. A link is minted for them whether or not the host would send one.
func (o *office) credential(g *gate.Gate, id string) Actor {
	switch o.random.IntN(5) {
	case 0:
		person := must.Get(o.people.Find(o.t.Context(), "acme", id))
		return Actor{Token: &Claims{RunID: g.RunID, InterruptID: g.ID, Intent: IntentResolve, Person: id, address: o.fingerprint(person, mailto+person.Email)}}
	case 1:
		return as(login("sub-" + id))
	case 2:
		return as(key(pick(o, strings.ToUpper(id), id+"@example.com")))
	default:
		return as(key(id))
	}
}

func (o *office) policy() gate.Policy {
	p := gate.Policy{Required: 1 + o.random.IntN(3), Majority: true, ForbidSelf: true, SelfIfListed: true, AnySpelling: true, StandIns: true}
	if p.Groups = pick(o, nil, []string{"Finance"}, []string{"finance", "legal"}); p.Groups == nil {
		p.Approvers = []string{o.someone(), strings.ToUpper(o.someone()), o.someone() + "@example.com"}
		p.Computed = p.Approvers
	}
	p.Each = len(p.Groups) == 2
	p.Escalations = pick(o, nil, []gate.Escalation{{After: 2 * time.Hour, Groups: []string{"heads"}}})
	p.Exclude = pick(o, nil, nil, []string{o.someone() + "@example.com"})
	return p
}

func human(name string) string { return strings.TrimSuffix(strings.ToLower(name), "@example.com") }

// mayCount returns the groups that a person's seat can count for, and whether they have a seat.
func (o *office) mayCount(g *gate.Gate, id string) (groups []string, named bool) {
	policy := g.Request.Policy
	if len(policy.Escalations) > 0 && o.db.Now().Sub(g.RaisedAt) >= 2*time.Hour && slices.Contains(o.groups[id], "heads") {
		return []string{"finance", "legal"}, true
	}
	for _, change := range g.Reassignments {
		if slices.Contains(change.To, id) {
			return []string{"finance", "legal"}, true
		}
	}
	return o.groups[id], slices.ContainsFunc(policy.Approvers, func(name string) bool { return human(name) == id }) ||
		slices.ContainsFunc(policy.Groups, func(group string) bool { return slices.Contains(o.groups[id], human(group)) })
}

func (o *office) checkVotes(g *gate.Gate, starter string, latest gate.Vote) {
	keptOut := map[string]bool{starter: true}
	for _, name := range g.Request.Policy.Exclude {
		keptOut[human(name)] = true
	}
	counted := map[string]bool{}
	for _, vote := range g.Votes {
		for _, person := range []string{human(vote.Voter.ID), vote.For} {
			if counted[person] || keptOut[person] {
				o.t.Fatalf("%s counts twice or is kept out: %+v under %+v", person, g.Votes, g.Request.Policy)
			}
			counted[person] = person != ""
		}
	}
	holder := cmp.Or(latest.For, human(latest.Voter.ID))
	if _, named := o.mayCount(g, holder); !named {
		o.t.Fatalf("%s has no seat under %+v", holder, g.Request.Policy)
	}
	if away := o.away[latest.For]; latest.For != "" && (!away.Covers(o.db.Now()) || away.Delegate != latest.Voter.ID) {
		o.t.Fatalf("%+v is not the vote of a stand-in under %+v", latest, away)
	}
}

func (o *office) checkGrant(g *gate.Gate) {
	var seats [][]string
	for _, vote := range g.Votes {
		if groups, _ := o.mayCount(g, cmp.Or(vote.For, human(vote.Voter.ID))); vote.Approves() && vote.Revision == g.Revision {
			seats = append(seats, groups)
		}
	}
	both := false
	for i, one := range seats {
		for j, other := range seats {
			both = both || i != j && slices.Contains(one, "finance") && slices.Contains(other, "legal")
		}
	}
	if policy := g.Request.Policy; len(seats) < policy.Required || policy.Each && !both || g.Overdue(o.db.Now().Add(-time.Minute)) {
		o.t.Fatalf("granted with %+v under %+v", g.Votes, policy)
	}
}

func TestNobodyCountsTwiceAndNoRequesterPassesTheirOwnGate(t *testing.T) {
	o := &office{fixture: newFixture(t), random: rand.New(rand.NewPCG(3, 4)), away: map[string]*approvers.Away{}, groups: map[string][]string{
		"ana": {"finance"}, "ben": {"finance", "legal"}, "cy": {"legal"}, "di": {"finance"}, "ed": {"heads"},
	}}
	for _, id := range staff {
		o.record(id)
	}
	seen := map[string]int{}
	for range 80 {
		o.planAbsence(o.someone())
		o.planAbsence(o.someone())
		starter, request := o.someone(), approval(o.policy())
		request.Timeout = 5 * time.Hour
		g := o.openFor(pick(o, key(starter), login("sub-"+starter), service(starter)), request, "")
		var resolution *gate.Resolution
		for step := 0; step < 25 && resolution == nil; step++ {
			var w store.Write
			var verdict gate.Verdict
			var err error
			switch move := o.random.IntN(20); move {
			case 0, 1:
				o.clock.Advance(time.Hour)
			case 2:
				o.planAbsence(o.someone())
			case 3:
				verdict, err = o.Reassign(t.Context(), &w, g, auth.Operator("acme"), Handover{From: pick(o, "", o.someone(), o.someone()), To: []string{o.someone()}, Reason: "left"})
				seen["reassigned"] += len(cmp.Or(verdict.Gate, g).Reassignments) - len(g.Reassignments)
			default:
				value := fmt.Sprintf(`{"action":%q,"revision":%d}`, pick(o, "accept", "accept", "accept", "accept", "reject"), g.Revision)
				if move == 4 {
					value = fmt.Sprintf(`{"action":"edit-accept","editedArtifactData":{"amount":%d}}`, step)
				}
				if verdict, err = o.Decide(t.Context(), &w, g, o.credential(g, o.someone()), []byte(value), Run{}); verdict.Gate != nil {
					o.checkVotes(verdict.Gate, starter, verdict.Vote)
					seen["stood in"] += min(len(verdict.Vote.For), 1)
				}
			}
			if err != nil && !fault.Is(err, fault.Forbidden) && !fault.Is(err, fault.Validation) && !fault.Is(err, fault.InterruptAlreadyResolved) {
				t.Fatal(err)
			}
			g, resolution = cmp.Or(verdict.Gate, g), verdict.Resolution
		}
		if resolution != nil && resolution.Granted() {
			o.checkGrant(g)
			seen[fmt.Sprint("granted, each: ", g.Request.Policy.Each)]++
		}
		o.close(g, nil)
	}
	for _, what := range []string{"reassigned", "stood in", "granted, each: true", "granted, each: false"} {
		if seen[what] < 4 {
			t.Errorf("too few cases: %v", seen)
		}
	}
}
