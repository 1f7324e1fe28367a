package httpapi

import (
	"net/http"

	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/triggers"
)

func (s *Server) triggerHandlers() map[string]handler {
	return map[string]handler{
		"receiveHook": s.receiveHook,
		"postResult":  s.postResult,
		"getHook": query(func(c *call) (triggers.Hook, error) {
			return s.Triggers.Get(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text)
		}),
		"listHooks": query(func(c *call) (triggers.List, error) { return s.Triggers.List(c.ctx, c.tenant) }),
		"listHookMessages": query(func(c *call) (triggers.Messages, error) {
			return s.Triggers.Recent(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text)
		}),
		"setHookSecret": command(func(c *call, request triggers.SenderSecret, ack store.Ack[triggers.Hook]) (triggers.Hook, error) {
			return s.Triggers.SetSecret(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text, request, ack)
		}),
		"rotateHookSecret": command(func(c *call, rotation triggers.Rotation, ack store.Ack[triggers.Hook]) (triggers.Hook, error) {
			return s.Triggers.Rotate(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text, rotation, ack)
		}),
	}
}

// receiveHook passes the body on untouched, because the signature is over its bytes.
func (s *Server) receiveHook(c *call) error {
	if err := s.DB.Refresh(c.ctx); err != nil {
		return err
	}
	address := triggers.Address{Tenant: c.arg("tenant").text, WorkflowID: c.arg("workflowId").text, TriggerID: c.arg("triggerId").text}
	receipt, err := s.Triggers.Receive(c.ctx, address, c.request.Header, c.body)
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	if receipt.Wants200 {
		status = http.StatusOK
	}
	answer, err := idempotency.Encode(status, receipt)
	if err != nil {
		return err
	}
	return c.send(answer)
}
