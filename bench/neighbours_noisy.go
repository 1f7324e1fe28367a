package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wophost/wophost/bench/peers/front"
)

// noisyRow is one thing that a tenant can do within the documented limits.
type noisyRow struct {
	name, title string
	// setUp stores what the load needs, and returns the load.
	setUp func(context.Context, *noisy) (load func(context.Context), err error)
	// flags are for a host that has this row alone.
	flags []string
	// toTheEnd marks a load that ends by itself, and is measured until it has.
	toTheEnd bool
	// onlyAlone leaves out of the row "all" a load that would fill the machine by itself.
	onlyAlone bool
	// leavesCalls marks a load whose calls are still under way at the end. A shutdown gives those 5 s, so it is not timed.
	leavesCalls bool
	// setsDeadline marks a load that begins by the clock. Nothing may be set up after it, and it does its own flush.
	setsDeadline bool
}

// noisy is the tenant that carries out a row.
type noisy struct {
	*tenant
	row    noisyRow
	street *street
	load   func(context.Context)
	// tearDown, if set, is called as the measurement ends.
	tearDown func()

	// target is the run to stop: one that the load has started, or else one that waits.
	target   atomic.Pointer[string]
	stopping atomic.Bool
	stopTook time.Duration
	answers  answers

	mu           sync.Mutex
	seen, missed []string
}

func (s *street) newNoisy(ctx context.Context, row noisyRow) (n *noisy, err error) {
	n = &noisy{row: row, street: s}
	if n.tenant, err = s.newTenant(ctx, row.name); err != nil {
		return nil, err
	}
	if err := n.newTarget(); err != nil {
		return nil, err
	}
	n.load, err = row.setUp(ctx, n)
	return n, err
}

func (n *noisy) newTarget() error {
	run, err := n.create(creation(front.Approval))
	n.target.Store(&run)
	return err
}

// run applies the load, and stops a run in the midst of it. It calls measured once the row has shown all that it can.
func (n *noisy) run(ctx context.Context, window time.Duration, measured func()) {
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		n.load(ctx)
	}()
	if pause(ctx, window*2/3) == nil {
		n.timeStop(ctx)
	}
	if n.row.toTheEnd {
		select {
		case <-loaded:
		case <-time.After(overtime):
			n.report(true, "its own work had not ended after %s", (overtime + window*2/3).Round(time.Second))
		}
	}
	measured()
	if <-ctx.Done(); n.tearDown != nil {
		n.tearDown()
	}
	<-loaded
}

func (n *noisy) timeStop(ctx context.Context) {
	n.stopping.Store(true)
	c, path := n.impatientClients(1)[0], "/runs/"+inURL(*n.target.Load())
	defer c.close()
	ctx, cancel := context.WithTimeout(ctx, giveUp)
	defer cancel()
	began := time.Now()
	_, err := c.post(path+"/cancel", "", http.StatusOK)
	answered := time.Since(began)
	if err == nil {
		err = until(ctx, "a cancelled run to end", 5*time.Millisecond, func() (bool, error) {
			answer, err := c.get(path + "/events/poll?timeout=1&afterSequence=" + lastPossibleSequence)
			return gjson.GetBytes(answer, "isTerminal").Bool(), err
		})
	}
	if n.stopTook = time.Since(began); n.stopTook > answered+time.Second {
		n.report(true, "the cancel was answered after %s ms", milliseconds(answered))
	}
	if err != nil && statusOf(err) != http.StatusConflict { // a conflict says that the run had ended
		n.report(false, "stopping a run: %.160s", err)
	}
}

// lastPossibleSequence makes a poll give a run's status without its events.
const lastPossibleSequence = "1000000000"

func (n *noisy) report(isMet bool, format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if isMet {
		n.seen = append(n.seen, fmt.Sprintf(format, args...))
	} else {
		n.missed = append(n.missed, fmt.Sprintf(format, args...))
	}
}

