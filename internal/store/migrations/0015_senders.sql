-- A sender's own secret, where one has been stored in place of the derived one.
ALTER TABLE hook_salts ADD COLUMN sealed {blob};
ALTER TABLE hook_salts ADD COLUMN previous_sealed {blob};

-- What became of each hook's latest messages.
CREATE TABLE hook_log (
    id          {key},
    tenant      TEXT NOT NULL,
    hook        TEXT NOT NULL,
    signed      BOOLEAN NOT NULL,
    received_at BIGINT NOT NULL,
    outcome     TEXT NOT NULL,
    event       TEXT NOT NULL,
    reason      TEXT NOT NULL,
    run_id      TEXT NOT NULL
);

CREATE INDEX hook_log_by_hook ON hook_log (tenant, hook, signed, id);

CREATE TABLE oauth_providers (
    tenant     TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- JSON of all but the client's secret, which is sealed.
    settings   TEXT NOT NULL,
    sealed     {blob} NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);
