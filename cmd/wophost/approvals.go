package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
)

func approvalsCommand() *cobra.Command {
	list := listing{
		path: "/approvals", member: "approvals", whenEmpty: "Nothing waits for you.",
		columns: []column{
			{"ID", "approvalId"}, {"WORKFLOW", "workflowId"}, {"KIND", "kind"}, {"ACCEPTS", "accepts"}, {"NEEDS", "requiredApprovals"},
			{"DEADLINE", "deadline"}, {"OUTCOME", "outcome"}, {"TITLE", "title"},
		},
		filters: append([]filter{
			{"state", "state", "list your history in place of your inbox: open, decided or all", []string{"open", "decided", "all"}},
		}, searchFilters...),
	}.command("List what waits for your decision, or your history", "wophost approvals list", "wophost approvals list --state decided --search 'order 1042'")

	get := calling(define("get ID", "Show an approval, by its id or its run's", `wophost approvals get "$RUN"`), []column{
		{"Approval", "approvalId"}, {"Run", "runId"}, {"Title", "title"}, {"Description", "description"}, {"Artifact", "artifact"},
		{"Revision", "revision"}, {"Outcome", "outcome"}, {"Feedback", "feedback"}, {"Deadline", "deadline"}, {"Votes", "votes"},
		{"Answer", "answer"}, {"Answer id", "answerId"}, {"Superseded", "superseded"},
		{"Requester", "requester.id"}, {"Conversation", "asks"}, {"Approved by the rule", "approvedByRule"},
		{"You cannot decide", "refusal"},
	}, to(http.MethodGet, "/approvals/%s"))

	stuck := listing{
		path: "/admin/stuck-approvals", member: "stuck", whenEmpty: "Nothing is stuck.",
		columns: []column{{"ID", "approval.approvalId"}, {"TITLE", "approval.title"}, {"NOBODY CAN DECIDE", "undecidable"}, {"NOT REACHED", "unreached"}},
	}.command("List the requests that nobody can decide, or whose email did not arrive", "wophost approvals stuck")
	stuck.Use = "stuck"

	return group("approvals", "See and decide what waits for you", list, get, stuck, voteCommand(gate.ActionAccept), voteCommand(gate.ActionReject),
		voteCommand(gate.ActionAsk), replyCommand(), reassignCommand(), awayCommand())
}

type vote struct {
	Action   string `json:"action"`
	Feedback string `json:"feedback,omitempty"`
	Question string `json:"question,omitempty"`
	Revision *int   `json:"revision,omitzero"`
	// ReplacesAnswer is empty for an answer that is to set none aside.
	ReplacesAnswer *string                   `json:"replacesAnswer,omitzero"`
	Answer         map[string]jsontext.Value `json:",embed"`
}

type resolution struct {
	ResumeValue vote `json:"resumeValue"`
}

func voteCommand(action string) *cobra.Command {
	var cmd *cobra.Command
	v, revision := vote{Action: action}, 0
	if action == gate.ActionAsk {
		cmd = define("ask ID TEXT", "Ask the requester a question about an approval", `wophost approvals ask "$RUN" 'Is there a receipt?'`)
	} else {
		cmd = define(action+" ID", "Vote to "+action+" an approval, by its id or its run's", "wophost approvals "+action+` "$RUN" --comment 'checked the invoice'`)
		cmd.Flags().StringVarP(&v.Feedback, "comment", "m", "", "a comment to record with the vote")
		cmd.Flags().IntVar(&revision, "revision", 0, "the revision that you read, which accept needs once the artifact has been edited")
	}
	var answer answerFlags
	if action == gate.ActionAccept {
		answer.addTo(cmd)
	}
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		var approval interrupt.View
		if err := c.Get(cmd.Context(), client.Path("approvals", args[0]), &approval); err != nil {
			return err
		}
		if approval.Kind != gate.Approval {
			return fmt.Errorf("this interrupt is of the kind %s, not an approval; answer it in the console or through the API", approval.Kind)
		}
		if approval.Outcome != gate.Pending {
			return fmt.Errorf("this approval is already closed: %s", approval.Outcome)
		}
		if approval.ID == approval.RunID {
			return errors.New("the run is not waiting at a gate of its own; see what waits for you with: wophost approvals list")
		}
		if cmd.Flags().Changed("revision") {
			v.Revision = &revision
		}
		if action == gate.ActionAsk {
			v.Question = args[1]
		}
		if action == gate.ActionAccept {
			if err := answer.fill(&v, approval); err != nil {
				return err
			}
		}
		path := client.Path("runs", approval.RunID.String(), "interrupts", approval.NodeID)
		var run runState
		if err := c.Call(cmd.Context(), client.Request{Method: http.MethodPost, Path: path, Body: resolution{v}, Wait: new(voteWaitSeconds)}, &run); err != nil {
			// The answer may have come since the approval was read.
			if now := (interrupt.View{}); gate.IsOtherAnswer(err) && c.Get(cmd.Context(), client.Path("approvals", approval.ID.String()), &now) == nil {
				return otherAnswer(now)
			}
			return err
		}
		return showVoted(cmd, c, approval.Summary, run)
	})
}

// voteWaitSeconds is how long a vote waits to say what came of it. A slower run is shown as running.
const voteWaitSeconds = 3

// runState is how far a run has come. The host gives outputs and error only to those who may read the run.
type runState struct {
	Status  string         `json:"status"`
	Outputs jsontext.Value `json:"outputs,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`
}

func showVoted(cmd *cobra.Command, c *client.Client, approval interrupt.Summary, run runState) error {
	voted := struct {
		Approval jsontext.Value `json:",embed"`
		Run      runState       `json:"run"`
	}{Run: run}
	if err := c.Get(cmd.Context(), client.Path("approvals", approval.ID.String()), &voted.Approval); err != nil {
		return err
	}
	text, err := json.Marshal(voted)
	if err != nil {
		return err
	}
	return showOne(cmd, text, []column{
		{"Title", "title"}, {"Outcome", "outcome"}, {"Accepts", "accepts"}, {"Needs", "requiredApprovals"}, {"Answer", "answer"},
		{"Run status", "run.status"}, {"Run error", "run.error.message"},
	})
}

var amendedFields = []column{{"Approval", "approvalId"}, {"Run", "runId"}}

func replyCommand() *cobra.Command {
	cmd := define("reply ID TEXT", "Reply to a question about an approval, as its requester or an approver", `wophost approvals reply "$RUN" 'It is attached to the order.'`)
	return calling(cmd, amendedFields, func(args []string) (client.Request, error) {
		return client.Request{Method: http.MethodPost, Path: client.Path("approvals", args[0], "replies"), Body: map[string]string{"text": args[1]}}, nil
	})
}

func reassignCommand() *cobra.Command {
	cmd := define("reassign ID", "Hand an open request to other people", `wophost approvals reassign "$RUN" --from ana --to bo --reason 'Ana has left'`)
	var handover interrupt.Handover
	cmd.Flags().StringVar(&handover.From, "from", "", "the one `person` to replace; the default is everyone whom the gate names")
	cmd.Flags().StringSliceVar(&handover.To, "to", nil, "the `people` who are to decide")
	cmd.Flags().StringVar(&handover.Reason, "reason", "", "why, for them and for the audit log")
	return calling(cmd, amendedFields, func(args []string) (client.Request, error) {
		return client.Request{Method: http.MethodPost, Path: client.Path("admin", "approvals", args[0], "reassign"), Body: handover}, nil
	})
}
