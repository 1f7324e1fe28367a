-- The table deliveries gives way to this one. Times are Unix milliseconds.
CREATE TABLE outbox (
    id         {key},
    tenant     TEXT NOT NULL,
    opaque     TEXT NOT NULL,
    event      BIGINT NOT NULL,
    channel    TEXT NOT NULL,
    -- Who receives it: a subscription's key, or a keyed hash of a notice's origin.
    endpoint   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    state      TEXT NOT NULL DEFAULT 'pending',
    -- Where it waits: its endpoint's own queue, or 0 for the one that a tenant's notices share. NULL once it has ended.
    queue      BIGINT,
    -- When the next attempt may start, or the lease ends.
    due_at     BIGINT NOT NULL,
    holder     BIGINT NOT NULL DEFAULT 0,
    -- When to give up. Set from its first failure until it ends.
    deadline   BIGINT,
    attempts   INTEGER NOT NULL DEFAULT 0,
    -- Those of the attempts that were made before the last redelivery.
    earlier_attempts INTEGER NOT NULL DEFAULT 0,
    -- The latest attempts, a line of JSON each.
    log        TEXT NOT NULL DEFAULT '',
    ended_at   BIGINT NOT NULL DEFAULT 0,
    reason     TEXT NOT NULL DEFAULT '',
    -- A key minted as it became a dead letter, which orders their list.
    dead_key   BIGINT,
    -- A notice's interrupt, and its sealed address, recipient and topic.
    subject    BIGINT,
    address    {blob}
);

-- In a rolling upgrade, hosts of the first release go on using deliveries. The
-- newer hosts take over what they leave there, through this view.
CREATE VIEW deliveries_as_outbox AS SELECT id, tenant, opaque, event,
    CASE WHEN webhook > 0 THEN 'webhook' WHEN endpoint = -1 THEN 'email' ELSE 'callback' END AS channel,
    endpoint, created_at, state,
    CASE WHEN state = 'pending' THEN queue END AS queue,
    due_at, 0 AS holder,
    CASE WHEN state = 'pending' AND deadline > 0 THEN deadline END AS deadline,
    attempts, forgiven AS earlier_attempts, log, ended_at, reason,
    CASE WHEN state = 'dead' THEN ended END AS dead_key,
    NULLIF(subject, 0) AS subject, address
FROM deliveries;

INSERT INTO outbox SELECT * FROM deliveries_as_outbox;
DELETE FROM deliveries WHERE id IN (SELECT id FROM outbox);

CREATE INDEX outbox_due ON outbox (tenant, queue, due_at) WHERE queue IS NOT NULL;
CREATE INDEX outbox_expiring ON outbox (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX outbox_of_subject ON outbox (subject) WHERE subject IS NOT NULL;
CREATE INDEX outbox_dead ON outbox (tenant, endpoint, dead_key) WHERE dead_key IS NOT NULL;
-- A list merges one range for each channel and state that it selects.
CREATE INDEX outbox_of_channel ON outbox (tenant, channel, state, id);
CREATE INDEX outbox_of_subscription ON outbox (endpoint, state, id) WHERE channel = 'webhook';

-- An event with many subscribers waits here until its deliveries are made, a batch at a time.
CREATE TABLE outbox_fanouts (
    id         {key},
    tenant     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- The keys of the subscriptions still to get a delivery, eight bytes each, and their number.
    endpoints  {blob} NOT NULL,
    remaining  INTEGER NOT NULL,
    run        BIGINT NOT NULL,
    run_opaque TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    type       TEXT NOT NULL,
    sequence   BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    envelope   {blob} NOT NULL
);
CREATE INDEX outbox_fanouts_of_tenant ON outbox_fanouts (tenant, id, remaining, created_at);

-- What the recorded attempts say of each endpoint.
CREATE TABLE endpoint_health (
    tenant       TEXT NOT NULL,
    endpoint     BIGINT NOT NULL,
    channel      TEXT NOT NULL,
    -- Sealed. NULL for a subscription, which has its own record.
    origin       {blob},
    -- How many attempts in a row have failed.
    failures     BIGINT NOT NULL,
    attempted_at BIGINT NOT NULL,
    succeeded_at BIGINT NOT NULL,
    -- Its last line is the latest attempt, as in outbox.log.
    log          TEXT NOT NULL,
    PRIMARY KEY (tenant, endpoint)
) {clustered};

INSERT INTO endpoint_health (tenant, endpoint, channel, failures, attempted_at, succeeded_at, log)
SELECT tenant, endpoint, channel, CASE WHEN state = 'delivered' THEN 0 ELSE attempts END, created_at,
    CASE WHEN state = 'delivered' THEN ended_at ELSE 0 END, log
FROM outbox WHERE id IN (SELECT max(id) FROM outbox WHERE channel = 'webhook' AND attempts > 0 GROUP BY endpoint);
