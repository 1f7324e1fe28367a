package webhooks

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

// shutdownGrace is how long attempts in flight may take to end by themselves.
const shutdownGrace = 2 * time.Second

// delivery is a pending row that the dispatcher has read.
type delivery struct {
	key      int64
	id       ids.Bound
	from     *queue
	endpoint int64
	dueAt    int64
	progress
	subject int64
	address []byte
	// event.JSON is nil if the event is large, until the attempt starts.
	event    Event
	eventKey int64
	size     int64

	isProbe, hasOwnSlot bool
}

// progress is what a delivery's attempts have changed.
type progress struct {
	attempts, forgiven int
	deadline           int64
	log                string
}

type dispatcher struct {
	*Service
	composer Composer
	mailer   Mailer
	// token marks this host's claims. It is 0 when no other host can compete.
	token int64
	// sending outlives the context of Run by the grace period.
	sending  context.Context
	attempts sync.WaitGroup
	results  results
}

// Run sends what is in the outbox until ctx ends. It returns once every attempt
// in flight has ended or been cut short, and the results are recorded. mailer may be nil.
func (s *Service) Run(ctx context.Context, composer Composer, mailer Mailer) {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	d := &dispatcher{Service: s, composer: composer, mailer: mailer, sending: sending}
	d.results.wake = make(chan struct{}, 1)
	var background sync.WaitGroup
	if s.db.Shared() {
		d.token = s.db.NewKey()
		background.Go(func() { loop.Run(sending, s.log, "renew claims on deliveries", nil, d.renew) })
	}
	background.Go(func() { loop.Run(ctx, s.log, "survey the outbox", nil, d.survey) })
	background.Go(func() { loop.Run(sending, s.log, "record deliveries", d.results.wake, d.record) })
	loop.Run(ctx, s.log, "dispatch deliveries", s.schedule.wake, d.dispatch)

	defer time.AfterFunc(shutdownGrace, abort).Stop()
	d.attempts.Wait()
	abort()
	background.Wait()
	if _, err := d.record(context.WithoutCancel(ctx)); err != nil {
		s.log.Warn("some deliveries were not recorded and will be sent again", "error", err)
	}
}

// dispatch gives each tenant that has work one turn.
func (d *dispatcher) dispatch(ctx context.Context) (time.Duration, error) {
	tenants, next := d.schedule.dueTenants(d.now())
	var starting []*delivery
	var failure error
	again := false
	for _, t := range tenants {
		taken, reads, err := d.takeTurn(ctx, t)
		starting, again, failure = append(starting, taken...), again || reads > 0, cmp.Or(failure, err)
	}
	if d.token != 0 && len(starting) > 0 {
		var err error
		starting, err = d.claim(ctx, starting)
		failure = cmp.Or(failure, err)
	}
	for _, row := range starting {
		d.attempts.Go(func() { d.attempt(row) })
	}
	if again {
		return 0, failure
	}
	return time.Duration(min(next-d.now(), time.Minute.Milliseconds())) * time.Millisecond, failure
}

func (d *dispatcher) takeTurn(ctx context.Context, t *tenant) (starting []*delivery, reads int, err error) {
	for ; reads < readsPerTurn; reads++ {
		subs, err := d.subscriptions.Get(ctx, t.name)
		if err != nil {
			return starting, reads, err
		}
		now := d.db.Now()
		r, found := d.schedule.nextRead(t, subs, now)
		if !found {
			break
		}
		rows, next, err := d.read(ctx, r, now.UnixMilli())
		if err != nil {
			d.schedule.announce(t.name, r.queue.key, 0)
			return starting, reads, err
		}
		start, park := d.schedule.admit(r.queue, rows, next, now)
		starting = append(starting, start...)
		for _, row := range park {
			d.results.add(result{key: row.key, from: row.from, state: Pending, queue: row.endpoint, dueAt: row.dueAt, parks: true})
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
		if err := row.Scan(&v.key, &v.id.Opaque, &v.endpoint, &v.dueAt, &v.attempts, &v.forgiven, &v.deadline, &v.log,
			&v.subject, &v.address, &v.eventKey, &v.event.RunID.Opaque, &v.event.ID, &v.event.Type, &v.event.Sequence,
			&v.size, &v.event.JSON); err != nil {
			return err
		}
		if v.dueAt > now {
			next = v.dueAt
			return errNotDue
		}
		rows = append(rows, v)
		return nil
	}, readQueue, tenant, r.queue.key, now+horizon.Milliseconds(), store.KeyList(r.held), r.limit, smallBody, r.since)
	if len(rows) == r.limit {
		next = rows[r.limit-1].dueAt
	}
	if errors.Is(err, errNotDue) {
		err = nil
	}
	return rows, next, err
}

// A row whose event is missing must still be read, so that it can fail. SQLite
// would compile the statement again for each call if the limit were a bare parameter.
const readQueue = `SELECT d.id, d.opaque, d.endpoint, d.due_at, d.attempts, d.forgiven, d.deadline, d.log, d.subject, d.address,
		d.event, coalesce(e.run_opaque, ''), coalesce(e.event_id, ''), coalesce(e.type, ''), coalesce(e.sequence, 0),
		coalesce(e.size, 0), CASE WHEN e.size <= $6 THEN e.envelope END
	FROM deliveries d LEFT JOIN outbox_events e ON e.id = d.event
	WHERE d.state = 'pending' AND d.tenant = $1 AND d.queue = $2 AND d.due_at BETWEEN $7 AND $3 AND d.id NOT IN {keys}($4){/keys}
	ORDER BY d.due_at LIMIT $5 + 0`
