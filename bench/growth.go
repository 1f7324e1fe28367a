package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/bench/peers/front"
)

func growth(ctx context.Context, b *bench) (err error) {
	out := newPerEngine("With "+whole(b.stored)+" stored runs", b.engines.picked)
	for _, engine := range b.engines.picked {
		err = errors.Join(err,
			b.withHost(ctx, engine, func(h *host) error { return grow(ctx, h, out.column(engine)) }),
			b.withHost(ctx, engine, func(h *host) error { return holdStreams(ctx, h, out.column(engine)) }))
	}
	out.print()
	return err
}

func grow(ctx context.Context, h *host, record recorder) error {
	b := h.bench
	target, err := h.newTarget(ctx)
	if err != nil {
		return err
	}
	t := target.tenant
	measured := []workload{threeNodes, approval}
	rates := func() (rates []float64, err error) {
		for _, w := range measured {
			all, err := b.alternate(ctx, load{w, manyClients}, b.duration/2, target)
			if err != nil {
				return nil, err
			}
			rates = append(rates, all[0].median(turn.runsPerSecond))
		}
		return rates, nil
	}
	before, err := rates()
	if err != nil {
		return err
	}
	began := time.Now()
	oldest, err := fill(ctx, t, b.stored)
	if err != nil {
		return err
	}
	record("Runs created a second while filling", whole(float64(b.stored)/time.Since(began).Seconds()))
	began = time.Now()
	if err := catchUp(ctx, t); err != nil {
		return err
	}
	record("Seconds until search had then caught up", figure(time.Since(began).Seconds()))
	after, err := rates()
	if err != nil {
		return err
	}
	for i, w := range measured {
		record(w.title+", runs/s before and after", fmt.Sprintf("%s, %s (%+.0f%%)", whole(before[i]), whole(after[i]), 100*(after[i]/before[i]-1)))
	}
	used, err := h.footprint()
	if err != nil {
		return err
	}
	record("Highest RSS, MiB", mebibytes(used.own.peak))
	if err := atRest(ctx, h, record); err != nil {
		return err
	}
	return timeLists(t, oldest, b.repetitions, record)
}

// fill returns the first run, which waits at a gate with a timer.
func fill(ctx context.Context, t *tenant, runs int) (oldest string, err error) {
	err = spread(ctx, t.clients(4*manyClients), runs, func(c *client, i int) error {
		workflow := front.ThreeNodes
		if i%10 == 0 {
			workflow = front.Approval
		}
		run, err := c.create(creation(workflow))
		if i == 0 {
			oldest = run
		} else if i%100_000 == 0 {
			log.Printf("stored %s runs", whole(i))
		}
		return err
	})
	return oldest, err
}

func atRest(ctx context.Context, h *host, record recorder) error {
	start, err := h.bench.timeStart(ctx, h.system)
	if err != nil {
		return err
	}
	record("Start to ready, ms", milliseconds(start))
	if err := pause(ctx, h.bench.duration); err != nil {
		return err
	}
	idleCPU, idleErr := h.idleCPU(ctx)
	record("Idle CPU, % of a core", idleCPU)
	idle, err := h.footprint()
	record("Idle RSS after that start, MiB", idle.memory())
	return errors.Join(idleErr, err)
}

// idleCPU is a percentage of one core, for the host and its database.
func (h *host) idleCPU(ctx context.Context) (string, error) {
	span := 5 * h.bench.duration
	before, beforeErr := h.effort()
	pauseErr := pause(ctx, span)
	after, err := h.effort()
	return fmt.Sprintf("%.1f", 100*(after.cpu-before.cpu).Seconds()/span.Seconds()), errors.Join(beforeErr, pauseErr, err)
}

// growingLists includes filters that match nothing, which only an index answers quickly.
var growingLists = strings.Fields(`
	/runs /runs?status=waiting-approval /runs?status=completed /runs?status=failed /runs?tag=unused
	/runs?workflowId=one-gate /runs?workflowId=three-calls /runs?workflowId=three-nodes&status=waiting-approval
	/runs/{oldest} /approvals /approvals/{oldest} /admin/deliveries /admin/deliveries?state=dead /admin/deliveries?runId={oldest}
	/admin/webhooks /admin/workflows /admin/approvers /admin/keys /admin/secrets /admin/audit
	/console/approvals /console/approvals/{oldest} /console/runs /console/runs?status=failed /console/runs?tag=unused
	/console/runs/{oldest} /console/workflows /console/workflows/one-gate /console/deliveries /console/endpoints /console/audit`)

func timeLists(t *tenant, oldest string, repetitions int, record recorder) error {
	t.close() // its connection was to the host before the restart
	browser, err := t.signIn()
	if err != nil {
		return err
	}
	defer browser.close()
	var medians, firsts []timedPath
	for _, pattern := range growingLists {
		path := strings.Replace(pattern, "{oldest}", inURL(oldest), 1)
		fetch := func() error {
			if strings.HasPrefix(path, "/console") {
				return browser.visit(path)
			}
			_, err := t.get(path)
			return err
		}
		took, err := repeat(repetitions, func() (action, error) { return fetch, nil })
		if err != nil {
			return err
		}
		medians, firsts = append(medians, timedPath{pattern, percentile(took, 50)}), append(firsts, timedPath{pattern, took[0]})
	}
	record(fmt.Sprintf("The slowest of %d lists and pages, median ms", len(growingLists)), slowest(medians))
	record("The slowest first request among them, ms", slowest(firsts))
	return nil
}

type timedPath struct {
	path string
	took time.Duration
}

func slowest(paths []timedPath) string {
	worst := slices.MaxFunc(paths, func(a, b timedPath) int { return cmp.Compare(a.took, b.took) })
	return milliseconds(worst.took) + " for `" + worst.path + "`"
}
