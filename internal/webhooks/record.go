package webhooks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/store"
)

// Why a delivery is dead, in the protocol's words. It has none for a refusal.
const (
	reasonExhausted     = "retries_exhausted"
	reasonUnprojectable = "payload_unprojectable"
)

const loggedAttempts = 50

// result is the change that a held row is waiting for.
type result struct {
	key  int64
	from *queue
	// parks is set if the row only moves to another queue.
	parks bool
	// attemptsBefore fences the write, so that making it twice is harmless.
	attemptsBefore int

	state  State
	reason string
	queue  int64
	dueAt  int64
	progress
}

// results wait to be recorded. Those that arrive during one commit share the next.
type results struct {
	mu      sync.Mutex
	waiting []result
	wake    chan struct{}
}

func (r *results) add(more ...result) {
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

func (d *dispatcher) attempt(row *delivery) {
	started := d.db.Now()
	sent := d.send(d.sending, row)
	if sent.verdict == failed && sent.status == 0 && d.sending.Err() != nil {
		sent = outcome{verdict: postponed}
	}
	ended := d.db.Now()
	d.schedule.vacate(row, sent.verdict, ended)
	d.results.add(d.judge(row, sent, started, ended))
}

func (d *dispatcher) judge(row *delivery, sent outcome, started, ended time.Time) result {
	r := result{key: row.key, from: row.from, attemptsBefore: row.attempts, progress: row.progress,
		state: Pending, queue: max(row.endpoint, sharedQueue), dueAt: ended.UnixMilli()}
	switch sent.verdict {
	case unwanted:
		r.state = Withdrawn
		return r
	case postponed:
		r.dueAt += surveyEvery.Milliseconds()
		return r
	}
	r.attempts++
	r.log = appendAttempt(r.log, sent.attempt(started, ended))
	switch made := r.attempts - r.forgiven; {
	case sent.verdict == accepted:
		r.state = Delivered
	case sent.verdict == unreadable:
		r.state, r.reason = Dead, reasonUnprojectable
	case sent.verdict == refused || made >= d.retry.attempts:
		r.state, r.reason = Dead, reasonExhausted
	default:
		r.dueAt = ended.Add(d.retry.wait(made, sent.retryAfter)).UnixMilli()
		r.deadline = cmp.Or(r.deadline, d.retry.deadline(started))
	}
	if r.state == Dead {
		d.log.Warn("a delivery became a dead letter", "delivery", row.id, "attempts", r.attempts, "problem", sent.problem)
	}
	if d.options.OnAttempt != nil {
		d.options.OnAttempt(r.state, ended.Sub(started))
	}
	return r
}

func appendAttempt(log string, attempt Attempt) string {
	if strings.Count(log, "\n") >= loggedAttempts {
		_, log, _ = strings.Cut(log, "\n")
	}
	line, _ := json.Marshal(attempt) // it holds only numbers and this program's own messages
	return log + string(line) + "\n"
}

// parseAttempts passes over a line that it cannot read.
func parseAttempts(log string) (attempts []Attempt) {
	for line := range strings.Lines(log) {
		var attempt Attempt
		if json.Unmarshal([]byte(line), &attempt) == nil {
			attempts = append(attempts, attempt)
		}
	}
	return attempts
}

// record keeps what it could not write for its next pass. The rows stay held
// meanwhile, so an outage does not make this host send them again.
func (d *dispatcher) record(ctx context.Context) (time.Duration, error) {
	waiting := d.results.take()
	for len(waiting) > 0 {
		batch := waiting[:min(len(waiting), changeBatch)]
		if err := d.db.Commit(ctx, d.writeResults(batch)); err != nil {
			d.results.add(waiting...)
			return 0, err
		}
		d.schedule.release(batch, d.now())
		waiting = waiting[len(batch):]
	}
	return time.Hour, nil
}

func (d *dispatcher) writeResults(batch []result) *store.Write {
	// In key order, the locks of two hosts' batches cannot cross.
	slices.SortFunc(batch, func(a, b result) int { return cmp.Compare(a.key, b.key) })
	now := d.now()
	var w store.Write
	var parked []int64
	for _, r := range batch {
		switch {
		case r.parks:
			parked = append(parked, r.key)
		case r.state == Delivered:
			// This overrules a withdrawal: a receiver may resolve the interrupt before it answers.
			w.Exec(`UPDATE deliveries SET state = 'delivered', claim = 0, reason = '', attempts = attempts + 1, log = $4, ended_at = $5
				WHERE id = $1 AND claim = $2 AND attempts = $3`, r.key, d.token, r.attemptsBefore, r.log, now)
		case r.state == Pending:
			w.Exec(`UPDATE deliveries SET claim = 0, attempts = $4, log = $5, queue = $6, due_at = $7, deadline = $8
				WHERE id = $1 AND claim = $2 AND attempts = $3`, r.key, d.token, r.attemptsBefore, r.attempts, r.log, r.queue, r.dueAt, r.deadline)
		default:
			w.Exec(`UPDATE deliveries SET state = CASE WHEN state = 'pending' THEN $6 ELSE state END,
					claim = 0, attempts = $4, log = $5, reason = $7, ended = $8, ended_at = $9
				WHERE id = $1 AND claim = $2 AND attempts = $3`,
				r.key, d.token, r.attemptsBefore, r.attempts, r.log, string(r.state), r.reason, d.db.NewKey(), now)
		}
	}
	if len(parked) > 0 {
		w.Exec(`UPDATE deliveries SET queue = endpoint WHERE id IN {keys}($1){/keys}`, store.KeyList(parked))
	}
	return &w
}
