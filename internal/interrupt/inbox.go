package interrupt

import (
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

// Limits of the inbox and of a long poll.
const (
	defaultPageSize = 50
	MaxPageSize     = 100
	MaxWait         = time.Minute

	// maxNotTheirs bounds a page's cost when the caller may decide few of the gates that name them.
	maxNotTheirs = 3 * batchSize
	batchSize    = MaxPageSize + 1
)

// waitingFor returns the ways in which an open interrupt may wait for someone: it names
// nobody, or them, or a person for whom they stand in. External events wait only for those they name.
func (s *Service) waitingFor(ctx context.Context, tenant string, member identity.Member) ([]search.Condition, error) {
	refs := member.Refs()
	absent, err := s.people.StandsInFor(ctx, tenant, member.ID, s.db.Now())
	for _, person := range absent {
		refs = append(refs, person.Member().Refs()...)
	}
	slices.Sort(refs)
	ways := []search.Condition{s.openToEveryone(tenant, 1)}
	for _, ref := range slices.Compact(refs) {
		ways = append(ways, search.Selecting(s.db, tenant,
			`SELECT interrupt FROM interrupt_refs WHERE tenant = $1 AND ref = $4 AND interrupt < $2 ORDER BY interrupt DESC LIMIT $3`, string(ref)))
	}
	return ways, err
}

// openToEveryone selects the open interrupts that are in every inbox, for 1, or the others, for 0.
func (s *Service) openToEveryone(tenant string, everyone int64) search.Condition {
	return search.Selecting(s.db, tenant,
		`SELECT id FROM interrupts WHERE outcome = 'pending' AND tenant = $1 AND everyone = $4 AND id < $2 ORDER BY id DESC LIMIT $3`, everyone)
}

// naming returns, for each ref, a batch of the keys of the open interrupts that name it.
func (s *Service) naming(ctx context.Context, tenant string, refs []identity.Ref, before int64) (keys []int64, err error) {
	for _, ref := range refs {
		named, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT interrupt FROM interrupt_refs
			WHERE tenant = $1 AND ref = $2 AND interrupt < $3 ORDER BY interrupt DESC LIMIT $4`, tenant, string(ref), before, batchSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, named...)
	}
	return keys, nil
}

// newest returns one batch of the keys, once each.
func newest(keys []int64) []int64 {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[max(len(keys)-batchSize, 0):]
}