// scaled is a size that the quick mode divides.
func (n *noisy) scaled(size int) int {
	if n.street.bench.quick {
		return size / quickDivisor
	}
	return size
}

// together has that many clients each do the task once.
func (n *noisy) together(clients int, task func(c *client, i int)) {
	var all sync.WaitGroup
	for i, c := range n.impatientClients(clients) {
		all.Go(func() {
			defer c.close()
			task(c, i)
		})
	}
	all.Wait()
}

// repeat has that many clients do the task until the measurement ends. The host may refuse it.
func (n *noisy) repeat(ctx context.Context, clients int, task func(c *client, i int) error) {
	n.together(clients, func(c *client, i int) {
		for ctx.Err() == nil {
			if err := task(c, i); ctx.Err() == nil && !n.count(err) {
				_ = pause(ctx, 50*time.Millisecond) // the loop tests ctx
			}
		}
	})
}

// count tallies an answer. The host may push back, but any other error means that the row did not do what it says.
func (n *noisy) count(err error) (succeeded bool) {
	kind := "answered"
	switch status := statusOf(err); {
	case err == nil:
	case errors.Is(err, context.Canceled):
		kind = "cut short"
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		kind = fmt.Sprint("refused with ", status)
	case isTimeout(err):
		kind = fmt.Sprint("unanswered after ", giveUp)
	default:
		kind = "failed"
	}
	if isFirst := n.answers.add(kind); isFirst && kind == "failed" {
		n.report(false, "%.300s", err)
	}
	return err == nil
}

// start creates a run of the load, and makes it the one to stop.
func (n *noisy) start(c *client, body string) (string, error) {
	run, err := c.create(body)
	if err == nil && !n.stopping.Load() {
		n.target.Store(&run)
	}
	return run, err
}

// awaitStatus polls, which unlike a stream does not fetch the run's events.
func (c *client) awaitStatus(ctx context.Context, run string, done func(status string) bool) error {
	return until(ctx, "a run", 20*time.Millisecond, func() (bool, error) {
		answer, err := c.get("/runs/" + inURL(run) + "/events/poll?timeout=1&afterSequence=" + lastPossibleSequence)
		return done(gjson.GetBytes(answer, "status").Str), err
	})
}

func hasEnded(status string) bool {
	return status == completed || status == "failed" || status == "cancelled"
}

// awaitNone times how long some run of the tenant still has one of the statuses.
func (n *noisy) awaitNone(ctx context.Context, statuses ...string) (time.Duration, error) {
	c, began := n.impatientClients(1)[0], time.Now()
	defer c.close()
	err := until(ctx, "runs to end", 50*time.Millisecond, func() (isEmpty bool, err error) {
		isEmpty = true
		for _, status := range statuses {
			answer, failure := c.get("/admin/runs?limit=2&status=" + status)
			// The run that was made to be stopped may wait on.
			isEmpty, err = isEmpty && gjson.GetBytes(answer, "runs.#").Int() < 2, errors.Join(err, failure)
		}
		return isEmpty, err
	})
	return time.Since(began), err
}

func (s *street) metric(name string) (float64, error) {
	c := newClient(s.metricsAddress, "")
	defer c.close()
	page, err := c.get("/metrics")
	_, line, found := strings.Cut(string(page), "\n"+name+" ")
	if err == nil && !found {
		err = errors.New("the host has no metric " + name)
	}
	value, _, _ := strings.Cut(line, "\n")
	return gjson.Parse(value).Float(), err
}

// answers counts what a noisy tenant's own requests came to.
type answers struct {
	mu     sync.Mutex
	counts map[string]int
}

func (a *answers) add(kind string) (isFirst bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts == nil {
		a.counts = map[string]int{}
	}
	a.counts[kind]++
	return a.counts[kind] == 1
}

func (a *answers) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(a.counts)) {
		parts = append(parts, whole(a.counts[kind])+" "+kind)
	}
	return strings.Join(parts, ", ")
}
