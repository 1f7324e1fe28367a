package store

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wophost/wophost/internal/loop"
)

// peers knows whether this is the only host that serves from the database.
type peers struct {
	listening atomic.Bool
	// news counts what may have ended that: another host was heard, or this one began or ceased to listen.
	news atomic.Int64
	// aloneAt is what news was before the hosts were last counted, if the count was one.
	aloneAt atomic.Int64
}

func (p *peers) none() bool {
	news := p.news.Load()
	return news > 0 && news == p.aloneAt.Load()
}

func (p *peers) setListening(listening bool) {
	p.listening.Store(listening)
	p.news.Add(1)
}

func (p *peers) count(ctx context.Context, session postgresSession) error {
	news, listening := p.news.Load(), p.listening.Load()
	// Another role's queries are hidden, so any session of it may be a host's.
	hosts, err := Column[int](oneRow(ctx, session, `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND (query = $1 OR application_name = $2 AND usename <> current_user)`, []any{listenToPeers, applicationName}))
	if err != nil || !listening || hosts != 1 {
		news = 0
	}
	p.aloneAt.Store(news)
	return err
}

// SeemsAlone reports whether no other host is known to share this PostgreSQL database.
// One may join at any moment, so it can choose the cheaper of two ways that are both right, and no more.
func (db *DB) SeemsAlone() bool { return db.Shared() && db.postgres.peers.none() }

const (
	// joinedTopic tells the other hosts that there is someone to signal.
	joinedTopic = "+"
	// everyTopic stands for the signals that a host kept to itself while it seemed alone.
	everyTopic = "*"
)

// startPeering runs what hosts that share PostgreSQL need besides rows.
func (db *DB) startPeering(ctx context.Context) {
	p, log, self := db.postgres, db.options.Log, rand.Text()
	db.workers.Go(func() { p.notify(ctx, self) })
	db.workers.Go(func() {
		loop.Run(ctx, log, "listen to other hosts", nil, func(ctx context.Context) (time.Duration, error) {
			return 0, p.listen(ctx, self, &db.signals)
		})
	})
	db.workers.Go(func() {
		loop.Run(ctx, log, "watch the database", nil, func(ctx context.Context) (time.Duration, error) {
			return 2 * time.Second, p.watch(ctx)
		})
	})
}

// watch borrows the writer's connection, because every other may be waiting for a stalled host's lock.
func (p *postgres) watch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return p.writer.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if err := p.sampleClock(ctx, postgresSession{conn}); err != nil {
			return err
		}
		if err := endStalledTransactions(ctx, postgresSession{conn}); err != nil {
			return err
		}
		return p.peers.count(ctx, postgresSession{conn})
	})
}

func (p *postgres) tellPeers(topic string) {
	if p.peers.none() {
		return
	}
	select {
	case p.outgoing <- topic:
	default: // watchers also look by themselves
	}
}

// notify sends topics apart from the commits that caused them: a transaction
// that notifies holds a server-wide lock while it syncs.
func (p *postgres) notify(ctx context.Context, self string) {
	const payloadBytes = 7000 // the server's limit is 8000
	const gather = time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-p.outgoing:
			payload := []byte(self + " " + first)
			for len(p.outgoing) > 0 && len(payload) < payloadBytes {
				payload = append(append(payload, ' '), <-p.outgoing...)
			}
			// A failure is no loss: every watcher is woken when its host listens again.
			_, _ = p.Exec(ctx, `SELECT pg_notify('wophost', $1), set_config('synchronous_commit', 'off', true)`, string(payload))
			if len(payload) < payloadBytes {
				time.Sleep(gather)
			}
		}
	}
}

const listenToPeers = `LISTEN wophost`

// listen relays other hosts' signals until the connection fails.
func (p *postgres) listen(ctx context.Context, self string, local *signals) error {
	conn, err := pgx.ConnectConfig(ctx, p.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, listenToPeers); err != nil {
		return err
	}
	local.wakeAll()
	p.peers.setListening(true)
	defer p.peers.setListening(false)
	p.tellPeers(joinedTopic)
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		sender, topics, _ := strings.Cut(notification.Payload, " ")
		if sender == self {
			continue
		}
		wasAlone := p.peers.none()
		if p.peers.news.Add(1); wasAlone {
			p.tellPeers(everyTopic)
		}
		for topic := range strings.FieldsSeq(topics) {
			if topic == everyTopic {
				local.wakeAll()
			} else {
				local.wake(topic)
			}
		}
	}
}

// endStalledTransactions frees the locks of a host that stopped in the middle of
// a transaction. The server's own idle timeout misses one stopped in a pipeline.
func endStalledTransactions(ctx context.Context, session postgresSession) error {
	_, err := session.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = $1 AND datname = current_database() AND usename = current_user
		AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND xact_start IS NOT NULL))
		AND wait_event_type = 'Client'
		AND state_change < clock_timestamp() - interval '4 seconds'`, applicationName)
	return err
}
