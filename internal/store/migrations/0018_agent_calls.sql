-- An agent's tool call whose result has not been claimed. The id is its run's.
CREATE TABLE agent_calls (
    id          {key},
    tenant      TEXT NOT NULL,
    opaque      TEXT NOT NULL,
    owner       TEXT NOT NULL,
    -- An identical call finds the row by this. It is NULL while an elicitation has the call.
    digest      {blob},
    is_task     BOOLEAN NOT NULL,
    impatient   BOOLEAN NOT NULL DEFAULT FALSE,
    -- How many elicitations there have been.
    round       BIGINT NOT NULL DEFAULT 0,
    withdraw_at BIGINT
);
CREATE UNIQUE INDEX agent_calls_by_digest ON agent_calls (digest);
CREATE INDEX agent_calls_by_withdrawal ON agent_calls (withdraw_at) WHERE withdraw_at IS NOT NULL;

CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
