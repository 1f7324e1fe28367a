package runs

import (
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/query"
)

// These name what the Engine's methods take and return, so that callers import only this package.
type (
	Status      = machine.Status
	Snapshot    = machine.Snapshot
	Standing    = machine.Standing
	RunOptions  = machine.RunOptions
	Event       = journal.Event
	Failure     = journal.Failure
	ForkMode    = journal.ForkMode
	DrainPolicy = journal.DrainPolicy
	Log         = query.Log
	Follower    = query.Follower
	Filter      = query.Filter
	Summary     = query.Summary
	SummaryPage = query.SummaryPage
	Page        = query.Page
	Diff        = query.Diff
	Ledger      = query.Ledger
)

// The statuses, fork modes and drain policies.
const (
	Running         = machine.Running
	Paused          = machine.Paused
	WaitingApproval = machine.WaitingApproval
	WaitingInput    = machine.WaitingInput
	WaitingExternal = machine.WaitingExternal
	Cancelling      = machine.Cancelling
	Completed       = machine.Completed
	Failed          = machine.Failed
	Cancelled       = machine.Cancelled

	Replay = journal.Replay
	Branch = journal.Branch
	Retry  = journal.Retry

	DrainCurrentNode = journal.DrainCurrentNode
	Immediate        = journal.Immediate
)

// Statuses lists every status that a run can have.
var Statuses = machine.Statuses

// What discovery advertises.
const (
	EngineVersion         = machine.EngineVersion
	EventLogSchemaVersion = machine.EventLogSchemaVersion
	MaxNodeExecutions     = machine.MaxNodeExecutions
	MaxRunDuration        = machine.MaxRunDuration
	MaxHistoryEntryBytes  = machine.MaxHistoryEntryBytes
	MaxPageSize           = query.MaxPageSize
)
