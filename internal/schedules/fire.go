package schedules

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	issuer = "urn:wophost:schedule"
	// mostLate is how late a host that was up may be before a tick counts as missed.
	// It covers a dead host's lease several times over.
	mostLate = time.Minute
	// A workflow that this host lacks may be in another's folder, during a rollout.
	// After rolloutTime it is looked for only every absentRest.
	rolloutTime, absentRest = 15 * time.Minute, time.Hour
	keptFirings             = 100
	maxReasonBytes          = 500
)

var errMoved = errors.New("the schedule has changed since it was claimed")

// handle does what a claimed row needs. If it cannot, the tick is kept, with the reason, to be tried again.
func (s *Service) handle(ctx context.Context, r row) error {
	retry := lease.Duration
	d, err := s.find(ctx, r.tenant, r.workflowID, r.triggerID)
	if err == nil && d.fromFolder != r.fromFolder {
		// A folder's workflow hides the tenant's own of that name, and must not take over its row.
		err = errNoSchedule
	}
	if err == nil {
		err = s.advance(ctx, r, d)
	} else if fault.Is(err, fault.NotFound) && s.DB.Now().Sub(time.UnixMilli(r.nextTick)) > rolloutTime {
		retry = absentRest
	}
	if err == nil || errors.Is(err, errMoved) || ctx.Err() != nil {
		return nil
	}
	problem := reasonOf(err)
	if problem != r.problem {
		s.Log.Warn("a schedule cannot start its run yet", "tenant", r.tenant, "workflow", r.workflowID, "trigger", r.triggerID, "error", err)
	}
	return s.DB.Exec(ctx, `UPDATE schedules SET due_at = $1, problem = $2 WHERE id = $3 AND version = $4`,
		s.DB.Now().Add(retry).UnixMilli(), problem, r.id, r.version)
}

func reasonOf(err error) string { return clip.Bytes(fault.From(err).Message, maxReasonBytes) }

func (s *Service) advance(ctx context.Context, r row, d definition) error {
	now := s.DB.Now()
	if d.timing == "" || d.timing != r.timing || r.nextTick > now.UnixMilli() || r.nextTick <= r.lastTick {
		return s.retime(ctx, r, d, now)
	}
	tick := time.UnixMilli(r.nextTick)
	var missed []record
	if s.isMissed(tick, now) {
		latest := d.Timetable.Latest(tick, now)
		skipsAll := d.MissedFirePolicy == workflow.MissedSkip && s.isMissed(latest, now)
		if skipsAll || latest.After(tick) {
			reason := cmp.Or(r.problem, "no host was up, or the tenant was suspended")
			if latest.After(tick) {
				reason += "; nor did any later tick before " + stamp.Time(latest) + " start a run"
			}
			missed = []record{{tick: tick, outcome: Missed, reason: reason}}
			if skipsAll && latest.After(tick) {
				missed = append(missed, record{tick: latest, outcome: Missed, reason: "missedFirePolicy is skip"})
			}
		}
		if tick = latest; skipsAll {
			return s.commit(ctx, r, d, missed)
		}
	}
	if open, err := s.openRun(ctx, r, d); err != nil {
		return err
	} else if !open.IsZero() {
		return s.commit(ctx, r, d, append(missed, record{tick: tick, outcome: Skipped, reason: "the run before is still open", run: open.String()}))
	}
	err := s.start(ctx, r, d, tick, missed)
	if err == nil || errors.Is(err, errMoved) || s.mayPass(r.tenant, err) {
		return err
	}
	s.Log.Warn("a schedule's run was refused", "tenant", r.tenant, "workflow", r.workflowID, "trigger", r.triggerID, "error", err)
	return s.commit(ctx, r, d, append(missed, record{tick: tick, outcome: Refused, reason: reasonOf(err)}))
}

