-- The latest journal format in the run's log. A host leaves later ones to later hosts.
ALTER TABLE runs ADD COLUMN format INTEGER NOT NULL DEFAULT 1;

-- The top of a child's family. Children of format 1 have it only in their logs.
ALTER TABLE runs ADD COLUMN root_id BIGINT;

-- 1 for a run whose log could not be folded.
ALTER TABLE runs ADD COLUMN quarantined INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_in_quarantine ON runs (id) WHERE quarantined = 1;

-- Lets timers be served a tenant at a time.
CREATE INDEX runs_by_tenant_wake ON runs (tenant, wake_at) WHERE wake_at IS NOT NULL;

-- What a root run and its descendants have used between them.
CREATE TABLE run_families (
    root       {key},
    children   BIGINT NOT NULL,
    executions BIGINT NOT NULL,
    log_bytes  BIGINT NOT NULL
);

-- A call that waits for a slot (holder 0), or the lease on one that is in flight.
CREATE TABLE run_calls (
    id      {key},
    tenant  TEXT NOT NULL,
    opaque  TEXT NOT NULL,
    node_id TEXT NOT NULL,
    format  INTEGER NOT NULL,
    due_at  BIGINT NOT NULL,
    holder  BIGINT NOT NULL
);
CREATE INDEX run_calls_by_due ON run_calls (due_at);
CREATE INDEX run_calls_by_tenant ON run_calls (tenant, due_at);

-- A key without a result is held for as long as this call's lease lasts.
ALTER TABLE business_effects ADD COLUMN call_id BIGINT;

-- A fork whose log is being copied in several commits, and that is no run yet.
CREATE TABLE run_drafts (
    id {key}
);
