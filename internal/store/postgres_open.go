package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// defaultPoolSize, with the writer and the listener, makes six connections: two
// hosts, a third that replaces one, and a command fit PgBouncer's default of 20.
const defaultPoolSize = 4

// sessionSettings override what a server may have been given for other programs.
// With synchronous_commit off, a commit is acknowledged before it is on disk. A
// stricter isolation fails writes that only wait for each other. Every query has
// an index, and a plan made while a table was small must not go on scanning it.
// The default way to compress a row of over 2 kB takes several times as long as storing it.
const sessionSettings = `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SET default_transaction_isolation = 'read committed'; SET jit = off; SET enable_seqscan = off;
	SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);`

// writerSettings bound how long one write holds up the others in its group before it is set aside.
const writerSettings = `SET lock_timeout = '100ms'; SET statement_timeout = '1s'; SET plan_cache_mode = force_generic_plan`

func openPostgres(ctx context.Context, options Options) (*postgres, error) {
	config, err := poolConfig(options.DatabaseURL, sessionSettings)
	if err != nil {
		return nil, err
	}
	writerConfig, err := poolConfig(options.DatabaseURL, sessionSettings+writerSettings)
	if err != nil {
		return nil, err
	}
	writerConfig.MaxConns, writerConfig.MinConns, writerConfig.MinIdleConns = 1, 0, 0

	const pendingTopics = 8192
	p := &postgres{outgoing: make(chan string, pendingTopics)}
	if p.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	p.conn = p.pool
	if p.writer, err = pgxpool.NewWithConfig(ctx, writerConfig); err != nil {
		p.pool.Close()
		return nil, err
	}
	if err := p.prepare(ctx, options); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func poolConfig(url, settings string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	plain, plainErr := pgconn.ParseConfig(url)
	if err != nil || plainErr != nil {
		// The parser's own error may quote the password.
		return nil, errors.New("--database-url (or --to) is not a PostgreSQL URL such as postgres://user:password@host:5432/wophost")
	}
	// The driver's own default is the machine's cores, which in a container are not the host's.
	if plain.RuntimeParams["pool_max_conns"] == "" {
		config.MaxConns = defaultPoolSize
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	conn.RuntimeParams["application_name"] = applicationName
	// PgBouncer refuses a search_path that is sent while connecting.
	searchPath := conn.RuntimeParams["search_path"]
	delete(conn.RuntimeParams, "search_path")
	// After a failover, a session opened on the standby would refuse writes for as long as it is pooled.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if searchPath != "" {
			if _, err := conn.Exec(ctx, `SELECT set_config('search_path', $1, false)`, pgx.QueryExecModeExec, searchPath); err != nil {
				return err
			}
		}
		_, err := conn.Exec(ctx, settings)
		return err
	}
	return config, nil
}

func (p *postgres) prepare(ctx context.Context, options Options) error {
	if err := p.requireOwnSessions(ctx); err != nil {
		return err
	}
	if options.Alone {
		if err := p.requireNoServer(ctx); err != nil {
			return err
		}
	}
	const retrySeconds, retries = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(retrySeconds, retries))
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(p.pool)
	err = migrate(ctx, db, goose.DialectPostgres, postgresDialect, goose.WithSessionLocker(locker))
	if err := errors.Join(err, db.Close()); err != nil {
		return explainMigration(err, p.pool.Config().ConnConfig.User)
	}
	return p.sampleClock(ctx, p.postgresSession)
}

// requireOwnSessions refuses a pooler that lends a server session for one
// transaction at a time. There settings would be lost and LISTEN hear nothing,
// without any error. It shows as two connections that share a server process,
// or one whose process changes.
func (p *postgres) requireOwnSessions(ctx context.Context) error {
	var conns [2]*pgxpool.Conn
	for i, pool := range []*pgxpool.Pool{p.pool, p.writer} {
		conn, err := pool.Acquire(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w (behind PgBouncer, its pool may be full: a host needs %d connections)", err, p.pool.Config().MaxConns+2)
		}
		if err != nil {
			return fmt.Errorf("connect to PostgreSQL: %w", err)
		}
		defer conn.Release()
		conns[i] = conn
	}
	var processes [2]int
	for i := range 6 {
		var process int
		if err := conns[i%2].QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&process); err != nil {
			return fmt.Errorf("connect to PostgreSQL: %w", err)
		}
		if process == processes[1-i%2] || i >= 2 && process != processes[i%2] {
			return errors.New("the database URL leads to a pooler in transaction mode, but wophost needs whole sessions: " +
				"set pool_mode = session in PgBouncer, or connect to PostgreSQL directly")
		}
		processes[i%2] = process
	}
	return nil
}

// requireNoServer knows a serving host, of any release, by the session on which it listens.
func (p *postgres) requireNoServer(ctx context.Context) error {
	serving, err := Column[int](oneRow(ctx, p, `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND query = $1`, []any{listenToPeers}))
	if err == nil && serving > 0 {
		return fmt.Errorf("hosts are serving from this database (%d); stop them first", serving)
	}
	return err
}

func explainMigration(err error, user string) error {
	role := quoteName(user)
	ownSchema := "give wophost a schema of its own: CREATE SCHEMA wophost AUTHORIZATION " + role + "; and add search_path=wophost to the database URL"
	switch sqlState(err) {
	case "42501", "3F000": // insufficient_privilege, invalid_schema_name
		return fmt.Errorf("the role %s may not create wophost's tables. As the database's owner, run GRANT CREATE ON SCHEMA public TO %[1]s; or %s (%w)", role, ownSchema, err)
	case "42P07": // duplicate_table
		return fmt.Errorf("another program's table has a name that wophost needs. Use an empty database, or %s (%w)", ownSchema, err)
	}
	return err
}
