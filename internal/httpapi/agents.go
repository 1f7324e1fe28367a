package httpapi

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/agents/mount"
)

func (s *Server) agentHandlers() map[string]handler {
	return map[string]handler{
		"postMCP": s.postMCP,
		"askForToolCall": func(c *call) error {
			var request agents.ToolRequest
			if err := c.decodeBody(&request); err != nil {
				return err
			}
			status, err := s.Agents.Ask(c.ctx, c.caller, request)
			return respond(c, status, err)
		},
		"getToolCall":      query(s.getToolCall),
		"claimToolCall":    actionOn(s.Agents.Claim),
		"withdrawToolCall": commandOn(s.Agents.Withdraw),
	}
}

// onlyPostMCP is for older clients, which look for a stream with GET and end a session with DELETE. Only 405 tells them that there is no need.
func onlyPostMCP(e echo.Context) error {
	e.Response().Header().Set("Allow", http.MethodPost)
	return e.NoContent(http.StatusMethodNotAllowed)
}

func (s *Server) postMCP(c *call) error {
	allowWrite := func() { c.setWriteDeadline(time.Now().Add(agents.LongestWait + s.ClientTimeout)) }
	allowWrite()
	return s.Mount.Serve(c.response, c.request.WithContext(c.ctx), mount.Request{
		Caller: c.caller, Body: c.body, Serving: s.serving, Tracer: s.Tracer, EndTurn: c.endTurn,
		Reserve: func(bytes int64) error {
			if bytes > smallBodyBytes && !s.capacity.reserveBody(c, bytes) {
				return errNoRoomForBody
			}
			return nil
		},
		Recheck: func() error {
			allowWrite()
			// On a copy, since the SDK calls this from a goroutine of its own.
			return s.reauthorize(&call{server: s, op: c.op, ctx: c.request.Context(), request: c.request})
		},
	})
}

func (s *Server) getToolCall(c *call) (agents.Status, error) {
	ctx, stop := s.whileServing(c)
	defer stop()
	status, err := s.Agents.Get(ctx, c.caller, c.id, time.Duration(c.arg("wait").number)*time.Second)
	if err != nil && s.serving.Err() != nil {
		return s.Agents.Get(c.ctx, c.caller, c.id, 0)
	}
	return status, err
}
