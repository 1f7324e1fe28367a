package outbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

// shutdownGrace is how long attempts in flight may take to end by themselves.
const shutdownGrace = 2 * time.Second

// delivery is a pending row that the dispatcher has read, or that was handed over.
type delivery struct {
	key      int64
	id       ids.Bound
	from     *queue
	endpoint endpointRef
	dueAt    int64
	// holder is what the row says, which its result must find unchanged.
	holder     int64
	handedOver bool
	// cachesChecked is when the commit that handed it over found the store's caches up to date, if it looked.
	cachesChecked time.Time
	progress
	subject  int64
	address  []byte
	snapshot []byte
	// event.JSON is nil if the event is large.
	event    Event
	eventKey int64
	size     int64

	// What the schedule gave its attempt.
	isProbe, reserved, holdsBytes bool
}

// progress is what a delivery's attempts have changed.
type progress struct {
	attempts int
	// earlierAttempts are those made before the last redelivery.
	earlierAttempts int
	// deadline is 0 until an attempt has failed.
	deadline int64
	log      string
}

const progressColumns = `attempts, earlier_attempts, coalesce(deadline, 0), log`

type dispatcher struct {
	*Outbox
	// sending outlives the context of Run by the grace period.
	sending  context.Context
	attempts sync.WaitGroup
	results  results
	healthy  recentlyHealthy
	throttle fair.Throttle
}

const leaseMs = int64(lease.Duration / time.Millisecond)

func newLeases(db *store.DB) *lease.Leases {
	// Both say that a row is pending. The index of queues suits the recovery on SQLite, and would mislead a claim by key.
	pending := "queue IS NOT NULL"
	if db.Shared() {
		pending = "ended_at = 0"
	}
	return lease.New(db, lease.Table{Name: "outbox", Due: "due_at", Holder: "holder", Where: pending, Returning: "id, " + progressColumns, NoSync: true})
}

// Run sends what is in the outbox until ctx ends. It returns once every attempt
// in flight has ended or been cut short, and the results are recorded.
func (o *Outbox) Run(ctx context.Context) {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	d := &dispatcher{Outbox: o, sending: sending}
	d.results.wake = make(chan struct{}, 1)
	var background sync.WaitGroup
	background.Go(func() { loop.Run(sending, o.log, "renew leases on deliveries", nil, o.leases.Renew) })
	background.Go(func() {
		loop.Run(store.ForJob(ctx, "survey"), o.log, "survey the outbox", nil, loop.After(o.leases.Recover, o.Survey))
	})
	background.Go(func() { loop.Run(ctx, o.log, "take over an older host's deliveries", nil, o.adopt) })
	fanOut := &fanOutPass{Outbox: o, resumes: map[string]time.Time{}}
	background.Go(func() { loop.Run(store.ForJob(ctx, "fan out"), o.log, "fan events out", o.fanoutWake, fanOut.run) })
	background.Go(func() { loop.Run(sending, o.log, "record deliveries", d.results.wake, d.record) })
	o.schedule.setDispatching(true)
	loop.Run(store.ForJob(ctx, "dispatch"), o.log, "dispatch deliveries", o.schedule.wake, d.dispatch)
	o.schedule.setDispatching(false)

	defer time.AfterFunc(shutdownGrace, abort).Stop()
	d.attempts.Wait()
	abort()
	background.Wait()
	d.results.add(o.schedule.giveBack(never)...)
	if _, err := d.record(context.WithoutCancel(ctx)); err != nil {
		o.log.Warn("some deliveries were not recorded and will be sent again", "error", err)
	}
}

// dispatch gives each tenant that has work one turn.
func (d *dispatcher) dispatch(ctx context.Context) (time.Duration, error) {
	d.results.add(d.schedule.giveBack(d.now())...)
	tenants, next := d.schedule.dueTenants(d.now())
	var starting []*delivery
	var failure error
	again := false
	for _, t := range tenants {
		if d.options.Tenants.Suspended(t.name) {
			next = min(next, d.now()+surveyEvery.Milliseconds())
			continue
		}
		taken, reads, err := d.takeTurn(ctx, t)
		starting, again, failure = append(starting, taken...), again || reads > 0, cmp.Or(failure, err)
	}
	if len(starting) > 0 {
		var err error
		starting, err = d.prepare(ctx, starting)
		failure = cmp.Or(failure, err)
	}
	prepared := d.db.Now()
	d.attempts.Add(len(starting))
	for _, row := range starting {
		loop.Go(func() {
			defer d.attempts.Done()
			d.attempt(ctx, row, prepared)
		})
	}
	if again {
		return 0, failure
	}
	return time.Duration(min(next-d.now(), time.Minute.Milliseconds())) * time.Millisecond, failure
}

