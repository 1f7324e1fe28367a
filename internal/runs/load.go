package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

func notFound() error { return fault.New(fault.NotFound, "there is no such run") }

// withFamily calls use with the run as it now stands, while no other goroutine
// of this host uses the run or its relatives.
func (e *Engine) withFamily(ctx context.Context, id ids.Bound, use func(*entry) error) error {
	root := id.Key()
	if held := e.cache.get(id); held != nil {
		root = held.root
	}
	unlock := e.locks.lock(root)
	defer func() { unlock() }()
	held := e.cache.get(id)
	var err error
	if held == nil {
		// Until its first fact is read, nothing says whose lock guards the run.
		held, err = e.refresh(ctx, id, nil)
		if err != nil {
			return err
		}
		if held.root == root {
			e.cache.put(held)
			return use(held)
		}
	}
	if held.root != root {
		unlock()
		unlock = e.locks.lock(held.root)
	}
	if held, err = e.current(ctx, id); err != nil {
		return err
	}
	return use(held)
}

// trusted reports whether a cached entry is sure to be the latest.
func (e *Engine) trusted(held *entry) bool {
	return held != nil && (!e.db.Shared() || held.status.Terminal())
}

// current returns the run as of its last commit. The caller holds the family's lock.
func (e *Engine) current(ctx context.Context, id ids.Bound) (*entry, error) {
	held := e.cache.get(id)
	if e.trusted(held) {
		return held, nil
	}
	held, err := e.refresh(ctx, id, held)
	if err != nil {
		e.cache.drop(id)
		return nil, err
	}
	e.cache.put(held)
	return held, nil
}

// refresh folds onto held, which may be nil, whatever has been committed since.
func (e *Engine) refresh(ctx context.Context, id ids.Bound, held *entry) (*entry, error) {
	var s *state
	var source *recording
	sequence, version := int64(-1), int64(0)
	if held != nil {
		s, source, sequence, version = held.state, held.source, held.lastSequence, held.state.version
	}
	began := time.Now()
	lines, version, err := e.readLog(ctx, id, sequence, version, wholeLog)
	if err != nil {
		return nil, err
	}
	if held != nil && len(lines) == 0 {
		return held, nil
	}
	if s, err = e.fold(ctx, id, s, lines, nil); err != nil {
		return nil, err
	}
	s.version = version
	if held != nil {
		if lines = slices.Concat(held.log, lines); held.log == nil {
			lines = nil
		}
	}
	fresh := newEntry(s, lines, source)
	fresh.made = began
	return fresh, nil
}

// readLog returns the records committed after a version, and the version that they lead to.
// It stops at the first commit that fills a page.
func (e *Engine) readLog(ctx context.Context, id ids.Bound, sequence, version int64, pageBytes int) (lines []byte, latest int64, err error) {
	latest = version
	err = e.db.Query(ctx, func(row store.Row) error {
		var records []byte
		err := row.Scan(&latest, &records)
		if lines = append(lines, records...); err == nil && len(lines) >= pageBytes {
			return errEnough
		}
		return err
	}, `SELECT l.version, l.records FROM runs r JOIN run_log l ON l.run_id = r.id
		WHERE r.id = $1 AND r.tenant = $2 AND r.opaque = $3 AND l.last_sequence >= $4 AND l.version > $5
		ORDER BY l.last_sequence, l.version LIMIT CAST($6 AS BIGINT)`, id.Key(), id.Tenant, id.Opaque, sequence, version, pageBytes/typicalRowBytes)
	if errors.Is(err, errEnough) {
		err = nil
	} else if err == nil && latest == 0 {
		err = notFound()
	}
	return lines, latest, err
}

// witness sees each fact before it is applied.
type witness func(s *state, r record, f fact) error

// fold applies records to s, which is nil when they start at the beginning.
func (e *Engine) fold(ctx context.Context, id ids.Bound, s *state, lines []byte, see witness) (*state, error) {
	records, err := parseRecords(lines)
	for i := 0; i < len(records) && err == nil; i++ {
		s, err = e.foldOne(ctx, id, s, records[i], see)
	}
	return s, err
}

func (e *Engine) foldOne(ctx context.Context, id ids.Bound, s *state, r record, see witness) (*state, error) {
	f, err := decode(e.key, id.Tenant, r)
	if err != nil {
		return nil, err
	}
	if s == nil {
		header, ok := f.(*opened)
		if !ok {
			return nil, errDamaged
		}
		wf, err := e.workflows.Pinned(ctx, header.Definition)
		if err != nil {
			return nil, err
		}
		s = newState(id, wf)
	}
	if see != nil {
		if err := see(s, r, f); err != nil {
			return nil, err
		}
	}
	return s, s.apply(r, f)
}

// replayLog folds a whole run apart from the cache.
func (e *Engine) replayLog(ctx context.Context, id ids.Bound, see witness) (*state, error) {
	lines, _, err := e.readLog(ctx, id, -1, 0, wholeLog)
	if err != nil {
		return nil, err
	}
	return e.fold(ctx, id, nil, lines, see)
}
