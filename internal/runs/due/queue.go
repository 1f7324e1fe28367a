// Package due hands the rows of a table to workers as they fall due, serving
// tenants in turn. Timers, calls, schedules and agents' abandoned calls each have a Queue.
package due

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/store"
)

const (
	// PollEvery bounds how late a row that another host wrote can be.
	PollEvery = time.Second
	// batch is the most that one pass claims. With more than that due, tenants take turns.
	batch = 128
	// surveyEvery bounds how long a tenant goes unnoticed behind another's backlog,
	// and how long a free worker does.
	surveyEvery = 50 * time.Millisecond
)

// Options describe a Queue.
type Options struct {
	DB *store.DB
	// Table has a column tenant, an index on its due column, and one on tenant and that column. Its Where is required.
	Table lease.Table
	// Workers bounds the rows that are worked on at once.
	Workers fair.Limits
	// Claimed scans Table.Returning, and returns the row's tenant and its work.
	Claimed func(store.Row) (tenant string, work func(context.Context), err error)
	// Skip, if set, names tenants whose rows are to be left alone for now.
	Skip func(tenant string) bool
}

// Queue is safe for concurrent use, but for Pass, which one goroutine calls.
type Queue struct {
	Leases *lease.Leases
	// Wake is for loop.Run.
	Wake chan struct{}

	options Options
	workers *fair.Pool
	running sync.WaitGroup
	// planned is when Pass will next be called by itself.
	planned atomic.Int64
	// starved is set while due rows may be waiting for a worker, and behind holds the tenants that are known to have some.
	starved atomic.Bool
	behind  atomic.Pointer[map[string]bool]

	surveyed   []string
	surveyedAt time.Time

	oldestDue, dueOfTenant, dueTenants, nextDue string
}

// New returns a queue, which does nothing until Pass is called.
func New(options Options) *Queue {
	q := &Queue{options: options, Leases: lease.New(options.DB, options.Table), Wake: make(chan struct{}, 1), workers: fair.NewPool(options.Workers)}
	q.behind.Store(&map[string]bool{})
	query := func(text string) string {
		return fmt.Sprintf(text, options.Table.Name, options.Table.Due, options.Table.Where)
	}
	q.oldestDue = query(`SELECT id, tenant FROM %[1]s WHERE %[2]s <= $1 AND %[3]s ORDER BY %[2]s LIMIT $2 + 0`)
	q.dueOfTenant = query(`SELECT id FROM %[1]s WHERE tenant = $3 AND %[2]s <= $1 AND %[3]s ORDER BY tenant, %[2]s LIMIT $2 + 0`)
	q.nextDue = query(`SELECT %[2]s FROM %[1]s WHERE %[2]s > $1 AND %[3]s ORDER BY %[2]s LIMIT 1`)
	// This hops from tenant to tenant along the index, so one's backlog costs a single seek.
	q.dueTenants = query(`WITH RECURSIVE seen (tenant) AS (
			SELECT (SELECT tenant FROM %[1]s WHERE %[2]s IS NOT NULL ORDER BY tenant, %[2]s LIMIT 1)
			UNION ALL
			SELECT (SELECT t.tenant FROM %[1]s t WHERE t.%[2]s IS NOT NULL AND t.tenant > seen.tenant ORDER BY t.tenant, t.%[2]s LIMIT 1)
			FROM seen WHERE seen.tenant IS NOT NULL)
		SELECT tenant FROM seen WHERE
			(SELECT t.%[2]s FROM %[1]s t WHERE t.%[2]s IS NOT NULL AND t.tenant = seen.tenant ORDER BY t.tenant, t.%[2]s LIMIT 1) <= $1`)
	return q
}

// Expect tells the queue of a row that has just been committed, and when it is due.
func (q *Queue) Expect(at int64) {
	if at < q.planned.Load() {
		q.poke()
	}
}

func (q *Queue) poke() {
	select {
	case q.Wake <- struct{}{}:
	default:
	}
}

// Skips reports whether the tenant's rows are to be left alone for now.
func (q *Queue) Skips(tenant string) bool { return q.options.Skip != nil && q.options.Skip(tenant) }

// TryWorker takes a worker for a row that is written already claimed, unless
// the tenant has older rows waiting. The caller must call Done.
func (q *Queue) TryWorker(tenant string) bool {
	if (*q.behind.Load())[tenant] || q.Skips(tenant) || !q.workers.TryAcquire(tenant, 1) {
		return false
	}
	q.running.Add(1)
	return true
}

// Done gives back a worker. A backlog is claimed once half of its tenant's workers
// are free, since a pass for each would cost the database more than the work does.
func (q *Queue) Done(tenant string) {
	if q.workers.Release(tenant, 1); q.starved.Load() && q.workers.Held(tenant) <= q.options.Workers.PerTenant/2 {
		q.poke()
	}
	q.running.Done()
}

// Busy is how many workers are taken.
func (q *Queue) Busy() int {
	used, _ := q.workers.Usage()
	return int(used)
}

// Wait returns once no worker is taken.
func (q *Queue) Wait() { q.running.Wait() }

