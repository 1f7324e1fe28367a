package interrupt

import (
	"context"
	"slices"
	"strings"
	"time"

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

// One page looks at no more open requests than this, and for no longer.
const (
	maxExamined = 2000
	longestLook = 2 * time.Second
)

// Stuck lists the open requests that nobody can decide, or whose email did not arrive.
func (s *Service) Stuck(ctx context.Context, tenant, cursor string, limit int) (page StuckPage, err error) {
	list := "stuck approvals " + tenant
	before, err := s.key.Position(list, cursor)
	if err != nil {
		return page, err
	}
	// Only a request that names people can be stuck, and such a one is not in everyone's inbox.
	keys, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT id FROM interrupts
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
	began := time.Now()
	for batch := range slices.Chunk(keys, batchSize) {
		for r, err := range s.listed(ctx, tenant, batch) {
			if err != nil {
				return page, err
			}
			if len(page.Stuck) == limit || r.ID.Key() != keys[0] && time.Since(began) > longestLook {
				page.NextCursor = s.key.Cursor(list, r.ID.Key()+1)
				return page, nil
			}
			_, bounced := slices.BinarySearch(undelivered, r.ID.Key())
			if stuck, err := s.examine(ctx, r, bounced); err != nil {
				return page, err
			} else if stuck != nil {
				page.Stuck = append(page.Stuck, *stuck)
			}
		}
	}
	if len(keys) == maxExamined {
		page.NextCursor = s.key.Cursor(list, keys[maxExamined-1])
	}
	return page, nil
}

// examine returns nil for a request that is not stuck.
func (s *Service) examine(ctx context.Context, r *row, bounced bool) (_ *Stuck, err error) {
	if r.outcome != gate.Pending {
		return nil, nil
	}
	var stuck Stuck
	if stuck.Undecidable, err = s.whyUndecidable(ctx, &r.Gate); err == nil && bounced {
		stuck.Unreached, err = s.unreached(ctx, r)
	}
	if err != nil || stuck.Undecidable == "" && stuck.Unreached == nil {
		return nil, err
	}
	stuck.Summary, err = s.summarize(ctx, r)
	return &stuck, err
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
	for i, name := range names.People {
		if i-len(unknown) >= policy.Quorum() {
			return "", nil
		}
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
	listed := map[string]bool{}
	for _, notice := range notices {
		person, err := s.people.Find(ctx, r.tenant(), notice.Recipient)
		if err != nil {
			return nil, err
		}
		if !listed[notice.Recipient] && slices.Contains(addresses(person), notice.Address) && r.VoteOf(person.Member()) == nil {
			listed[notice.Recipient] = true
			people = append(people, Unreached{Approver: person.ID, DeliveryID: notice.DeliveryID, person: personOf(person.Member())})
		}
	}
	return people, nil
}
