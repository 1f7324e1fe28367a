package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/wophost/wophost/bench/peers/front"
)

const (
	roundTripEvery = 20 * time.Millisecond
	timerEvery     = 50 * time.Millisecond

	timerWorkflow   = "timer"
	timerDelay      = 200 * time.Millisecond
	timerDefinition = "nodes: [{id: wait, type: core.delay, config: {ms: 200}}]\n"
)

// probes is what the neighbour met with.
type probes struct {
	// latencies has one entry for each create and each approval.
	latencies, lateness []time.Duration
	failures            int
	firstFailure        error
}

// probeNeighbour works by the clock, and does not wait for one answer before it
// asks again. Otherwise a stall of seconds would count as one slow request.
func probeNeighbour(ctx context.Context, t *tenant) (p probes) {
	var mu sync.Mutex
	record := func(list *[]time.Duration, took time.Duration, err error) {
		mu.Lock()
		defer mu.Unlock()
		*list = append(*list, max(took, 0))
		if err != nil {
			p.failures++
			p.firstFailure = cmp.Or(p.firstFailure, err)
		}
	}
	var probing sync.WaitGroup
	probing.Go(func() {
		t.every(ctx, roundTripEvery, func(c *client) {
			began := time.Now()
			run, err := c.create(creation(front.Approval))
			if record(&p.latencies, time.Since(began), err); err == nil {
				began = time.Now()
				// A busy host may answer a create before the run has reached its gate.
				if err = c.accept(run, gatePath(run)); statusOf(err) == http.StatusNotFound {
					if _, err = c.await(run, "", waiting); err == nil {
						err = c.accept(run, gatePath(run))
					}
				}
				record(&p.latencies, time.Since(began), err)
			}
		})
	})
	probing.Go(func() {
		t.every(ctx, timerEvery, func(c *client) {
			began := time.Now()
			run, err := c.create(creation(timerWorkflow))
			if err == nil {
				err = c.follow(run)
			}
			record(&p.lateness, time.Since(began)-timerDelay, err)
		})
	})
	probing.Wait()
	return p
}

// slowestSync rewrites a small file now and then until ctx ends. While the disk stalls, no durable host can answer.
func slowestSync(ctx context.Context, dir string) (slowest time.Duration, err error) {
	file, err := os.CreateTemp(dir, "sync")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for pause(ctx, timerEvery) == nil {
		began := time.Now()
		if _, err := file.WriteAt([]byte{0}, 0); err != nil {
			return 0, err
		}
		if err := syscall.Fdatasync(int(file.Fd())); err != nil {
			return 0, err
		}
		slowest = max(slowest, time.Since(began))
	}
	return slowest, nil
}

// every starts task at a steady rate until ctx ends, each on a connection that is free, and waits for them all.
func (t *tenant) every(ctx context.Context, gap time.Duration, task func(*client)) {
	const mostAtOnce = 256
	all := t.impatientClients(mostAtOnce)
	var mu sync.Mutex
	var tasks sync.WaitGroup
	free := append([]*client(nil), all...)
	ticker := time.NewTicker(gap)
	defer ticker.Stop()
	for ctx.Err() == nil {
		mu.Lock()
		if last := len(free) - 1; last >= 0 {
			c := free[last]
			free = free[:last]
			tasks.Go(func() {
				task(c)
				mu.Lock()
				defer mu.Unlock()
				free = append(free, c)
			})
		}
		mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	tasks.Wait()
	for _, c := range all {
		c.close()
	}
}

func (t *tenant) impatientClients(n int) []*client {
	clients := t.clients(n)
	for _, c := range clients {
		c.conn.ReadTimeout = giveUp
	}
	return clients
}
