// Package runs keeps workflow runs. It is the only part of the engine that the rest of the host uses.
//
//	machine   decides what a run does next; pure
//	journal   the stored form of its facts
//	loader    folds logs, caches runs, locks families, and quarantines what it cannot read
//	query     snapshots, events, lists and diffs
//	effects   makes calls
//	due       hands due rows to workers, a tenant at a time
//	simulate  drives the machine in memory, for tests
//
// This package joins them. A command (commit.go) loads a run, gives the machine a
// command, carries out the intents that come back (intents.go), and stores the facts
// of every run that changed in one write that compares and swaps each run's version
// (save.go). Only then is anyone answered or anything sent.
//
// A commit does a bounded slice of work. A run with more to do, like one that waits,
// is rows only: its wake_at column says when a timer is to come back to it.
package runs
