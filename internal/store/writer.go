package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// Costs are counted in statements that change one small row.
const (
	// writerCapacity bounds what is queued and being committed together, and so
	// how long a tenant that was idle waits behind those that are busy.
	writerCapacity = 1024
	// sliceCost is where a caller who can should end a write and begin another.
	sliceCost = writerCapacity / 4
	// maxCost is some seconds of the database's time. A write is atomic, so one
	// that is larger could only be let in by making everyone wait for it.
	maxCost = 200_000
	// transactionCost stands for work that cannot be weighed before it runs.
	transactionCost = 64
	bytesPerCost    = 2048
)

// ErrTooLarge refuses a write that no retry can commit.
var ErrTooLarge = errors.New("the change is too large for one commit")

// errSetAside tells the caller of a job that it held up its group and was left out of it.
var errSetAside = errors.New("the write must be committed by itself")

// job is one caller's share of a group commit: statements or work.
type job struct {
	statements []statement
	locks      []int64
	presumed   *presumption
	work       func(Tx) error
	cost       int64
	lingers    bool
	err        error
	done       chan struct{}
}

func (j *job) oversized() bool { return j.cost > writerCapacity }

// submit commits a job in its tenant's turn.
func (db *DB) submit(ctx context.Context, j *job) error {
	if j.cost > maxCost {
		return fmt.Errorf("%w: it has %d statements", ErrTooLarge, len(j.statements))
	}
	db.company.note(TenantOf(ctx))
	if db.Shared() && j.oversized() {
		return db.commitAside(ctx, j)
	}
	err := db.commitInGroup(ctx, j)
	if errors.Is(err, errSetAside) {
		return db.commitAside(context.WithoutCancel(ctx), j)
	}
	return err
}

func (db *DB) commitInGroup(ctx context.Context, j *job) error {
	turn := ownerOf(ctx).turn
	if err := awaitTurn(ctx, db.writerShares, turn, j.cost); err != nil {
		return err
	}
	defer db.writerShares.Release(turn, j.cost)
	db.closing.RLock()
	defer db.closing.RUnlock()
	if db.closed {
		return unavailable(errors.New("the store is closed"))
	}
	j.done = make(chan struct{})
	db.queue <- j
	<-j.done
	return j.err
}

// commitAside gives a job that is large, slow or waiting for a lock a PostgreSQL
// connection of its own. However often it times out and is tried again, it
// holds up only its own tenant's other such jobs.
func (db *DB) commitAside(ctx context.Context, j *job) error {
	turn := ownerOf(ctx).turn
	if err := awaitTurn(ctx, db.asideShares, turn, 1); err != nil {
		return err
	}
	defer db.asideShares.Release(turn, 1)
	return db.withConnection(ctx, func() error { return db.postgres.commitAlone(j) })
}

const (
	maxYields     = 16
	longestLinger = 10 * time.Millisecond
)

// awaitCompany adds to a group of writes that linger, until one comes that does not.
func (db *DB) awaitCompany(group []*job) []*job {
	timeout := time.After(longestLinger)
	for group[len(group)-1].lingers {
		select {
		case next, open := <-db.queue:
			if !open {
				return group
			}
			group = append(group, next)
		case <-timeout:
			return group
		}
	}
	return group
}

// write commits whatever is queued, with no timer: writes that arrive during a sync share the next one.
func (db *DB) write() {
	var group []*job
	for first := range db.queue {
		if group = append(group, first); first.lingers {
			group = db.awaitCompany(group)
		}
		// Goroutines that are ready to run may be about to write. Letting them costs
		// nothing on an idle host, and on a busy one saves commits. But each
		// yield would also wait for a long computation, which writes nothing soon.
		for yields := 0; yields < maxYields && !fair.Computing(); yields++ {
			if runtime.Gosched(); len(db.queue) == 0 {
				break
			}
			for len(db.queue) > 0 {
				group = append(group, <-db.queue)
			}
		}
		for len(db.queue) > 0 {
			group = append(group, <-db.queue)
		}
		db.commit(group)
		clear(group)
		group = group[:0]
	}
}

// commit keeps an oversized job apart and last, so that the others neither wait for it nor fail with it.
func (db *DB) commit(queued []*job) {
	ordinary := make([]*job, 0, len(queued))
	for _, j := range queued {
		if !j.oversized() {
			ordinary = append(ordinary, j)
		}
	}
	if len(ordinary) > 0 {
		db.commitGroup(ordinary)
	}
	for _, j := range queued {
		if j.oversized() {
			db.commitGroup([]*job{j})
		}
	}
}

func (db *DB) commitGroup(group []*job) {
	started := time.Now()
	db.engine.commit(group)
	if db.options.OnCommit != nil {
		db.options.OnCommit(len(group), time.Since(started))
	}
	for _, j := range group {
		if errors.Is(db.noteDamage(j.err), errUnavailable) {
			db.failing.Store(true)
		}
		close(j.done)
	}
}
