// Package interrupt stores gates, says who is behind a credential, mints resolve
// tokens and tells people what concerns them. Package gate judges and counts.
//
//	Undecidable? ──▶ Opened ──▶ pending ──▶ Closed: approved, edited, sent back,
//	                             ▲   │              rejected, answered, timed out or cancelled
//	                             └───┘ Decide, Reply, Reassign, Remind
//
// The run's log owns the truth. The engine calls these methods while it holds
// the run and commits their statements with the run's events, under the run's
// compare-and-swap, so the rows here need no locking. They are a masked copy,
// from which inspection, the inbox, the approval page and notices are served.
//
// A notice is queued as a person, an address and a topic. What it says, its token, and
// whether it should still go out are worked out at each attempt, by invite.
package interrupt
