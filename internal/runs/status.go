package runs

import "slices"

// Status is where a run stands.
type Status string

// The statuses that this host uses. A run starts and is cancelled within one
// commit, so the protocol's pending and cancelling never show.
const (
	Running         Status = "running"
	Paused          Status = "paused"
	WaitingApproval Status = "waiting-approval"
	WaitingInput    Status = "waiting-input"
	WaitingExternal Status = "waiting-external"
	Completed       Status = "completed"
	Failed          Status = "failed"
	Cancelled       Status = "cancelled"
)

// Statuses lists every status that a run can have.
var Statuses = []Status{Running, Paused, WaitingApproval, WaitingInput, WaitingExternal, Completed, Failed, Cancelled}

// Terminal reports whether the run has ended.
func (s Status) Terminal() bool { return slices.Contains([]Status{Completed, Failed, Cancelled}, s) }
