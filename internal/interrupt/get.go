package interrupt

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Poll says how long to wait for an interrupt to close, or for its conversation to grow.
type Poll struct {
	Wait time.Duration
	// AsksSeen is how much of the conversation the caller has read. Nil stands for all there is now.
	AsksSeen *int
}

// Get is Await for a caller who has read the whole conversation.
func (s *Service) Get(ctx context.Context, caller auth.Principal, id ids.Bound, wait time.Duration) (View, error) {
	return s.Await(ctx, caller, id, Poll{Wait: wait})
}

// Locate returns the ids of an interrupt and its run. A run's id stands for its
// latest open interrupt, or else the one that closed last.
func (s *Service) Locate(ctx context.Context, caller auth.Principal, id ids.Bound) (runID, interruptID ids.Bound, err error) {
	r, err := s.find(ctx, caller, id)
	if err != nil {
		return runID, interruptID, err
	}
	return r.RunID, r.ID, nil
}

func (s *Service) find(ctx context.Context, caller auth.Principal, id ids.Bound) (*row, error) {
	if err := id.Within(caller.Tenant); err != nil {
		return nil, err
	}
	r, err := s.load(ctx, id)
	if fault.Is(err, fault.NotFound) {
		return s.loadOfRun(ctx, id)
	}
	return r, err
}

// Await returns the interrupt that Locate would. The caller needs runs:read, or
// must be the requester, someone who may decide it, or someone who has responded.
func (s *Service) Await(ctx context.Context, caller auth.Principal, id ids.Bound, poll Poll) (View, error) {
	r, err := s.find(ctx, caller, id)
	if err != nil {
		return View{}, err
	}
	return s.await(ctx, caller, r, poll)
}

// Latest returns the newest open interrupt of any of the runs, or else the one that closed last.
// It gives one with the outcome passOver only if there is no other.
func (s *Service) Latest(ctx context.Context, caller auth.Principal, runKeys []int64, passOver gate.Outcome) (View, error) {
	r, err := s.loadLatest(ctx, passOver, runKeys...)
	if err == nil {
		err = r.ID.Within(caller.Tenant)
	}
	if err != nil {
		return View{}, err
	}
	return s.await(ctx, caller, r, Poll{})
}

func (s *Service) await(ctx context.Context, caller auth.Principal, r *row, poll Poll) (View, error) {
	viewer, err := s.standing(ctx, r, Actor{Principal: &caller})
	if err != nil {
		return View{}, err
	}
	if viewer.refusal != "" && !caller.Has(auth.RunsRead) {
		if party, err := r.isParty(viewer.member, s.env(ctx, r.tenant())); err != nil || !party {
			return View{}, cmp.Or(err, caller.Require(auth.RunsRead))
		}
	}
	if r.outcome == gate.Pending && poll.Wait > 0 && (poll.AsksSeen == nil || *poll.AsksSeen >= len(r.Asks)) {
		// Only the id is kept, so that a waiting caller does not hold an artifact in memory.
		id := r.ID
		if err := s.awaitChange(ctx, id, len(r.Asks), min(poll.Wait, MaxWait)); err != nil {
			return View{}, err
		}
		return s.Await(ctx, caller, id, Poll{})
	}
	view, err := s.viewFor(ctx, r, viewer)
	if err == nil {
		view.Undelivered, err = s.undelivered(ctx, r)
	}
	return view, err
}

func (s *Service) undelivered(ctx context.Context, r *row) (people []Person, err error) {
	if policy := r.Request.Policy; r.outcome != gate.Pending || !policy.NamesPeople() || policy.Sensitive {
		return nil, nil
	}
	unreached, err := s.unreached(ctx, r)
	for _, one := range unreached {
		people = append(people, one.person)
	}
	return people, err
}

// ballotSizes tells of a change to an open interrupt: a question makes its ballot longer.
const ballotSizes store.Versions = `SELECT id, COALESCE(length(ballot), 0) FROM interrupts WHERE id IN {keys}($1){/keys} AND outcome = 'pending'`

func (s *Service) awaitChange(ctx context.Context, id ids.Bound, asks int, wait time.Duration) error {
	watch := s.db.WatchFor(id.Tenant, changedTopic(id.Key()))
	defer watch.Close()
	timeout := time.After(wait)
	for {
		var r row
		var ballotSize int64
		err := r.scan(s.db.QueryRow(ctx, `SELECT `+briefColumns+`, COALESCE(length(ballot), 0) FROM interrupts WHERE id = $1`, id.Key()), &ballotSize)
		if errors.Is(err, store.ErrNoRows) {
			return notFound()
		} else if err != nil || r.outcome != gate.Pending || len(r.Asks) > asks {
			return err
		}
		watch.Expect(ballotSizes, id.Key(), ballotSize)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return nil
		case <-watch.C:
		}
	}
}
