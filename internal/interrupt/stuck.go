package interrupt

import (
	"context"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// Stuck is an open request that needs an admin.
type Stuck struct {
	Summary `json:"approval"`
	// Undecidable says why nobody could decide it as the directory now stands.
	Undecidable string `json:"undecidable,omitempty"`
	// Unreached are those who have yet to vote, and whose email about it was given up.
	Unreached []Unreached `json:"unreached,omitempty"`
}

// Unreached is an approver whose email bounced or could not be sent.
type Unreached struct {
	Approver   string    `json:"approver"`
	DeliveryID ids.Bound `json:"deliveryId"`
	person     Person
}

// StuckPage is part of a tenant's stuck requests, newest first. It may be short or empty and still have a NextCursor.
type StuckPage struct {
	Stuck      []Stuck `json:"stuck"`
	NextCursor string  `json:"nextCursor,omitempty"`
}

// maxExamined bounds how many open requests one page looks at.
const maxExamined = 2000

// Stuck lists the open requests that nobody can decide, or whose email did not arrive.
func (s *Service) Stuck(ctx context.Context, tenant, cursor string, limit int) (page StuckPage, err error) {
	list := "stuck approvals " + tenant
	before, err := s.key.Position(list, cursor)
	if err != nil {
		return page, err
	}
	// Only a request that names people can be stuck, and such a one is not in everyone's inbox.
	rows, err := store.Collect(ctx, s.db, scanListed, `SELECT `+briefColumns+` FROM interrupts
		WHERE outcome = 'pending' AND tenant = $1 AND everyone = 0 AND id < $2 ORDER BY id DESC LIMIT $3`, tenant, before, maxExamined)
	if err != nil {
		return page, err
	}
	undelivered, err := s.outbox.UndeliveredSubjects(ctx, tenant, outbox.Email, 5*maxExamined)
	if err != nil {
		return page, err
	}
	slices.Sort(undelivered)
	limit = limits.PageSize(limit, defaultPageSize, MaxPageSize)
	more := len(rows) == maxExamined
	for _, r := range slices.DeleteFunc(rows, func(r *row) bool { return r == nil }) {
		if len(page.Stuck) == limit {
			more = true
			break
		}
		before = r.ID.Key()
		var stuck Stuck
		if stuck.Undecidable, err = s.whyUndecidable(ctx, &r.Gate); err != nil {
			return page, err
		}
		if _, found := slices.BinarySearch(undelivered, before); found {
			if stuck.Unreached, err = s.unreached(ctx, r); err != nil {
				return page, err
			}
		}
		if stuck.Undecidable != "" || stuck.Unreached != nil {
			if stuck.Summary, err = s.summarize(ctx, r); err != nil {
				return page, err
			}
			page.Stuck = append(page.Stuck, stuck)
		}
	}
	if more {
		page.NextCursor = s.key.Cursor(list, before)
	}
	return page, nil
}

// WhyUndecidable says why nobody could decide an open request as the directory now stands, and is empty if someone could.
func (s *Service) WhyUndecidable(ctx context.Context, caller auth.Principal, id ids.Bound) (string, error) {
	r, err := s.find(ctx, caller, id)
	if err != nil || r.outcome != gate.Pending {
		return "", err
	}
	return s.whyUndecidable(ctx, &r.Gate)
}

// whyUndecidable goes further than Undecidable: a name that is nobody's lets a gate wait, but cannot end the wait.
func (s *Service) whyUndecidable(ctx context.Context, g *gate.Gate) (string, error) {
	tenant, policy := g.RunID.Tenant, g.Request.Policy
	shortfall, err := g.Shortfall(s.env(ctx, tenant))
	if err != nil {
		return "", err
	} else if shortfall != "" {
		empty, err := s.emptyGroups(ctx, g)
		return strings.Join(append([]string{shortfall}, empty...), "; "), err
	}
	names := g.Deciders(s.db.Now())
	if !policy.NamesPeople() || len(names.Groups)+len(names.Roles) > 0 {
		return "", nil
	}
	var unknown []string
	for _, name := range names.People {
		if known, err := s.isSomebody(ctx, tenant, name); err != nil {
			return "", err
		} else if !known {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 || len(names.People)-len(unknown) >= policy.Quorum() {
		return "", nil
	}
	described, err := s.describe(ctx, g, identity.PersonRef, unknown[0])
	return "it names someone who is not on record and has no key: " + described, err
}

// unreached leaves out someone whose address has been corrected, or who is no longer on record.
func (s *Service) unreached(ctx context.Context, r *row) (people []Unreached, err error) {
	notices, err := s.outbox.Undelivered(ctx, r.tenant(), r.ID.Key())
	if err != nil {
		return nil, err
	}
	for _, notice := range notices {
		person, err := s.people.Find(ctx, r.tenant(), notice.Recipient)
		if err != nil {
			return nil, err
		}
		listed := slices.ContainsFunc(people, func(u Unreached) bool { return u.Approver == notice.Recipient })
		if !listed && slices.Contains(addresses(person), notice.Address) && r.VoteOf(person.Member()) == nil {
			people = append(people, Unreached{Approver: person.ID, DeliveryID: notice.DeliveryID, person: personOf(person.Member())})
		}
	}
	return people, nil
}
