CREATE TABLE webhooks (
    id       {key},
    tenant   TEXT NOT NULL,
    opaque   TEXT NOT NULL,
    revision BIGINT NOT NULL,
    settings {blob} NOT NULL,
    -- The URL, the custom headers and the secrets.
    sealed   {blob} NOT NULL
);
CREATE INDEX webhooks_of_tenant ON webhooks (tenant, id);

-- A tenant has a row only once it has rotated its secret.
CREATE TABLE callback_secrets (
    tenant   TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    sealed   {blob} NOT NULL
);

-- An event is stored once. Its deliveries have keys between id and
-- last_delivery, which saves them an index on their event.
CREATE TABLE outbox_events (
    id            {key},
    last_delivery BIGINT NOT NULL,
    run           BIGINT NOT NULL,
    run_opaque    TEXT NOT NULL,
    event_id      TEXT NOT NULL,
    type          TEXT NOT NULL,
    sequence      BIGINT NOT NULL,
    size          BIGINT NOT NULL,
    -- NULL for a notice, whose body is composed as it is sent.
    envelope      {blob}
);
CREATE INDEX outbox_events_of_run ON outbox_events (run);

CREATE TABLE deliveries (
    id         {key},
    tenant     TEXT NOT NULL,
    opaque     TEXT NOT NULL,
    event      BIGINT NOT NULL,
    -- The subscription's key, or 0 for a notice.
    webhook    BIGINT NOT NULL,
    -- The subscription's key, or a negative hash of a notice's origin.
    endpoint   BIGINT NOT NULL,
    -- The endpoint, or 0 for the queue that a tenant's notices share.
    queue      BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    state      TEXT NOT NULL DEFAULT 'pending',
    -- While pending: when the next attempt may start, or the lease ends.
    due_at     BIGINT NOT NULL,
    claim      BIGINT NOT NULL DEFAULT 0,
    attempts   INTEGER NOT NULL DEFAULT 0,
    -- Attempts made before the last redelivery.
    forgiven   INTEGER NOT NULL DEFAULT 0,
    -- When to give up; 0 until an attempt has failed.
    deadline   BIGINT NOT NULL DEFAULT 0,
    -- A key minted as it ended, which orders dead letters, and the time.
    ended      BIGINT NOT NULL DEFAULT 0,
    ended_at   BIGINT NOT NULL DEFAULT 0,
    reason     TEXT NOT NULL DEFAULT '',
    -- The latest attempts, a line of JSON each.
    log        TEXT NOT NULL DEFAULT '',
    -- A notice's interrupt, and its sealed URL and recipient.
    subject    BIGINT NOT NULL DEFAULT 0,
    address    {blob}
);
CREATE INDEX deliveries_due ON deliveries (tenant, queue, due_at) WHERE state = 'pending';
-- These two spell "pending" another way, so that no planner answers their queries from deliveries_due.
CREATE INDEX deliveries_expiring ON deliveries (deadline) WHERE ended_at = 0 AND deadline > 0;
CREATE INDEX deliveries_of_subject ON deliveries (subject) WHERE ended_at = 0 AND subject > 0;
CREATE INDEX deliveries_of_tenant ON deliveries (tenant, id);
CREATE INDEX deliveries_of_webhook ON deliveries (tenant, webhook, id);
CREATE INDEX deliveries_withdrawn ON deliveries (tenant, id) WHERE state = 'withdrawn';
CREATE INDEX deliveries_dead ON deliveries (tenant, webhook, ended) WHERE state = 'dead';
