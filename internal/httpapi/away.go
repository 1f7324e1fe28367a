package httpapi

import (
	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/store"
)

// awayHandlers let an approver manage their own absence.
func (s *Server) awayHandlers() map[string]handler {
	return map[string]handler{
		"getAway": query(func(c *call) (approvers.Absence, error) {
			person, err := s.Approvers.Own(c.ctx, c.caller)
			if err != nil {
				return approvers.Absence{}, err
			}
			return approvers.Absence{ID: person.ID, Away: person.Away}, nil
		}),
		"setAway": commandBy(s.Approvers.SetAway),
		"clearAway": action(func(c *call, ack store.Ack[approvers.Absence]) (approvers.Absence, error) {
			return s.Approvers.SetAway(c.ctx, c.caller, nil, ack)
		}),
	}
}
