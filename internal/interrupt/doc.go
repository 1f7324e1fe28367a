// Package interrupt decides who may answer a gate, counts votes, mints resolve
// tokens and tells people that a gate waits for them.
//
//	Opened ──▶ pending ──▶ Closed: approved, edited, sent back, rejected,
//	            ▲   │              answered, timed out or cancelled
//	            └───┘ Decide (a vote, an edit or a question), Remind
//
// The run's log owns the truth. The engine calls these methods while it holds
// the run and commits their statements with the run's events, under the run's
// compare-and-swap, so the rows here need no locking. They are a copy with
// nothing sensitive in it, from which inspection, the inbox, the approval page
// and notices are served.
package interrupt
