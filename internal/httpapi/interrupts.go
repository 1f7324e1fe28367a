package httpapi

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

type resolveBody struct {
	ResumeValue jsontext.Value `json:"resumeValue"`
}

func (s *Server) interruptHandlers() map[string]handler {
	return map[string]handler{
		"listStuckApprovals": query(func(c *call) (interrupt.StuckPage, error) {
			return s.Interrupts.Stuck(c.ctx, c.tenant, c.cursor(), c.limit())
		}),
		"resolveInterruptByRun": runCommand(func(c *call, body resolveBody, ack store.Ack[runs.Resolved]) (runs.Resolved, error) {
			return s.Runs.Resolve(c.ctx, runs.ResolveRequest{
				RunID: c.id, NodeID: c.arg("nodeId").text, ResumeValue: body.ResumeValue, Actor: interrupt.Actor{Principal: &c.caller},
			}, ack)
		}, restedResolve),
		"resolveInterruptByToken": runCommand(func(c *call, body resolveBody, ack store.Ack[runs.Resolved]) (runs.Resolved, error) {
			return s.Runs.Resolve(c.ctx, runs.ResolveRequest{
				RunID: c.claims.RunID, InterruptID: c.claims.InterruptID, ResumeValue: body.ResumeValue,
				Actor: interrupt.Actor{Token: c.claims, Surface: audit.SurfaceAPI},
			}, ack)
		}, restedResolve),
		"inspectInterruptByToken": query(func(c *call) (jsontext.Value, error) { return s.Interrupts.Inspect(c.ctx, c.arg("token").text) }),
		"listApprovals":           query(s.listApprovals),
		"getApproval":             query(s.getApproval),
		"replyToApproval":         command(s.replyToApproval),
		"reassignApproval":        command(s.reassignApproval),
	}
}

func (s *Server) getApproval(c *call) (interrupt.View, error) {
	ctx, stop := s.whileServing(c)
	defer stop()
	poll := interrupt.Poll{Wait: time.Duration(c.arg("wait").number) * time.Second}
	if seen := c.numberOr("asksSeen", -1); seen >= 0 {
		poll.AsksSeen = new(int(seen))
	}
	view, err := s.Runs.Approval(ctx, c.caller, c.id, poll)
	if err != nil && s.serving.Err() != nil {
		return s.Runs.Approval(c.ctx, c.caller, c.id, interrupt.Poll{})
	}
	return view, err
}

type replyBody struct {
	Text string `json:"text"`
}

func (s *Server) replyToApproval(c *call, body replyBody, ack store.Ack[runs.Amended]) (runs.Amended, error) {
	runID, interruptID, err := s.Interrupts.Locate(c.ctx, c.caller, c.id)
	if err != nil {
		return runs.Amended{}, err
	}
	return s.Runs.Reply(c.ctx, runs.ReplyRequest{RunID: runID, InterruptID: interruptID, Actor: interrupt.Actor{Principal: &c.caller}, Text: body.Text}, ack)
}

type reassignBody struct {
	From string `json:"from"`
	// To is a name or a list of them.
	To     jsontext.Value `json:"to"`
	Reason string         `json:"reason"`
}

func (s *Server) reassignApproval(c *call, body reassignBody, ack store.Ack[runs.Amended]) (runs.Amended, error) {
	runID, interruptID, err := s.Interrupts.Locate(c.ctx, c.caller, c.id)
	if err != nil {
		return runs.Amended{}, err
	}
	handover := interrupt.Handover{From: body.From, Reason: body.Reason}
	if body.To.Kind() == '"' {
		body.To = slices.Concat([]byte("["), body.To, []byte("]"))
	}
	if err := json.Unmarshal(body.To, &handover.To); err != nil {
		return runs.Amended{}, fault.Invalid("to", "to is a name or a list of names")
	}
	return s.Runs.Reassign(c.ctx, c.caller, runID, interruptID, handover, ack)
}
