package mount

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
)

// Before revision 2026-07-28, a client cancels a call with a notification, and may leave the call's
// connection open. The SDK sees each POST alone, so the mount matches the two.

// sessionHeader only tells apart the request ids of clients that share a key. Nothing is kept for a session.
const sessionHeader = "Mcp-Session-Id"

type callName struct{ tenant, credential, session, requestID string }

// cancellable holds a *context.CancelFunc for the callName of each call that this host is serving.
type cancellable struct{ calls sync.Map }

// follow makes a call's context end when its client cancels it. The result must be called when the exchange is over.
func (c *cancellable) follow(w http.ResponseWriter, r *http.Request, x *exchange) (done func()) {
	name := callName{tenant: x.Caller.Tenant, credential: x.Caller.Credential, session: r.Header.Get(sessionHeader)}
	switch {
	case x.Params.Meta.Revision != "":
	case x.Method == "initialize":
		w.Header().Set(sessionHeader, rand.Text())
	case x.Method == "notifications/cancelled":
		name.requestID = string(x.Params.RequestID)
		if cancel, found := c.calls.Load(name); found {
			(*cancel.(*context.CancelFunc))()
		}
	case x.Method == "tools/call":
		var cancel context.CancelFunc
		x.connected, cancel = context.WithCancel(x.connected)
		name.requestID = string(x.ID)
		c.calls.Store(name, &cancel)
		return func() {
			c.calls.CompareAndDelete(name, &cancel)
			cancel()
		}
	}
	return func() {}
}
