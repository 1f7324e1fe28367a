package store

import (
	"context"
	"errors"
	"runtime"
	"time"
)

const (
	queueLength = 8192
	maxGroup    = 256
	maxYields   = 16
)

// job is one caller's share of a group commit: statements or work.
type job struct {
	statements []statement
	work       func(Tx) error
	err        error
	done       chan struct{}
}

func (db *DB) submit(ctx context.Context, j *job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	db.closing.RLock()
	defer db.closing.RUnlock()
	if db.closed {
		return unavailable(errors.New("the store is closed"))
	}
	// On a quiet host, handing the job to the writer and back costs more than its statements.
	if !db.crowded.Load() && len(db.queue) == 0 && db.committing.TryLock() {
		defer db.committing.Unlock()
		db.commit([]*job{j})
		return j.err
	}
	j.done = make(chan struct{})
	select {
	case db.queue <- j:
		<-j.done
		return j.err
	default:
		return unavailable(errors.New("the write queue is full"))
	}
}

// write commits whatever is queued, with no timer: writes that arrive during a sync share the next one.
func (db *DB) write() {
	group := make([]*job, 0, maxGroup)
	for first := range db.queue {
		db.committing.Lock()
		group = db.gather(append(group, first))
		db.crowded.Store(len(group) > 1)
		db.commit(group)
		db.committing.Unlock()
		for _, j := range group {
			close(j.done)
		}
		clear(group)
		group = group[:0]
	}
}

// gather adds what is queued. It yields the processor for as long as that
// brings more, so that callers who are about to write join this commit.
func (db *DB) gather(group []*job) []*job {
	for range maxYields {
		runtime.Gosched()
		if len(db.queue) == 0 {
			break
		}
		for len(group) < maxGroup && len(db.queue) > 0 {
			group = append(group, <-db.queue)
		}
	}
	return group
}

func (db *DB) commit(group []*job) {
	started := time.Now()
	db.engine.commit(group)
	if db.options.OnCommit != nil {
		db.options.OnCommit(len(group), time.Since(started))
	}
	for _, j := range group {
		if errors.Is(j.err, errUnavailable) {
			db.failing.Store(true)
		}
	}
}
