package store

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wophost/wophost/internal/fair"
)

// statementTimeout turns a database that has stopped answering into a 503.
const statementTimeout = 10 * time.Second

// applicationName marks this program's sessions, so that a peer can end a stalled one.
const applicationName = "wophost"

type postgres struct {
	postgresSession
	pool *pgxpool.Pool
	// writer is the group commit's own connection, so that reads cannot starve it.
	writer *pgxpool.Pool
	plans  writerPlans
	clock  atomic.Pointer[clockSample]
	// outgoing holds topics for other hosts.
	outgoing chan string
	peers    peers
}

// clockSample pairs the database's time with this host's monotonic clock.
type clockSample struct {
	database time.Time
	local    time.Time
}

func (p *postgres) connections() fair.Limits {
	return fair.Limits{Size: int64(p.pool.Config().MaxConns), Headroom: true}
}

func (p *postgres) close() error {
	p.writer.Close()
	p.pool.Close()
	return nil
}

func (p *postgres) now() time.Time {
	sample := p.clock.Load()
	return sample.database.Add(time.Since(sample.local))
}

func (p *postgres) sampleClock(ctx context.Context, session postgresSession) error {
	var database time.Time
	asked := time.Now()
	if err := oneRow(ctx, session, `SELECT clock_timestamp()`, nil).Scan(&database); err != nil {
		return err
	}
	// A slow answer says little about when the database read its clock.
	if took := time.Since(asked); took < 100*time.Millisecond || p.clock.Load() == nil {
		p.clock.Store(&clockSample{database: database, local: asked.Add(took / 2)})
	}
	return nil
}

func (p *postgres) transact(ctx context.Context, work func(Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return postgresError(pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		return work(Tx{postgresSession{tx}})
	}))
}

// postgresSession runs statements on a pool or inside a transaction.
type postgresSession struct {
	conn interface {
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	}
}

// bounded keeps a client's hang-up from closing a pooled connection in mid-statement.
func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
}

func (s postgresSession) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	rows, err := s.conn.Query(ctx, postgresText(query, false), args...)
	if err != nil {
		return postgresError(err)
	}
	defer rows.Close()
	return postgresError(eachRow(rows, each))
}

func (s postgresSession) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	tag, err := s.conn.Exec(ctx, postgresText(query, false), args...)
	return tag.RowsAffected(), postgresError(err)
}

type textKey struct {
	query      string
	mustChange bool
}

var postgresTexts sync.Map // textKey to string

func postgresText(query string, mustChange bool) string {
	key := textKey{query, mustChange}
	if text, ok := postgresTexts.Load(key); ok {
		return text.(string)
	}
	text := postgresDialect.Replace(query)
	if mustChange {
		// Dividing by the count makes the server itself abort when no row changed,
		// so no lock is held while it waits for this host to decide.
		text = "WITH changed AS (" + text + " RETURNING 1) SELECT 1 / count(*) FROM changed"
	}
	postgresTexts.Store(key, text)
	return text
}

const (
	divisionByZero   = "22012"
	deadlockDetected = "40P01"
	lockTimedOut     = "55P03"
	queryTimedOut    = "57014"
)

// heldUp reports whether the server rolled back because a statement took too long.
func heldUp(err error) bool {
	state := sqlState(err)
	return state == lockTimedOut || state == queryTimedOut || state == deadlockDetected
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// postgresError tells a database that is away from a statement that is wrong.
func postgresError(err error) error {
	if err == nil || errors.Is(err, errUnavailable) || errors.Is(err, ErrDamaged) {
		return err
	}
	if state := sqlState(err); state == "XX001" || state == "XX002" { // data_corrupted, index_corrupted
		return damaged(err)
	}
	_, cannotConnect := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	away := cannotConnect || network || pgconn.SafeToRetry(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	if state := sqlState(err); state != "" {
		// Connection, transaction state (a read-only standby), rollback, resources, lock_timeout, operator, system.
		away = away || slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, state[:2])
	}
	if away {
		return unavailable(err)
	}
	return err
}
