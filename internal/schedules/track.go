package schedules

import (
	"context"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Track returns the registry's OnChange, which keeps a tenant's rows in step with
// its own workflows. A push keeps a pause, and keeps the next tick unless the times change.
func Track(db *store.DB) func(w *store.Write, tenant, id string, wf *workflow.Workflow) {
	return func(w *store.Write, tenant, id string, wf *workflow.Workflow) {
		gone, args := `FROM schedules WHERE tenant = $1 AND workflow_id = $2`, []any{tenant, id}
		if wf != nil {
			for _, d := range definitionsOf(wf, registry.SourceTenant) {
				upsert(w, db, tenant, d, `paused = schedules.paused`, `schedules.timing = excluded.timing`)
				args = append(args, d.triggerID)
				gone += fmt.Sprintf(` AND trigger_id <> $%d`, len(args))
			}
		}
		// The update waits for a firing under way, which could otherwise add its record after the first delete.
		w.Exec(`UPDATE schedules SET version = version + 1 WHERE id IN (SELECT id `+gone+`)`, args...)
		w.Exec(`DELETE FROM schedule_firings WHERE schedule_id IN (SELECT id `+gone+`)`, args...)
		w.Exec(`DELETE `+gone, args...)
	}
}

// upsert adds a row that ticks from now on. One that exists gets the assignment
// setPaused, and keeps its next tick where the condition keepsTick holds.
func upsert(w *store.Write, db *store.DB, tenant string, d definition, setPaused, keepsTick string) {
	tick, due := d.tickAfter(db.Now())
	w.Exec(`INSERT INTO schedules (id, tenant, workflow_id, trigger_id, from_folder, paused, timing, next_tick, due_at)
		VALUES ($1, $2, $3, $4, $5, FALSE, $6, $7, $8)
		ON CONFLICT (tenant, workflow_id, trigger_id) DO UPDATE SET `+setPaused+`,
			from_folder = excluded.from_folder, timing = excluded.timing, version = schedules.version + 1, problem = '',
			next_tick = CASE WHEN `+keepsTick+` THEN schedules.next_tick ELSE excluded.next_tick END,
			due_at = CASE WHEN `+keepsTick+` THEN NULLIF(schedules.next_tick, 0) ELSE excluded.due_at END`,
		db.NewKey(), tenant, d.wf.ID, d.triggerID, d.fromFolder, d.timing, tick, due)
}

// FollowFolders makes due the rows that disagree with this host's folders, so that
// they are retimed. It is repeated, as a host with older files may have retimed them back.
func (s *Service) FollowFolders(ctx context.Context) error {
	var w store.Write
	now := s.DB.Now()
	for _, wf := range s.Workflows.Shared() {
		for _, d := range definitionsOf(wf, registry.SourceFolder) {
			// A row far behind its due time was put off because no host had its workflow.
			w.Exec(`UPDATE schedules SET due_at = $1 WHERE from_folder AND workflow_id = $2 AND trigger_id = $3
				AND (timing <> $4 OR next_tick > 0 AND due_at > next_tick AND due_at > $5)`,
				now.UnixMilli(), wf.ID, d.triggerID, d.timing, now.Add(time.Minute).UnixMilli())
		}
	}
	return s.DB.Commit(ctx, &w)
}
