package runs

import (
	"fmt"
	"testing"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

func TestManySubscriptionsDoNotSwellACommit(t *testing.T) {
	t.Parallel()
	// No dispatcher runs here, so nothing is sent.
	const origin, subscriptions, steps = "http://127.0.0.1:9", 64, 40
	g := newRig(t, origin)
	for range subscriptions {
		must.Get(g.webhooks.Register(g.ctx, ada, webhooks.Registration{URL: origin, Events: []string{"node.completed"}}, nil))
	}
	body := "nodes:\n"
	for i := range steps {
		body += fmt.Sprintf("  - {id: n%d, type: core.noop}\n", i)
	}
	g.define("wide", body)
	id := g.start("wide", "{}")
	equal(t, must.Get(store.Column[int](g.db.QueryRow(g.ctx, `SELECT count(*) FROM outbox`))), 0)
	g.serve()
	g.await(id, "run.completed")
	equal(t, must.Get(outbox.Backlog(g.ctx, g.db, ada.Tenant)), subscriptions*steps)
}
