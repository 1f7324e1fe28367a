package outbox

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/store"
)

// result is the change that a held row is waiting for.
type result struct {
	row *delivery
	// parks is set if the row only moves to another queue.
	parks bool

	state  State
	reason Reason
	queue  endpointRef
	dueAt  int64
	progress
	// health is zero if the attempt says nothing of the endpoint.
	health healthChange
}

// results wait to be recorded. Those that arrive during one commit share the next.
type results struct {
	mu      sync.Mutex
	waiting []result
	wake    chan struct{}
}

func (r *results) add(more ...result) {
	if len(more) == 0 {
		return
	}
	r.mu.Lock()
	r.waiting = append(r.waiting, more...)
	r.mu.Unlock()
	nudge(r.wake)
}

func (r *results) take() []result {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.waiting
	r.waiting = nil
	return taken
}

// record keeps what it could not write for its next pass. The rows stay held
// meanwhile, so an outage does not make this host send them again.
func (d *dispatcher) record(ctx context.Context) (time.Duration, error) {
	ctx = store.ForJob(ctx, "record deliveries")
	waiting := d.results.take()
	for len(waiting) > 0 {
		batch := waiting[:min(len(waiting), WriteBatch)]
		if err := d.db.Commit(ctx, d.writeResults(batch)); err != nil {
			d.results.add(waiting...)
			return 0, err
		}
		for _, r := range batch {
			d.leases.Drop(r.row.key)
		}
		d.schedule.release(batch, d.now())
		waiting = waiting[len(batch):]
	}
	return time.Hour, nil
}

// fenced makes a result count once, and only if this host still holds the row.
const fenced = ` WHERE id = $1 AND holder = $2 AND attempts = $3`

func (d *dispatcher) writeResults(batch []result) *store.Write {
	now := d.now()
	var w store.Write
	health := d.healthy.summarise(&w, batch, now)
	// In key order, the locks of two hosts' batches cannot cross.
	slices.SortFunc(batch, func(a, b result) int { return cmp.Compare(a.row.key, b.row.key) })
	var parked []int64
	for _, r := range batch {
		switch row := r.row; {
		case r.parks:
			parked = append(parked, row.key)
		case r.state == Delivered:
			// This overrules a withdrawal: a receiver may resolve the interrupt before it answers.
			w.Exec(`UPDATE outbox SET state = 'delivered', holder = 0, attempts = attempts + 1, log = $4, ended_at = $5,
				reason = '', queue = NULL, deadline = NULL, dead_key = NULL`+fenced, row.key, row.holder, row.attempts, r.log, now)
		case r.state == Pending:
			w.Exec(`UPDATE outbox SET holder = 0, attempts = $4, log = $5, due_at = $6,
				queue = CASE WHEN ended_at = 0 THEN $7 ELSE queue END,
				deadline = CASE WHEN ended_at = 0 THEN $8 ELSE deadline END`+fenced,
				row.key, row.holder, row.attempts, r.attempts, r.log, r.dueAt, r.queue.key, orNull(r.deadline))
		default:
			var deadKey int64
			if r.state == Dead {
				deadKey = d.db.NewKey()
			}
			w.Exec(`UPDATE outbox SET state = $4, reason = $5, dead_key = $6, ended_at = $7, queue = NULL, deadline = NULL`+fenced+` AND ended_at = 0`,
				row.key, row.holder, row.attempts, string(r.state), string(r.reason), orNull(deadKey), now)
			w.Exec(`UPDATE outbox SET holder = 0, attempts = $4, log = $5`+fenced, row.key, row.holder, row.attempts, r.attempts, r.log)
		}
	}
	if len(parked) > 0 {
		w.Exec(`UPDATE outbox SET queue = endpoint WHERE id IN {keys}($1){/keys} AND ended_at = 0`, store.KeyList(parked))
	}
	// Nothing waits for the record of a delivery that has arrived, unless many fill their queue's room.
	if len(batch) < EndpointSlots/2 && !slices.ContainsFunc(batch, func(r result) bool { return r.state != Delivered }) {
		w.Linger()
	}
	for _, change := range health {
		d.writeHealth(&w, change)
	}
	return &w
}

func orNull(n int64) *int64 {
	if n == 0 {
		return nil
	}
	return &n
}
