package httpapi

import "github.com/wophost/wophost/internal/secrets/oauth"

func (s *Server) oauthHandlers() map[string]handler {
	return map[string]handler{
		"listOAuthProviders":  query(func(c *call) (oauth.List, error) { return s.OAuth.List(c.ctx, c.tenant) }),
		"getOAuthProvider":    query(func(c *call) (oauth.Provider, error) { return s.OAuth.Get(c.ctx, c.tenant, c.arg("name").text) }),
		"putOAuthProvider":    commandOnNamed("name", s.OAuth.Put),
		"deleteOAuthProvider": actionOnNamed("name", s.OAuth.Delete),
	}
}
