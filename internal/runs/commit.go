package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/effects"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// commit is one try at a change: the runs of one family that it touches, and the
// write that stores them together. It belongs to one goroutine, which holds the
// family's lock. It is the machine.Host of those runs.
type commit struct {
	engine *Engine
	ctx    context.Context
	tenant string
	env    machine.Env
	write  store.Write

	runs []*run
	// readAhead holds children that a cancel is about to reach, or nil for those that must be read alone.
	readAhead map[ids.Bound]*loader.Run
	// moving holds the runs that may have something to do.
	moving []*run
	// queued holds effects for which no slot has been sought yet.
	queued []queuedCall
	// calls are to be made once the write is durable. Each holds a slot.
	calls []*effects.Call
	// admitted gives back the places that new runs hold under their tenant's quota.
	admitted []func()
	// familyBefore is what the family had used before this commit.
	familyBefore machine.Usage
	// unchecked is the first run, if it came from the cache without asking whether another host has changed it.
	unchecked *loader.Run

	slice
}

// run is one run while a commit changes it.
type run struct {
	*machine.Turn
	// stored is nil for a new run.
	stored *loader.Run
	// drafted counts the rows that a fork stored while it copied its source.
	drafted int64
	// woken says that wake_at holds a timer's lease, and must be set even if nothing happened.
	woken  bool
	moving bool
}

func (r *run) isHalfStopped() bool { return r.Stopping() && !r.Ended() }

var errOvertaken = errors.New("another host changed the run first")

const maxTries = 100

// change calls do with a run, advances every run that has changed, and commits.
// If another host gets there first it starts again, so do may be called many times.
func (e *Engine) change(ctx context.Context, id ids.Bound, do func(*commit, *run) error) error {
	// The wait comes before the family's lock, where a cancel would queue behind it.
	c := e.newCommit(ctx, id.Tenant)
	c.seekProcessor()
	defer c.releaseProcessor()
	return c.change(id, func(c *commit, r *run) error {
		if err := e.tenants.CheckActive(id.Tenant); err != nil {
			return err
		}
		return do(c, r)
	})
}

// changeInTurn is change for the host's own work, which a suspension does not
// refuse, and which waits as long as it takes for its tenant's turn at a processor.
func (e *Engine) changeInTurn(ctx context.Context, id ids.Bound, do func(*commit, *run) error) error {
	c := e.newCommit(ctx, id.Tenant)
	if err := c.waitForProcessor(c.ctx); err != nil {
		return err
	}
	defer c.releaseProcessor()
	// Only the wait is given up at a shutdown.
	c.ctx = context.WithoutCancel(c.ctx)
	return c.change(id, do)
}

// changeNow is changeInTurn that does not wait for the tenant's turn at a processor.
func (e *Engine) changeNow(ctx context.Context, id ids.Bound, do func(*commit, *run) error) error {
	return e.newCommit(ctx, id.Tenant).change(id, func(c *commit, r *run) error {
		c.processor = notNeeded
		return do(c, r)
	})
}

func (c *commit) change(id ids.Bound, do func(*commit, *run) error) error {
	e := c.engine
	// The write compares versions anyway.
	return e.loader.WithUnchecked(c.ctx, id, func(stored *loader.Run) (err error) {
		if stored.MayBeStale {
			c.unchecked = stored
		}
		if e.hasPeers() && e.shouldGiveWay(stored) {
			if stored, err = e.awaitLull(c.ctx, id, stored.Version); err != nil {
				return err
			}
		}
		for try := range maxTries {
			c.begin()
			err = c.finish(func() error {
				r, err := c.adopt(stored)
				if err == nil {
					err = c.joinFamily(r)
				}
				if err != nil {
					return err
				}
				return do(c, r)
			})
			if !errors.Is(err, errOvertaken) {
				return err
			}
			// Only the first loss gives way, so that a busy run can still be cancelled quickly.
			if try == 0 {
				stored, err = e.awaitLull(c.ctx, id, stored.Version+1)
			} else {
				stored, err = e.loader.Current(c.ctx, id)
			}
			if err != nil {
				return err
			}
			c = e.newCommit(c.ctx, c.tenant)
		}
		return &fault.Error{Code: fault.Unavailable, Message: "the run is too busy; try again", RetryAfter: time.Second}
	})
}

func (e *Engine) newCommit(ctx context.Context, tenant string) *commit {
	c := &commit{engine: e, ctx: store.ForTenant(ctx, tenant), tenant: tenant}
	c.env.Host, c.env.Traced, c.work.Tenant = c, e.tracing != nil, tenant
	c.begin()
	return c
}

// begin reads the clock. It is called again after any wait.
func (c *commit) begin() { c.env.Now, c.began = c.engine.db.Now().UnixMilli(), time.Now() }

