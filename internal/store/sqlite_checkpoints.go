package store

import "context"

// Every 16 MiB the writer moves what is left of SQLite's log into the database, so that it
// can reuse the log, and every write waits for that. A server moves most of it beforehand.
const checkpointPages = 1024

// checkpointer has a connection of its own, and waits for nobody.
type checkpointer struct {
	pool *sqlitePool
	due  chan struct{}
	// written counts pages since a checkpoint was last due. Only the writer uses it.
	written int
}

func (c *checkpointer) open(file string) (err error) {
	c.due = make(chan struct{}, 1)
	c.pool, err = openSQLitePool(file, 1, durably...)
	return err
}

func (c *checkpointer) noteWritten(pages int) {
	if c.written += pages; c.written >= checkpointPages {
		c.written = 0
		select {
		case c.due <- struct{}{}:
		default:
		}
	}
}

func (c *checkpointer) checkpoint() error { return c.pool.run(`PRAGMA wal_checkpoint(PASSIVE)`) }

func (db *DB) checkpointBesideWriter(ctx context.Context) {
	for c := &db.sqlite.checkpointer; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.due:
			_ = db.noteDamage(c.checkpoint()) // the writer's own checkpoint does what this one left
		}
	}
}
