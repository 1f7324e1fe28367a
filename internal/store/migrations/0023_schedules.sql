-- One row for each schedule trigger of a tenant's own workflows, and for each of
-- a folder's that the tenant has turned on.
CREATE TABLE schedules (
    id          {key},
    tenant      TEXT NOT NULL,
    workflow_id TEXT NOT NULL,
    trigger_id  TEXT NOT NULL,
    from_folder BOOLEAN NOT NULL,
    paused      BOOLEAN NOT NULL,
    -- The expression and zone that next_tick was worked out from; empty while the trigger is disabled.
    timing      TEXT NOT NULL,
    next_tick   BIGINT NOT NULL,
    -- When a host looks at the row next: at its tick, or when a lease ends.
    due_at      BIGINT,
    version     BIGINT NOT NULL DEFAULT 0,
    last_tick   BIGINT NOT NULL DEFAULT 0,
    last_run    TEXT NOT NULL DEFAULT '',
    -- The number of its latest row in schedule_firings.
    firings     BIGINT NOT NULL DEFAULT 0,
    -- Why next_tick has not started its run yet.
    problem     TEXT NOT NULL DEFAULT '',
    UNIQUE (tenant, workflow_id, trigger_id)
);

CREATE INDEX schedules_due ON schedules (due_at) WHERE NOT paused;

-- What became of each schedule's latest ticks.
CREATE TABLE schedule_firings (
    schedule_id BIGINT NOT NULL,
    number      BIGINT NOT NULL,
    tick        BIGINT NOT NULL,
    fired_at    BIGINT NOT NULL,
    outcome     TEXT NOT NULL,
    reason      TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    PRIMARY KEY (schedule_id, number)
);
