package schedules

import (
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Status says whether a schedule fires.
type Status string

// Off is a folder's schedule that the tenant has not turned on. Disabled is one that its definition turns off.
const (
	Active   Status = "active"
	Paused   Status = "paused"
	Off      Status = "off"
	Disabled Status = "disabled"
)

// Outcome is what became of a tick.
type Outcome string

// Skipped is for an overlap, and Refused for a run that could not be created.
const (
	Started Outcome = "started"
	Skipped Outcome = "skipped"
	Missed  Outcome = "missed"
	Refused Outcome = "refused"
)

// Firing is one tick.
type Firing struct {
	ScheduledFor string  `json:"scheduledFor"`
	FiredAt      string  `json:"firedAt"`
	Outcome      Outcome `json:"outcome"`
	Reason       string  `json:"reason,omitempty"`
	// RunID is the run that it started, or the open one that it was skipped for.
	RunID ids.Bound `json:"runId,omitzero"`
}

// Schedule is a schedule trigger as one tenant has it.
type Schedule struct {
	WorkflowID       string `json:"workflowId"`
	TriggerID        string `json:"triggerId"`
	Cron             string `json:"cron"`
	Timezone         string `json:"timezone"`
	Overlap          string `json:"overlap"`
	MissedFirePolicy string `json:"missedFirePolicy"`
	Status           Status `json:"status"`
	NextFireAt       string `json:"nextFireAt,omitempty"`
	// Problem says why a tick that is due has not started its run.
	Problem    string  `json:"problem,omitempty"`
	LastFiring *Firing `json:"lastFiring,omitzero"`
	// Only Get gives these: the next ticks in the schedule's own zone, and the latest firings, newest first.
	Upcoming []string `json:"upcoming,omitempty"`
	Firings  []Firing `json:"firings,omitempty"`
}

// List is a tenant's schedules, by workflow.
type List struct {
	Schedules []Schedule `json:"schedules"`
}

const upcomingTicks = 5

var errNoSchedule = fault.New(fault.NotFound, "the workflow has no schedule trigger with this id")

func (s *Service) find(ctx context.Context, tenant, workflowID, triggerID string) (definition, error) {
	summary, err := s.Workflows.Describe(ctx, tenant, workflowID)
	if err != nil {
		return definition{}, err
	}
	wf, err := s.Workflows.Get(ctx, tenant, workflowID)
	if err != nil {
		return definition{}, err
	}
	for _, d := range definitionsOf(wf, summary.Source) {
		if d.triggerID == triggerID {
			return d, nil
		}
	}
	return definition{}, errNoSchedule
}

// describe takes the zero row for none.
func (s *Service) describe(d definition, r row) Schedule {
	shown := Schedule{
		WorkflowID: d.wf.ID, TriggerID: d.triggerID, Cron: d.Cron, Timezone: d.Timezone, Overlap: d.Overlap, MissedFirePolicy: d.MissedFirePolicy,
	}
	switch {
	case d.timing == "":
		shown.Status = Disabled
	case r.id == 0 || r.fromFolder != d.fromFolder:
		shown.Status = Off
	case r.paused:
		shown.Status = Paused
	default:
		if r.timing != d.timing {
			r.nextTick, _ = d.tickAfter(s.DB.Now())
		}
		shown.Status, shown.NextFireAt, shown.Problem = Active, stamp.Millis(r.nextTick), r.problem
	}
	return shown
}

const firingColumns = `schedule_id, tick, fired_at, outcome, reason, run_id`

func scanFiring(from store.Row) (schedule int64, f Firing, err error) {
	var tick, firedAt int64
	var outcome, run string
	if err = from.Scan(&schedule, &tick, &firedAt, &outcome, &f.Reason, &run); err == nil && run != "" {
		f.RunID, err = ids.Parse(run)
	}
	f.ScheduledFor, f.FiredAt, f.Outcome = stamp.Millis(tick), stamp.Millis(firedAt), Outcome(outcome)
	return schedule, f, err
}

// List gives the schedule triggers of every workflow that the tenant can run.
func (s *Service) List(ctx context.Context, tenant string) (list List, err error) {
	rows := map[string]map[string]row{}
	err = s.DB.Query(ctx, func(from store.Row) error {
		r, err := scanRow(from)
		if rows[r.workflowID] == nil {
			rows[r.workflowID] = map[string]row{}
		}
		rows[r.workflowID][r.triggerID] = r
		return err
	}, `SELECT `+rowColumns+` FROM schedules WHERE tenant = $1`, tenant)
	if err != nil {
		return list, err
	}
	latest := map[int64]*Firing{}
	err = s.DB.Query(ctx, func(from store.Row) error {
		id, f, err := scanFiring(from)
		latest[id] = &f
		return err
	}, `SELECT `+firingColumns+` FROM schedules JOIN schedule_firings ON schedule_id = id AND number = firings WHERE tenant = $1`, tenant)
	if err != nil {
		return list, err
	}
	workflows, err := s.Workflows.List(ctx, tenant)
	if err != nil {
		return list, err
	}
	work := fair.Computation{Tenant: tenant}
	defer work.Rest()
	for _, listed := range workflows {
		if err := work.Pace(ctx); err != nil {
			return list, err
		}
		// This spares compiling the tenant's workflows that have no schedule.
		if listed.Source == registry.SourceTenant && rows[listed.ID] == nil {
			continue
		}
		wf, err := s.Workflows.Get(ctx, tenant, listed.ID)
		if fault.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return list, err
		}
		for _, d := range definitionsOf(wf, listed.Source) {
			r := rows[wf.ID][d.triggerID]
			shown := s.describe(d, r)
			shown.LastFiring = latest[r.id]
			list.Schedules = append(list.Schedules, shown)
		}
	}
	return list, nil
}

