package httpapi

import (
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/webhooks"
)

func (s *Server) compareHandlers() map[string]handler {
	return map[string]handler{
		"compareWebhooks": query(func(c *call) (none webhooks.Comparison, err error) {
			var wanted webhooks.Wanted
			if err := c.decodeBody(&wanted); err != nil {
				return none, err
			}
			return s.Webhooks.Compare(c.ctx, c.tenant, wanted)
		}),
		"compareOAuthProvider": query(func(c *call) (none oauth.Comparison, err error) {
			var wanted oauth.PutRequest
			if err := c.decodeBody(&wanted); err != nil {
				return none, err
			}
			return s.OAuth.Compare(c.ctx, c.tenant, c.arg("name").text, wanted)
		}),
	}
}
