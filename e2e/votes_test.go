package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestVotesThroughTwoHostsTakeTheRunsLockAndAllCount(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite has one host")
	}
	t.Parallel()
	const voters, gates = 6, 5
	workflows := hosttest.WithWorkflows(t, fmt.Sprintf(`{id: vote, nodes: [{id: gate, type: core.approvalGate, config: {requiredApprovals: %d}}]}`, voters))
	first := hosttest.Start(t, workflows)
	hosts := []*hosttest.Server{first, hosttest.Start(t, workflows, func(c *host.Config) { c.Storage = first.Storage })}
	var runs []hosttest.Run
	for starter := first.As("acme", "sam"); len(runs) < gates; {
		runs = append(runs, startWith(starter, "vote", nil))
	}

	// Hosts cannot deadlock because they take such locks in order, so a vote must wait for this one.
	rival, err := pgx.Connect(t.Context(), first.Storage.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer rival.Close(t.Context())
	id, err := ids.Parse(runs[0].ID)
	if err == nil {
		_, err = rival.Exec(t.Context(), `SELECT pg_advisory_lock($1)`, id.Key())
	}
	if err != nil {
		t.Fatal(err)
	}
	var voting sync.WaitGroup
	defer voting.Wait()
	for i := range voters {
		voter := hosts[i%2].As("acme", fmt.Sprint("voter", i))
		for _, run := range runs {
			voting.Go(func() {
				if answer := voter.Run(run.ID).Resolve("gate", acceptAction); answer.Status != http.StatusOK {
					t.Errorf("a vote got %s", answer.JSON)
				}
			})
		}
	}
	hosttest.Eventually(t, "a vote to wait for the lock", func() (waits bool) {
		err := rival.QueryRow(t.Context(), `SELECT count(*) > 0 FROM pg_stat_activity WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))`).Scan(&waits)
		return err == nil && waits
	})
	if _, err := rival.Exec(t.Context(), `SELECT pg_advisory_unlock_all()`); err != nil {
		t.Fatal(err)
	}
	for _, run := range runs {
		run.Await("completed")
	}
}
