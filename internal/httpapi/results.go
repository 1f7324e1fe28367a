package httpapi

import "net/http"

// postResult needs no key: the token in its path is the credential.
func (s *Server) postResult(c *call) error {
	if err := s.DB.Refresh(c.ctx); err != nil {
		return err
	}
	if err := s.Runs.PostResult(c.ctx, c.arg("resumeToken").text, c.body); err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, []byte(`{"received":true}`))
}
