package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/wophost/wophost/internal/store/storetest"
)

// database is a throwaway PostgreSQL server that syncs every commit.
type database struct {
	*storetest.Postgres
	pid int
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
