package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// commit sends the group as one pipeline, which PostgreSQL runs as one
// transaction. A job that fails or is slow aborts it, and the others are sent again.
func (p *postgres) commit(group []*job) {
	for arrange := merged; len(group) > 0; {
		culprit, err := p.sendToWriter(arrange(group))
		switch {
		case err == nil:
			return
		case heldUp(err) && culprit == manyJobs:
			arrange = apart
			continue
		case heldUp(err) && culprit != nil:
			culprit.err = errSetAside
		case errors.Is(err, errUnavailable):
			for _, j := range group {
				j.err = err
			}
			return
		case errors.Is(err, errPresumedWrongly):
			for _, j := range group {
				if j.presumed != nil && j.presumed.revision == culprit.presumed.revision {
					j.err = err
				}
			}
		case culprit != nil:
			culprit.err = err
		case len(group) == 1:
			group[0].err = err
		default:
			for _, j := range group {
				p.commit([]*job{j})
			}
			return
		}
		group = slices.DeleteFunc(slices.Clone(group), func(j *job) bool { return j.err != nil })
	}
}

// A plan that was made while a table was small may read a whole index, and is kept until the table is
// next analysed. So after a slow commit the writer plans afresh, at most once in replanEvery.
const (
	slowCommit  = 20 * time.Millisecond
	replanEvery = time.Second
)

// writerPlans belongs to the writer's goroutine.
type writerPlans struct {
	madeAt    time.Time
	isSuspect bool
}

func (p *postgres) sendToWriter(steps []step) (culprit *job, err error) {
	began := time.Now()
	if p.plans.isSuspect && began.Sub(p.plans.madeAt) >= replanEvery {
		steps, p.plans.madeAt = slices.Insert(steps, 0, step{statement: statement{query: `DISCARD PLANS`}}), began
	}
	culprit, err = send(p.writer, steps)
	p.plans.isSuspect = time.Since(began) > slowCommit
	return culprit, err
}

// commitAlone commits one job on a pooled connection, where it may take its time.
func (p *postgres) commitAlone(j *job) error {
	for {
		// After a deadlock nothing was kept, and the other transaction can now finish.
		if _, err := send(p.pool, merged([]*job{j})); sqlState(err) != deadlockDetected {
			return err
		}
	}
}

// send returns the job that failed, or nil if that is not known.
func send(pool *pgxpool.Pool, steps []step) (culprit *job, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, postgresError(err)
	}
	defer conn.Release()
	var batch pgx.Batch
	for _, s := range steps {
		// The driver empties its own cache of every statement in a batch that fails, and
		// losing a race to another host is such a failure. What is prepared by name stays.
		if _, err := conn.Conn().Prepare(ctx, s.query, s.query); err != nil {
			return s.blame(err), postgresError(err)
		}
		batch.Queue(s.query, s.args...)
	}
	results := conn.SendBatch(ctx, &batch)
	defer results.Close()
	for _, s := range steps {
		tag, err := results.Exec()
		if s.report(tag.RowsAffected()); s.ifUnchanged != nil && sqlState(err) == divisionByZero {
			return s.job, s.ifUnchanged
		} else if err != nil {
			return s.blame(err), postgresError(err)
		}
	}
	return nil, postgresError(results.Close())
}

// blame names the step's job only if the error is sure to be its own.
// One from encoding any statement is reported for the first.
func (s step) blame(err error) *job {
	if heldUp(err) {
		return s.job
	}
	return nil
}