// choice is the rows that one pass will try to claim. A worker is held for each.
type choice struct {
	keys    []int64
	workers map[string]int64
	behind  map[string]bool
	// stale says that a tenant may have been missed.
	stale bool
	// cut says that a tenant has both rows and workers left, for which the batch had no room.
	cut bool
	// next is when to pass again, unless the batch was cut.
	next int64
}

// Pass starts the work of some rows that are due, and says how long to rest.
func (q *Queue) Pass(ctx context.Context) (time.Duration, error) {
	q.planned.Store(math.MaxInt64)
	q.starved.Store(true)
	ctx = store.ForJob(ctx, "due "+q.options.Table.Name)
	db, c := q.options.DB, choice{workers: map[string]int64{}, behind: map[string]bool{}}
	// Every row that falls due waits for this pass, so it queues for a connection only once.
	err := db.InOneTurn(ctx, func(from store.Querier) error { return q.choose(ctx, from, &c) })
	started := 0
	if err == nil && len(c.keys) > 0 {
		started, err = q.claim(ctx, &c)
	}
	for tenant, unused := range c.workers {
		if unused > 0 {
			q.workers.Release(tenant, unused)
		}
	}
	q.behind.Store(&c.behind)
	q.starved.Store(len(c.behind) > 0)
	switch {
	case err != nil:
		return 0, err
	case started == 0 && len(c.keys) > 0:
		// Another host is claiming them this moment.
		return 10 * time.Millisecond, nil
	case started < len(c.keys) || c.cut:
		return 0, nil
	}
	q.planned.Store(c.next)
	return time.Duration(max(c.next-db.Now().UnixMilli(), 1)) * time.Millisecond, nil
}

func (q *Queue) choose(ctx context.Context, from store.Querier, c *choice) error {
	now := q.options.DB.Now().UnixMilli()
	if err := q.chooseRows(ctx, from, now, c); err != nil || c.cut {
		return err
	}
	if c.next = now + PollEvery.Milliseconds(); c.stale || len(c.behind) > 0 {
		c.next = now + surveyEvery.Milliseconds()
	}
	soonest, err := store.Collect(ctx, from, store.Column[int64], q.nextDue, now)
	c.next = slices.Min(append(soonest, c.next))
	return err
}

func (q *Queue) chooseRows(ctx context.Context, from store.Querier, now int64, c *choice) error {
	type row struct {
		key    int64
		tenant string
	}
	oldest, err := store.Collect(ctx, from, func(found store.Row) (r row, err error) {
		err = found.Scan(&r.key, &r.tenant)
		return r, err
	}, q.oldestDue, now, batch)
	if err != nil {
		return err
	}
	if len(oldest) == batch {
		return q.chooseInTurn(ctx, from, now, c)
	}
	for _, r := range oldest {
		if q.takeWorker(r.tenant, c) {
			c.keys = append(c.keys, r.key)
		}
	}
	return nil
}

func (q *Queue) takeWorker(tenant string, c *choice) bool {
	switch {
	case q.Skips(tenant):
	case q.workers.TryAcquire(tenant, 1):
		c.workers[tenant]++
		return true
	default:
		c.behind[tenant] = true
	}
	return false
}

// chooseInTurn gives each tenant that has something due an equal part of a batch.
func (q *Queue) chooseInTurn(ctx context.Context, from store.Querier, now int64, c *choice) (err error) {
	if c.stale = time.Since(q.surveyedAt) < surveyEvery; !c.stale {
		if q.surveyed, err = store.Collect(ctx, from, store.Column[string], q.dueTenants, now); err != nil {
			return err
		}
		q.surveyedAt = time.Now()
	}
	rand.Shuffle(len(q.surveyed), func(i, j int) { q.surveyed[i], q.surveyed[j] = q.surveyed[j], q.surveyed[i] })
	for _, tenant := range q.surveyed {
		if len(c.keys) >= batch {
			c.behind[tenant], c.cut = true, true
			continue
		}
		share := max(1, batch/len(q.surveyed))
		for share > 0 && q.takeWorker(tenant, c) {
			share--
		}
		if c.workers[tenant] > 0 {
			keys, err := store.Collect(ctx, from, store.Column[int64], q.dueOfTenant, now, c.workers[tenant], tenant)
			if err != nil {
				return err
			}
			if c.keys = append(c.keys, keys...); int64(len(keys)) == c.workers[tenant] {
				c.behind[tenant], c.cut = true, c.cut || share == 0
			}
		}
	}
	return nil
}

func (q *Queue) claim(ctx context.Context, c *choice) (started int, err error) {
	// The work must see every admin change that was made before its row fell due.
	if err := q.options.DB.Refresh(ctx); err != nil {
		return 0, err
	}
	type job struct {
		tenant string
		work   func(context.Context)
	}
	var jobs []job
	err = q.Leases.Claim(ctx, c.keys, func(row store.Row) error {
		tenant, work, err := q.options.Claimed(row)
		jobs = append(jobs, job{tenant, work})
		return err
	})
	if err != nil {
		return 0, err
	}
	for _, j := range jobs {
		c.workers[j.tenant]--
		q.running.Add(1)
		go func() {
			defer q.Done(j.tenant)
			j.work(store.ForTenant(ctx, j.tenant))
		}()
	}
	return len(jobs), nil
}
