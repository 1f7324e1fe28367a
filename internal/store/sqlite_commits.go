package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"runtime"
)

// commitMark is the header of SQLite's WAL index, the -shm file. It counts the
// transactions of every process, and a commit becomes visible by rewriting it. So
// while it is unchanged, a query would find what the last one found.
type commitMark [48]byte

// commitMarks reads the mark, for a twentieth of the cost of the cheapest query.
type commitMarks struct {
	index *os.File
	// keeper stays connected, because SQLite deletes the index when its last connection closes.
	keeper *sql.Conn
}

// openCommitMarks returns nil where a read of a file may miss what was written to its mapping.
func openCommitMarks(ctx context.Context, readers *sql.DB) (*commitMarks, error) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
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
	return m, nil
}

// read reports false if there is no mark to go by.
func (m *commitMarks) read() (mark commitMark, ok bool) {
	if m == nil {
		return mark, false
	}
	_, err := m.index.ReadAt(mark[:], 0)
	return mark, err == nil && mark != commitMark{}
}

// close lets go of the keeper, calls disconnect, and only then closes the index:
// closing a file drops all of this process's POSIX locks on it, SQLite's included.
func (m *commitMarks) close(disconnect func() error) error {
	if m == nil {
		return disconnect()
	}
	return errors.Join(m.keeper.Close(), disconnect(), m.index.Close())
}
