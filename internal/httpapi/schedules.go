package httpapi

import (
	"github.com/wophost/wophost/internal/schedules"
	"github.com/wophost/wophost/internal/store"
)

func (s *Server) scheduleHandlers() map[string]handler {
	return map[string]handler{
		"listSchedules": query(func(c *call) (schedules.List, error) { return s.Schedules.List(c.ctx, c.tenant) }),
		"getSchedule": query(func(c *call) (schedules.Schedule, error) {
			return s.Schedules.Get(c.ctx, c.tenant, c.arg("workflowId").text, c.arg("triggerId").text)
		}),
		"pauseSchedule": action(func(c *call, ack store.Ack[schedules.Schedule]) (schedules.Schedule, error) {
			return s.Schedules.Pause(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text, ack)
		}),
		"resumeSchedule": action(func(c *call, ack store.Ack[schedules.Schedule]) (schedules.Schedule, error) {
			return s.Schedules.Resume(c.ctx, c.caller, c.arg("workflowId").text, c.arg("triggerId").text, ack)
		}),
	}
}
