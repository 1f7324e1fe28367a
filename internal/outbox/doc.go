// Package outbox stores every message for a person or a receiver in the
// transaction that causes it, and sends it until it arrives or is given up.
//
// A delivery is a row:
//
//	pending ──accepted───────────────────────────▶ delivered
//	   │ ▲  ──out of attempts or time, refused───▶ dead
//	   └─┘  ──request closed, subscription gone──▶ withdrawn
//	  retry
//
// There are two kinds. Broadcast queues a run's event for subscriptions. Notify
// queues a notice to one address, whose text is composed as it is sent.
//
// # Adding a channel
//
// Implement Channel, give it a ChannelName in Channels, and pass it to Register
// when the host is wired. A Notice names the channel and an address that only the
// channel understands. Retries, fairness, health and redelivery come with the outbox.
//
// # Finding work
//
// The rows are the truth. The schedule in memory only says where to look and who
// may go next, and Survey rebuilds it every second.
//
// An endpoint is a subscription, or one origin of a tenant's notices. Pending rows
// are indexed by queue, so finding work never walks past a blocked endpoint's
// backlog. Each subscription is a queue. A tenant's notices share one, however many
// origins they go to; a notice whose origin is busy or down is parked in a queue
// for that origin, which lasts until it is empty. Tenants take turns, and so do
// the queues of a tenant.
//
// An event with more than four subscribers is stored as one row, so the write of a
// run does not grow with their number. Over 32 notices are stored 32 to a row. A
// background pass makes their deliveries, one small write for each tenant in turn.
//
// A new delivery whose queue is keeping up is inserted under its host's lease and
// handed over in memory. One that has not started within a second loses the lease.
// Other rows are read. Hosts that share PostgreSQL then lease them; on SQLite there is
// one dispatcher, which remembers what it holds and writes nothing until it has a
// result. Either way, a row whose result is lost is sent again.
//
// # Attempts in flight on one host
//
//	An endpoint   64, or fewer if its channel says so
//	A tenant      256 shared slots, and one more reserved for each subscription
//	All tenants   2,048 shared slots, of which each tenant is assured 8
//
// A body over 16 KiB also counts against 16 MiB for the tenant's shared slots, 16 MiB
// for its reserved slots, and 64 MiB for the host. Each of a tenant's two allowances
// always admits one such body.
//
// So that hanging endpoints leave room for the rest, an attempt starts only while
// the tenant uses less than a part of its shared slots and bytes:
//
//	all of them      for an origin with nothing in flight
//	three quarters   for an endpoint whose last attempt succeeded
//	half             for any other
//
// # The circuit breaker
//
// After 20 failures in a row an endpoint is probed: it gets one attempt at a time,
// the longest due first, at gaps that double from the retry base to 64 times that,
// and five minutes at most. Every failure counts against a subscription. Many URLs
// share an origin, so only a failure to reach it counts against an origin. A
// success, a redelivery or a change to the subscription closes the breaker. Each host
// keeps its own, in memory; the health that users see is stored with the attempts.
package outbox
