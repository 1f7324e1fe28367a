// Package webhooks tells the outside world what runs do: subscriptions, signing,
// and the one outbox and dispatcher for webhooks, callbacks, personal notices
// and email.
//
// A delivery is a row, written in the same transaction as its event:
//
//	pending ──2xx──────────────────────────────▶ delivered
//	   │ ▲  ──out of attempts or time, refused─▶ dead
//	   └─┘  ──interrupt closed, unregistered───▶ withdrawn
//	  retry
//
// The rows are the truth. The schedule in memory only says where to look and who
// may go next, and a survey of the table rebuilds it every second.
//
// Pending rows are indexed by queue, so finding work never walks past a blocked
// endpoint's backlog. Each subscription is a queue. A tenant's notices share one,
// however many origins they go to; a notice whose origin is busy or failing is
// parked in a queue for that origin, which lasts until it is empty.
//
// Hosts that share PostgreSQL claim a row under a lease before they send it. On
// SQLite there is one dispatcher, which remembers what it holds and writes nothing
// until it has a result. Either way, a row whose result is lost is sent again.
package webhooks
