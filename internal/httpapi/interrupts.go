package httpapi

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

type resolveBody struct {
	ResumeValue jsontext.Value `json:"resumeValue"`
}

func (s *Server) interruptHandlers() map[string]handler {
	return map[string]handler{
		"resolveInterruptByRun": command(func(c *call, body resolveBody, ack store.Ack[runs.Resolved]) (runs.Resolved, error) {
			return s.Runs.Resolve(c.ctx, runs.ResolveRequest{
				RunID: c.id, NodeID: c.arg("nodeId").text, ResumeValue: body.ResumeValue, Actor: interrupt.Actor{Principal: &c.caller},
			}, ack)
		}),
		"resolveInterruptByToken": command(func(c *call, body resolveBody, ack store.Ack[runs.Resolved]) (runs.Resolved, error) {
			return s.Runs.Resolve(c.ctx, runs.ResolveRequest{
				RunID: c.claims.RunID, InterruptID: c.claims.InterruptID, ResumeValue: body.ResumeValue,
				Actor: interrupt.Actor{Token: c.claims, Surface: audit.SurfaceAPI},
			}, ack)
		}),
		"inspectInterruptByToken": query(func(c *call) (jsontext.Value, error) { return s.Interrupts.Inspect(c.ctx, c.arg("token").text) }),
		"listApprovals": query(func(c *call) (interrupt.Page, error) {
			return s.Interrupts.List(c.ctx, c.caller, interrupt.Filter{Cursor: c.cursor(), Limit: c.limit()})
		}),
		"getApproval": query(s.getApproval),
	}
}

func (s *Server) getApproval(c *call) (interrupt.View, error) {
	ctx, stop := s.whileServing(c)
	defer stop()
	view, err := s.Interrupts.Get(ctx, c.caller, c.id, time.Duration(c.arg("wait").number)*time.Second)
	if err != nil && s.serving.Err() != nil {
		return s.Interrupts.Get(c.ctx, c.caller, c.id, 0)
	}
	return view, err
}
