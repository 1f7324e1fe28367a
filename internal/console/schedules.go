package console

import (
	"context"
	"net/url"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/schedules"
	"github.com/wophost/wophost/internal/store"
)

const schedulesPath = "/console/schedules"

func (c *console) scheduleRoutes(r *router) {
	const schedule = schedulesPath + "/{workflow}/{trigger}"
	r.setting("Schedules", schedulesPath, c.listSchedules, "listSchedules")
	r.route("GET "+schedule, c.showSchedule, "getSchedule")
	r.route("POST "+schedule+"/pause", c.changeSchedule(c.Schedules.Pause), "pauseSchedule")
	r.route("POST "+schedule+"/resume", c.changeSchedule(c.Schedules.Resume), "resumeSchedule")
}

func (c *console) listSchedules(v *visit) error {
	list, err := c.Schedules.List(v.Context(), v.viewer.Tenant)
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "schedules", Title: "Schedules", Data: list})
}

func (c *console) showSchedule(v *visit) error {
	schedule, err := c.Schedules.Get(v.Context(), v.viewer.Tenant, v.PathValue("workflow"), v.PathValue("trigger"))
	if err != nil {
		return err
	}
	return c.render(v, page{Template: "schedule", Title: "Schedule of " + schedule.WorkflowID, Data: schedule})
}

type scheduleChange func(ctx context.Context, caller auth.Principal, workflowID, triggerID string, ack store.Ack[schedules.Schedule]) (schedules.Schedule, error)

func (c *console) changeSchedule(change scheduleChange) handler {
	return func(v *visit) error {
		workflowID, triggerID := v.PathValue("workflow"), v.PathValue("trigger")
		_, err := once(c, v, func(ack store.Ack[schedules.Schedule]) (schedules.Schedule, error) {
			return change(v.Context(), *v.viewer, workflowID, triggerID, ack)
		})
		if err != nil {
			return err
		}
		return c.redirect(v, schedulesPath+"/"+url.PathEscape(workflowID)+"/"+url.PathEscape(triggerID))
	}
}
