package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	modernc "modernc.org/sqlite"
)

// commitMark is the header of SQLite's WAL index, the -shm file. It counts the
// transactions of every process, and a commit becomes visible by rewriting it. So
// while it is unchanged, a query would find what the last one found.
type commitMark [48]byte

func (m *commitMark) transactions() uint32 { return binary.NativeEndian.Uint32(m[8:]) }

// commitMarks reads the mark from memory that it shares with SQLite.
type commitMarks struct {
	index *os.File
	// mapped is the start of the index, and nil after close. mapping guards it.
	mapped  []byte
	mapping sync.RWMutex
	// keeper stays connected, because SQLite deletes the index when its last connection closes.
	keeper *sql.Conn
	// known is a mark up to which the revision is the one last read.
	known atomic.Pointer[commitMark]
}

// openCommitMarks returns nil on a system where it cannot map a file.
func openCommitMarks(ctx context.Context, readers *sql.DB) (*commitMarks, error) {
	if !canMapFiles {
		return nil, nil
	}
	keeper, err := readers.Conn(ctx)
	if err != nil {
		return nil, sqliteError(err)
	}
	m := &commitMarks{keeper: keeper}
	var file string
	// SQLite says where the file is, as it follows symbolic links. Its first read attaches it to the index.
	if err = keeper.QueryRowContext(ctx, `SELECT file FROM pragma_database_list, pragma_schema_version WHERE name = 'main'`).Scan(&file); err == nil {
		m.index, err = os.Open(file + "-shm")
	}
	if err != nil {
		return nil, errors.Join(sqliteError(err), keeper.Close())
	}
	m.mapped, err = mapFile(m.index, len(commitMark{}))
	return m, err
}

// read reports false if there is no mark to go by.
func (m *commitMarks) read() (mark commitMark, ok bool) {
	if m == nil {
		return mark, false
	}
	m.mapping.RLock()
	defer m.mapping.RUnlock()
	copy(mark[:], m.mapped)
	return mark, mark != commitMark{}
}

// close lets go of the keeper, calls disconnect, and only then closes the index:
// closing a file drops all of this process's POSIX locks on it, SQLite's included.
func (m *commitMarks) close(disconnect func() error) error {
	if m == nil {
		return disconnect()
	}
	m.mapping.Lock()
	mapped := m.mapped
	m.mapped = nil
	m.mapping.Unlock()
	return errors.Join(unmapFile(mapped), m.keeper.Close(), disconnect(), m.index.Close())
}

func (m *commitMarks) lastKnown() *commitMark {
	if m == nil {
		return nil
	}
	return m.known.Load()
}

// unchanged reports whether the revision is sure to be what it was when last read.
func (m *commitMarks) unchanged() bool {
	mark, ok := m.read()
	if !ok {
		return false
	}
	known := m.known.Load()
	return known != nil && *known == mark
}

// passOwnCommit spares the next Refresh its read, if the only transaction since
// the mark before is the one just made of group, and that left the revision alone.
func (m *commitMarks) passOwnCommit(before *commitMark, group []*job) {
	if slices.ContainsFunc(group, func(j *job) bool { return j.err != nil || slices.Contains(j.locks, revisionLock) }) {
		return
	}
	if mark, ok := m.read(); ok && mark.transactions() == before.transactions()+1 {
		m.known.CompareAndSwap(before, &mark)
	}
}

// pagesWritten counts what a pool of one connection has written since it was last asked, and is 0 if it cannot tell.
func (p *sqlitePool) pagesWritten() (pages int) {
	_ = withDriver(p.db, func(conn driver.Conn) (err error) {
		const reset = true
		pages, _, err = conn.(modernc.DBStatus).Status(modernc.DBStatusCacheWrite, reset)
		return err
	})
	return pages
}
