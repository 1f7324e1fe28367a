// Package runs keeps workflow runs: their logs, the state that a log folds to,
// and the commands that add to it.
//
// A run is a list of facts. Most are the protocol's events; the rest are sealed
// private records, such as a timer's deadline or a vote that decided nothing.
// State changes only when a fact is applied (facts_*.go), whether the fact is
// new or read back, so a run in memory and one rebuilt from the store agree.
// Applying a fact evaluates no expression: what was decided is in the fact.
//
// A command (work.go) holds a run and its relatives, emits facts, lets the
// scheduler run whatever became ready, and commits all of it in one
// transaction that compares and swaps each run's version.
//
//	idle → ready → started → sleeping | asking → answered | calling | queued ⇄ performing
//	  ↓              ↑ ↓                                 ↓
//	skipping    retrying                completed | failed | cancelled
//	  ↓
//	skipped
//
// A run that waits is rows only. Its wake_at column is the earliest of its
// deadlines, among them the leases of its effects in flight.
package runs
