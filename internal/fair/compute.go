package fair

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// quantum is how long a computation runs for free, and then between turns.
	quantum = 2 * time.Millisecond
	// longestHold takes the processor back from a computation that is waiting for
	// something else. So none can deadlock with another over a lock.
	longestHold  = 50 * time.Millisecond
	urgentQuanta = 16
)

// Processors is the process's own, as the processors are. It leaves one for short work.
var Processors = NewPool(Limits{Size: int64(max(1, runtime.GOMAXPROCS(0)-1))})

// Computation is one goroutine's work that may take long, such as compiling a
// definition or folding a log. Long ones take turns at all the processors but one.
//
// Go's scheduler lets a goroutine run for 10 ms, and looks at the network only that
// often while every processor is busy. A request changes goroutines a dozen times,
// so a few long computations left to the scheduler make it take seconds.
type Computation struct {
	// Tenant names whose turn it takes.
	Tenant string
	// Urgent work, which is to stop other work, gets longer turns.
	Urgent bool

	began, until time.Time
	// quanta is how many more of them the turn has.
	quanta int
	hold   *time.Timer
}

// Pace is called between small pieces of the work. Once that has gone on for a
// while, it waits for the tenant's turn. It fails only if ctx ends meanwhile.
func (c *Computation) Pace(ctx context.Context) error {
	switch now := time.Now(); {
	case c.until.IsZero():
		c.until = now.Add(quantum)
	case !now.After(c.until):
	case c.Urgent && c.hold != nil && c.quanta > 0:
		runtime.Gosched()
		c.until, c.quanta = time.Now().Add(quantum), c.quanta-1
	default:
		return c.AwaitTurn(ctx)
	}
	return nil
}

// Due reports whether Pace has anything to do, for a caller that must prepare for a wait.
func (c *Computation) Due() bool { return time.Now().After(c.until) }

// outerTurnKey finds the function that gives back a turn which the caller's caller holds.
type outerTurnKey struct{}

// AwaitTurn is Pace for work that is known to be long.
func (c *Computation) AwaitTurn(ctx context.Context) error {
	c.Rest()
	if yield, isNested := ctx.Value(outerTurnKey{}).(func()); isNested {
		yield()
	}
	runtime.Gosched()
	tenant := c.Tenant
	if err := Processors.Acquire(ctx, tenant, 1); err != nil {
		return err
	}
	if !c.Urgent {
		giveWay()
	}
	c.began = time.Now()
	c.until, c.quanta = c.began.Add(quantum), urgentQuanta-1
	c.hold = time.AfterFunc(longestHold, func() { Processors.Release(tenant, 1) })
	return nil
}

// lastTurn is how long the latest turn was held, and lateness how late giveWay last woke.
var lastTurn, lateness atomic.Int64

// giveWay rests for twice a turn while several tenants compute, and longer while
// goroutines are kept waiting to run. Their work brings as much again with it, in
// writes and in garbage, which would fill the processor that is kept free.
func giveWay() {
	const moment, longest = time.Millisecond, 20 * time.Millisecond
	rest := min(max(time.Duration(2*lastTurn.Load()/Processors.limits.Size), moment), longest)
	for began := time.Now(); Processors.waitingTenants.Load() > 1 && time.Since(began) < longest; rest = moment {
		due := time.Now().Add(rest)
		time.Sleep(rest)
		late := time.Since(due)
		if lateness.Store(int64(late)); late < moment {
			return
		}
	}
}

// Reserve waits for the tenant's turn, and keeps it for as long as the caller's
// next work should take. It is for work that cannot call Pace.
func Reserve(ctx context.Context, tenant string, expected time.Duration) error {
	c := Computation{Tenant: tenant}
	if err := c.AwaitTurn(ctx); err != nil {
		return err
	}
	if c.hold.Stop() {
		c.hold.Reset(min(expected, longestHold))
	}
	return nil
}

// Rest gives the turn back. It is called when the work ends, and before it waits for anything.
func (c *Computation) Rest() {
	if c.hold != nil && c.hold.Stop() {
		lastTurn.Store(int64(time.Since(c.began)))
		Processors.Release(c.Tenant, 1)
	}
	c.hold = nil
}

// Computing reports whether a long computation is under way.
func Computing() bool {
	used, _ := Processors.Usage()
	return used > 0
}
