package outbox

import (
	"slices"
	"time"

	"github.com/wophost/wophost/internal/store"
)

// A new delivery that is likely to start at once is inserted under this host's lease
// and handed to the schedule in memory, which spares it a read and a claim. It takes
// its turn like any other, and is given back to the table if the turn is long in coming.
const (
	// promptly is how long a delivery may have waited for its queue to count as keeping up.
	promptly = 100 * time.Millisecond
	// longestInMemory is well within a lease.
	longestInMemory = time.Second
	// maxHandedOver bounds the host's deliveries that wait in memory. No large body waits with them.
	maxHandedOver       = 1024
	rememberedWithdrawn = 4096
)

// hold returns the due time and the holder to insert a new row with, and has w tell the schedule of it.
func (o *Outbox) hold(w *store.Write, queue endpointRef, row *delivery) (dueAt, holder int64) {
	tenant := row.id.Tenant
	if row.event.Type == "" || w.Large() || row.dueAt > o.now() || !o.schedule.keepsUp(tenant, queue, row) {
		// This wakes only this host. If it dies first, another's survey finds the row.
		due := row.dueAt
		w.AfterCommit(func() { o.schedule.announce(tenant, queue, due) })
		return due, 0
	}
	row.handedOver, row.holder, row.size = true, o.leases.Holder(), int64(len(row.event.JSON))
	if row.size > SmallBody {
		row.event.JSON, row.snapshot = nil, nil
	}
	w.AfterCommit(func() {
		if w.CheckedCaches() {
			row.cachesChecked = time.Now()
		}
		o.schedule.handOver(queue, row, o.now())
	})
	return o.leases.Until(), row.holder
}

// keepsUp reports whether a new delivery would find nothing much in its way.
func (s *schedule) keepsUp(tenantName string, ref endpointRef, row *delivery) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.dispatching || s.handedOver >= maxHandedOver {
		return false
	}
	if e := s.known(tenantName, row.endpoint.key); e != nil && (e.paused || e.limiter != nil || e.breaker.open()) {
		return false
	}
	t := s.tenants[tenantName]
	if t == nil || t.queues[ref.key] == nil {
		return true
	}
	q := t.queues[ref.key]
	return len(q.held) < maxHeld/2 && min(q.firstDue(), q.reading) >= row.dueAt-promptly.Milliseconds()
}

// handOver takes a row whose insert has committed.
func (s *schedule) handOver(ref endpointRef, row *delivery, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(row.id.Tenant, ref)
	// A commit that outlasted the lease has left a row like any other, which may have been read already.
	if _, held := q.held[row.key]; held || now >= row.dueAt+leaseMs {
		s.expect(row.id.Tenant, ref, row.dueAt)
		return
	}
	s.handedOver++
	s.line(q, row)
}

// line puts a row that was handed over at the end of a queue's.
func (s *schedule) line(q *queue, row *delivery) {
	row.from, q.held[row.key], q.handed = q, row.dueAt, append(q.handed, row)
	nudge(s.wake)
}

// needsRefresh is false if the row's own commit checked the caches about as lately as a read could have.
func (d *delivery) needsRefresh() bool { return time.Since(d.cachesChecked) > time.Millisecond }

func (d *delivery) leavesMemoryAt() int64 { return d.dueAt + longestInMemory.Milliseconds() }

// takeHanded is take for the rows that were handed over. One whose origin is blocked moves in memory only.
func (s *schedule) takeHanded(q *queue, now time.Time) (start []*delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.nextSize = 0
	for len(q.handed) > 0 && now.UnixMilli() < q.handed[0].leavesMemoryAt() {
		row := q.handed[0]
		switch s.place(q, row, now) {
		case starts:
			start = append(start, row)
			s.handedOver--
		case parks:
			delete(q.held, row.key)
			s.line(s.queue(q.tenant.name, row.endpoint), row)
		case waits:
			return start
		}
		if q.handed[0], q.handed = nil, q.handed[1:]; q.due < row.dueAt {
			break
		}
	}
	return start
}

// giveBack lets go of the rows that have waited too long in memory, or whose queue is held back.
func (s *schedule) giveBack(now int64) (back []result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handedOver == 0 {
		return nil
	}
	for _, t := range s.tenants {
		for _, q := range t.turns {
			q.handed = slices.DeleteFunc(q.handed, func(row *delivery) bool {
				leaves := now >= row.leavesMemoryAt() || q.resumes > now
				if leaves {
					back = append(back, row.untried())
				}
				return leaves
			})
		}
	}
	s.handedOver -= len(back)
	return back
}

// untried returns a leased row to its queue, in the place that it had.
func (d *delivery) untried() result {
	return result{row: d, progress: d.progress, state: Pending, queue: d.from.endpointRef, dueAt: d.dueAt}
}

func (s *schedule) setDispatching(dispatching bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatching = dispatching
}

// mayBeWithdrawn reports whether this host has set out to withdraw a notice since it was handed over.
func (o *Outbox) mayBeWithdrawn(row *delivery) bool {
	before, _ := o.withdrawn.Peek(row.subject)
	return row.handedOver && row.key < before
}
