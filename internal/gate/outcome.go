package gate

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/stamp"
)

// Outcome is where an interrupt stands. Only Approved is a plain yes.
type Outcome string

// The outcomes. Answered is that of every kind but an approval.
const (
	Pending   Outcome = "pending"
	Approved  Outcome = "approved"
	Edited    Outcome = "edited"
	SentBack  Outcome = "sent-back"
	Rejected  Outcome = "rejected"
	Lapsed    Outcome = "timed-out"
	Cancelled Outcome = "cancelled"
	Answered  Outcome = "answered"
	// Failed is the output of a gate that failed before anyone was asked.
	Failed Outcome = "failed"
)

// The decisions of an approval.
const (
	DecisionGranted  = "granted"
	DecisionRejected = "rejected"
)

// The reasons of a resolution that no single response explains.
const (
	ReasonTimeout      = "timeout"
	ReasonQuorumReject = "quorum-reject"
	ReasonNoQuorum     = "no-quorum"
	ReasonRule         = "auto-approved"
)

// Resolution is how a gate ended, as interrupt.resolved records it. It holds nothing sensitive.
type Resolution struct {
	Action             string            `json:"action,omitempty"`
	Decision           string            `json:"decision,omitempty"`
	Reason             string            `json:"reason,omitempty"`
	ResumeValue        jsontext.Value    `json:"resumeValue,omitzero"`
	RefineFeedback     jsontext.Value    `json:"refineFeedback,omitzero"`
	EditedArtifactData jsontext.Value    `json:"editedArtifactData,omitzero"`
	ResolvedBy         *identity.Subject `json:"resolvedBy,omitzero"`
}

// Outcome is Cancelled for a nil resolution.
func (r *Resolution) Outcome() Outcome {
	switch {
	case r == nil:
		return Cancelled
	case r.Reason == ReasonTimeout:
		return Lapsed
	case r.Rejected():
		return Rejected
	case r.Action == ActionAccept:
		return Approved
	case r.Action == ActionEditAccept:
		return Edited
	case r.Action == ActionRefine:
		return SentBack
	default:
		return Answered
	}
}

// TimedOut is the resolution of a gate whose deadline passed. It never grants.
func TimedOut(kind Kind) Resolution {
	resolution := Resolution{Decision: DecisionRejected, Reason: ReasonTimeout}
	if kind == Approval {
		resolution.Action = ActionTimeout
	}
	return resolution
}

// Rejected reports whether the gate's node fails.
func (r Resolution) Rejected() bool { return r.Decision == DecisionRejected }

// Granted reports whether the gate was passed. A refine is neither granted nor rejected.
func (r Resolution) Granted() bool { return !r.Rejected() && r.Action != ActionRefine }

// Verdict is the result of one response. It is empty when nothing changed.
type Verdict struct {
	// Gate is a changed copy. It is always set along with Resolution.
	Gate *Gate
	// Resolution is nil while the gate stays open.
	Resolution *Resolution
	// ResumeValue is the Resolution's, with its sensitive parts.
	ResumeValue expr.Value
	// Vote is the response as it was counted.
	Vote Vote
}

// TimeOut is the verdict on a gate whose deadline has passed.
func (g *Gate) TimeOut() Verdict {
	resolution := TimedOut(g.Request.Kind)
	return Verdict{Gate: g, Resolution: &resolution}
}

// ApproveByRule is the verdict on a gate whose autoApprove condition held.
func (g *Gate) ApproveByRule() Verdict {
	value := expr.Values{"action": expr.String(ActionAccept), "decidedAt": expr.String(stamp.Time(g.RaisedAt))}.Object()
	return Verdict{
		Gate: g, ResumeValue: value,
		Resolution: &Resolution{Action: ActionAccept, Decision: DecisionGranted, Reason: ReasonRule, ResumeValue: value.Real},
	}
}

// The outputs of a gate's node. Only an approval has more than the first.
const (
	OutputResumeValue = "resumeValue"
	OutputArtifact    = "artifact"
	OutputOutcome     = "outcome"
	OutputApprovedBy  = "approvedBy"
	OutputFeedback    = "feedback"
)

// Outputs are the resolved node's, whether it completes or fails. The artifact includes every edit.
func (v Verdict) Outputs() expr.Values {
	outputs := expr.Values{}
	if v.Gate.Request.Kind == Approval {
		outcome := v.Resolution.Outcome()
		var approvedBy []expr.Value
		for _, vote := range v.Gate.Votes {
			if name := vote.Voter.String(); v.Resolution.Granted() && vote.Approves() && name != "" {
				approvedBy = append(approvedBy, expr.String(name))
			}
		}
		outputs = decisionOutputs(outcome, approvedBy, v.Gate.Feedback(outcome))
		if artifact, ok := v.Gate.Request.Artifact(); ok && !v.Resolution.Rejected() {
			outputs[OutputArtifact] = artifact
		}
	}
	if v.ResumeValue.Real != nil {
		outputs[OutputResumeValue] = v.ResumeValue
	}
	return outputs
}

// OutputsWithoutVotes are those of an approval that ended with nobody's word on it.
func OutputsWithoutVotes(outcome Outcome) expr.Values { return decisionOutputs(outcome, nil, "") }

func decisionOutputs(outcome Outcome, approvedBy []expr.Value, feedback string) expr.Values {
	return expr.Values{OutputOutcome: expr.String(string(outcome)), OutputApprovedBy: expr.Array(approvedBy), OutputFeedback: expr.String(feedback)}
}

// Feedback is the comment of the latest vote on the side that prevailed.
func (b Ballot) Feedback(outcome Outcome) string {
	if outcome == Pending || outcome == Lapsed || outcome == Cancelled {
		return ""
	}
	for _, vote := range slices.Backward(b.Votes) {
		if outcome != Rejected || vote.Action == ActionReject {
			return vote.Comment
		}
	}
	return ""
}