func (s *Service) load(ctx context.Context, tenant, workflowID, triggerID string) (definition, row, error) {
	d, err := s.find(ctx, tenant, workflowID, triggerID)
	if err != nil {
		return d, row{}, err
	}
	r, err := scanRow(s.DB.QueryRow(ctx, `SELECT `+rowColumns+` FROM schedules WHERE tenant = $1 AND workflow_id = $2 AND trigger_id = $3`,
		tenant, workflowID, triggerID))
	if errors.Is(err, store.ErrNoRows) {
		return d, row{}, nil
	}
	return d, r, err
}

// Get gives one schedule with its next ticks and its latest firings.
func (s *Service) Get(ctx context.Context, tenant, workflowID, triggerID string) (Schedule, error) {
	d, r, err := s.load(ctx, tenant, workflowID, triggerID)
	if err != nil {
		return Schedule{}, err
	}
	shown := s.describe(d, r)
	for tick := s.DB.Now(); shown.Status == Active && len(shown.Upcoming) < upcomingTicks; {
		tick = d.Timetable.Next(tick)
		shown.Upcoming = append(shown.Upcoming, tick.Format(time.RFC3339))
	}
	shown.Firings, err = store.Collect(ctx, s.DB, func(from store.Row) (Firing, error) {
		_, f, err := scanFiring(from)
		return f, err
	}, `SELECT `+firingColumns+` FROM schedule_firings WHERE schedule_id = $1 ORDER BY number DESC`, r.id)
	if len(shown.Firings) > 0 {
		shown.LastFiring = &shown.Firings[0]
	}
	return shown, err
}

// Pause stops a schedule. No tick starts a run once it has returned, and open runs go on.
func (s *Service) Pause(ctx context.Context, caller auth.Principal, workflowID, triggerID string, ack store.Ack[Schedule]) (Schedule, error) {
	d, r, err := s.load(ctx, caller.Tenant, workflowID, triggerID)
	if err != nil {
		return Schedule{}, err
	}
	var w store.Write
	w.Exec(`UPDATE schedules SET paused = TRUE, version = version + 1 WHERE tenant = $1 AND workflow_id = $2 AND trigger_id = $3`,
		caller.Tenant, workflowID, triggerID)
	s.Audit.Record(&w, caller.Did("schedule.pause", workflowID+"/"+triggerID, ""))
	r.paused = true
	return ack.Commit(ctx, s.DB, &w, s.describe(d, r))
}

// Resume ends a pause, or turns a folder's schedule on for the caller's tenant.
// The ticks that passed meanwhile are not made up for. It leaves an active schedule as it is.
func (s *Service) Resume(ctx context.Context, caller auth.Principal, workflowID, triggerID string, ack store.Ack[Schedule]) (Schedule, error) {
	d, r, err := s.load(ctx, caller.Tenant, workflowID, triggerID)
	if err != nil {
		return Schedule{}, err
	}
	if d.timing == "" {
		return Schedule{}, fault.New(fault.Validation, "the definition disables this trigger, or the workflow is not active; change it there")
	}
	var w store.Write
	if s.describe(d, r).Status != Active {
		// A push that got in since the definition was read has set the row's times itself.
		if r.id != 0 && !r.fromFolder && !d.fromFolder {
			w.MustChange(errChangedMeanwhile, `UPDATE schedules SET paused = paused WHERE id = $1 AND timing = $2`, r.id, d.timing)
		}
		upsert(&w, s.DB, caller.Tenant, d, `paused = FALSE`, `NOT schedules.paused AND schedules.from_folder = excluded.from_folder`)
		s.Audit.Record(&w, caller.Did("schedule.resume", workflowID+"/"+triggerID, ""))
		// With no timing of its own, the row is described by its next tick from now.
		r = row{id: -1, fromFolder: d.fromFolder}
	}
	return ack.Commit(ctx, s.DB, &w, s.describe(d, r))
}

var errChangedMeanwhile = fault.New(fault.VersionConflict, "another request changed the workflow at the same moment; try again")
