package httpapi

import (
	"net/http"
	"runtime"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// Go's scheduler knows no tenants: each step of a request waits behind every
// goroutine that can run. So a tenant's writes start a few at a time, and the rest
// wait where they cost nothing. A write has its weight, and 1 more for each turnBytes of its body.
const (
	turnBytes = 16 << 10
	// Enough small writes to share each commit.
	turnWeightPerProcessor = 32
	// A quiet tenant's writes never wait.
	assuredTurnWeight = 4
	// A request that takes longer than this is waiting for something, and lets the next begin.
	longestTurn = 500 * time.Millisecond
)

// Nothing can interrupt the parsing of a body, so a large one waits for its tenant's turn at a processor.
const (
	pacedBodyBytes  = 128 << 10
	timePerBodyByte = 20 * time.Nanosecond
)

func newTurns() *fair.Pool {
	perTenant := int64(turnWeightPerProcessor * max(runtime.GOMAXPROCS(0), 2))
	return fair.NewPool(fair.Limits{Size: 2 * perTenant, PerTenant: perTenant, Assured: assuredTurnWeight, SlowStart: true})
}

// What stops a run must not wait behind the work that it is to stop.
var stopsRuns = map[string]bool{"cancelRun": true, "pauseRun": true, "bulkCancelRuns": true}

// inTurn calls handle once the tenant may start another write, or another such read.
func (l *capacity) inTurn(c *call, handle handler) error {
	if c.op == pages || stopsRuns[c.op.id] && len(c.body) < turnBytes {
		return handle(c)
	}
	account, weight := c.account, c.weight()+int64(len(c.body)/turnBytes)
	if c.op.id == "receiveHook" {
		// Its signature is not checked yet, so it cannot spend the turns of the tenant's own keys.
		account += "/" + c.arg("tenant").text
	}
	if c.request.Method != http.MethodGet {
		if err := l.takeTurn(c, account, weight); err != nil {
			return err
		}
		defer c.endTurn()
	}
	// This comes after the turn, because a crowd arrives before it has made the host busy.
	// Callers with no tenant yet share an account, in which one would slow the rest.
	if c.tenant != "" || c.hookOf != "" {
		if err := l.throttle.Wait(c.ctx, account); err != nil {
			return err
		}
	}
	if len(c.body) >= pacedBodyBytes && c.server.DB.Contended() {
		if err := fair.Reserve(c.ctx, account, time.Duration(len(c.body))*timePerBodyByte); err != nil {
			return err
		}
	}
	if c.request.Method == http.MethodGet && c.tenant != "" && !c.awaitsEvents() {
		var err error
		if c.ctx, c.endTurn, err = c.server.reads.Begin(c.ctx, c.tenant, c.op.id); err != nil {
			return err
		}
		defer c.endTurn()
	}
	return handle(c)
}

// awaitsEvents picks the reads that may wait long before they write, and that pace themselves.
// A stream writes at once, which ends its turn.
func (c *call) awaitsEvents() bool {
	return c.op.id == "pollRunEvents" || c.arg("wait").number > 0
}

func (l *capacity) takeTurn(c *call, account string, weight int64) error {
	if err := l.turns.Acquire(c.ctx, account, weight); err != nil {
		return err
	}
	release := func() { l.turns.Release(account, weight) }
	overdue := time.AfterFunc(longestTurn, release)
	c.endTurn = func() {
		if overdue.Stop() {
			release()
		}
	}
	return nil
}
