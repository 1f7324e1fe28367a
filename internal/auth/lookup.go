package auth

import (
	"context"
	"sync"

	"github.com/wophost/wophost/internal/store"
)

// keyLookup reads the keys that are not cached. Until its key is read a request has no
// tenant whose turn it could take, so all that are waiting share one query. A crowd
// of new or made-up keys then holds up nobody's first request for longer than two.
type keyLookup struct {
	db *store.DB
	// querying is held while a batch is read.
	querying sync.Mutex

	mu sync.Mutex
	// open is the batch whose query has not begun, if there is one.
	open *keyBatch
}

type keyBatch struct {
	rows  []int64
	once  sync.Once
	found map[int64]*storedKey
	err   error
}

func (l *keyLookup) read(ctx context.Context, row int64) (*storedKey, error) {
	batch := l.join(row)
	// The query is shared, so it is not the caller's to cancel.
	batch.once.Do(func() { l.query(store.ForJob(context.WithoutCancel(ctx), "keys"), batch) })
	if key := batch.found[row]; key != nil || batch.err != nil {
		return key, batch.err
	}
	return nil, store.ErrNoRows
}

func (l *keyLookup) join(row int64) *keyBatch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = &keyBatch{found: map[int64]*storedKey{}}
	}
	l.open.rows = append(l.open.rows, row)
	return l.open
}

func (l *keyLookup) query(ctx context.Context, batch *keyBatch) {
	l.querying.Lock()
	defer l.querying.Unlock()
	l.mu.Lock()
	l.open = nil
	l.mu.Unlock()
	var keys []*storedKey
	keys, batch.err = store.Collect(ctx, l.db, scanKey, selectKeys+`WHERE id IN {keys}($1){/keys}`, store.KeyList(batch.rows))
	for _, key := range keys {
		batch.found[key.row] = key
	}
}
