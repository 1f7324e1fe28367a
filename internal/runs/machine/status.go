package machine

// Status is where a run stands.
type Status string

// The statuses that this host uses. A run starts in the commit that creates it,
// so the protocol's pending never shows.
const (
	Running         Status = "running"
	Paused          Status = "paused"
	WaitingApproval Status = "waiting-approval"
	WaitingInput    Status = "waiting-input"
	WaitingExternal Status = "waiting-external"
	// Cancelling shows only when a run has more to cancel than fits one commit.
	Cancelling Status = "cancelling"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Cancelled  Status = "cancelled"
)

// Statuses lists every status that a run can have.
var Statuses = []Status{Running, Paused, WaitingApproval, WaitingInput, WaitingExternal, Cancelling, Completed, Failed, Cancelled}

// Terminal reports whether the run has ended.
func (s Status) Terminal() bool { return s == Completed || s == Failed || s == Cancelled }
