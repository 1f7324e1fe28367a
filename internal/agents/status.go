package agents

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
)

// State is where a call stands.
type State string

// The first two states are open, and the rest are final.
const (
	Waiting State = "waiting"
	// Questioned is a call whose approver waits for the agent's reply.
	Questioned State = "questioned"
	Completed  State = "completed"
	Rejected   State = "rejected"
	SentBack   State = "sent-back"
	TimedOut   State = "timed-out"
	Cancelled  State = "cancelled"
	Failed     State = "failed"
)

// Ended reports whether the call's run is over.
func (s State) Ended() bool { return s != Waiting && s != Questioned }

// Status is a call as its agent may see it. It holds no link and no token.
type Status struct {
	RunID ids.Bound `json:"runId"`
	State State     `json:"state"`
	// Message tells a model what has happened and what to do next.
	Message string `json:"message"`
	// ApprovalID names the request that is open, or else the last one.
	ApprovalID ids.Bound      `json:"approvalId,omitzero"`
	Outputs    jsontext.Value `json:"outputs,omitzero"`
	// Impatient is set once the agent's client has timed out in spite of progress notifications.
	Impatient bool `json:"impatient,omitzero"`

	// Approval is the request that ApprovalID names, if there is one.
	Approval           *interrupt.View `json:"-"`
	StartedAt, EndedAt string          `json:"-"`

	// sequence is that of the run's last event.
	sequence int64
	// working says that the run will get further with nobody's help.
	working bool
	// hasChildren says that the run's workflow calls others.
	hasChildren bool
}

// Progress is one line for the person who watches the agent.
func (s Status) Progress() string {
	switch {
	case s.State.Ended():
		return "The run has ended as " + string(s.State)
	case s.openRequest().IsZero():
		return "Working"
	case s.State == Questioned:
		return fmt.Sprintf("About %q, %s", s.Approval.Title, strings.Join(unanswered(s.Approval.Asks), " "))
	}
	return fmt.Sprintf("Waiting for a person to decide %q", s.Approval.Title)
}

// staleAfter is the age at which a result that nobody has claimed is probably not what its caller is waiting for.
const staleAfter = 10 * time.Minute

// ageNotice keeps a model from reporting last week's result as something that it has just done.
func (s Status) ageNotice(now time.Time) string {
	ended, err := time.Parse(time.RFC3339, s.EndedAt)
	if err != nil || now.Sub(ended) < staleAfter {
		return ""
	}
	return fmt.Sprintf("Nothing was done just now. This is the result of an earlier, identical call, which ended at %s. "+
		"If you meant a new call, make it again. The earlier result: ", s.EndedAt)
}

const callAgain = "call this tool again with exactly the same arguments. That joins the open request, and nobody is asked twice."

// describeOpen words a run that goes on.
func describeOpen(request *interrupt.View) (State, string) {
	if request == nil || request.Outcome != gate.Pending {
		return Waiting, "Still working, with no result yet. To keep waiting, " + callAgain
	}
	if questions := unanswered(request.Asks); len(questions) > 0 {
		return Questioned, fmt.Sprintf("The request %q is still open, and an approver has a question.\n%s\nAnswer with the tool %s, with approvalId %q. Then %s",
			request.Title, strings.Join(questions, "\n"), ReplyTool, request.ID, callAgain)
	}
	until := ""
	if request.Deadline != "" {
		until = ", who has until " + request.Deadline
	}
	return Waiting, fmt.Sprintf("Still waiting: the request %q is with a person%s. This is not a failure. To keep waiting, %s You can do other work first.",
		request.Title, until, callAgain)
}

// unanswered quotes the questions since the last reply.
func unanswered(conversation []interrupt.Response) (questions []string) {
	for _, said := range conversation {
		if said.Action != gate.ActionAsk {
			questions = nil
			continue
		}
		questions = append(questions, fmt.Sprintf("%s asks: %q", speaker(said), said.Comment))
	}
	return questions
}

func speaker(said interrupt.Response) string { return cmp.Or(said.Name, said.Voter, "An approver") }

// describeEnd looks past the run's status, since a workflow that handles a no completes too.
func describeEnd(run runs.Snapshot, status Status) (State, string) {
	request := status.Approval
	if state, message := describeRefusal(request); state != "" && run.Status != runs.Cancelled {
		return state, message
	}
	switch {
	case run.Status == runs.Cancelled:
		return Cancelled, "The run was cancelled before it finished. Tell your user, and call again only if they want that."
	case run.Error != nil:
		return Failed, "The workflow failed: " + run.Error.Message
	case request != nil && request.Outcome == gate.Edited:
		return Completed, fmt.Sprintf("Done, but not as you asked: the approver changed the request to %s.", request.Artifact)
	case request != nil && request.Outcome == gate.Approved:
		return Completed, "Approved and done."
	}
	return Completed, "Done."
}

// describeRefusal words a last request that ended in anything but a yes. Its state is empty for any other.
func describeRefusal(request *interrupt.View) (State, string) {
	if request == nil {
		return "", ""
	}
	who, why := "An approver", cmp.Or(request.Feedback, request.Reason, string(request.RefineFeedback))
	if votes := request.Votes; len(votes) > 0 {
		who = speaker(votes[len(votes)-1])
	}
	if why != "" {
		why = fmt.Sprintf(" The reason given: %q.", why)
	}
	switch request.Outcome {
	case gate.Rejected:
		return Rejected, fmt.Sprintf("%s rejected the request %q.%s Do not try to do this another way. Tell your user.", who, request.Title, why)
	case gate.SentBack:
		return SentBack, fmt.Sprintf("%s sent the request %q back for changes.%s Call the tool again with arguments changed to suit.", who, request.Title, why)
	case gate.Lapsed:
		return TimedOut, fmt.Sprintf("Nobody decided the request %q in time, so it was not approved. Calling the tool again would ask afresh.", request.Title)
	}
	return "", ""
}
