// Package schedules starts runs at the ticks of schedule triggers.
//
// The definition says when; a row of the table schedules says how far the ticks
// have got. A host leases a row that is due, and moves it to its next tick in the
// commit that creates the run, on condition that the row's version is the one it
// read. That condition, and not the lease, is what makes one run of each tick.
//
// A push writes its workflow's rows in its own commit (Track). A folder changes
// with no commit, so whoever claims a row also compares it with the definition.
package schedules

import (
	"log/slog"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Options are what a Service needs.
type Options struct {
	DB    *store.DB
	Audit *audit.Log
	Log   *slog.Logger
	// Workflows must have Track as its OnChange.
	Workflows *registry.Registry
	Runs      *runs.Engine
	Tenants   *tenants.Service
}

// Service fires schedules, and lets a tenant see and pause them.
type Service struct {
	Options
	queue    *due.Queue
	throttle fair.Throttle
	// upSince tells a tick that this host is late for from one that passed while it was down.
	upSince time.Time
}

const mayFire = `NOT paused AND tenant NOT IN (` + tenants.SuspendedSQL + `)`

// New returns a Service. Nothing fires until Run.
func New(options Options) *Service {
	s := &Service{Options: options, upSince: options.DB.Now()}
	s.queue = s.newQueue()
	return s
}

// row is a row of the table schedules.
type row struct {
	id                            int64
	tenant, workflowID, triggerID string
	fromFolder, paused            bool
	timing                        string
	nextTick, lastTick            int64
	version, firings              int64
	lastRun, problem              string
}

const rowColumns = `id, tenant, workflow_id, trigger_id, from_folder, paused, timing, next_tick, last_tick, version, firings, last_run, problem`

func scanRow(from store.Row) (r row, err error) {
	err = from.Scan(&r.id, &r.tenant, &r.workflowID, &r.triggerID, &r.fromFolder, &r.paused, &r.timing,
		&r.nextTick, &r.lastTick, &r.version, &r.firings, &r.lastRun, &r.problem)
	return r, err
}

// definition is a schedule trigger in its workflow.
type definition struct {
	*workflow.Schedule
	wf         *workflow.Workflow
	triggerID  string
	fromFolder bool
	// timing changes whenever the ticks do. It is empty if there are none.
	timing string
}

func definitionsOf(wf *workflow.Workflow, source registry.Source) (all []definition) {
	for _, trigger := range wf.Triggers {
		if trigger.Schedule == nil {
			continue
		}
		d := definition{Schedule: trigger.Schedule, wf: wf, triggerID: trigger.ID, fromFolder: source != registry.SourceTenant}
		if wf.Active && trigger.Enabled && d.Timetable != nil {
			d.timing = d.Cron + " " + d.Timezone
		}
		all = append(all, d)
	}
	return all
}

// tickAfter gives the columns next_tick and due_at.
func (d definition) tickAfter(moment time.Time) (tick int64, due *int64) {
	if d.timing == "" {
		return 0, nil
	}
	tick = d.Timetable.Next(moment).UnixMilli()
	return tick, &tick
}
