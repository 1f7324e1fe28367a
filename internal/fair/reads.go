package fair

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fault"
)

const (
	readsPerProcessor = 8
	assuredReads      = 2
	// A read that takes longer than this is waiting for something, and lets the next begin.
	longestRead  = 2 * time.Second
	readPatience = 10 * time.Second
)

var errReadsWait = &fault.Error{Code: fault.Unavailable, Message: "the tenant's earlier reads of this kind are still waiting; try again", RetryAfter: time.Second}

// Reads lets in the building of pages and answers, which is one piece of work that cannot call Pace.
//
// A tenant builds a few of one kind at once, which bounds their memory. A kind that has proved
// costly for it takes turns at the processors. Its reads of other kinds wait for neither.
type Reads struct {
	meter        Meter
	crowd, heavy *Pool
	// contended reports whether other tenants are using the host.
	contended func() bool
}

// NewReads returns a Reads that knows of no costly ones.
func NewReads(contended func() bool) *Reads {
	processors := Processors.limits.Size
	return &Reads{
		crowd:     NewPool(Limits{Size: math.MaxInt64, PerTenant: readsPerProcessor * processors, Assured: assuredReads, SlowStart: true}),
		heavy:     NewPool(Limits{Size: math.MaxInt64, PerTenant: processors}),
		contended: contended,
	}
}

// Begin waits until the tenant may build an answer of that kind, such as a route. The same
// goroutine must call end before it sends the answer or waits for an event. It may call it again.
// A Computation that is paced under the returned context takes the read's turn over.
func (r *Reads) Begin(ctx context.Context, tenant, kind string) (_ context.Context, end func(), err error) {
	account := tenant + " " + kind
	if err := r.crowd.AcquireWithin(ctx, account, 1, readPatience, errReadsWait); err != nil {
		return ctx, nil, err
	}
	// Asked only now, since those ahead have shown what they cost.
	isHeavy := r.meter.Heavy(account)
	if isHeavy {
		if err := r.heavy.AcquireWithin(ctx, account, 1, readPatience, errReadsWait); err != nil {
			r.crowd.Release(account, 1)
			return ctx, nil, err
		}
	}
	release := func() {
		if r.crowd.Release(account, 1); isHeavy {
			r.heavy.Release(account, 1)
		}
	}
	yield := func() {}
	if isHeavy && r.contended() {
		work := Computation{Tenant: tenant}
		if err := work.AwaitTurn(ctx); err != nil {
			release()
			return ctx, nil, err
		}
		yield = sync.OnceFunc(work.Rest)
		ctx = context.WithValue(ctx, outerTurnKey{}, yield)
	}
	overdue, watch, ended := time.AfterFunc(longestRead, release), r.meter.Start(account), false
	return ctx, func() {
		if ended {
			return
		}
		ended = true
		r.meter.Charge(account, watch.Stop())
		if yield(); overdue.Stop() {
			release()
		}
	}, nil
}
