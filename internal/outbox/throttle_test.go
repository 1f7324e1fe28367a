package outbox

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestAttemptsAreThrottledWhileTenantsCompeteButNotAtAShutdown(t *testing.T) {
	db := storetest.Open(t)
	defer fairtest.Compete()()
	synctest.Test(t, func(t *testing.T) {
		d := &dispatcher{Outbox: &Outbox{db: db, log: slog.New(slog.DiscardHandler), schedule: newSchedule(retryPolicy{base: time.Second}, nil)}, sending: t.Context()}
		// The clock of a bubble moves only when a goroutine sleeps.
		var key int64
		waits := func(running context.Context) bool {
			began := time.Now()
			for range 100 {
				key++
				d.schedule.announce("acme", hook(key), 0)
				row := &delivery{key: key, id: ids.New("acme", key), endpoint: hook(key), from: d.schedule.tenants["acme"].queues[key]}
				d.schedule.take(row.from, []*delivery{row}, never, time.Now())
				d.attempt(running, row, began)
			}
			return time.Since(began) > 0
		}
		equal(t, "they wait", waits(t.Context()), true)
		stopped, stop := context.WithCancel(t.Context())
		stop()
		equal(t, "they wait at a shutdown", waits(stopped), false)
	})
}
