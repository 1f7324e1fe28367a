package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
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
	clock  atomic.Pointer[clockSample]
	// outgoing holds topics for other hosts.
	outgoing chan string
}

// clockSample pairs the database's time with this host's monotonic clock.
type clockSample struct {
	database time.Time
	local    time.Time
}

func openPostgres(ctx context.Context, url string) (*postgres, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own error may quote the password.
		return nil, errors.New("--database-url is not a PostgreSQL URL such as postgres://user:password@host:5432/wophost")
	}
	config.MaxConns = max(config.MaxConns, 8)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.ConnConfig.RuntimeParams["application_name"] = applicationName
	// After a failover, a session opened on the standby would refuse writes for as long as it is pooled.
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// With synchronous_commit off, a commit is acknowledged before it is on disk. Every query
		// has an index, and a plan made while a table was small must not go on scanning it.
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false)
			WHERE current_setting('synchronous_commit') = 'off'; SET jit = off; SET enable_seqscan = off`)
		return err
	}
	p := &postgres{outgoing: make(chan string, queueLength)}
	if p.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	p.conn = p.pool
	writerConfig := config.Copy()
	writerConfig.MaxConns, writerConfig.MinConns, writerConfig.MinIdleConns = 1, 0, 0
	if p.writer, err = pgxpool.NewWithConfig(ctx, writerConfig); err != nil {
		p.pool.Close()
		return nil, err
	}
	if err := p.prepareSchema(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *postgres) prepareSchema(ctx context.Context) error {
	if err := p.pool.Ping(ctx); err != nil {
		return fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	const retrySeconds, retries = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(retrySeconds, retries))
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(p.pool)
	err = migrate(ctx, db, goose.DialectPostgres, postgresDialect, goose.WithSessionLocker(locker))
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return p.sampleClock(ctx)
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

func (p *postgres) sampleClock(ctx context.Context) error {
	var database time.Time
	asked := time.Now()
	if err := oneRow(ctx, p, `SELECT clock_timestamp()`, nil).Scan(&database); err != nil {
		return err
	}
	// A slow answer says little about when the database read its clock.
	if took := time.Since(asked); took < 100*time.Millisecond || p.clock.Load() == nil {
		p.clock.Store(&clockSample{database: database, local: asked.Add(took / 2)})
	}
	return nil
}

// commit sends the group as one pipeline, which PostgreSQL runs as one
// transaction. A job that fails aborts it, and the others are sent again.
func (p *postgres) commit(group []*job) {
	for len(group) > 0 {
		culprit, err := p.send(group)
		switch {
		case err == nil:
			return
		case culprit >= 0:
			group[culprit].err = err
			group = slices.Concat(group[:culprit], group[culprit+1:])
		case len(group) > 1 && (isDeadlock(err) || !errors.Is(err, errUnavailable)):
			for _, j := range group {
				p.commit([]*job{j})
			}
			return
		case isDeadlock(err):
			// Nothing was kept, and the other host's transaction can now finish.
		default:
			for _, j := range group {
				j.err = err
			}
			return
		}
	}
}

// send returns the index of the job whose condition failed, or -1.
func (p *postgres) send(group []*job) (culprit int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	var batch pgx.Batch
	for _, j := range group {
		for _, statement := range j.statements {
			batch.Queue(postgresText(statement.query, statement.ifUnchanged != nil), statement.args...)
		}
	}
	results := p.writer.SendBatch(ctx, &batch)
	for i, j := range group {
		for _, statement := range j.statements {
			if _, err := results.Exec(); err != nil {
				_ = results.Close() // it repeats err
				if statement.ifUnchanged != nil && sqlState(err) == divisionByZero {
					return i, statement.ifUnchanged
				}
				return -1, postgresError(err)
			}
		}
	}
	return -1, postgresError(results.Close())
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

const divisionByZero = "22012"

func isDeadlock(err error) bool { return sqlState(err) == "40P01" }

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// postgresError tells a database that is away from a statement that is wrong.
func postgresError(err error) error {
	if err == nil || errors.Is(err, errUnavailable) {
		return err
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
