package httpapi

import (
	"net/http"

	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/slack"
	"github.com/wophost/wophost/internal/store"
)

func (s *Server) slackHandlers() map[string]handler {
	return map[string]handler{
		"receiveSlack":     s.receiveSlack,
		"getSlackManifest": query(func(c *call) (slack.Manifest, error) { return s.Slack.Manifest(c.tenant, c.arg("mode").text) }),
		"getSlack":         query(func(c *call) (slack.Connection, error) { return s.Slack.Get(c.ctx, c.tenant) }),
		"connectSlack":     commandBy(s.Slack.Connect),
		"disconnectSlack": action(func(c *call, ack store.Ack[struct{}]) (struct{}, error) {
			return s.Slack.Disconnect(c.ctx, c.caller, ack)
		}),
		"linkSlackAccount":   commandOnNamed("approverId", s.Slack.Link),
		"unlinkSlackAccount": actionOnNamed("approverId", s.Slack.Unlink),
	}
}

// receiveSlack passes the body on untouched, because the signature is over its bytes.
func (s *Server) receiveSlack(c *call) error {
	reply, err := s.Slack.Receive(c.ctx, c.arg("tenant").text, c.request.Header, c.body)
	if err != nil {
		return err
	}
	// An empty body closes a dialog.
	answer := idempotency.Answer{Status: http.StatusOK}
	if reply != nil {
		if answer, err = idempotency.Encode(http.StatusOK, reply); err != nil {
			return err
		}
	}
	return c.send(answer)
}
