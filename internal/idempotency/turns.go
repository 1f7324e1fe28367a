package idempotency

import (
	"context"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fault"
)

// patience is how long a duplicate waits for the request ahead of it.
const patience = 15 * time.Second

// turns lets one request at a time work on each record.
type turns struct {
	taken sync.Map // lookup to a channel that closes when the turn ends
}

func (t *turns) take(ctx context.Context, name lookup) (release func(), err error) {
	mine := make(chan struct{})
	var exhausted <-chan time.Time
	for {
		theirs, taken := t.taken.LoadOrStore(name, mine)
		if !taken {
			return func() {
				t.taken.Delete(name)
				close(mine)
			}, nil
		}
		if exhausted == nil {
			exhausted = time.After(patience)
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-exhausted:
			return nil, &fault.Error{
				Code:       fault.IdempotencyInFlight,
				Message:    "a request with this Idempotency-Key is still running; try again",
				RetryAfter: time.Second,
			}
		}
	}
}
