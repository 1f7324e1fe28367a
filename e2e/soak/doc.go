// Package soak holds the crash test. It loads real wophost processes while it
// kills and freezes them and breaks their database, and then holds what the
// hosts have stored against what clients and receivers were told.
//
// The load has gates resolved by key and by callback token, racing decisions and
// cancels, timeouts, delays, child runs and fetches. Clients repeat each request
// under one idempotency key, on any host. The webhook receiver refuses one attempt
// in ten, and one event in a hundred for good. For 200 kills, the faults are:
//
//	200  SIGKILL and a restart
//	 20  SIGSTOP for up to 1 s, and up to 4 for 12 s
//	 25  PostgreSQL's answers are dropped, then its connections cut
//	 10  PostgreSQL is stopped without a checkpoint, and restarted
//
// The checker's own test plants 25 kinds of fault in a sound history, and deletes
// rows from a real database.
//
// The flag -kills sets its length and -seed its choice of orders and faults.
// Timing belongs to the machine, so a seed repeats a plan and not a history.
package soak
