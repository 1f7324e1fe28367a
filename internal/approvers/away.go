package approvers

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/store"
)

// maxStoodInFor bounds how many absent people's seats one delegate is offered.
const maxStoodInFor = 100

// Away is an absence, during which a delegate is told of the person's requests and may vote in their seat.
type Away struct {
	// From and Until are RFC 3339 times, or dates in UTC with both days included. Without From, it has begun.
	From  string `json:"from,omitempty"`
	Until string `json:"until"`
	// Delegate is the id of someone on record.
	Delegate string `json:"delegate"`
}

// Period returns when the absence begins and ends. Both are zero for a nil Away.
func (a *Away) Period() (from, until time.Time) {
	if a == nil {
		return from, until
	}
	from, _ = parseMoment(a.From, 0)
	until, _ = parseMoment(a.Until, 24*time.Hour)
	return from, until
}

// Covers reports whether the person is away at that time.
func (a *Away) Covers(now time.Time) bool {
	from, until := a.Period()
	return !now.Before(from) && now.Before(until)
}

func parseMoment(text string, intoDay time.Duration) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	return time.Parse(time.RFC3339, text)
}

// checkAway returns the absence with its delegate spelled as their record's id.
func (d *Directory) checkAway(ctx context.Context, tenant, id string, away Away) (*Away, error) {
	const form = " must be a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00+01:00"
	if _, err := parseMoment(away.From, 0); err != nil && away.From != "" {
		return nil, fault.Invalid("away.from", "from"+form)
	}
	if _, err := parseMoment(away.Until, 0); err != nil {
		return nil, fault.Invalid("away.until", "until"+form)
	}
	if from, until := away.Period(); !from.Before(until) {
		return nil, fault.Invalid("away.until", "until must come after from")
	}
	delegate, err := d.Resolve(ctx, tenant, "away.delegate", away.Delegate)
	if err != nil {
		return nil, err
	}
	if delegate.ID == id {
		return nil, fault.Invalid("away.delegate", "nobody can stand in for themselves")
	}
	away.Delegate = delegate.ID
	return &away, nil
}

// delegateRef is on the record of everyone who has named this delegate.
func delegateRef(id string) identity.Ref { return identity.Ref("delegate:" + id) }

// StandsInFor returns the people who are away at that time, with this person as their delegate.
// It follows no chain: the delegate of a delegate stands in only for the latter's own seat.
func (d *Directory) StandsInFor(ctx context.Context, tenant, id string, now time.Time) (absent []*Person, err error) {
	if !identity.IsName(id) {
		return nil, nil
	}
	people, err := d.byPersonRef.Get(ctx, lookup{tenant, string(delegateRef(id))})
	for _, person := range people {
		if person.Away.Covers(now) && person.Away.Delegate == id && len(absent) < maxStoodInFor {
			absent = append(absent, person)
		}
	}
	return absent, err
}

// Own returns the caller's own record.
func (d *Directory) Own(ctx context.Context, caller auth.Principal) (*Person, error) {
	if caller.Kind == auth.KindWorkload {
		return nil, fault.New(fault.Forbidden, "only a person can be away, and a service key is not one")
	}
	member, err := d.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	person, err := d.Find(ctx, caller.Tenant, member.ID)
	if person == nil && err == nil {
		return nil, fault.New(fault.NotFound, "you are not on record as an approver; an admin can add you under /admin/approvers")
	}
	return person, err
}

// Absence is a person's own view of their record. Away is nil when they have set none.
type Absence struct {
	ID   string `json:"id"`
	Away *Away  `json:"away,omitzero"`
}

// SetAway records the caller's own absence, or with nil ends it.
func (d *Directory) SetAway(ctx context.Context, caller auth.Principal, away *Away, ack store.Ack[Absence]) (Absence, error) {
	own, err := d.Own(ctx, caller)
	if err != nil {
		return Absence{}, err
	}
	person, err := d.change(ctx, caller, own.ID, "approver.away", func(before *Person) (Profile, error) {
		if before == nil {
			return Profile{}, notFound()
		}
		profile := before.Profile
		profile.Away = away
		return profile, nil
	}, func(w *store.Write, person Person) error {
		return ack.Add(w, Absence{ID: person.ID, Away: person.Away})
	})
	return Absence{ID: person.ID, Away: person.Away}, err
}