func (d *dispatcher) takeTurn(ctx context.Context, t *tenant) (starting []*delivery, reads int, err error) {
	ctx = store.OnBehalfOf(ctx, t.name)
	for ; reads < readsPerTurn; reads++ {
		subs, err := d.subscribers.Subscriptions(ctx, t.name)
		if err != nil {
			return starting, reads, err
		}
		now := d.db.Now()
		r, found := d.schedule.nextRead(t, subs, now)
		if !found {
			break
		}
		if r.inMemory {
			starting = append(starting, d.schedule.takeHanded(r.queue, now)...)
			continue
		}
		rows, next, err := d.read(ctx, r, now.UnixMilli())
		if err != nil {
			d.schedule.take(r.queue, nil, r.since, now)
			return starting, reads, err
		}
		start, park := d.schedule.take(r.queue, rows, next, now)
		starting = append(starting, start...)
		for _, row := range park {
			d.results.add(result{row: row, state: Pending, queue: row.endpoint, dueAt: row.dueAt, parks: true})
		}
	}
	return starting, reads, nil
}

var errNotDue = errors.New("the rest of the queue is not due")

// read returns a queue's due rows, and when to read it again.
func (d *dispatcher) read(ctx context.Context, r read, now int64) (rows []*delivery, next int64, err error) {
	tenant := r.queue.tenant.name
	next = never
	err = d.db.Query(ctx, func(row store.Row) error {
		v := &delivery{from: r.queue}
		v.id.Tenant, v.event.RunID.Tenant = tenant, tenant
		if err := row.Scan(&v.key, &v.id.Opaque, (*string)(&v.endpoint.channel), &v.endpoint.key, &v.dueAt, &v.holder,
			&v.attempts, &v.earlierAttempts, &v.deadline, &v.log, &v.subject, &v.address,
			&v.eventKey, &v.event.RunID.Opaque, &v.event.ID, &v.event.Type, &v.event.Sequence, &v.size, &v.event.JSON); err != nil {
			return err
		}
		if v.dueAt > now {
			next = v.dueAt
			return errNotDue
		}
		rows = append(rows, v)
		return nil
	}, readQueue, tenant, r.queue.key, now+horizon.Milliseconds(), store.KeyList(r.held), r.limit, SmallBody, r.since)
	if len(rows) == r.limit {
		next = rows[r.limit-1].dueAt
	}
	if errors.Is(err, errNotDue) {
		err = nil
	}
	return rows, next, err
}

// A row whose event is missing must still be read, so that it can fail.
const readQueue = `SELECT d.id, d.opaque, d.channel, d.endpoint, d.due_at, d.holder, ` + progressColumns + `, coalesce(d.subject, 0), d.address,
		d.event, coalesce(e.run_opaque, ''), coalesce(e.event_id, ''), coalesce(e.type, ''), coalesce(e.sequence, 0),
		coalesce(e.size, 0), CASE WHEN e.size <= $6 THEN e.envelope END
	FROM outbox d LEFT JOIN outbox_events e ON e.id = d.event
	WHERE d.tenant = $1 AND d.queue = $2 AND d.due_at BETWEEN $7 AND $3 AND d.id NOT IN {keys}($4){/keys}
	ORDER BY d.due_at LIMIT $5 + 0`

// prepare returns the rows that may be sent, with the caches up to date for them:
// another process may have just paused a subscription or changed a person's address.
func (d *dispatcher) prepare(ctx context.Context, rows []*delivery) (_ []*delivery, failure error) {
	if d.db.Shared() {
		rows, failure = d.claim(ctx, rows)
	}
	for _, row := range rows {
		if row.holder == d.leases.Holder() {
			d.leases.Keep(row.key)
		}
	}
	if !slices.ContainsFunc(rows, (*delivery).needsRefresh) {
		return rows, failure
	}
	if err := d.db.Refresh(context.WithoutCancel(ctx)); err != nil {
		for _, row := range rows {
			d.schedule.vacate(row, Postponed, d.db.Now())
			d.results.add(row.untried())
		}
		return nil, err
	}
	return rows, failure
}

// claim leases rows against other hosts and returns those that this host holds.
// The survey finds the others again if their winner does not finish them.
func (d *dispatcher) claim(ctx context.Context, rows []*delivery) (won []*delivery, err error) {
	var keys []int64
	for _, row := range rows {
		if !row.handedOver {
			keys = append(keys, row.key)
		}
	}
	if len(keys) == 0 {
		return rows, nil
	}
	claimed := make(map[int64]progress, len(rows))
	err = d.leases.Claim(ctx, keys, func(row store.Row) error {
		var key int64
		var p progress
		err := row.Scan(&key, &p.attempts, &p.earlierAttempts, &p.deadline, &p.log)
		claimed[key] = p
		return err
	})
	now := d.db.Now()
	var lost []result
	for _, row := range rows {
		switch p, ours := claimed[row.key]; {
		case row.handedOver:
			won = append(won, row)
		case ours && err == nil:
			// Another host may have made an attempt since the row was read.
			row.progress, row.holder = p, d.leases.Holder()
			won = append(won, row)
		default:
			d.schedule.vacate(row, Postponed, now)
			lost = append(lost, result{row: row})
		}
	}
	d.schedule.release(lost, now.UnixMilli())
	return won, err
}
