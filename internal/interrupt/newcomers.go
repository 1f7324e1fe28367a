package interrupt

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/store"
)

// recordChanged tells a person of the open requests that the change brings to them or to a new
// address of theirs, and tells their stand-in if they are to be away. It looks at the newest batch of them.
func (s *Service) recordChanged(ctx context.Context, w *store.Write, tenant string, before, after *approvers.Person) error {
	if before == nil {
		before = &approvers.Person{}
	}
	known := before.Member().Refs()
	fresh := slices.DeleteFunc(addresses(after), func(address string) bool { return slices.Contains(addresses(before), address) })
	leaving := after.Away != nil && (before.Away == nil || *before.Away != *after.Away)
	refs := after.Member().Refs()
	if len(fresh) == 0 && !leaving {
		refs = slices.DeleteFunc(refs, func(ref identity.Ref) bool { return slices.Contains(known, ref) })
	}
	keys, err := s.naming(ctx, tenant, refs, math.MaxInt64)
	if err != nil {
		return err
	}
	for _, key := range newest(keys) {
		r, err := s.loadByKey(ctx, key)
		if fault.Is(err, fault.NotFound) || errors.Is(err, errUnreadable) {
			continue
		} else if err != nil {
			return err
		}
		if err := s.mailing(ctx, w, r).toChanged(before, after, fresh, leaving); err != nil {
			return err
		}
	}
	return nil
}

func (m *mailing) toChanged(before, after *approvers.Person, fresh []string, leaving bool) error {
	roll := m.row.Roll(m.env)
	decides, err := m.row.mayDecide(after.Member(), roll)
	if err != nil || !decides || m.row.outcome != gate.Pending || m.row.VoteOf(after.Member()) != nil {
		return err
	}
	decided, err := m.row.mayDecide(before.Member(), roll)
	if err != nil {
		return err
	}
	if !decided {
		fresh = addresses(after)
	}
	for _, address := range fresh {
		if err := m.queue(after.ID, address, about{topic: topicRequest}, time.Time{}); err != nil {
			return err
		}
	}
	if leaving || !decided && after.Away != nil {
		return m.toStandIn(after)
	}
	return nil
}
