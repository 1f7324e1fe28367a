package interrupt

import "github.com/wophost/wophost/internal/gate"

// Names that have moved to package gate.
type (
	Outcome        = gate.Outcome
	Gate           = gate.Gate
	Ballot         = gate.Ballot
	Vote           = gate.Vote
	Verdict        = gate.Verdict
	Resolution     = gate.Resolution
	Kind           = gate.Kind
	Request        = gate.Request
	Policy         = gate.Policy
	Round          = gate.Round
	Question       = gate.Question
	RefineFeedback = gate.RefineFeedback
)

// Names that have moved to package gate.
const (
	Pending          = gate.Pending
	Approved         = gate.Approved
	Edited           = gate.Edited
	SentBack         = gate.SentBack
	Rejected         = gate.Rejected
	Lapsed           = gate.Lapsed
	Cancelled        = gate.Cancelled
	Answered         = gate.Answered
	Approval         = gate.Approval
	Clarification    = gate.Clarification
	ExternalEvent    = gate.ExternalEvent
	Custom           = gate.Custom
	ActionAccept     = gate.ActionAccept
	ActionReject     = gate.ActionReject
	ActionRefine     = gate.ActionRefine
	ActionEditAccept = gate.ActionEditAccept
	ActionAsk        = gate.ActionAsk
	ActionTimeout    = gate.ActionTimeout
	DecisionGranted  = gate.DecisionGranted
	DecisionRejected = gate.DecisionRejected
)

// Names that have moved to package gate.
var (
	TimedOut        = gate.TimedOut
	AlreadyResolved = gate.AlreadyResolved
)
