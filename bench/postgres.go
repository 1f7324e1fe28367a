package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/wophost/wophost/internal/store/storetest"
)

// database is a throwaway PostgreSQL server that syncs every commit.
type database struct {
	*storetest.Postgres
	pid int
	// relay is nil unless the database has been moved away.
	relay *relay
	// measuredDelay is what the relay added to a round trip.
	measuredDelay time.Duration
}

func openDatabase(ctx context.Context) (*database, error) {
	server, err := storetest.StartPostgres("fsync=on", "synchronous_commit=on")
	if err != nil {
		return nil, fmt.Errorf("%w (-engines sqlite leaves PostgreSQL out)", err)
	}
	d := &database{Postgres: server}
	if err := d.findPostmaster(ctx); err != nil {
		return nil, errors.Join(err, d.Remove())
	}
	return d, nil
}

func (d *database) findPostmaster(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	backend, err := procfs.NewProc(int(conn.PgConn().PID()))
	if err != nil {
		return err
	}
	stat, err := backend.Stat()
	d.pid = stat.PPID
	return err
}

// settle does now what the server would do later for the rows written so far. It does nothing for a system on SQLite.
func (d *database) settle(ctx context.Context) error {
	if d == nil {
		return nil
	}
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "CHECKPOINT")
	return err
}

// pids lists the server's processes. A system on SQLite has none.
func (d *database) pids() ([]int, error) {
	if d == nil {
		return nil, nil
	}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", d.pid))
	pids := []int{d.pid}
	for child := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(child) // the kernel wrote it
		pids = append(pids, pid)
	}
	return pids, err
}

// endedCPU is the time of the server's processes that have ended, such as vacuum workers.
func (d *database) endedCPU() (time.Duration, error) {
	const tick = 10 * time.Millisecond
	postmaster, err := procfs.NewProc(d.pid)
	if err != nil {
		return 0, err
	}
	stat, err := postmaster.Stat()
	return time.Duration(stat.CUTime+stat.CSTime) * tick, err
}

// moveAway points URL at a relay that lengthens each round trip by delay.
func (d *database) moveAway(ctx context.Context, delay time.Duration) error {
	address, err := url.Parse(d.URL)
	if err != nil {
		return err
	}
	near, err := d.roundTrip(ctx)
	if err != nil {
		return err
	}
	if d.relay, err = openRelay(address.Host, delay); err != nil {
		return err
	}
	address.Host = d.relay.listener.Addr().String()
	d.URL = address.String()
	far, err := d.roundTrip(ctx)
	d.measuredDelay = far - near
	return err
}

func (d *database) isAway() bool { return d != nil && d.relay != nil }

// roundTrip is the median time of an empty query.
func (d *database) roundTrip(ctx context.Context) (time.Duration, error) {
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	took, err := repeat(200, func() (action, error) { return func() error { return conn.Ping(ctx) }, nil })
	return percentile(took, 50), err
}

func (d *database) close() (err error) {
	if d.isAway() {
		err = d.relay.listener.Close()
	}
	return errors.Join(err, d.Remove())
}
