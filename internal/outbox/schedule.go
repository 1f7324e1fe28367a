package outbox

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wophost/wophost/internal/fair"
)

const (
	never = math.MaxInt64
	// horizon is how far ahead the schedule looks. A survey brings in the rest in time.
	horizon = 2 * surveyEvery
	// readsPerTurn is how many of a tenant's queues are read before the next tenant's turn.
	readsPerTurn = 4
	parkAhead    = 8
	// maxHeld stops a queue whose results cannot be recorded from sending more.
	maxHeld             = 512
	rememberedEndpoints = 4096
)

// endpointRef names one of a tenant's endpoints, or its queue.
type endpointRef struct {
	channel ChannelName
	key     int64
}

// sharedQueue holds a tenant's notices, but for those that are parked in their origin's own.
var sharedQueue endpointRef

// homeQueue is where a delivery to the endpoint waits unless it is parked.
func (e endpointRef) homeQueue() endpointRef {
	if e.channel == Webhook {
		return e
	}
	return sharedQueue
}

// schedule decides which queue is read next and which delivery may start. It
// does no I/O. Times are Unix milliseconds.
type schedule struct {
	retry    retryPolicy
	channels map[ChannelName]Channel
	wake     chan struct{}
	// slots and bytes are what the host has for all tenants.
	slots, bytes *fair.Pool

	mu      sync.Mutex
	tenants map[string]*tenant
	running int
	// dispatching is set while a dispatcher runs, and handedOver counts the rows that wait in memory for it.
	dispatching bool
	handedOver  int
	// idle remembers the breakers of endpoints with nothing in flight.
	idle *simplelru.LRU[endpointKey, *endpoint]
}

// tenant exists while it has a queue.
type tenant struct {
	name string
	// reserved counts the attempts in its subscriptions' reserved slots, and shared all its others.
	reserved, shared load
	queues           map[int64]*queue
	// turns holds the queues, the one that has waited longest first.
	turns []*queue
	busy  map[int64]*endpoint
}

// queue exists while it has rows that are held, or due within the horizon.
type queue struct {
	tenant *tenant
	endpointRef
	// due is no later than the due time of any row that is not held, so a read starts there.
	due int64
	// reading is what due was, while the rows from there are being read.
	reading int64
	// handed are the held rows that were handed over and have not started, the oldest first.
	handed []*delivery
	// resumes is when to ask again whether a pause, a rate limit or slow probing allows an attempt.
	resumes int64
	// held has the due time of each row that this host has taken and not yet recorded.
	held map[int64]int64
	// nextSize is the size of the row that last failed to fit.
	nextSize int64
}

// firstDue is no later than the due time of any row that waits, in the table or in memory.
func (q *queue) firstDue() int64 {
	if len(q.handed) == 0 {
		return q.due
	}
	return min(q.due, q.handed[0].dueAt)
}

