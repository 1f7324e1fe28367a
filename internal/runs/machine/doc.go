// Package machine decides what a run does next. It is pure: a State and a Command
// go in, and facts and intents come out. It has no store, network, key or clock;
// the time, new ids and the size of a slice come from an Env.
//
//	turn := state.Begin(env)
//	intents, err := turn.Handle(machine.Cancel{Reason: "wrong customer"})
//	// Carry out the intents, then Handle(machine.Advance{}) until it returns none.
//	// Store turn.Facts, and come back at turn.WakeAt().
//
// A State changes only when a fact is applied (apply.go), whether the fact is new
// or read back, so a run in memory and one rebuilt from its log agree. Applying a
// fact evaluates no expression: what was decided is in the fact.
//
// A node goes through these phases:
//
//	idle → ready → started ⇄ waiting
//	  ↓               ↓         ↓
//	skipping      completed | failed | cancelled
//	  ↓
//	skipped
//
// Whatever a node waits for (a time, people, children, a call) is a wait (wait.go).
//
// Package simulate drives the machine in memory, and package runs on a database.
package machine
