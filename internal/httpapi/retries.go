package httpapi

import "github.com/wophost/wophost/internal/runs"

func (s *Server) previewRetry(c *call) (runs.RetryPreview, error) {
	return s.Runs.PreviewRetry(c.ctx, c.caller, c.id, runs.RetryRequest{Definition: c.arg("definition").text})
}