func newSchedule(retry retryPolicy, channels map[ChannelName]Channel) *schedule {
	idle, err := simplelru.NewLRU[endpointKey, *endpoint](rememberedEndpoints, nil)
	if err != nil {
		panic(err) // only for a size below one
	}
	return &schedule{
		retry: retry, channels: channels, wake: make(chan struct{}, 1), tenants: map[string]*tenant{}, idle: idle,
		slots: fair.NewPool(fair.Limits{Size: hostSlots, Assured: assuredSlots}),
		bytes: fair.NewPool(fair.Limits{Size: hostBytes}),
	}
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// announce says that a queue has a row that is due at the given time.
func (s *schedule) announce(tenantName string, ref endpointRef, due int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expect(tenantName, ref, due)
}

func (s *schedule) expect(tenantName string, ref endpointRef, due int64) {
	if q := s.queue(tenantName, ref); due <= q.due {
		q.due, q.resumes = due, 0
		nudge(s.wake)
	}
}

// queue makes the queue if there is none.
func (s *schedule) queue(tenantName string, ref endpointRef) *queue {
	t := s.tenants[tenantName]
	if t == nil {
		t = &tenant{name: tenantName, queues: map[int64]*queue{}, busy: map[int64]*endpoint{}}
		s.tenants[tenantName] = t
	}
	q := t.queues[ref.key]
	if q == nil {
		q = &queue{tenant: t, endpointRef: ref, due: never, reading: never, held: map[int64]int64{}}
		t.queues[ref.key], t.turns = q, append(t.turns, q)
	}
	return q
}

// hasQueue reports whether an origin has its own queue, which spares a new notice the move there.
func (s *schedule) hasQueue(tenantName string, key int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[tenantName]
	return t != nil && t.queues[key] != nil
}

// dueTenants returns the tenants with work to do now, and when the next other
// queue is due. It forgets the queues that have run dry.
func (s *schedule) dueTenants(now int64) (due []*tenant, next int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next = never
	for name, t := range s.tenants {
		isDue := false
		t.turns = slices.DeleteFunc(t.turns, func(q *queue) bool {
			if len(q.handed) > 0 {
				next = min(next, q.handed[0].leavesMemoryAt())
			}
			switch at := max(q.firstDue(), q.resumes); {
			case at <= now:
				isDue = true
			case q.firstDue() <= now+horizon.Milliseconds():
				next = min(next, at)
			case len(q.held) == 0:
				delete(t.queues, q.key)
				return true
			}
			return false
		})
		if isDue {
			due = append(due, t)
		} else if len(t.turns) == 0 {
			delete(s.tenants, name)
		}
	}
	return due, next
}

// read is a queue to take up to limit rows from, passing over those held.
type read struct {
	queue *queue
	// inMemory says that its first rows were handed over. The caller then calls takeHanded, and reads nothing.
	inMemory bool
	since    int64
	limit    int
	held     []int64
}

// nextRead gives the turn to the tenant's first due queue that has room, and
// sends it to the back. The caller must then call take, even if its read fails.
func (s *schedule) nextRead(t *tenant, subs Subscriptions, now time.Time) (read, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, q := range t.turns {
		inMemory := q.firstDue() < q.due
		if max(q.firstDue(), q.resumes) > now.UnixMilli() || !inMemory && len(q.held) >= maxHeld {
			continue
		}
		limit := s.roomInQueue(q, subs, now)
		if limit == 0 {
			continue
		}
		t.turns = append(slices.Delete(t.turns, i, i+1), q)
		if inMemory {
			return read{queue: q, inMemory: true}, true
		}
		r := read{queue: q, since: q.due, limit: limit}
		for key, due := range q.held {
			if due >= r.since {
				r.held = append(r.held, key)
			}
		}
		// An announcement during the read lowers this again, so none is lost.
		q.reading, q.due = q.due, never
		return r, true
	}
	return read{}, false
}

func (s *schedule) roomInQueue(q *queue, subs Subscriptions, now time.Time) int {
	if q.endpointRef == sharedQueue {
		room := s.room(q.tenant, &endpoint{}, q.nextSize)
		if room == 0 {
			return 0
		}
		// Parking takes no slot, so it is worth reading more than can start.
		return min(room+parkAhead, EndpointSlots)
	}
	e := s.endpoint(q.tenant, q.endpointRef)
	if e.isSubscription() {
		e.follow(subs.get(q.key))
	}
	allowed, resumes := e.pace(now)
	if resumes > now.UnixMilli() {
		// The settings may change with no word to this host, so it looks again soon.
		q.resumes = min(resumes, now.Add(surveyEvery).UnixMilli())
		nudge(s.wake)
	}
	return min(allowed, s.room(q.tenant, e, q.nextSize))
}

// take holds the rows that may start now, and those to park because their
// origin is blocked. next is when the first row that was not read is due.
func (s *schedule) take(q *queue, rows []*delivery, next int64, now time.Time) (start, park []*delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.due, q.reading, q.nextSize = min(q.due, next), never, 0
	for _, d := range rows {
		// A row that is held is read again if its due time has moved since it was taken.
		if _, held := q.held[d.key]; !held {
			switch s.place(q, d, now) {
			case starts:
				start = append(start, d)
			case parks:
				park = append(park, d)
			case waits:
				q.due = min(q.due, d.dueAt)
				return start, park
			}
		}
		q.held[d.key] = d.dueAt
	}
	return start, park
}

// placement is what becomes of the first row of a queue.
type placement int

const (
	starts placement = iota
	parks
	waits
)

// place gives a row a slot if it may start.
func (s *schedule) place(q *queue, d *delivery, now time.Time) placement {
	e := s.endpoint(q.tenant, d.endpoint)
	switch allowed, _ := e.pace(now); {
	case allowed > 0 && s.occupy(q.tenant, e, d, now):
		return starts
	case q.endpointRef == sharedQueue && (e.inFlight > 0 || e.breaker.open()):
		return parks
	}
	q.nextSize = d.size
	return waits
}

// release lets go of rows whose fate is on disk, or that another host took.
func (s *schedule) release(results []result, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range results {
		if len(r.row.from.held) >= maxHeld {
			nudge(s.wake)
		}
		delete(r.row.from.held, r.row.key)
		if r.state == Pending && r.dueAt <= now+horizon.Milliseconds() {
			s.expect(r.row.from.tenant.name, r.queue, r.dueAt)
		}
	}
}
