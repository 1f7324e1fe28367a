-- A run's truth is run_log; its row here is what lists and timers need.
CREATE TABLE runs (
    id            {key},
    tenant        TEXT NOT NULL,
    opaque        TEXT NOT NULL,
    workflow_id   TEXT NOT NULL,
    status        TEXT NOT NULL,
    version       BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    started_at    BIGINT NOT NULL,
    ended_at      BIGINT,
    wake_at       BIGINT,
    parent_id     BIGINT
);
-- A list with no status filter merges one range for each status, so these two serve every list.
CREATE INDEX runs_by_status ON runs (tenant, status, id);
CREATE INDEX runs_by_workflow ON runs (tenant, workflow_id, status, id);
CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;

-- One row for each commit, holding all of its records.
CREATE TABLE run_log (
    run_id        BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    version       BIGINT NOT NULL,
    records       {blob} NOT NULL,
    PRIMARY KEY (run_id, last_sequence, version)
);

CREATE TABLE run_tags (
    tenant TEXT NOT NULL,
    tag    {blob} NOT NULL,
    run_id BIGINT NOT NULL,
    PRIMARY KEY (tenant, tag, run_id)
) {clustered};
CREATE INDEX run_tags_by_run ON run_tags (run_id);

-- The active runs of each scopeId. A run that enforces deduplication takes seat 0.
CREATE TABLE run_scopes (
    scope  {blob} NOT NULL,
    seat   BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    PRIMARY KEY (scope, seat)
) {clustered};

CREATE TABLE run_annotations (
    id     {key},
    run_id BIGINT NOT NULL,
    body   {blob} NOT NULL
);
CREATE INDEX run_annotations_by_run ON run_annotations (run_id, id);

-- An effect with a business key: who is performing it, or its sealed result.
CREATE TABLE business_effects (
    effect_id  TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    result     {blob}
);
CREATE INDEX business_effects_by_expiry ON business_effects (expires_at);