// NewID implements machine.Host.
func (c *commit) NewID(tenant string) ids.Bound { return ids.New(tenant, c.engine.db.NewKey()) }

// Digest implements machine.Host.
func (c *commit) Digest(text string) []byte { return c.engine.key.Derive(text) }

// open adds a new run, which is still to get its first command.
func (c *commit) open(id ids.Bound, wf *workflow.Workflow) *run {
	r := &run{Turn: machine.New(id, wf).Begin(&c.env)}
	c.runs = append(c.runs, r)
	return r
}

// load adds a run of the same family. The search is short, since a slice touches few runs.
func (c *commit) load(id ids.Bound) (*run, error) {
	if at := slices.IndexFunc(c.runs, func(r *run) bool { return r.ID() == id }); at >= 0 {
		return c.runs[at], nil
	}
	if stored := c.readAhead[id]; stored != nil {
		return c.adopt(stored)
	}
	stored, err := c.engine.loader.Current(c.ctx, id)
	if err != nil {
		return nil, err
	}
	return c.adopt(stored)
}

func (c *commit) adopt(stored *loader.Run) (_ *run, err error) {
	if s := stored.State; s.IsReplay() && !s.Ended() && stored.Source == nil {
		source, err := c.engine.loader.Recording(c.ctx, s.Header().Fork.Source)
		if err != nil {
			return nil, err
		}
		stored.Source = source
	}
	r := &run{Turn: stored.State.Begin(&c.env), stored: stored}
	r.Source = stored.Source
	c.runs = append(c.runs, r)
	return r, nil
}

// handle gives a run a command, and carries out what it asks for.
func (c *commit) handle(r *run, command machine.Command) error {
	before := len(r.Facts)
	_, err := c.exchange(r, command)
	if len(r.Facts) > before {
		c.move(r)
	}
	return err
}

// exchange reports whether the machine had any intents.
func (c *commit) exchange(r *run, command machine.Command) (bool, error) {
	var intents []machine.Intent
	err := c.compute(func() (err error) {
		intents, err = r.Handle(command)
		return err
	})
	for i := 0; i < len(intents) && err == nil; i++ {
		err = c.carryOut(r, intents[i])
	}
	return len(intents) > 0, err
}

func (c *commit) handleAndAdvance(r *run, command machine.Command) error {
	if err := c.handle(r, command); err != nil {
		return err
	}
	return c.advance()
}

// move has the run advanced before the commit.
func (c *commit) move(r *run) {
	if !r.moving {
		r.moving, c.moving = true, append(c.moving, r)
	}
}

// advance does whatever has become ready, in every run that has changed, as far as the slice goes.
func (c *commit) advance() error {
	for len(c.moving) > 0 {
		c.seekProcessor()
		r := c.moving[0]
		if err := c.advanceRun(r); err != nil {
			return err
		}
		r.moving, c.moving = false, c.moving[1:]
	}
	return nil
}

func (c *commit) advanceRun(r *run) (err error) {
	for more := true; more && err == nil; {
		more, err = c.exchange(r, machine.Advance{})
	}
	return err
}

// finish makes a change and commits it. After any failure, the states that it
// touched are no longer what the store holds, and are forgotten.
func (c *commit) finish(change func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the engine panicked: %v\n%s", cause, debug.Stack())
		}
		c.releaseAdmissions()
		if c.releaseProcessor(); err != nil {
			c.abandon()
		}
	}()
	for _, step := range []func() error{change, c.advance, c.beginCalls, c.save} {
		if err = step(); err != nil {
			break
		}
	}
	c.releaseProcessor()
	// A refusal, or a change that adds no fact, writes nothing that would show a stale run.
	if c.unchecked != nil && (err != nil || len(c.runs[0].Facts) == 0) {
		err = cmp.Or(c.checkVersion(c.unchecked), err)
	}
	if err != nil {
		return err
	}
	if err := c.store(&c.write); err != nil {
		return err
	}
	c.announceLull()
	for _, call := range c.calls {
		c.engine.effects.Start(call)
	}
	return nil
}

func (c *commit) checkVersion(stored *loader.Run) error {
	err := c.engine.db.QueryRow(c.ctx, `SELECT 1 FROM runs WHERE id = $1 AND version = $2`, stored.State.ID().Key(), stored.Version).Scan(new(int))
	if errors.Is(err, store.ErrNoRows) {
		return errOvertaken
	}
	return err
}

func (c *commit) abandon() {
	for _, r := range c.runs {
		if len(r.Facts) > 0 {
			c.engine.loader.Forget(r.ID())
		}
	}
	for _, call := range c.calls {
		c.engine.effects.Abandon(call)
		c.engine.effects.GiveBack(call.Slot)
	}
}