// retime is for a row that was claimed with no tick to fire. It never goes back
// to a tick that was dealt with, whatever the hosts' clocks say.
func (s *Service) retime(ctx context.Context, r row, d definition, now time.Time) error {
	from := now.UnixMilli()
	if r.timing != "" {
		from = min(from, r.nextTick-1)
	}
	tick, due := d.tickAfter(time.UnixMilli(max(from, r.lastTick)))
	return s.DB.Exec(ctx, `UPDATE schedules SET timing = $1, next_tick = $2, due_at = $3, problem = '', version = version + 1 WHERE id = $4 AND version = $5`,
		d.timing, tick, due, r.id, r.version)
}

func (s *Service) isMissed(tick, now time.Time) bool {
	late := now.Sub(tick)
	return late > mostLate || late >= time.Second && tick.Before(s.upSince)
}

// mayPass reports whether the same run could start if it were tried again.
func (s *Service) mayPass(tenant string, err error) bool {
	status := fault.From(err).Code.Status()
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError || s.Tenants.Suspended(tenant)
}

// openRun returns the run that keeps a tick from starting another, if there is one.
func (s *Service) openRun(ctx context.Context, r row, d definition) (none ids.Bound, err error) {
	if d.Overlap == workflow.OverlapAllow || r.lastRun == "" {
		return none, nil
	}
	last, err := ids.Parse(r.lastRun)
	if err != nil {
		return none, err
	}
	return s.Runs.StillOpen(ctx, last)
}

// origin is what a run's metadata says of its tick.
type origin struct {
	TriggerID    string `json:"triggerId"`
	Cron         string `json:"cron"`
	Timezone     string `json:"timezone"`
	ScheduledFor string `json:"scheduledFor"`
	IsCatchUp    bool   `json:"isCatchUp"`
}

func (s *Service) start(ctx context.Context, r row, d definition, tick time.Time, missed []record) error {
	from := origin{TriggerID: d.triggerID, Cron: d.Cron, Timezone: d.Timezone, ScheduledFor: stamp.Time(tick), IsCatchUp: s.isMissed(tick, s.DB.Now())}
	metadata, err := json.Marshal(map[string]origin{"schedule": from})
	if err != nil {
		return err
	}
	local := d.Timetable.Next(tick.Add(-time.Second))
	request := runs.CreateRequest{WorkflowID: d.wf.ID, Inputs: d.InputsAt(d.wf, local).Object().Real, RunOptions: runs.RunOptions{Metadata: metadata}}
	starter := auth.Principal{Subject: Starter(r.tenant, d.triggerID)}
	_, err = s.Runs.Create(ctx, starter, request, func(w *store.Write, created runs.Created) error {
		started := record{tick: tick, outcome: Started, run: created.RunID.String()}
		if from.IsCatchUp {
			started.reason = "it makes up for what was missed"
		}
		s.settle(w, r, d, append(missed, started))
		return nil
	})
	return err
}

// record is a Firing about to be written.
type record struct {
	tick        time.Time
	outcome     Outcome
	reason, run string
}

// settle moves the row past the last of the records, or fails the write with errMoved.
func (s *Service) settle(w *store.Write, r row, d definition, records []record) {
	last := records[len(records)-1]
	if last.outcome == Started {
		r.lastRun = last.run
	}
	next, _ := d.tickAfter(last.tick)
	firings := r.firings + int64(len(records))
	w.MustChange(errMoved, `UPDATE schedules SET next_tick = $1, due_at = $1, last_tick = $2, last_run = $3, firings = $4, problem = '', version = version + 1
		WHERE id = $5 AND version = $6`, next, last.tick.UnixMilli(), r.lastRun, firings, r.id, r.version)
	for i, f := range records {
		// A host that lost the race must fail on the version above, not on this key.
		w.Exec(`INSERT INTO schedule_firings (schedule_id, number, tick, fired_at, outcome, reason, run_id) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
			r.id, r.firings+1+int64(i), f.tick.UnixMilli(), s.DB.Now().UnixMilli(), string(f.outcome), f.reason, f.run)
	}
	if firings > keptFirings {
		w.Exec(`DELETE FROM schedule_firings WHERE schedule_id = $1 AND number <= $2`, r.id, firings-keptFirings)
	}
}

func (s *Service) commit(ctx context.Context, r row, d definition, records []record) error {
	var w store.Write
	s.settle(&w, r, d, records)
	return s.DB.Commit(ctx, &w)
}
