package httpapi

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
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
	view, err := s.awaitApproval(ctx, c, time.Now().Add(time.Duration(c.arg("wait").number)*time.Second))
	if err != nil && s.serving.Err() != nil {
		return s.Interrupts.Get(c.ctx, c.caller, c.id, 0)
	}
	return view, err
}

// awaitApproval also waits for a run that has yet to reach a gate.
func (s *Server) awaitApproval(ctx context.Context, c *call, deadline time.Time) (interrupt.View, error) {
	follower := s.Runs.Follow(c.id)
	defer follower.Close()
	for seen := (runs.Log{LastSequence: -1}); ; {
		view, missing := s.Interrupts.Get(ctx, c.caller, c.id, time.Until(deadline))
		if !fault.Is(missing, fault.NotFound) || !c.caller.Has(auth.RunsRead) {
			return view, missing
		}
		if seen.Status.Terminal() {
			return view, s.endedWithoutGate(c)
		}
		log, err := follower.Next(ctx, seen.LastSequence, time.Until(deadline))
		switch {
		case fault.Is(err, fault.NotFound), err == nil && !log.Status.Terminal() && !time.Now().Before(deadline):
			return view, missing
		case err != nil:
			return view, err
		}
		seen = runs.Log{LastSequence: log.LastSequence, Status: log.Status}
	}
}

func (s *Server) endedWithoutGate(c *call) error {
	run, err := s.Runs.Get(c.ctx, c.id)
	if err != nil {
		return err
	}
	message := "the run ended without reaching a gate"
	if run.Error != nil {
		message = "the run failed before it reached a gate: " + run.Error.Message
	}
	return fault.New(fault.NotFound, message)
}
