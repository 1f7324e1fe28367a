package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
)

// steadySamples is how many rows the report has: one a minute, by default.
const steadySamples = 10

// vacuum keeps a full load on PostgreSQL for a long time, to show whether autovacuum keeps up with it.
func vacuum(ctx context.Context, b *bench) error {
	if !b.engines.has(postgres) {
		return nil
	}
	return b.withHost(ctx, postgres, func(h *host) error {
		t, err := h.newTarget(ctx)
		if err != nil {
			return err
		}
		conn, err := pgx.Connect(ctx, h.database.URL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var loads []load
		for _, w := range b.chosenWorkloads() {
			loads = append(loads, load{w, manyClients / len(b.workloads.picked)})
		}
		var count tally
		var samples []steadySample
		_, err = b.apply(ctx, t, &count, func(ctx context.Context) error {
			for i := range steadySamples {
				rate, err := count.window(ctx, b.steady/steadySamples, 1)
				tables, statsErr := readTableStats(ctx, conn)
				if err := errors.Join(err, statsErr); err != nil {
					return err
				}
				samples = append(samples, steadySample{b.steady / steadySamples * time.Duration(i+1), rate, tables})
				log.Printf("%s of steady load: %s runs/s", samples[i].at, whole(rate))
			}
			return nil
		}, loads...)
		printSteadyLoad(samples)
		return err
	})
}

type steadySample struct {
	at     time.Duration
	rate   float64
	tables []tableStats
}

type tableStats struct {
	Name string
	// Outdated counts every row that has been updated or deleted, and Dead those whose space is not yet free.
	Live, Dead, Outdated, Vacuums int64
	// Bytes includes the indexes.
	Bytes uint64
}

func readTableStats(ctx context.Context, conn *pgx.Conn) ([]tableStats, error) {
	rows, err := conn.Query(ctx, `
		SELECT relname, n_live_tup, n_dead_tup, n_tup_upd + n_tup_del, autovacuum_count, pg_total_relation_size(relid)
		FROM pg_stat_user_tables`)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[tableStats])
}

// printSteadyLoad gives the size of the tables that left the most dead rows behind, as those are the ones that could bloat.
func printSteadyLoad(samples []steadySample) {
	if len(samples) == 0 {
		return
	}
	busiest := slices.SortedFunc(slices.Values(samples[len(samples)-1].tables), func(a, b tableStats) int { return cmp.Compare(b.Outdated, a.Outdated) })[:5]
	header := []string{"Minute", "Runs/s", "Live rows", "Dead rows", "Freed so far", "Vacuums", "All tables, MiB"}
	for _, table := range busiest {
		header = append(header, "`"+table.Name+"`")
	}
	out := newTable("Steady load on PostgreSQL", header...)
	for _, sample := range samples {
		var sum tableStats
		sizes := map[string]uint64{}
		for _, t := range sample.tables {
			sum = tableStats{"", sum.Live + t.Live, sum.Dead + t.Dead, sum.Outdated + t.Outdated, sum.Vacuums + t.Vacuums, sum.Bytes + t.Bytes}
			sizes[t.Name] = t.Bytes
		}
		row := []string{
			humanize.FtoaWithDigits(sample.at.Minutes(), 2), whole(sample.rate), whole(sum.Live), whole(sum.Dead),
			whole(max(0, sum.Outdated-sum.Dead)), whole(sum.Vacuums), mebibytes(sum.Bytes),
		}
		for _, table := range busiest {
			row = append(row, mebibytes(sizes[table.Name]))
		}
		out.add(row...)
	}
	out.print()
}
