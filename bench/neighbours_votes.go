package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const aimTwoHosts = 0.8

// compareVotes has sixteen people vote on each gate at once, through one host and through two, in turns.
func (b *bench) compareVotes(ctx context.Context) error {
	return b.withHost(ctx, postgres, func(h *host) error {
		t, err := h.newTenant(ctx, "acme")
		if err != nil {
			return err
		}
		if err := t.define("quorum", fmt.Sprintf("nodes: [{id: gate, type: core.approvalGate, config: {title: Vote, requiredApprovals: %d}}]\n", loadKeys)); err != nil {
			return err
		}
		second, err := h.startPeer(ctx)
		if err != nil {
			return err
		}
		var rates [2][]float64
		var refused atomic.Int64
		for range b.repetitions {
			for i, hosts := range [][]string{{h.address}, {h.address, second}} {
				rate, err := b.voteRate(ctx, t, hosts, &refused)
				if err != nil {
					return err
				}
				rates[i] = append(rates[i], rate)
			}
		}
		// A backend reports its deadlocks at the latest as it ends.
		h.stop()
		deadlocks, err := h.database.deadlocks(ctx)
		one, two := percentile(rates[0], 50), percentile(rates[1], 50)
		met := "Yes"
		if two < aimTwoHosts*one || deadlocks > 0 || refused.Load() > 0 {
			met = "**No**"
		}
		out := newTable("Votes on the same gates, PostgreSQL", "Votes/s, one host", "Two hosts", "Ratio", "Deadlocks", "Votes refused", "Met")
		out.add(whole(one), whole(two), fmt.Sprintf("%.2f×", two/one), whole(deadlocks), whole(refused.Load()), met)
		out.print()
		return err
	})
}

// startPeer starts another host on the same database, and returns its address.
func (h *host) startPeer(ctx context.Context) (string, error) {
	address, err := freeAddress()
	if err != nil {
		return "", err
	}
	if err := h.spawn(ctx, h.storage, h.bench.wophost, "serve", "--listen", address); err != nil {
		return "", err
	}
	return address, h.newest().awaitLog(ctx, "msg=serving")
}

func (b *bench) voteRate(ctx context.Context, t *tenant, hosts []string, refused *atomic.Int64) (float64, error) {
	gates := make([]string, 300)
	if err := spread(ctx, t.clients(manyClients), len(gates), func(c *client, i int) (err error) {
		gates[i], err = c.create(creation("quorum"))
		return err
	}); err != nil {
		return 0, err
	}
	voters := make([]*client, manyClients)
	for i := range voters {
		voters[i] = newClient(hosts[i%len(hosts)], "")
	}
	voting, cancel := context.WithTimeout(ctx, b.duration)
	defer cancel()
	var counted atomic.Int64
	began := time.Now()
	err := spread(voting, voters, len(gates)*loadKeys, func(c *client, i int) error {
		c.key = t.keys[i%loadKeys]
		_, err := c.post(gatePath(gates[i/loadKeys]), acceptance, http.StatusOK)
		switch {
		case err == nil:
			counted.Add(1)
		case statusOf(err) == http.StatusServiceUnavailable:
			refused.Add(1)
		default:
			return err
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(ctx)
	}
	return float64(counted.Load()) / time.Since(began).Seconds(), err
}

func (d *database) deadlocks(ctx context.Context) (count int64, err error) {
	conn, err := pgx.Connect(ctx, d.URL)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()`).Scan(&count)
	return count, err
}
